"""The extreme values of a long sample, and what they say about its variance."""

import math

import numpy as np

FEW_DRAWS = 20  # a variance that rests on fewer is not believed
_LEAST_DISTINCT = 20  # values in a tail, for a Pareto fit


class Extremes:
    """Collects the `length` largest and smallest values of each variable.

    The result depends on the values alone, and not on the pieces in which they came.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        self._pieces: list[np.ndarray] = []
        self._held = 0
        self._inner: tuple[np.ndarray, np.ndarray] | None = None  # nothing between can be kept

    def add(self, values: np.ndarray) -> None:
        """Take in `(variables, count)` values."""
        if self._inner is not None:
            low, high = self._inner
            values = values.compress(((values < low) | (values > high)).any(axis=0), axis=1)
        self._pieces.append(values)
        self._held += values.shape[1]
        if self._held > 4 * self._length:
            kept = self.values()
            self._pieces, self._held = [kept], kept.shape[1]
            self._inner = kept[:, [self._length - 1]], kept[:, [self._length]]

    def values(self) -> np.ndarray:
        """Ascending, with the middle left out once there are more than `2 * length`."""
        ordered = np.sort(np.hstack(self._pieces), axis=1) + 0.0  # the sum makes -0.0 into 0.0
        if ordered.shape[1] <= 2 * self._length:
            return ordered
        return np.hstack([ordered[:, : self._length], ordered[:, -self._length :]])


def variance_draws(extremes: np.ndarray, mean: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """About how many draws each variance rests on: (Σd²)² / Σd⁴ of the deviations d.

    That is the number of hits of a rare event, and stays small if the variance is infinite. The
    fourth powers are those of the `extremes`, which are all that matter when the result is small.
    """
    varies = norm > 0
    shares = (extremes - mean[:, None]) / np.where(varies, norm, 1.0)[:, None]
    return varies / np.where(varies, (shares**4).sum(axis=1), 1.0)


def pareto_k(extremes: np.ndarray, size: int) -> float:
    """The Pareto shape of the heavier tail of `size` draws; NaN if neither has distinct values.

    The variance is infinite from 0.5, and the mean from 1. The tail's length and the fit are
    those of Vehtari, Simpson, Gelman, Yao and Gabry (2024), computed by `arviz-stats`.
    """
    length = min(len(extremes) // 2 - 1, size // 5, math.isqrt(9 * size))
    tails = extremes[-length - 1 :], -extremes[: length + 1][::-1]
    return float(np.fmax(_fit(tails[0]), _fit(tails[1])))


def _fit(tail: np.ndarray) -> float:
    excess = tail[tail > tail[0]] - tail[0]
    if len(np.unique(excess)) < _LEAST_DISTINCT:
        return math.nan
    from arviz_stats.base import array_stats  # it takes over a second to import

    # ArviZ wants the whole sample, so give it one whose tail is exactly these values.
    sample = np.zeros(max(5 * len(excess), math.ceil(len(excess) ** 2 / 9)))
    sample[-len(excess) :] = excess / excess[-1]
    with np.errstate(all="ignore"):
        return float(array_stats.pareto_khat(sample[None], r_eff=1, tail="right"))
