"""The summary rows and the warnings that all Markov chain methods share."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.mcmc.summary.findings import Findings, check_elements
from compstat_dist.methods.mcmc.summary.kernels import kernel_warnings
from compstat_dist.models.labels import labels_at
from compstat_dist.results.angles import describe_slab
from compstat_dist.results.elements import (
    SHOWN_ROWS,
    Excerpt,
    labelled_slabs,
    read_thinned,
    thinned_blocks,
    thinning,
)
from compstat_dist.results.seams import seam_warnings
from compstat_dist.results.table import Block, listed
from compstat_dist.stats.convergence import (
    LEAST_DRAWS,
    LEAST_ESS,
    LONGEST,
    R_HAT,
    Chains,
    mean_error,
    mixing,
)
from compstat_dist.stats.elementwise import (
    CACHED_VALUES,
    Mixing,
    mean_error_of_each,
    mixing_of_each,
)
from compstat_dist.store.columns import Slab, width_of
from compstat_dist.store.reader import Snapshot

CHAIN_PLOTS = ("rank", "autocorrelation", "pairs", "prior_posterior", "posterior", "forest")
_FAR_APART = 1.1  # Gelman and Rubin's older bar for R-hat
_RIVAL = 3.0  # a log density this near the draws' median is high enough for a second mode
_NUTS_STAY = 8  # draws; with many parameters, NUTS passes through high densities on its way in
_NUTS_APPROACH = 0.25  # of warm-up, in which its trajectories are too short to leave a ridge
_SETTLED = 0.5  # sds between a chain's halves


def parameter_rows(snapshot: Snapshot, level: float) -> list[Block]:
    longest = LONGEST
    if isinstance(snapshot, Excerpt):  # whose rows share the time that one element may take
        width = sum(width_of(snapshot, f"posterior/{name}") for name in snapshot.names("posterior"))
        longest //= max(1, min(width, SHOWN_ROWS) // 2)
    blocks = []
    for labels, slab in labelled_slabs(snapshot, "posterior"):
        recentred, columns, factor = describe_slab(snapshot, slab, level)
        columns |= _diagnostics(recentred, longest)
        blocks.append(Block(labels, columns | {"mcse": factor * columns["mcse"]}))
    return blocks


def _diagnostics(slab: Slab, longest: int) -> dict[str, np.ndarray]:
    """Ordinary elements are taken many at a time. Long, frozen or infinite ones go singly."""
    table, done = np.empty((4, len(slab.places))), np.zeros(len(slab.places), bool)
    if slab.rows >= LEAST_DRAWS and (size := slab.chains * slab.rows) <= longest:
        (values,) = slab.scan()
        with np.errstate(all="ignore"):
            spans = np.ptp(values.astype(float, copy=False), axis=2)
        done = (np.isfinite(spans) & (spans > 0)).all(axis=1)
        ordinary, step = np.flatnonzero(done), max(1, CACHED_VALUES // size)
        for own in (ordinary[start : start + step] for start in range(0, len(ordinary), step)):
            table[:, own] = mean_error_of_each(values[own]), *mixing_of_each(values[own], float)
    for element in np.flatnonzero(~done).tolist():
        one = _chains_of(slab, element)
        table[:, element] = mean_error(one, longest), *mixing(one, longest).values()
    return dict(zip(("mcse", *Mixing._fields), table, strict=True))


def _chains_of(slab: Slab, element: int) -> Chains:
    return Chains((slab.chains, slab.rows), lambda: (piece[element] for piece in slab.scan()))


def chain_warnings(snapshot: Snapshot, modes: str, longer: str) -> list[str]:
    """`modes` says what to do about separate modes, and `longer` how to run for longer."""
    draws = snapshot.length("sample_stats/lp")
    if not draws:
        return []
    if draws < LEAST_DRAWS:
        return [f"With {draws} draws a chain, convergence cannot be checked. Raise draws."]
    elements = check_elements(snapshot)
    mixed_badly = [
        *_frozen(elements.frozen, snapshot.settings["chains"]),
        *(_drift(snapshot) or _disagreement(elements, modes, longer)),
        *_few_effective(elements.low_ess, longer),
    ]
    found = mixed_badly or list(_lost_mode(snapshot, elements.ranges, modes))
    found = [*found, *kernel_warnings(snapshot), *seam_warnings(snapshot)]
    if not mixed_badly:
        found += elements.extremes.warnings(longer)
    if unanimous := elements.unanimous:
        found.append(
            f"All draws of {listed(unanimous)} have one value, so there is no Monte Carlo error or "
            "R-hat to give. That is right if the data leave no doubt. Otherwise the chains are "
            f"frozen there: sum it out in log_likelihood, or {modes}."
        )
    if undefined := elements.undefined:
        found.append(f"Some draws of {listed(undefined)} are NaN or infinite. Check `derived`.")
    if priors := elements.like_prior:
        found.append(
            f"The posterior of {listed(priors)} cannot be told from its prior, so the data "
            "say little or nothing about it. Check that log_likelihood uses it, and that the prior "
            "is not too narrow."
        )
    return [*found, *_starts(snapshot), *_cap(snapshot)]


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


def _disagreement(elements: Findings, modes: str, longer: str) -> Iterator[str]:
    if (worst := elements.worst) is None:
        return
    high = sorted(elements.high_r_hat, key=lambda label: -elements.high_r_hat[label])
    fact = f"R-hat is above {R_HAT} for {listed(high)} (up to {worst.r_hat:.3f})"
    if worst.r_hat <= _FAR_APART:
        yield f"The chains do not quite agree yet: {fact}. {longer}."
    elif (shift := _shift(worst.draws)) < _SETTLED and worst.r_hat > 1 + shift:
        means = worst.draws.mean(axis=1)
        yield (
            f"The chains disagree, so do not use these estimates: {fact}. They seem to have "
            f"settled in different modes, with means of {worst.label} from {means.min():.4g} to "
            f"{means.max():.4g}. To weigh the modes, {modes}."
        )
    else:
        yield (
            f"The chains disagree, so do not use these estimates: {fact}. They move slowly or "
            "wander off. Raise warmup and draws, and check that the data or the prior constrain "
            f"every parameter; if there may be several modes, {modes}."
        )


def _shift(draws: np.ndarray) -> float:
    """How many sds lie between a typical chain's halves."""
    early, late = np.array_split(draws, 2, axis=1)
    with np.errstate(all="ignore"):
        shifts = abs(early.mean(axis=1) - late.mean(axis=1)) / draws.std(axis=1)
    return np.quantile(np.nan_to_num(shifts), 0.75)


def _few_effective(sizes: dict[str, float], longer: str) -> Iterator[str]:
    if low := sorted(sizes, key=sizes.__getitem__):
        yield (
            f"The effective sample size is below {LEAST_ESS} for {listed(low)} (down to "
            f"{sizes[low[0]]:.0f}), so the intervals and mcse are rough. {longer}."
        )


def _lost_mode(snapshot: Snapshot, ranges: dict[str, np.ndarray], modes: str) -> Iterator[str]:
    """Chains that all leave a mode in warm-up agree afterwards, so R-hat cannot show it."""
    if not snapshot.length("warmup_sample_stats/lp"):
        return
    typical = np.median(read_thinned(snapshot, "sample_stats/lp"))
    nuts = [facts["kernel"] for facts in snapshot.result["kernels"]] == ["nuts"]
    for name in snapshot.result["parameters"]:
        step = thinning(snapshot, f"warmup_posterior/{name}")
        stay = max(1, nuts * _NUTS_STAY // (step * snapshot.settings.get("thin", 1)))
        dense = snapshot.read("warmup_sample_stats/lp", step) > typical - _RIVAL
        dense[:, : int(nuts * _NUTS_APPROACH * dense.shape[1])] = False
        if last := max(_far_visits(snapshot, name, dense, ranges[name], stay), default=None):
            _, place, value = last
            (label,) = labels_at(name, snapshot.keys(f"posterior/{name}"), [place])
            yield (
                f"In warm-up a chain found a high density at {label} = {value:.4g}, far from "
                f"every draw, so the draws may miss a mode. To weigh it, {modes}."
            )
            return


def _far_visits(
    snapshot: Snapshot, name: str, dense: np.ndarray, ranges: np.ndarray, stay: int
) -> Iterator[tuple[int, int, float]]:
    """For each element, the last `dense` warm-up draw far from the posterior: its number among
    those, the element's place, and the value. Some chain must have `stay` such draws.
    """
    chains = dense.nonzero()[0]
    for places, block in thinned_blocks(snapshot, f"warmup_posterior/{name}"):
        early, (lows, highs) = block[dense], ranges[:, places]
        widths = highs - lows
        outside = ((early < lows - widths) | (early > highs + widths)).any(axis=0)
        for own, draws in thinned_blocks(snapshot, f"posterior/{name}", places[outside]):
            for j, place in enumerate(own):
                low, middle, high = np.quantile(draws[..., j], [0, 0.5, 1])
                # A long tail goes on further than the draws' range.
                below, above = np.maximum(high - low, 2 * np.array([middle - low, high - middle]))
                values = early[:, place - places[0]]
                visits = np.flatnonzero((values < low - below) | (values > high + above))
                if np.bincount(chains[visits], minlength=1).max() >= stay:
                    yield visits[-1], place, values[visits[-1]]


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
