"""The leave-one-out error of a ridge regression on Gaussian bumps, fitted to a simulated wave."""

import numpy as np

X = np.linspace(0, 1, 120)
Y = np.sin(12 * X) + np.random.default_rng(1).normal(0, 0.3, len(X))


def error(theta):
    centres = np.linspace(0, 1, theta["bumps"])
    basis = np.exp(-0.5 * ((X[:, None] - centres) / theta["width"]) ** 2)
    gram = basis.T @ basis + theta["penalty"] * np.eye(theta["bumps"])
    hat = basis @ np.linalg.solve(gram, basis.T)
    return np.sqrt(np.mean(((Y - hat @ Y) / (1 - hat.diagonal())) ** 2))
