"""Profile-likelihood intervals, from knots along one side of a profile."""

import math

import numpy as np

DEEPEST = 4.0  # the root deviance to which profiles are traced, which serves a level of 0.9999


def profile_end(values: np.ndarray, falls: np.ndarray, slopes: np.ndarray, root: float) -> float:
    """The outermost value at which the profile has fallen by `root² / 2`; NaN beyond the knots.

    The knots lead away from the maximum, which comes first. `slopes` are those of the `falls`, and
    an infinite fall marks the end of the support. The value is nearly linear in the root of the
    deviance, and so is interpolated on that scale, by a monotone cubic.

    >>> x = np.array([0.0, 1.0, 3.0, 5.0])
    >>> round(profile_end(x, x**2 / 8, x / 4, 1.96), 6)
    3.92
    """
    from scipy.interpolate import CubicHermiteSpline

    roots = np.sqrt(2 * falls.clip(0))
    inner = int(np.flatnonzero(roots <= root)[-1])
    if inner == len(roots) - 1:
        return math.nan
    pair = slice(inner, inner + 2)
    if roots[inner + 1] == math.inf:
        return float(values[inner + 1])
    secant = float(np.diff(values[pair])[0] / np.diff(roots[pair])[0])
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(roots[pair] / slopes[pair] / secant, nan=1.0).clip(0, 3)
    if not roots[inner]:
        shares[0] = max(2 - shares[1], 0)
    return float(CubicHermiteSpline(roots[pair], values[pair], shares * secant)(root))
