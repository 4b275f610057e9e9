"""The summary rows and the warnings that all Markov chain methods share."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.mcmc.summary.kernels import kernel_warnings
from compstat_dist.models.labels import label_of
from compstat_dist.results.elements import (
    SHOWN_ROWS,
    Excerpt,
    labelled_slabs,
    read_thinned,
    thinning,
)
from compstat_dist.results.extremes import extreme_warnings
from compstat_dist.results.table import Block, Row, describe_draws, listed
from compstat_dist.stats.convergence import (
    LEAST_DRAWS,
    LEAST_ESS,
    LONGEST,
    R_HAT,
    Chains,
    frozen_chains,
    is_unanimous,
    mean_error,
    mixing,
)
from compstat_dist.store.columns import Slab, width_of
from compstat_dist.store.reader import Snapshot

CHAIN_PLOTS = ("rank", "autocorrelation", "pairs", "prior_posterior", "posterior", "forest")
_FAR_APART = 1.1  # Gelman and Rubin's older bar for R-hat
_GLANCE = 15_000, 200  # values, and the least draws a chain, that are looked at first
_RIVAL = 3.0  # a log density this near the draws' median is high enough for a second mode
_SETTLED = 0.5  # sds between a chain's halves
_SAME = 1.63  # Kolmogorov's distance at the 1% level, for one effective draw
_SAME_SPREAD = 2.8  # standard errors


def parameter_rows(snapshot: Snapshot, level: float) -> list[Block]:
    longest = LONGEST
    if isinstance(snapshot, Excerpt):  # whose rows share the time that one element may take
        width = sum(width_of(snapshot, f"posterior/{name}") for name in snapshot.names("posterior"))
        longest //= max(1, min(width, SHOWN_ROWS) // 2)
    blocks = []
    for labels, slab in labelled_slabs(snapshot, "posterior"):
        each = (_chains_of(slab, element) for element in range(len(labels)))
        rows = [{"mcse": mean_error(one, longest)} | mixing(one, longest) for one in each]
        columns = describe_draws(slab.pooled, slab.chains * slab.rows, level)
        blocks.append(Block(labels, columns | {n: [row[n] for row in rows] for n in rows[0]}))
    return blocks


def _chains_of(slab: Slab, element: int) -> Chains:
    return Chains((slab.chains, slab.rows), lambda: (piece[element] for piece in slab.scan()))


def _thinned_elements(snapshot: Snapshot) -> Iterator[tuple[str, tuple[int, ...], np.ndarray]]:
    for name in snapshot.names("posterior"):
        values = read_thinned(snapshot, f"posterior/{name}")
        for index in np.ndindex(values.shape[2:]):
            yield name, index, values[:, :, *index]


def chain_warnings(snapshot: Snapshot, modes: str, longer: str) -> list[str]:
    """`modes` says what to do about separate modes, and `longer` how to run for longer."""
    draws, parameters = snapshot.length("sample_stats/lp"), snapshot.result["parameters"]
    if not draws:
        return []
    if draws < LEAST_DRAWS:
        return [f"With {draws} draws a chain, convergence cannot be checked. Raise draws."]
    frozen: dict[str, np.ndarray] = {}
    rows: dict[str, Row] = {}
    undefined: list[str] = []
    unanimous: list[str] = []
    priors = {name: snapshot.read(f"prior/{name}")[0] for name in snapshot.names("prior")}
    for name, index, values in _thinned_elements(snapshot):
        label = label_of(name, index)
        if not np.isfinite(values).all():
            undefined.append(label)
        elif not len(still := frozen_chains(values)):
            rows[label] = _screened(values) | _stance(values)
        elif is_unanimous(values):
            unanimous.append(label)
        elif name in parameters:
            frozen[label] = still
        if name in priors and not _is_like(values, priors[name][:, *index], rows.get(label)):
            del priors[name]
    mixed_badly = [
        *_frozen(frozen, snapshot.settings["chains"]),
        *(_drift(snapshot) or _disagreement(rows, modes, longer)),
        *_few_effective(rows, longer),
    ]
    found = [*(mixed_badly or _lost_mode(snapshot, modes)), *kernel_warnings(snapshot)]
    if not mixed_badly:
        found += extreme_warnings(snapshot, {n: row["ess_bulk"] for n, row in rows.items()}, longer)
    if unanimous:
        found.append(
            f"All draws of {listed(unanimous)} have one value, so there is no Monte Carlo error or "
            "R-hat to give. That is right if the data leave no doubt. Otherwise the chains are "
            f"frozen there: sum it out in log_likelihood, or {modes}."
        )
    if undefined:
        found.append(f"Some draws of {listed(undefined)} are NaN or infinite. Check `derived`.")
    if priors:
        found.append(
            f"The posterior of {listed(list(priors))} cannot be told from its prior, so the data "
            "say little or nothing about it. Check that log_likelihood uses it, and that the prior "
            "is not too narrow."
        )
    return [*found, *_starts(snapshot), *_cap(snapshot)]


def _screened(values: np.ndarray) -> Row:
    """The mixing of fewer draws, if even those pass. Thinning to n lowers R-hat by up to 1/n."""
    step = min(values.size // _GLANCE[0], values.shape[1] // _GLANCE[1])
    if step > 1:
        row = mixing(few := values[:, ::step])
        enough = min(row["ess_bulk"], row["ess_tail"]) >= 4 * LEAST_ESS
        if enough and row["r_hat"] + 1 / few.shape[1] <= R_HAT:
            return row
    return mixing(values)


def _stance(values: np.ndarray) -> Row:
    """The range of the chains' means, and how many sds lie between a typical chain's halves."""
    means, (early, late) = values.mean(axis=1), np.array_split(values, 2, axis=1)
    with np.errstate(all="ignore"):
        shifts = abs(early.mean(axis=1) - late.mean(axis=1)) / values.std(axis=1)
    shift = np.quantile(np.nan_to_num(shifts), 0.75)
    return {"lowest": means.min(), "highest": means.max(), "shift": shift}


def _is_like(values: np.ndarray, prior: np.ndarray, row: Row | None) -> bool:
    """Whether enough draws to show a difference from the `prior` draws show none."""
    if row is None or not row["ess_bulk"] >= LEAST_ESS:
        return False
    places, draws = np.sort(prior), np.sort(values, axis=None)
    below = [np.searchsorted(sample, places, "right") / len(sample) for sample in (draws, places)]
    noise = (1 / len(prior) + 1 / row["ess_bulk"]) ** 0.5
    # A posterior that is only a little narrower shows sooner in the spread of the ranks.
    own, priors = (np.square(shares - 0.5) for shares in below)
    narrower = abs(own.mean() - priors.mean()) > _SAME_SPREAD * noise * priors.std()
    return abs(below[0] - below[1]).max() < _SAME * noise and not narrower


def _frozen(frozen: dict[str, np.ndarray], chains: int) -> Iterator[str]:
    if frozen:
        count = len(np.unique(np.concatenate(list(frozen.values()))))
        yield (
            f"{count} of {chains} chains are frozen: they never moved in {listed(list(frozen))}, "
            "so there is no Monte Carlo error or R-hat to give. Unless the data allow only that "
            "value, raise warmup, and check the likelihood for spikes and for random noise."
        )


def _drift(snapshot: Snapshot) -> list[str]:
    """Chains whose density rises from the first draws to the last by far more than it varies."""
    lp = read_thinned(snapshot, "sample_stats/lp")
    early, late = lp[:, : -(-lp.shape[1] // 10)], lp[:, lp.shape[1] // 2 :]
    paths = (f"posterior/{name}" for name in snapshot.result["parameters"])
    size = sum(math.prod(snapshot.specs[path].shape[2:]) for path in paths)
    with np.errstate(all="ignore"):
        rises = late.mean(axis=1) - early.mean(axis=1)
        # At rest on a normal posterior, the log density has a variance of half the dimension.
        usual = max(math.sqrt(size / 2), np.median(late.std(axis=1)))
        drifting = (rises > 5 * usual) & (early.max(axis=1) < late.mean(axis=1))
        drifting |= rises > 20 * usual
    if not drifting.any():
        return []
    return [
        f"{drifting.sum()} of {len(lp)} chains were still drifting after warm-up, so do not use "
        f"these estimates: their log density rose by up to {rises.max():.3g}. Raise warmup, or "
        "start nearer the posterior."
    ]


def _disagreement(rows: dict[str, Row], modes: str, longer: str) -> Iterator[str]:
    high = sorted((n for n in rows if rows[n]["r_hat"] > R_HAT), key=lambda n: -rows[n]["r_hat"])
    if not high:
        return
    worst = rows[high[0]]
    fact = f"R-hat is above {R_HAT} for {listed(high)} (up to {worst['r_hat']:.3f})"
    if worst["r_hat"] <= _FAR_APART:
        yield f"The chains do not quite agree yet: {fact}. {longer}."
    elif worst["shift"] < _SETTLED and worst["r_hat"] > 1 + worst["shift"]:
        yield (
            f"The chains disagree, so do not use these estimates: {fact}. They seem to have "
            f"settled in different modes, with means of {high[0]} from {worst['lowest']:.4g} to "
            f"{worst['highest']:.4g}. To weigh the modes, {modes}."
        )
    else:
        yield (
            f"The chains disagree, so do not use these estimates: {fact}. They move slowly or "
            "wander off. Raise warmup and draws, and check that the data or the prior constrain "
            f"every parameter; if there may be several modes, {modes}."
        )


def _few_effective(rows: dict[str, Row], longer: str) -> Iterator[str]:
    sizes = {label: min(row["ess_bulk"], row["ess_tail"]) for label, row in rows.items()}
    if low := sorted((n for n in sizes if not sizes[n] >= LEAST_ESS), key=sizes.__getitem__):
        yield (
            f"The effective sample size is below {LEAST_ESS} for {listed(low)} (down to "
            f"{sizes[low[0]]:.0f}), so the intervals and mcse are rough. {longer}."
        )


def _lost_mode(snapshot: Snapshot, modes: str) -> Iterator[str]:
    """Chains that all leave a mode in warm-up agree afterwards, so R-hat cannot show it."""
    if not snapshot.length("warmup_sample_stats/lp"):
        return
    typical = np.median(read_thinned(snapshot, "sample_stats/lp"))
    for name in snapshot.result["parameters"]:
        draws = read_thinned(snapshot, f"posterior/{name}")
        low, middle, high = np.quantile(draws, [0, 0.5, 1], axis=(0, 1))
        # A long tail goes on further than the draws' range.
        below, above = np.maximum(high - low, 2 * np.array([middle - low, high - middle]))
        step = thinning(snapshot, f"warmup_posterior/{name}")
        dense = snapshot.read("warmup_sample_stats/lp", step) > typical - _RIVAL
        early = snapshot.read(f"warmup_posterior/{name}", step)[dense]
        far = np.argwhere((early < low - below) | (early > high + above))
        if len(far):
            visit, *index = far[-1].tolist()
            yield (
                f"In warm-up a chain found a high density at {label_of(name, index)} = "
                f"{early[visit, *index]:.4g}, far from every draw, so the draws may miss a mode. "
                f"To weigh it, {modes}."
            )
            return


def _starts(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.settings["chains"] == 1:
        yield "With one chain, R-hat cannot show that a mode was missed. Use 4 chains or more."
    if copies := snapshot.result["copied_starts"]:
        yield (
            f"So few draws from the prior have a positive likelihood that {copies} starts are "
            "copies of others, and R-hat may miss a mode. Narrow the prior."
        )


def _cap(snapshot: Snapshot) -> Iterator[str]:
    settings = snapshot.settings
    if (
        settings["ess"]
        and not snapshot.result["reached"]
        and snapshot.attributes["status"] == "complete"
    ):
        yield (
            f"The run stopped at its cap of draws={settings['draws']:,} before the chains agreed "
            f"with every effective size at {settings['ess']:g}. Raise draws."
        )
