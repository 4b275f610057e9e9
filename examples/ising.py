"""An Ising model, whose normaliser is a sum over every state of the grid.

Spins of -1 and +1 have the probability exp(coupling × agreement + field × total) / Z, where
`agreement` sums the products of neighbours and `total` sums the spins. The simulator is exact, by
coupling from the past (Propp and Wilson, 1996), and serves a grid of any size. This one is small,
so that running this file can give the true posterior means by going through all its 65,536 states.
"""

import numba
import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

import compstat_dist as cs

observed = np.array([[1, 1, 1, -1], [1, 1, -1, -1], [1, 1, 1, -1], [-1, 1, 1, 1]])
# Coupling from the past needs a coupling of at least 0. On a large grid it is slow above 0.44.
prior = {"coupling": stats.uniform(0, 0.6), "field": stats.norm(0, 0.5)}


def statistics(spins):
    """The agreement and the total, of one grid or of a stack of them."""
    down = (spins[..., 1:, :] * spins[..., :-1, :]).sum(axis=(-2, -1))
    across = (spins[..., 1:] * spins[..., :-1]).sum(axis=(-2, -1))
    return down + across, spins.sum(axis=(-2, -1))


def log_density(theta, spins):
    agreement, total = statistics(spins)
    return theta["coupling"] * agreement + theta["field"] * total


@numba.njit
def gibbs_sweeps(start, noise, coupling, field):
    """Where a grid of spins that all equal `start` ends, after a sweep for each layer of noise."""
    sweeps, rows, columns = noise.shape
    spins = np.zeros((rows + 2, columns + 2), np.int64)  # the border of zeros has no effect
    spins[1:-1, 1:-1] = start
    for sweep in range(sweeps):
        for i in range(1, rows + 1):
            for j in range(1, columns + 1):
                around = spins[i - 1, j] + spins[i + 1, j] + spins[i, j - 1] + spins[i, j + 1]
                log_odds = 2 * (coupling * around + field)
                spins[i, j] = 1 if noise[sweep, i - 1, j - 1] < log_odds else -1
    return spins[1:-1, 1:-1]


def simulator(theta, rng, shape=observed.shape):
    """Start ever further back, with the same noise since, until the start no longer matters.

    Every grid stays between those that began as all -1 and all +1, so only those two are run.
    """
    noise = rng.logistic(size=(8, *shape))
    while True:
        low, high = (gibbs_sweeps(s, noise, theta["coupling"], theta["field"]) for s in (-1, 1))
        if np.array_equal(low, high):
            return low
        noise = np.concatenate([rng.logistic(size=noise.shape), noise])


model = cs.Model(prior, simulator=simulator)


def enumerated_posterior(points=200):
    """The posterior's mean and sd of each parameter, by the midpoint rule with the exact Z."""
    bits = np.arange(2**observed.size)[:, None] >> np.arange(observed.size) & 1
    states = (2 * bits - 1).reshape(-1, *observed.shape)
    kinds, counts = np.unique(np.stack(statistics(states)), axis=1, return_counts=True)
    middles = (np.arange(points) + 0.5) / points
    grid = dict(zip(prior, np.meshgrid(0.6 * middles, 5 * middles - 2.5), strict=True))
    log_z = logsumexp(np.stack(list(grid.values()), axis=-1) @ kinds, axis=-1, b=counts)
    log_prior = sum(prior[name].logpdf(values) for name, values in grid.items())
    weights = softmax(log_prior + log_density(grid, observed) - log_z)
    means = {name: (weights * values).sum() for name, values in grid.items()}
    return {n: (mean, (weights * (grid[n] - mean) ** 2).sum() ** 0.5) for n, mean in means.items()}


if __name__ == "__main__":
    for name, (mean, sd) in enumerated_posterior().items():
        print(f"{name}: mean {mean:.4f}, sd {sd:.4f}")
