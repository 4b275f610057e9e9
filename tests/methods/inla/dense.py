"""Gaussian models by dense textbook algebra, on covariances where the package uses precisions."""

import numpy as np
import pandas as pd
from scipy import linalg, stats

import compstat_dist as cs

MEANS, SDS = np.array([1.0, -0.5]), np.array([3.0, 2.0])
PRIORS = {"Intercept": stats.norm(1, 3), "x": stats.Normal(mu=-0.5, sigma=2)}


def table(levels, rows=40):
    rng = np.random.default_rng(3)
    g, x = np.resize(np.arange(len(levels)), rows), rng.normal(size=rows)
    y = 2 + x + np.sin(g) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"y": y, "x": x, "g": np.asarray(levels)[g], "h": np.arange(rows) // 8})


def fit(data, effects, formula="y ~ x", **arguments):
    options = {"priors": PRIORS, "draws": 1, "seed": 1, "scheduler": "sync"} | arguments
    return cs.inla(formula, data, effects=effects, **options)


def indicators(column, levels=None):
    levels = np.unique(column) if levels is None else levels
    return 1.0 * (np.asarray(column)[:, None] == np.asarray(levels))


def posterior(data, design, covariance, noise):
    """The log evidence, and the mean and covariance of the two coefficients and the effect."""
    design = np.column_stack([np.ones(len(data)), data["x"], design])
    prior, mean = linalg.block_diag(np.diag(SDS**2), covariance), np.zeros(design.shape[1])
    mean[:2] = MEANS
    total = design @ prior @ design.T + noise**2 * np.eye(len(data))
    gap = data["y"].to_numpy() - design @ mean
    gain = np.linalg.solve(total, design @ prior).T
    squares = gap @ np.linalg.solve(total, gap)
    evidence = -(squares + np.linalg.slogdet(2 * np.pi * total)[1]) / 2
    return evidence, mean + gain @ gap, prior - gain @ design @ prior


def laplacian(edges, n):
    adjacency = np.zeros((n, n))
    for a, b in edges:
        adjacency[a, b] = adjacency[b, a] = 1
    return np.diag(adjacency.sum(axis=1)) - adjacency


def intrinsic(structure):
    return np.linalg.pinv(structure, 1e-11, hermitian=True)
