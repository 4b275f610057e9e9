"""Five tasks of sbibm (Lueckmann and others, 2021), and its score.

The observations and reference posteriors are read from a folder, and are not part of the project.
"""

import os
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import compstat_dist as cs


def two_moons(theta, rng):
    first, second = theta["theta"].T
    angle = rng.uniform(-np.pi / 2, np.pi / 2, len(first))
    radius = rng.normal(0.1, 0.01, len(first))
    across = radius * np.cos(angle) + 0.25 - np.abs(first + second) / np.sqrt(2)
    return np.stack([across, radius * np.sin(angle) + (second - first) / np.sqrt(2)], axis=-1)


def gaussian_linear_uniform(theta, rng):
    return rng.normal(theta["theta"], np.sqrt(0.1))


def slcp(theta, rng):
    x, y, root_x, root_y, link = theta["theta"].T[..., None]
    first, second = rng.standard_normal((2, len(x), 4))
    mixed = np.tanh(link) * first + second / np.cosh(link)
    return np.stack([x + root_x**2 * first, y + root_y**2 * mixed], axis=-1).reshape(-1, 8)


def solve(slope, start, gap, steps):
    """The states at ten times, `gap` apart, by the classical Runge-Kutta method."""
    states, h = [x := start], gap / steps
    for _ in range(9):
        for _ in range(steps):
            a = slope(x)
            b = slope(x + h / 2 * a)
            c = slope(x + h / 2 * b)
            x = x + h / 6 * (a + 2 * b + 2 * c + slope(x + h * c))
        states.append(x)
    return np.stack(states, axis=-1)


def sir(theta, rng):
    beta, gamma = theta["theta"].T

    def slope(logs):
        susceptible, infected = np.exp(logs)
        return np.stack([-beta * infected, beta * susceptible - gamma])

    start = np.log([1 - 1e-6, 1e-6])[:, None] + 0 * beta
    return rng.binomial(1000, np.exp(solve(slope, start, 17, 34)[1]).clip(0, 1))


def lotka_volterra(theta, rng):
    alpha, beta, gamma, delta = theta["theta"].T

    def slope(logs):
        prey, predators = np.exp(logs)
        return np.stack([alpha - beta * predators, delta * prey - gamma])

    logs = np.hstack(solve(slope, np.log([30.0, 1.0])[:, None] + 0 * alpha, 2.1, 42))
    return rng.lognormal(logs.clip(np.log(1e-10), np.log(1e4)), 0.1)


PRIORS = {
    two_moons: cs.Flat(-1, 1, 2),
    gaussian_linear_uniform: cs.Flat(-1, 1, 10),
    slcp: cs.Flat(-3, 3, 5),
    sir: stats.lognorm([0.5, 0.2], scale=[0.4, 0.125]),
    lotka_volterra: stats.lognorm(0.5, scale=np.exp([-0.125, -3, -0.125, -3])),
}
TASKS = {
    simulator.__name__: cs.Model({"theta": prior}, simulator=simulator, vectorized=True)
    for simulator, prior in PRIORS.items()
}


def folder() -> Path | None:
    if not (reference := os.environ.get("COMPSTAT_REFERENCE")):
        print("sbibm's tasks are skipped, as COMPSTAT_REFERENCE is not set")
        return None
    return Path(reference) / "sbibm"


def observations(task: str, folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each of the task's observations in the folder, with its reference draws."""
    found = []
    for path in sorted(folder.glob(f"{task}-*-observation.csv")):
        files = path, path.with_name(path.name.replace("observation.csv", "posterior.csv.bz2"))
        found.append(tuple(np.loadtxt(one, delimiter=",", skiprows=1) for one in files))
    return found


def c2st(draws: np.ndarray, reference: np.ndarray) -> float:
    """How often a classifier tells the draws from the reference ones. 0.5 is perfect.

    It is the five-fold accuracy of a network with two hidden layers of 10 × dimension units.
    """
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neural_network import MLPClassifier

    both = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    network = MLPClassifier((10 * both.shape[1],) * 2, max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    with threadpool_limits(1):  # its matrices are so small that threads only wait for each other
        return float(cross_val_score(network, both, labels, cv=folds).mean())
