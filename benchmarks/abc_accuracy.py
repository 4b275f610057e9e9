"""ABC on two tasks of sbibm (Lueckmann and others, 2021), against their reference posteriors.

The score is the accuracy of a classifier that tells our draws from the reference ones: 0.5 is
perfect. The tasks' data are read from the folder in COMPSTAT_REFERENCE.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import compstat_dist as cs
from benchmarks.report import Reading

SIMULATIONS, SEEDS = 100_000, (1, 2, 3)


def two_moons(theta, rng):
    first, second = theta["theta"].T
    angle = rng.uniform(-np.pi / 2, np.pi / 2, len(first))
    radius = rng.normal(0.1, 0.01, len(first))
    across = radius * np.cos(angle) + 0.25 - np.abs(first + second) / np.sqrt(2)
    return np.stack([across, radius * np.sin(angle) + (second - first) / np.sqrt(2)], axis=-1)


def gaussian_linear_uniform(theta, rng):
    return rng.normal(theta["theta"], np.sqrt(0.1))


TASKS = ((two_moons, None, 0.55), (gaussian_linear_uniform, "linear", 0.60))


def load(simulator, folder: Path) -> tuple[cs.Model, list[float], np.ndarray]:
    """The task's model, its observation and its reference draws."""
    task = json.loads((folder / f"{simulator.__name__}.json").read_text())
    reference = np.loadtxt(folder / task["samples_file"], delimiter=",", skiprows=1)
    prior = {"theta": cs.Flat(-1, 1, reference.shape[1])}
    return cs.Model(prior, simulator=simulator, vectorized=True), task["observation"], reference


def c2st(draws: np.ndarray, reference: np.ndarray) -> float:
    """Five-fold accuracy of a network with two hidden layers of 10 × dimension units."""
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neural_network import MLPClassifier

    both = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    network = MLPClassifier((10 * both.shape[1],) * 2, max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    return float(cross_val_score(network, both, labels, cv=folds).mean())


def score(simulator, folder: Path, adjust: str | None, seed: int) -> float:
    model, observed, reference = load(simulator, folder)
    counts = {"draws": len(reference), "simulations": SIMULATIONS}
    run = cs.abc_smc(model, observed, adjust=adjust, seed=seed, scheduler="sync", **counts)
    return c2st(run.posterior["theta"].values[0], reference)


def run(folder: Path) -> Iterator[Reading]:
    if not (reference := os.environ.get("COMPSTAT_REFERENCE")):
        print("abc_accuracy: skipped, as COMPSTAT_REFERENCE is not set")
        return
    for simulator, adjust, limit in TASKS:
        scores = [score(simulator, Path(reference), adjust, seed) for seed in SEEDS]
        each = ", ".join(f"{one:.3f}" for one in scores)
        work = f"C2ST of abc_smc on {simulator.__name__}, adjust={adjust} ({each})"
        yield Reading(work, float(np.mean(scores)), "on average", limit)
