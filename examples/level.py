"""A level that wanders, seen with noise at uneven times; a few readings are lost."""

import numpy as np
from scipy import stats

import compstat_dist as cs


def build(theta):
    return cs.GaussianStateSpace(
        transition=1,
        observation=1,
        transition_cov=lambda t, dt: theta["drift"] ** 2 * dt,
        observation_cov=theta["error"] ** 2,
        initial_mean=0,
        initial_cov=25,
    )


prior = {"drift": stats.halfnorm(0, 2), "error": stats.halfnorm(0, 2)}
space = build({"drift": 0.5, "error": 1.0})

rng = np.random.default_rng(1)
times = rng.uniform(0.5, 1.5, 60).cumsum()
truth = rng.normal(0, 5) + rng.normal(0, 0.5 * np.diff(times, prepend=times[0]) ** 0.5).cumsum()
observed = rng.normal(truth, 1.0)
observed[20:25] = np.nan
