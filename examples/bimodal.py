"""Two modes, 24 standard deviations apart, with weights 0.8 and 0.2."""

import numpy as np
from scipy import stats

import compstat_dist as cs

SD = 0.5


def log_normal(x, mean):
    return -0.5 * ((x - mean) / SD) ** 2 - np.log(SD * np.sqrt(2 * np.pi))


def log_likelihood(theta):
    x = theta["x"]
    return np.logaddexp(np.log(0.8) + log_normal(x, 6), np.log(0.2) + log_normal(x, -6))


model = cs.Model({"x": stats.uniform(-20, 40)}, log_likelihood=log_likelihood, vectorized=True)
