"""Chains of many forms, by element, chain and draw, that pass, fail or lie between."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

CORRELATIONS = (-0.95, -0.5, 0, 0.5, 0.75, 0.85, 0.9, 0.93, 0.99)


def first_chain(draws):
    return (np.arange(draws.shape[1]) == 0)[:, None]


FORMS = {
    "normal": lambda x: x,
    "cauchy": lambda x: np.tan(np.pi * (ndtr(x) - 0.5)),
    "skewed": lambda x: np.exp(30 * x),
    "lognormal": np.exp,
    "log_likelihood": lambda x: -1 - x**2,
    "two_clusters": lambda x: x + 1e6 * (np.arange(x.shape[2]) % 2),
    "shifted": lambda x: x + 0.4 * first_chain(x),
    "wider": lambda x: x * (1 + 0.5 * first_chain(x)),
    "counts": lambda x: np.exp(x).astype(int),
    "yes_or_no": lambda x: x > 0.5,
    "rounded": lambda x: x.round(1),
    "single": lambda x: x.astype(np.float32),
    "tiny": lambda x: 1e-300 * x,
    "huge": lambda x: 1e300 * x,
    "far_from_zero": lambda x: x - 1e12,
}


def autoregressive(chains, draws, correlations=CORRELATIONS):
    """An element of unit variance for each of the correlations."""
    noise = np.random.default_rng(1).normal(size=(len(correlations), chains, draws + 500))
    pairs = zip(correlations, noise, strict=True)
    return np.array([lfilter([(1 - r**2) ** 0.5], [1, -r], own)[:, 500:] for r, own in pairs])
