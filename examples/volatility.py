"""Stochastic volatility: normal returns whose log variance is an autoregression."""

import numpy as np
from scipy import stats

import compstat_dist as cs

LOG_TAU = np.log(2 * np.pi)


def build(theta):
    mu, rho, sigma = theta["mu"], theta["rho"], theta["sigma"]

    def initial(n, rng):
        return rng.normal(mu, sigma / (1 - rho**2) ** 0.5, (n, 1))

    def transition(x, t, dt, rng):
        return rho * x + rng.normal((1 - rho) * mu, sigma, x.shape)

    def log_observation(y, x, t):
        x = x[:, 0]
        return -0.5 * (LOG_TAU + x + y**2 * np.exp(-x))

    return cs.StateSpace(initial, transition, log_observation)


prior = {"mu": stats.norm(0, 2), "rho": stats.beta(9, 1), "sigma": stats.gamma(2, scale=0.25)}
true = {"mu": -1.0, "rho": 0.95, "sigma": 0.3}
space = build(true)

rng = np.random.default_rng(1)
path = [space.initial(1, rng)]
for day in range(199):
    path.append(space.transition(path[-1], day, 1, rng))
observed = rng.normal(0, np.exp(np.ravel(path) / 2))
