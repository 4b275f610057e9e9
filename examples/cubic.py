"""A posterior with three modes: the data depend on the parameter through a cubic."""

from scipy import stats

import compstat_dist as cs


def simulate(theta, rng):
    t = theta["t"]
    return rng.normal(2 * (t + 2) * t * (t - 2), (0.1 + t**2) ** 0.5)


model = cs.Model({"t": stats.uniform(-10, 20)}, simulator=simulate, vectorized=True)
