"""The logarithm of expected improvement, which keeps its slope where the value underflows."""

import math

import numpy as np
from scipy.special import erfcx, log_ndtr

_FAR = -1e3  # below which the exact form cancels, and its expansion is exact to rounding


def _log_density(z: np.ndarray) -> np.ndarray:
    return -(z * z + math.log(2 * math.pi)) / 2


def log_improvement(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log E max(0, z + N(0, 1)) = log(φ(z) + zΦ(z)), and its derivative (Ament and others, 2023).

    >>> log_improvement(np.array([0.0, -40.0]))[0].round(3).tolist()
    [-0.919, -808.299]
    """
    low, high, far = np.clip(z, _FAR, 0), np.maximum(z, 0), np.minimum(z, _FAR)
    mills = math.sqrt(math.pi / 2) * erfcx(-low / math.sqrt(2))  # Φ / φ
    rest = np.where(z < _FAR, (1 - 3 / far**2) / far**2, 1 + low * mills)
    mills = np.where(z < _FAR, (1 / far**2 - 1) / far, mills)
    below = np.exp(log_ndtr(high))
    plain = np.exp(_log_density(high)) + high * below
    value = np.where(z < 0, _log_density(z) + np.log(rest), np.log(plain))
    return value, np.where(z < 0, mills / rest, below / plain)
