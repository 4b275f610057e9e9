"""The summary and warnings of `maximum_likelihood`."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.fitting.intervals import DEEPEST, profile_end
from compstat_dist.results.supports import described
from compstat_dist.results.table import Row, listed
from compstat_dist.results.wording import counted, model_sentences, percent
from compstat_dist.store.reader import Snapshot

INTERVALS = ("profile", "wald")
PLOTS = ("profile", "forest")
_SAME = 0.01  # a difference in log-likelihood
_ODD = {
    "boundary": (
        "The maximum is on a boundary for {}: at a bound of the prior or a constraint, or at "
        "infinity. There is no standard error there, the others hold it fixed, and the level of a "
        "profile interval is approximate. Widen the prior if its bound is not meant."
    ),
    "flat": (
        "The likelihood has a flat direction at its maximum, so the data do not determine {}: the "
        "estimate is one of many, it has no standard error, and aic and bic may count too many "
        "parameters. Fix or remove a parameter."
    ),
    "rough": (
        "The log-likelihood is far from quadratic at its maximum, as at a kink or under numerical "
        "noise, so there is no standard error for {}. Use the profile interval."
    ),
}


def summary(snapshot: Snapshot, level: float, interval: str | None = None) -> dict[str, Row]:
    root, result = float(ndtri((1 + level) / 2)), snapshot.result
    interval = _checked_interval(snapshot, interval, root)
    rows: dict[str, Row] = {label: {} for label in result["parameters"]}
    best = math.nan
    if "fit/estimate" in snapshot:
        best = float(snapshot.read("optima/log_likelihood")[0])
        labels, estimates, sds = (snapshot.read(f"fit/{n}") for n in ("quantity", "estimate", "sd"))
        ends = estimates[:, None] + np.outer(sds, [-root, root])
        if interval == "profile":
            ends = _profile_ends(snapshot, root)
        for label, estimate, sd, (lower, upper) in zip(labels, estimates, sds, ends, strict=True):
            rows[label] = {
                "estimate": estimate,
                "sd": sd,
                "lower": lower,
                "upper": upper,
                "mcse": 0,
            }
    elif snapshot.length("starts/log_likelihood"):
        heights = snapshot.read("starts/log_likelihood")
        best, names = float(heights.max()), snapshot.names("starts")
        names = [name for name in names if name not in ("log_likelihood", "converged", "calls")]
        values = np.hstack([snapshot.read(f"starts/{n}")[heights.argmax()].ravel() for n in names])
        rows = {label: {"estimate": value} for label, value in zip(rows, values, strict=True)}
    for label in _diagonals(snapshot):
        del rows[label]
    size, count = result["free_parameters"], snapshot.settings["n_observations"] or result["terms"]
    criteria = {
        "log_likelihood": best,
        "aic": 2 * size - 2 * best,
        "bic": size * math.log(count) - 2 * best if count else math.nan,
    }
    return rows | {
        name: {} if math.isnan(value) else {"estimate": value, "mcse": 0}
        for name, value in criteria.items()
    }


def _diagonals(snapshot: Snapshot) -> Iterator[str]:
    """The labels of the ones in correlation matrices."""
    for name in described(snapshot.attributes, "correlations"):
        own = [label for label in snapshot.result["parameters"] if label.startswith(f"{name}[")]
        yield from own[:: math.isqrt(len(own)) + 1]


def _checked_interval(snapshot: Snapshot, given: str | None, root: float) -> str:
    profiled = snapshot.settings["profile"]
    interval = ("profile" if profiled else "wald") if given is None else str(given).lower()
    if interval not in INTERVALS:
        raise InputError(f"interval cannot be {given!r}. {suggestion(given, INTERVALS)}")
    if interval == "profile" and not profiled:
        raise InputError("interval: this fit traced no profiles. Run it without profile=False.")
    if interval == "profile" and root > DEEPEST:
        raise InputError(
            f"level: profiles are traced to a level of {2 * ndtr(DEEPEST) - 1:.4f}. Ask for that "
            'or less, or for interval="wald".'
        )
    return interval


def _profile_ends(snapshot: Snapshot, root: float) -> np.ndarray:
    estimates, best = snapshot.read("fit/estimate"), snapshot.read("optima/log_likelihood")[0]
    ends = np.full((len(estimates), 2), np.nan)
    if not snapshot.length("profile/value"):
        return ends
    quantity, upper, value, height, slope = (
        snapshot.read(f"profile/{name}")
        for name in ("quantity", "upper", "value", "log_likelihood", "slope")
    )
    for index, side in np.ndindex(snapshot.result["profiled"], 2):
        own = (quantity == index) & (upper == side)
        knots = np.r_[estimates[index], value[own]], np.r_[0, best - height[own]]
        ends[index, side] = profile_end(*knots, np.r_[0, -slope[own]], root)
    return ends


def warnings(snapshot: Snapshot) -> list[str]:
    if "fit/estimate" not in snapshot:
        return []
    labels, kinds = snapshot.read("fit/quantity"), snapshot.read("fit/kind")
    odd = [
        sentence.format(listed(labels[kinds == kind].tolist()))
        for kind, sentence in _ODD.items()
        if (kinds == kind).any()
    ]
    return [*_search_doubts(snapshot), *odd, *_profile_doubts(snapshot, labels)]


def _search_doubts(snapshot: Snapshot) -> Iterator[str]:
    optima, ends = snapshot.read("optima/log_likelihood"), snapshot.read("starts/log_likelihood")
    reached = max(1, int((ends > optima[0] - _SAME).sum()))
    if len(optima) > 1:
        gap = optima[0] - optima[1]
        yield (
            f"The likelihood has several optima: the starts found {len(optima)}, and the next is "
            f"{'as high as the best' if gap < _SAME else f'{gap:.3g} lower in log-likelihood'}. "
            f"{reached} of {len(ends)} starts reached the best height; if that is few, raise "
            "starts. Errors and intervals describe the best alone; see the group `optima`."
        )
    elif reached == 1 < len(ends):
        yield (
            f"Only one of the {len(ends)} starts reached the best log-likelihood, so there may be "
            "a higher one. Raise starts, or narrow the prior, from which they are drawn."
        )
    if not snapshot.result["converged"]:
        yield (
            "The optimiser was still climbing when it stopped, so this may not be a maximum. "
            "Check that the likelihood is bounded and free of noise, or reparameterise it."
        )
    if failures := snapshot.result["late_failures"]:
        yield (
            f"{failures:,} calls failed around the maximum and counted as a likelihood of zero, so "
            'the intervals may be cut short. Run with on_error="raise" to see one.'
        )


def _profile_doubts(snapshot: Snapshot, labels: np.ndarray) -> Iterator[str]:
    if not snapshot.length("profile/value"):
        return
    gain = snapshot.read("profile/log_likelihood").max() - snapshot.read("optima/log_likelihood")[0]
    if gain > _SAME:
        yield (
            f"A profile found a log-likelihood {gain:.3g} above the estimate's, which is therefore "
            "not the maximum. Raise starts."
        )
    done = snapshot.result["profiled"]
    ends = _profile_ends(snapshot, float(ndtri(0.975)))[:done]
    regular = (snapshot.read("fit/kind") == "regular")[:done]
    if (endless := np.isinf(ends).any(axis=1) & regular).any():
        yield (
            f"The profile likelihood of {listed(labels[:done][endless].tolist())} levels off, so "
            "the 95% interval is unbounded and the standard error understates the doubt."
        )
    if (lost := np.isnan(ends).any(axis=1) & (snapshot.read("fit/sd")[:done] != 0)).any():
        yield (
            f"The profile of {listed(labels[:done][lost].tolist())} could not be followed to the "
            "end of the 95% interval, which is left as NaN. Reparameterise the model."
        )


def methods_text(snapshot: Snapshot, level: float, interval: str | None = None) -> Iterator[str]:
    result, given = snapshot.result, snapshot.settings["n_observations"]
    interval = _checked_interval(snapshot, interval, float(ndtri((1 + level) / 2)))
    if given or result["terms"]:
        size = counted(given, "observation") if given else counted(result["terms"], "term")
        yield f"The log-likelihood had {size}, which is the sample size in BIC."
    yield from model_sentences(snapshot, with_priors=False)
    yield (
        f"The likelihood was maximised over {counted(result['free_parameters'], 'free parameter')} "
        "by BFGS, and by Nelder–Mead where that stalled, from "
        f"{counted(snapshot.length('starts/log_likelihood'), 'random start')}."
    )
    if "fit/estimate" in snapshot:
        yield (
            "Standard errors are from the observed information, and intervals are "
            f"{percent(level)} {'Wald' if interval == 'wald' else 'profile-likelihood'} intervals."
        )
