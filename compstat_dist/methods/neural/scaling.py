"""Parameters and summaries on the scales that a network sees.

The scales are chosen once, from the first simulations, so that later rounds go on from the same
networks. Each map is monotone, so it changes a likelihood by a constant factor alone.
"""

import numpy as np

from compstat_dist.records import record

PLAIN, ROOT, LOG = range(3)  # the maps of a summary
_ATOM = 0.02  # the share of the values at an extreme, from which that is no accident
_REACH = 20  # spreads from the centre, beyond which values are drawn in
_TINY = 1e-300


@record
class Standardised:
    """Each column's median and spread."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, least: np.ndarray | float = 0.0) -> "Standardised":
        """The spread is the sd, unless the tails are heavy; or 1 for a constant."""
        low, centre, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
        spread = np.where(
            high > low, np.minimum(values.std(axis=0), high - low), values.std(axis=0)
        )
        return cls(centre, np.where(spread > 0, np.maximum(spread, least), 1.0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scores = (values - self.centre) / self.spread
        return (_REACH * np.arcsinh(scores / _REACH)).astype(np.float32)


@record
class ParameterScaling:
    """A parameter with one bound is taken by the log of its distance from that; NaN is none."""

    bound: np.ndarray
    standardised: Standardised

    @classmethod
    def of(cls, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> "ParameterScaling":
        one_sided = np.isfinite(lower) != np.isfinite(upper)
        bound = np.where(one_sided, np.where(np.isfinite(lower), lower, upper), np.nan)
        bound[(values == bound).any(axis=0)] = np.nan  # as a count may be
        return cls(bound, Standardised.of(_from_bound(values, bound)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.standardised(_from_bound(values, self.bound))


def _from_bound(values: np.ndarray, bound: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(bound), values, np.log(abs(values - bound) + _TINY))


@record
class SummaryScaling:
    """A summary's value stands for an interval: a point, a whole number's cell, or a whole tail.

    Values at or beyond a `floor` or a `ceiling` are censored there.
    """

    maps: np.ndarray
    whole: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    standardised: Standardised

    @classmethod
    def of(cls, values: np.ndarray) -> "SummaryScaling":
        least, most, whole = values.min(axis=0), values.max(axis=0), (values % 1 == 0).all(axis=0)
        common = max(2, _ATOM * len(values))
        floor = np.where((values == least).sum(axis=0) >= common, least, -np.inf)
        floor = np.where(whole & (least >= 0), np.where(least, -np.inf, 0), floor)
        at_top = ((values == most).sum(axis=0) >= common) & (most > least) & ~whole
        skews = [_skew(_mapped(values, np.array(kind))) for kind in (PLAIN, LOG)]
        maps = np.where(whole | (least == 0), ROOT, np.where(skews[1] < skews[0], LOG, PLAIN))
        maps = np.where(least < 0, PLAIN, maps)
        standardised = Standardised.of(_mapped(values, maps), least=0.5 * whole)
        return cls(maps, whole, floor, np.where(at_top, most, np.inf), standardised)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The intervals' ends along a further axis, which is the last but one."""
        values, half = values.clip(self.floor, self.ceiling), 0.5 * self.whole
        lower, upper = (self.standardised(_mapped(values + s, self.maps)) for s in (-half, half))
        lower[values <= self.floor], upper[values >= self.ceiling] = -np.inf, np.inf
        return np.stack([lower, upper], axis=-2)

    @property
    def has_intervals(self) -> bool:
        return bool((self.whole | np.isfinite(self.floor) | np.isfinite(self.ceiling)).any())


def _mapped(values: np.ndarray, maps: np.ndarray) -> np.ndarray:
    root = np.sign(values) * np.sqrt(abs(values))
    return np.select([maps == ROOT, maps == LOG], [root, np.log(values.clip(_TINY))], values)


def _skew(values: np.ndarray) -> np.ndarray:
    """The size of Bowley's, from the outer twentieths."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    return abs(high + low - 2 * middle) / (high - low + _TINY)
