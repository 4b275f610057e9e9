"""The summary and warnings of `inla`. They come from the marginals, and not from the draws."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from compstat_dist.results.table import Row, describe_estimate, listed
from compstat_dist.results.wording import counted, described, joined, percent, quoted
from compstat_dist.store.reader import Snapshot

PLOTS = ("marginals", "effects", "forest", "pairs")
_STRAIN = 0.4  # at which a Poisson rate's sd is about a tenth too small
_SHIFT = 0.3  # in posterior sds
_EVIDENCE_ERROR = 1.0  # in the log evidence, enough to change a comparison
_ROUNDING = 1e-14  # of the largest response
_FAMILIES = {
    "gaussian": "a Gaussian response",
    "poisson": "a Poisson response on a log link",
    "binomial": "a binomial response on a logit link",
}
_DOUBTS = {
    "open": "The hyperparameters' posterior does not die away where it can be computed, so it may "
    "be improper or have no finite sd, and the summary depends on where it was cut off. Look for "
    "an exact fit or an effect with very few levels, and give firmer priors.",
    "unfinished": "The grid reached its largest size before it covered the hyperparameters' "
    "posterior, so the sds are too small. Give firmer priors, or drop an effect that mimics "
    "another.",
    "coarse": "The hyperparameters' posterior is too irregular for the integration points, so the "
    "summary is rough. Give firmer priors, or drop an effect that mimics another.",
    "modes": "The hyperparameters' posterior has several modes, and the integration may cover only "
    "the highest. Give firmer priors, or drop an effect that mimics another.",
}


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    result = snapshot.result
    names = [*result["terms"], *result["hyperparameters"]]
    rows: dict[str, Row] = {name: {} for name in [*names, "log_evidence"]}
    if "log_integral" not in result:
        return rows
    if names:
        keys = ("mean", "sd", "mcse", "x", "probability")
        means, sds, errors, tables, probabilities = (snapshot.read(f"marginals/{k}") for k in keys)
        wanted = ndtri([(1 - level) / 2, (1 + level) / 2, 0.5])
        for name, mean, sd, mcse, x in zip(names, means, sds, errors, tables, strict=True):
            lower, upper, median = np.interp(wanted, ndtri(probabilities), x)
            rows[name] = {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}
            rows[name] |= {"mcse": mcse, "median": median}
    if not result["improper"]:
        rows["log_evidence"] = describe_estimate(result["log_integral"], result["mcse"], level)
    return rows


def evidence_basis(snapshot: Snapshot) -> dict[str, Any]:
    response = snapshot.read("observed_data/response")
    values = np.sort(response[~np.isnan(response)]) + 0.0  # which turns -0.0 into 0.0
    return {"responses": hashlib.sha256(values.tobytes()).hexdigest()}


def default_priors(snapshot: Snapshot) -> list[str]:
    widths = zip(snapshot.result["terms"], snapshot.result["default_sds"], strict=True)
    return [term for term, width in widths if width]


def warnings(snapshot: Snapshot) -> list[str]:
    result = snapshot.result
    found = list(result["notes"])
    if "log_integral" not in result:
        return found
    if result["improper"]:
        found.append(
            f"The prior of {listed(result['improper'])} is improper, so the evidence is undefined. "
            f"Taking a flat density as 1 gives the log {result['log_integral']:.2f}, which must "
            "not be used to choose a model. For that, give proper priors."
        )
    if _fits_exactly(snapshot):
        return [
            *found,
            "The model fits the response exactly, so sd_noise is only rounding error, and the sds "
            "and log_evidence mean nothing. Look for a term that is computed from the response.",
        ]
    if result["doubt"]:
        found.append(_DOUBTS[result["doubt"]])
    return found + _approximation_warnings(result) + _prior_warnings(snapshot)


def _fits_exactly(snapshot: Snapshot) -> bool:
    names = [*snapshot.result["terms"], *snapshot.result["hyperparameters"]]
    if "sd_noise" not in snapshot.result["hyperparameters"]:
        return False
    size = np.nanmax(np.abs(snapshot.read("observed_data/response")))
    return bool(snapshot.read("marginals/mean")[names.index("sd_noise")] < _ROUNDING * size)


def _approximation_warnings(result: dict[str, Any]) -> list[str]:
    found = []
    strains = zip(result["terms"], result["strain"], strict=True)
    if strained := [term for term, strain in strains if strain > _STRAIN]:
        found.append(
            f"The posterior of {listed(strained)} is far from normal, as when a group has almost "
            "no events or the outcomes are separated, so its summary is unreliable. Give a firmer "
            "prior in priors, or use mcmc."
        )
    shifts = zip(result["hyperparameters"], result["shifts"], strict=True)
    if shifted := [name for name, shift in shifts if abs(shift) > _SHIFT]:
        found.append(
            f"Each level has too few events for Laplace's approximation, which may bias "
            f"{listed(shifted)} by about {max(map(abs, result['shifts'])):.1f} posterior sd, "
            "and the evidence too. Pool levels, or check the result with mcmc."
        )
    elif abs(result["next_term"]) > _EVIDENCE_ERROR:
        found.append(
            f"Laplace's approximation may put log_evidence off by about "
            f"{abs(result['next_term']):.1f}. Do not choose a model on a smaller difference."
        )
    return found


def _prior_warnings(snapshot: Snapshot) -> list[str]:
    """A default prior is meant to say nothing. The intercept's follows the others'."""
    terms, widths = snapshot.result["terms"], snapshot.result["default_sds"]
    if not terms:
        return []
    means, sds = snapshot.read("marginals/mean"), snapshot.read("marginals/sd")
    felt = [
        term
        for term, width, mean, sd in zip(terms, widths, means, sds, strict=False)
        # The prior pulls the mean by about mean × sd / width² posterior sds.
        if width and term != "Intercept" and max(sd / width, abs(mean) * sd / width**2) > 0.3
    ]
    if not felt:
        return []
    return [
        f"The data say so little about {listed(felt)} that the default prior shapes the result. "
        "Look for terms that are collinear with each other or with an effect (for the column of an "
        "RW2, set trend=False), or choose priors."
    ]


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, result = snapshot.settings, snapshot.result
    if rows := snapshot.length("observed_data/response"):
        seen = int(np.count_nonzero(~np.isnan(snapshot.read("observed_data/response"))))
        others = f"; {rows - seen:,} more had no response, and were only predicted" * (seen < rows)
        yield f"The data were {counted(seen, 'observation')}{others}."
    family = _FAMILIES.get(settings["family"], f"a {settings['family']} response")
    sizes = "".join(
        f" ({name} from {quoted(column)})" for name, column in result.get("sizes", {}).items()
    )
    effects = f", and the latent effects {joined(settings['effects'])}" * bool(settings["effects"])
    yield f"The model was {quoted(settings['formula'])}, with {family}{sizes}{effects}."
    if priors := result.get("priors"):
        yield f"The priors were {described(priors)}."
    if defaulted := default_priors(snapshot):
        yield f"Weak normal priors, scaled to the data, were the default for {joined(defaulted)}."
    if fixed := result.get("fixed"):
        yield f"Known values were {described(fixed)}."
    design = ""
    if result["hyperparameters"] and (points := snapshot.length("design/log_weight")):
        kind = "a grid of" if result["design"] == "grid" else "an importance sample of"
        count = counted(len(result["hyperparameters"]), "hyperparameter")
        design = f", integrating over {count} on {kind} {counted(points, 'point')}"
    yield f"The fit was by integrated nested Laplace approximation (INLA){design}."
    yield (
        "Estimates are means of the approximate marginal posteriors, with equal-tailed "
        f"{percent(level)} credible intervals."
    )
