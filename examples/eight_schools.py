"""The effects of coaching in eight schools (Rubin, 1981), as a non-centred hierarchy."""

import numpy as np
from scipy import stats

import compstat_dist as cs

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
CONSTANTS = np.log(ERRORS * np.sqrt(2 * np.pi))


def effects(theta):
    return {"effect": theta["mu"][:, None] + theta["tau"][:, None] * theta["z"]}


def log_likelihood(theta):
    """A term for each school, which `pointwise` stores for ArviZ's `loo`."""
    return -0.5 * ((EFFECTS - effects(theta)["effect"]) / ERRORS) ** 2 - CONSTANTS


prior = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5), "z": stats.norm(np.zeros(8))}
model = cs.Model(prior, log_likelihood=log_likelihood, derived=effects, vectorized=True)
