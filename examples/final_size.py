"""The rates of infection and recovery, from how many fell ill in each household.

The data are measles outbreaks in households of three in Providence (Wilson and others, 1939). In
the Markov SIR model, final sizes depend on the ratio of the rates alone. So the posterior is a
narrow ridge, which a block update follows and one-at-a-time updates cannot.
"""

import numpy as np
from scipy import stats

import compstat_dist as cs

HOUSEHOLDS = np.array([34, 25, 275])  # in which the first case led to 0, 1 and 2 more


def ratio(theta):
    return {"ratio": theta["infection"] / theta["recovery"]}


def log_likelihood(theta):
    r = ratio(theta)["ratio"]
    none = 1 / (1 + 2 * r)
    one = (1 - none) / (1 + r) ** 2
    two = (1 - none) * r * (2 + r) / (1 + r) ** 2
    return np.log(np.stack([none, one, two], axis=-1)) @ HOUSEHOLDS


prior = {"infection": stats.expon(scale=1), "recovery": stats.gamma(3, scale=0.05)}  # a day
model = cs.Model(prior, log_likelihood=log_likelihood, derived=ratio, vectorized=True)

block = cs.kernels.Metropolis()
one_at_a_time = cs.kernels.Metropolis(block=False)
