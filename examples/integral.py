"""A wiggly integrand on [0, 1], whose integral is its expectation under the uniform."""

import numpy as np
from scipy import stats


def wiggle(x):
    return (np.cos(50 * x) + np.sin(20 * x)) ** 2


unit_interval = stats.uniform(0, 1)
