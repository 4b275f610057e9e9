"""Is the trend a line or a parabola? Twelve made-up readings, with a known error."""

import numpy as np
from scipy import stats

import compstat_dist as cs

X = np.linspace(-1, 1, 12)
Y = np.array([0.62, 0.71, 0.23, 0.58, 0.49, 1.08, 0.97, 1.12, 1.79, 2.21, 2.38, 3.15])
SD = 0.2


def polynomial(degree):
    powers = np.vander(X, degree + 1, increasing=True)

    def log_likelihood(theta):
        residuals = Y - theta["beta"] @ powers.T
        return -0.5 * (residuals / SD) ** 2 - np.log(SD * np.sqrt(2 * np.pi))

    prior = {"beta": stats.norm(np.zeros(degree + 1), 2)}
    return cs.Model(prior, log_likelihood=log_likelihood, vectorized=True)


line, parabola = polynomial(1), polynomial(2)
