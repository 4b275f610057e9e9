"""The arguments of the cases on time series: uneven times, and holes in the data."""

import numpy as np
from scipy import stats

import compstat_dist as cs

STATES = ("filtered", "smoothed")


def holed(length):
    rng = np.random.default_rng(1)
    observed = np.where(rng.random((length, 2)) < 0.3, np.nan, rng.normal(size=(length, 2)))
    return {"observed": observed, "times": rng.uniform(0.5, 1, length).cumsum(), "t0": 0}


def linear():
    space = cs.GaussianStateSpace(np.eye(2), [[1, 0], [1, 1]], lambda t, dt: dt, 1, [0, 0], 5)
    return {"state_space": space} | holed(600)


def swing(x, t, dt):
    return x + 0.3 * dt * np.stack([x[:, 1], -np.sin(x[:, 0])], axis=1)


def pendulum(length, **arguments):
    space = cs.GaussianStateSpace(swing, np.eye(2), lambda t, dt: 0.1 * dt, 1, [0, 0], 1)
    return lambda: {"state_space": space} | holed(length) | arguments


def births(x, t, dt, rng):
    x += rng.poisson(dt, x.shape) - rng.binomial(x, 0.3)
    return x


def counts():
    space = cs.StateSpace(
        lambda n, rng: rng.poisson(2, (n, 2)), births, lambda y, x, t: -abs(y + 2 - x)
    )
    return {"state_space": space, "particles": 500, "trajectories": 2} | holed(12)


def build(theta):
    if theta["error"] > 2.5:
        raise ValueError("too wide")
    return cs.StateSpace(
        lambda n, rng: rng.poisson(theta["start"], (n, 2)),
        births,
        lambda y, x, t: -abs(y + 2 - x) / theta["error"] - np.log(2 * theta["error"]),
    )


CHAINS = {"chains": 2, "warmup": 100, "particles": 20, "states": True}


def calibration(**arguments):
    prior = {"start": stats.gamma(2), "error": stats.gamma(3, scale=0.4)}
    model = cs.Model(prior, derived=lambda theta: {"variance": 2 * theta["error"] ** 2})
    return lambda: {"prior": model, "build": build, "on_error": "record"} | holed(10) | arguments
