"""Regret on two standard functions, beside Optuna's default sampler with as many evaluations."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import compstat_dist as cs
from benchmarks.report import Comparison, Reading

SEEDS, BATCHES = range(20), (4, 1)
_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_SHARPNESS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_WELLS = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def branin(theta):
    x, y = theta["x0"], theta["x1"]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def hartmann(theta):
    x = np.array([theta[f"x{i}"] for i in range(6)])
    return -_DEPTHS @ np.exp(-(_SHARPNESS * (x - _WELLS) ** 2).sum(axis=1))


class Task(NamedTuple):
    name: str
    function: Callable
    bounds: dict
    least: float
    evaluations: int
    limit: float


TASKS = (
    Task("Branin", branin, {"x0": (-5, 10), "x1": (0, 15)}, 5 / (4 * math.pi), 40, 0.01),
    Task("Hartmann-6", hartmann, {f"x{i}": (0, 1) for i in range(6)}, -3.32236801, 100, 0.2),
)


def ours(task: Task, seed: int, **options) -> float:
    options |= {"evaluations": task.evaluations, "seed": seed, "scheduler": "sync"}
    run = cs.bayes_optimize(task.function, task.bounds, direction="minimize", **options)
    return task.function(run.summary()["estimate"]) - task.least


def with_optuna(task: Task, seed: int) -> float:
    import optuna

    def objective(trial):
        return task.function({n: trial.suggest_float(n, *ends) for n, ends in task.bounds.items()})

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    default = type(optuna.create_study().sampler)
    study = optuna.create_study(sampler=default(seed=seed))
    study.optimize(objective, n_trials=task.evaluations)
    return study.best_value - task.least


def _over_seeds(search: Callable[..., float], task: Task, **options) -> tuple[list[float], float]:
    """The regrets, and the CPU milliseconds for each evaluation."""
    began = time.process_time()
    regrets = [search(task, seed, **options) for seed in SEEDS]
    return regrets, 1e3 * (time.process_time() - began) / len(SEEDS) / task.evaluations


def compare(task: Task, folder: Path, batches=BATCHES) -> Iterator[Comparison | Reading]:
    theirs, their_time = _over_seeds(with_optuna, task)
    for batch in batches:
        options = {"batch": batch, "store": folder / "search.zarr", "overwrite": True}
        regrets, our_time = _over_seeds(ours, task, **options)
        work, median = f"{task.name} in {task.evaluations}, batch={batch}", np.median(regrets)
        yield Reading(f"{work}, regret", median, f"(worst {max(regrets):.2g})", task.limit)
        yield Comparison("  beside Optuna", median, "Optuna", np.median(theirs), "median", 1)
        yield Comparison("  CPU time", our_time, "Optuna", their_time, "ms an evaluation", None)


def run(folder: Path) -> Iterator[Comparison | Reading]:
    for task in TASKS:
        yield from compare(task, folder)
