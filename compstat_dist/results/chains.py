"""The summary rows and the warnings that all Markov chain methods share."""

from collections.abc import Iterator, Sequence

import numpy as np

from compstat_dist.results.table import Row, describe_draws, posterior_elements
from compstat_dist.stats.convergence import LEAST_DRAWS, frozen_chains, mean_error, mixing
from compstat_dist.store.reader import Snapshot

R_HAT, LEAST_ESS = 1.01, 400  # as Vehtari and others (2021) advise
_FAR_APART = 1.1
_ELEMENT_VALUES, _VARIABLE_VALUES = 2**16, 2**21  # the most that warnings look at
_ACCEPTANCE = 0.05, 0.8  # a random walk outside these has lost most of its efficiency
_ENOUGH_WALKS = 100
_RIVAL = 3.0  # a log density this near the draws' median is high enough for a second mode
_NAMED = 4


def parameter_rows(snapshot: Snapshot, level: float) -> dict[str, Row]:
    with np.errstate(over="ignore", invalid="ignore"):
        return {
            label: describe_draws(draws, level) | {"mcse": mean_error(draws)} | mixing(draws)
            for label, draws in posterior_elements(snapshot)
        }


def thinning(snapshot: Snapshot, path: str) -> int:
    """The step at which an array's draws are few enough to check quickly, in bounded memory.

    Thinning lowers an effective size much only where it is far above any that we warn of.
    """
    chains, draws, *shape = snapshot.specs[path].shape
    allowed = min(_ELEMENT_VALUES, max(_VARIABLE_VALUES // int(np.prod(shape)), 10 * LEAST_ESS))
    return max(1, min(-(-chains * draws // allowed), draws // 100))


def read_thinned(snapshot: Snapshot, path: str) -> np.ndarray:
    return snapshot.read(path, thinning(snapshot, path))


def _thinned_elements(snapshot: Snapshot) -> Iterator[tuple[str, np.ndarray]]:
    for name in snapshot.names("posterior"):
        values = read_thinned(snapshot, f"posterior/{name}")
        for index in np.ndindex(values.shape[2:]):
            yield _label(name, index), values[:, :, *index]


def _label(name: str, index: Sequence[int]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def chain_warnings(snapshot: Snapshot, modes: str, longer: str) -> list[str]:
    """`modes` says what to do about separate modes, and `longer` how to run for longer."""
    draws = snapshot.length("sample_stats/lp")
    if not draws:
        return []
    if draws < LEAST_DRAWS:
        return [f"With {draws} draws a chain, convergence cannot be checked. Raise draws."]
    frozen: dict[str, np.ndarray] = {}
    rows: dict[str, Row] = {}
    for label, values in _thinned_elements(snapshot):
        if len(still := frozen_chains(values)):
            frozen[label] = still
        else:
            rows[label] = mixing(values)
    mixed_badly = [
        *_frozen(frozen, snapshot.settings["chains"]),
        *_disagreement(rows, modes, longer),
        *_few_effective(rows, longer),
    ]
    return [
        *(mixed_badly or _lost_mode(snapshot, modes)),
        *_acceptance(snapshot),
        *_starts(snapshot),
    ]


def _frozen(frozen: dict[str, np.ndarray], chains: int) -> Iterator[str]:
    if frozen:
        count = len(np.unique(np.concatenate(list(frozen.values()))))
        yield (
            f"{count} of {chains} chains are frozen: they never moved in {_list(list(frozen))}, so "
            "there is no Monte Carlo error or R-hat to give. Unless the data allow only that "
            "value, raise warmup, and check the likelihood for spikes and for random noise."
        )


def _disagreement(rows: dict[str, Row], modes: str, longer: str) -> Iterator[str]:
    high = sorted((n for n in rows if rows[n]["r_hat"] > R_HAT), key=lambda n: -rows[n]["r_hat"])
    if not high:
        return
    worst = rows[high[0]]["r_hat"]
    fact = f"R-hat is above {R_HAT} for {_list(high)} (up to {worst:.3f})"
    if worst > _FAR_APART:
        yield (
            f"The chains disagree, so do not use these estimates: {fact}. If they are still "
            f"drifting or move slowly, raise warmup and draws; if they sit in different modes, "
            f"{modes}."
        )
    else:
        yield f"The chains do not quite agree yet: {fact}. {longer}."


def _few_effective(rows: dict[str, Row], longer: str) -> Iterator[str]:
    sizes = {label: min(row["ess_bulk"], row["ess_tail"]) for label, row in rows.items()}
    if low := sorted((n for n in sizes if not sizes[n] >= LEAST_ESS), key=sizes.__getitem__):
        yield (
            f"The effective sample size is below {LEAST_ESS} for {_list(low)} (down to "
            f"{sizes[low[0]]:.0f}), so the intervals and mcse are rough. {longer}."
        )


def _lost_mode(snapshot: Snapshot, modes: str) -> Iterator[str]:
    """Chains that all leave a mode in warm-up agree afterwards, so R-hat cannot show it."""
    if not snapshot.length("warmup_sample_stats/lp"):
        return
    typical = np.median(read_thinned(snapshot, "sample_stats/lp"))
    for name in snapshot.names("posterior"):
        draws = read_thinned(snapshot, f"posterior/{name}")
        low, high = draws.min(axis=(0, 1)), draws.max(axis=(0, 1))
        step = thinning(snapshot, f"warmup_posterior/{name}")
        dense = snapshot.read("warmup_sample_stats/lp", step) > typical - _RIVAL
        early = snapshot.read(f"warmup_posterior/{name}", step)[dense]
        far = np.argwhere((early < low - (high - low)) | (early > high + (high - low)))
        if len(far):
            visit, *index = far[-1].tolist()
            yield (
                f"In warm-up a chain found a high density at {_label(name, index)} = "
                f"{early[visit, *index]:.4g}, far from every draw, so the draws may miss a mode. "
                f"To weigh it, {modes}."
            )
            return


def _acceptance(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.result["walks"] < _ENOUGH_WALKS:
        return
    rates, (low, high) = np.array(snapshot.result["walk_acceptance"]), _ACCEPTANCE
    if rates.min() < low:
        yield (
            f"The random walk's steps are too large in {(rates < low).sum()} of {len(rates)} "
            f"chains, with acceptance down to {rates.min():.1%}. Raise warmup; if that does not "
            "help, reparametrise so that the posterior is about as wide everywhere."
        )
    if rates.max() > high:
        yield (
            f"The random walk's steps are too small in {(rates > high).sum()} of {len(rates)} "
            f"chains, with acceptance up to {rates.max():.1%}. Raise warmup, and check that the "
            "data constrain every parameter whose prior is flat."
        )


def _starts(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.settings["chains"] == 1:
        yield "With one chain, R-hat cannot show that a mode was missed. Use 4 chains or more."
    if copies := snapshot.result["copied_starts"]:
        yield (
            f"So few draws from the prior have a positive likelihood that {copies} starts are "
            "copies of others, and R-hat may miss a mode. Narrow the prior."
        )


def _list(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else ""
    return ", ".join(labels[:_NAMED]) + more
