"""`neural_inference` and `abc_smc` on five tasks of sbibm, against their reference posteriors.

The tasks' data are read from `sbibm` in the folder that COMPSTAT_REFERENCE names.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import gaussian_kde

import compstat_dist as cs
from benchmarks import sbibm
from benchmarks.report import Reading
from compstat_dist.models.model import parameters

LIMITS = {1000: 0.75, 10_000: 0.62}  # by simulations: the best published score of each task


class Posterior(NamedTuple):
    """`mcse` is the error of each parameter's mean, where the draws are the method's own."""

    draws: np.ndarray
    mcse: np.ndarray | None = None


def neural_inference(model: cs.Model, observed: np.ndarray, simulations: int) -> Posterior:
    run = cs.neural_inference(model, observed, simulations=simulations, seed=1, scheduler="sync")
    print(*run.warnings, sep="\n", end="\n" * bool(run.warnings))
    return Posterior(run.posterior["theta"].values[0], run.summary()["mcse"].to_numpy())


def abc_smc(model: cs.Model, observed: np.ndarray, simulations: int) -> Posterior:
    """Repeated draws would inflate the score, so the population is smoothed, as in sbibm.

    The kernel's bandwidth is chosen by cross-validation, and the draws keep to the prior's bounds.
    """
    counts = {"simulations": simulations, "draws": max(100, simulations // 20)}
    found = cs.abc_smc(model, observed, seed=1, scheduler="sync", **counts).tree["particles"]
    weights = np.exp(found["log_weight"].values - found["log_weight"].values.max())
    x = found["theta"].values.T

    def held_out(bandwidth: float) -> float:
        fits = ((gaussian_kde(x[:, ~own], bandwidth, weights[~own]), own) for own in folds)
        return sum(weights[own] @ fit.logpdf(x[:, own]) for fit, own in fits)

    folds = np.arange(len(weights)) % 5 == np.arange(5)[:, None]
    smooth = gaussian_kde(x, max(np.geomspace(0.01, 1, 20), key=held_out), weights)
    draws, (prior,) = smooth.resample(10**6, seed=1).T, parameters(model)
    return Posterior(draws[((prior.lower < draws) & (draws < prior.upper)).all(axis=1)][:10_000])


def agreement(gaps: list[tuple[float, str]]) -> Iterator[Reading]:
    """Each gap is between a mean and the reference's, in `mcse`, and comes with its task."""
    within, (furthest, task) = np.mean([gap < 2 for gap, _ in gaps]), max(gaps)
    yield Reading(f"Of {len(gaps)} means, within two mcse of the reference", 100 * within, "%")
    yield Reading(f"The furthest, on {task}", furthest, "mcse")


def run(folder: Path) -> Iterator[Reading]:
    if (data := sbibm.folder()) is None:
        return
    gaps = []
    for method in (neural_inference, abc_smc):
        for simulations, limit in LIMITS.items():
            work, means = f"C2ST of {method.__name__} from {simulations:,} simulations", []
            for task, model in sbibm.TASKS.items():
                scores = []
                for observed, reference in sbibm.observations(task, data):
                    draws, mcse = method(model, observed, simulations)
                    scores.append(sbibm.c2st(draws, reference))
                    if mcse is not None:
                        off = abs(draws.mean(axis=0) - reference.mean(axis=0))
                        gaps += [(gap, task) for gap in off / mcse]
                means.append(float(np.mean(scores)))
                yield Reading(f"{work}, {task} {np.round(scores, 3)}", means[-1], "on average")
            ours = limit if method is neural_inference else None
            yield Reading(work, float(np.mean(means)), "over the tasks", ours)
    yield from agreement(gaps)
