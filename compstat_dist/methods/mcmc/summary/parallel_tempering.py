"""The summary and warnings of `parallel_tempering`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from compstat_dist.methods.mcmc.summary import wording
from compstat_dist.methods.mcmc.summary.chains import CHAIN_PLOTS, chain_warnings, parameter_rows
from compstat_dist.results.elements import read_thinned
from compstat_dist.results.table import Block, Row, blocks_of, describe_estimate
from compstat_dist.stats.convergence import LEAST_DRAWS, LEAST_ESS, batch_length, mean_error, mixing
from compstat_dist.stats.evidence import path_sampling, stepping_stone
from compstat_dist.store.reader import Snapshot

PLOTS = ("trace", "swaps", *CHAIN_PLOTS)
methods_text = wording.parallel_tempering
SLOW_WARNINGS = True  # they take up to a millisecond for each element
_LADDER = "ladder/log_likelihood"
_BLOCKED = 0.15  # a swap rate; the best ladder has about 0.5
_FEW_TRIPS = 20  # over all ladders
_R_HAT = 1.05  # laxer than a parameter's, as only an error rests on it


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    rows: dict[str, Row] = {"log_evidence": {}, "log_evidence_path": {}}
    if snapshot.length(_LADDER):
        betas, result = snapshot.read("ladder/beta"), snapshot.result
        scan, batch = partial(snapshot.scan, _LADDER), batch_length(snapshot.specs[_LADDER].shape)
        estimate, influence = stepping_stone(betas, scan, batch)
        rows["log_evidence"] = describe_estimate(estimate, _error(influence), level) | {
            "swap_rate": min(result["swap_rates"]),
            "round_trips": sum(result["round_trips"]),
            "barrier": result["barrier"],
        }
        estimate, gap, influence = path_sampling(betas, scan, batch)
        error = _error(influence)
        row = describe_estimate(estimate, math.hypot(error, gap), level)
        rows["log_evidence_path"] = row | {"mcse": error, "discretization": gap}
    return parameter_rows(snapshot, level) + blocks_of(rows)


def _error(influence: np.ndarray) -> float:
    if not np.isfinite(influence).all():
        return math.nan
    constant = influence.shape[1] >= LEAST_DRAWS and np.ptp(influence) == 0
    return 0.0 if constant else mean_error(influence)


def warnings(snapshot: Snapshot) -> list[str]:
    found = chain_warnings(snapshot, modes="raise temperatures and draws", longer="Raise draws")
    if snapshot.length(_LADDER) < LEAST_DRAWS:
        return found
    return [*found, *_swaps(snapshot), *_round_trips(snapshot), *_evidence(snapshot)]


def _swaps(snapshot: Snapshot) -> Iterator[str]:
    rates, possible = np.array(snapshot.result["swap_rates"]), snapshot.result["possible"]
    if possible < _BLOCKED:
        yield (
            f"Only {possible:.1%} of the draws from the prior have a positive likelihood, so few "
            "enter the ladder. Narrow the prior to where the data are possible."
        )
    rates[0] = rates[0] / possible if possible else 1.0
    if rates.min() < _BLOCKED:
        pair, betas = int(rates.argmin()), snapshot.read("ladder/beta")
        # Rejection saturates at 1, so a blocked ladder understates the barrier.
        wanted = max(2 * len(betas), math.ceil(2 * snapshot.result["barrier"]) + 1)
        mend = f"Raise temperatures to {wanted} or more"
        if np.median(rates) > 0.5:
            mend = "The other pairs swap well, so raise warmup to space the ladder better"
        yield (
            f"Swaps are blocked between beta = {betas[pair]:.3g} and {betas[pair + 1]:.3g}, where "
            f"{rates[pair]:.1%} succeed, so the weights of modes and log_evidence are doubtful. "
            f"{mend}."
        )


def _round_trips(snapshot: Snapshot) -> Iterator[str]:
    trips = sum(snapshot.result["round_trips"])
    if trips < _FEW_TRIPS:
        yield (
            f"The ladders made {f'only {trips}' if trips else 'no'} round trips from the prior to "
            "the posterior and back, so a mode may be missed or wrongly weighted. Raise draws, and "
            "temperatures too if swap_rate is below 0.5."
        )


def _evidence(snapshot: Snapshot) -> Iterator[str]:
    thinned = read_thinned(snapshot, _LADDER)
    _, influence = stepping_stone(snapshot.read("ladder/beta"), lambda: [thinned])
    if not np.ptp(influence) > 0:  # exact; or without a positive likelihood, as `_swaps` says
        return
    row = mixing(influence)
    if not (row["r_hat"] <= _R_HAT and row["ess_bulk"] >= LEAST_ESS / 4):
        yield (
            "The ladders mix too slowly for the error of log_evidence to be trusted (R-hat "
            f"{row['r_hat']:.3f}, effective sample size {row['ess_bulk']:.0f}). "
            "Raise warmup and draws."
        )
