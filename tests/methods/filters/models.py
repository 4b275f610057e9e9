"""State spaces for the tests, and exact answers that involve no filter."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, stats

import compstat_dist as cs

DRIFT = np.array([[-0.3, 0.5, 0.0], [-0.5, -0.3, 0.2], [0.0, 0.0, -0.1]])
NOISE = np.array([[0.5, 0.1, 0.0], [0.1, 0.3, 0.0], [0.0, 0.0, 0.2]])
SEEN = np.array([[1.0, 0.0, 0.5], [0.0, 1.0, -1.0]])
ERRORS = np.array([[0.8, 0.3], [0.3, 0.6]])


def drifting(observation=SEEN):
    """Three states in continuous time, with a push that depends on the time."""
    return cs.GaussianStateSpace(
        lambda x, t, dt: x @ (np.eye(3) + dt * DRIFT).T + dt * np.sin(t),
        observation,
        lambda t, dt: dt * NOISE,
        ERRORS,
        [1.0, 0.0, -1.0],
        2 * NOISE,
    )


class Joint(NamedTuple):
    """The normal distribution of all states and all observations, each flattened."""

    states: np.ndarray
    state_root: np.ndarray
    observed: np.ndarray
    observed_root: np.ndarray


def joint(space, times, t0):
    size, count = len(space.initial_mean), len(times)

    def affine(part, *when):
        if not callable(part):
            return part, 0
        values = part(np.vstack([np.zeros(size), np.eye(size)]), *when)
        return (values[1:] - values[0]).T, values[0]

    def root(cov, size):
        values, axes = np.linalg.eigh(cov if np.ndim(cov) == 2 else cov * np.eye(size))
        return axes * np.sqrt(values.clip(0))

    mean, factor = space.initial_mean, np.zeros((size, (count + 1) * size))
    factor[:, :size] = root(space.initial_cov, size)
    rows = []
    for index, (start, time) in enumerate(zip([t0, *times], times, strict=False), 1):
        if time > start:
            matrix, push = affine(space.transition, start, time - start)
            mean, factor, cov = matrix @ mean + push, matrix @ factor, space.transition_cov
            cov = cov(start, time - start) if callable(cov) else cov
            factor[:, index * size : (index + 1) * size] = root(cov, size)
        matrix, offset = affine(space.observation, time)
        rows.append((mean, factor, matrix @ mean + offset, matrix @ factor))
    states, factor, observed, seen = map(np.concatenate, zip(*rows, strict=True))
    errors = linalg.block_diag(*[root(space.observation_cov, len(matrix))] * count)
    factor = np.hstack([factor, np.zeros((len(factor), len(errors)))])
    return Joint(states, factor, observed, np.hstack([seen, errors]))


def simulated(space, count, seed=0, uneven=True):
    """The keywords of a filter, for data from `space` with whole and partial holes."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.3, 1.2, count).cumsum() if uneven else np.arange(1.0, count + 1)
    law = joint(space, times, 0.0)
    observed = law.observed + law.observed_root @ rng.normal(size=law.state_root.shape[1])
    observed = observed.reshape(count, -1)
    observed[[2, 3, count - 1]] = observed[5, 0] = observed[7, -1] = np.nan
    return {"observed": observed, "times": times, "t0": 0.0}


def conditioned(space, observed, times, t0):
    """The log-likelihood, and the means and sds of all states given all the data."""
    law, seen = joint(space, times, t0), ~np.isnan(observed).ravel()
    root, residual = law.observed_root[seen], (observed.ravel() - law.observed)[seen]
    inverse = np.linalg.pinv(root)
    mean = law.states + law.state_root @ inverse @ residual
    sd = np.linalg.norm(law.state_root - law.state_root @ inverse @ root, axis=1)
    log_likelihood = stats.multivariate_normal.logpdf(residual, cov=root @ root.T)
    return log_likelihood, mean.reshape(len(times), -1), sd.reshape(len(times), -1)


def row(run):
    return run.summary().loc["log_likelihood"]


def states(run, group="filtered"):
    return run.tree[group].to_dataset().load()


def level(noise=1.0, error=1.0, initial=1.0):
    return cs.GaussianStateSpace(1, 1, noise, error, 0, initial)


def walk(**changes):
    """`level()`, as a `StateSpace`."""
    parts = {
        "initial": lambda n, rng: rng.normal(size=(n, 1)),
        "transition": lambda x, t, dt, rng: x + dt**0.5 * rng.standard_normal(x.shape),
        "log_observation": lambda y, x, t: -0.5 * ((y - x) ** 2 + np.log(2 * np.pi)),
    }
    return cs.StateSpace(**parts | changes)
