"""Nested sampling beside dynesty's static sampler, at equal error.

Both call the same scalar likelihood, with 500 live points and otherwise their defaults. An error
falls as 1 / √cost, so each side's cost is scaled by its stated variance to an error of 0.1. Name
problems to run only those: `python -m benchmarks.evidence coin cubic`.
"""

import math
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, Reading, timed

LIVE_POINTS, ERROR = 500, 0.1


class Problem(NamedTuple):
    """The prior is uniform on a cube."""

    log_likelihood: Callable  # of a vector, or of a batch of them
    size: int
    lower: float
    width: float
    log_evidence: float
    seeds: int


def log_normal(x, mean, variance):
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * np.pi * variance))


def coin(x):
    return math.log(45) + 8 * np.log(x[..., 0]) + 2 * np.log1p(-x[..., 0])


def cubic(x):
    t = x[..., 0]
    return log_normal(2.0, 2 * (t + 2) * t * (t - 2), 0.1 + t**2)


def correlated(size: int, seeds: int) -> Problem:
    whiten = np.linalg.inv(np.linalg.cholesky(0.9 ** abs(np.subtract.outer(*[range(size)] * 2))))
    constant = np.log(np.diag(whiten)).sum() - size / 2 * math.log(math.tau)

    def log_likelihood(x):
        white = x @ whiten.T
        return constant - 0.5 * np.vecdot(white, white)

    return Problem(log_likelihood, size, -10, 20, -size * math.log(20), seeds)


def two_modes(x):
    right, left = (log_normal(x, mean, 0.25).sum(axis=-1) for mean in (3, -3))
    return np.logaddexp(math.log(0.8) + right, math.log(0.2) + left)


def banana(x):
    return log_normal(x[..., 0], 0, 1) + log_normal(x[..., 1], x[..., 0] ** 2, 0.04)


PROBLEMS = {
    "coin": Problem(coin, 1, 0, 1, -2.39790, 3),
    "cubic": Problem(cubic, 1, -10, 20, -4.30275, 3),
    "banana": Problem(banana, 2, -5, 25, -2 * math.log(25), 2),
    "correlated-5": correlated(5, 2),
    "modes-10": Problem(two_modes, 10, -8, 16, -10 * math.log(16), 1),
    "correlated-10": correlated(10, 1),
    "correlated-20": correlated(20, 1),
}


def ours(problem: Problem, seed: int, folder: Path, vectorized: bool) -> tuple[float, ...]:
    """Seconds, calls, the estimate and its stated error."""
    model = cs.Model(
        {"x": stats.uniform(np.full(problem.size, problem.lower), problem.width)},
        log_likelihood=lambda theta: problem.log_likelihood(theta["x"]),
        vectorized=vectorized,
    )
    options = {"seed": seed, "scheduler": "sync", "store": tempfile.mkdtemp(dir=folder)}
    seconds, table = timed(
        lambda: cs.nested_sampling(model, live_points=LIVE_POINTS, **options).summary()
    )
    return seconds, *table.loc["log_evidence", ["calls", "estimate", "mcse"]]


def with_dynesty(problem: Problem, seed: int) -> tuple[float, ...]:
    from dynesty import NestedSampler

    def sample():
        sampler = NestedSampler(
            problem.log_likelihood,
            lambda u: problem.lower + problem.width * u,
            problem.size,
            nlive=LIVE_POINTS,
            rstate=np.random.default_rng(seed),
        )
        sampler.run_nested(print_progress=False)
        return sampler.ncall, sampler.results

    with warnings.catch_warnings(action="ignore"):
        seconds, (calls, results) = timed(sample)
    return seconds, calls, results.logz[-1], results.logzerr[-1]


def run(folder: Path, names=PROBLEMS) -> Iterator[Comparison | Reading]:
    ours(PROBLEMS["coin"], 0, folder, True)  # which pays for imports, as dynesty does untimed
    for name in names:
        problem, seeds = PROBLEMS[name], range(1, 1 + PROBLEMS[name].seeds)
        sides = {
            "scalar": [ours(problem, seed, folder, False) for seed in seeds],
            "vectorised": [ours(problem, seed, folder, True) for seed in seeds],
            "dynesty": [with_dynesty(problem, seed) for seed in seeds],
        }
        costs = {}
        for side, rows in sides.items():
            seconds, calls, estimates, errors = np.transpose(rows)
            costs[side] = np.mean([seconds, calls] * (errors / ERROR) ** 2, axis=1)
            worst = max((estimates - problem.log_evidence) / errors, key=abs)
            yield Reading(f"{name}, {side}, worst miss", worst, f"errors of {errors.mean():.3f}")
        seconds, calls = costs["dynesty"]
        yield Comparison(f"{name}, calls", costs["scalar"][1], "dynesty", calls, "calls", None)
        for side in ("scalar", "vectorised"):
            yield Comparison(f"{name}, {side}", costs[side][0], "dynesty", seconds, "s", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for row in run(Path(folder), sys.argv[1:] or PROBLEMS):
            print(row, flush=True)
