"""Parameters and summaries on the scales that a network sees.

Each map is monotone, so it changes a likelihood by a constant factor alone.
"""

import numpy as np

from compstat_dist.records import record

PLAIN, ROOT, LOG = range(3)  # the maps of a summary
_ATOM, _TIES = 0.02, 10  # values at an extreme that are no accident: a share, or else a number
_TIED = 0.9  # the share of values that are distinct, below which a summary is discrete
_REACH = 20  # spreads from the centre, beyond which values are drawn in
_TINY = 1e-300


@record
class ParameterScaling:
    """A parameter with one `bound` is taken by the log of its distance from that; NaN is none.

    The networks learn only within a box of scores, from `low` to `high`.
    """

    bound: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, bounds: np.ndarray, boxed: bool) -> "ParameterScaling":
        """A box reaches as far again to each side as the `values` do. Whole numbers have none."""
        (lower, upper), whole = bounds, (values % 1 == 0).all(axis=0)
        one_sided = (np.isfinite(lower) != np.isfinite(upper)) & ~whole  # a count may lie on it
        bound = np.where(one_sided, np.where(np.isfinite(lower), lower, upper), np.nan)
        centre, spread = _centre_and_spread(mapped := _from_bound(values, bound))
        scores = _standardised(mapped, centre, spread)
        margin = np.where(boxed & ~whole, np.ptp(scores, axis=0), np.float32(np.inf))
        return cls(bound, centre, spread, scores.min(axis=0) - margin, scores.max(axis=0) + margin)

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest scores within the box, and each row's squared distance from those."""
        scores = _standardised(_from_bound(values, self.bound), self.centre, self.spread)
        nearest = scores.clip(self.low, self.high)
        return nearest, np.square(scores - nearest, dtype=float).sum(axis=1)


def _from_bound(values: np.ndarray, bound: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(bound), values, np.log(abs(values - bound) + _TINY))


@record
class SummaryScaling:
    """A summary's value stands for an interval: a point, a cell of width `step`, or a whole tail.

    Values at or beyond a `floor` or a `ceiling` are censored there.
    """

    maps: np.ndarray
    step: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "SummaryScaling":
        least, most = values.min(axis=0), values.max(axis=0)
        step = np.array([_step(column) for column in values.T])
        common = np.clip(_ATOM * len(values), 2, _TIES)
        at_floor = ((values == least).sum(axis=0) >= common) & (step == 0)
        floor = np.where(at_floor | ((step > 0) & (least == 0)), least, -np.inf)
        at_ceiling = ((values == most).sum(axis=0) >= common) & (most > least) & (step == 0)
        skews = [_skew(_mapped(values, np.array(kind))) for kind in (PLAIN, LOG)]
        maps = np.where((step > 0) | (least == 0), ROOT, np.where(skews[1] < skews[0], LOG, PLAIN))
        maps = np.where(least < 0, PLAIN, maps)
        centre, spread = _centre_and_spread(_mapped(values, maps))
        cell = _mapped(least + step, maps) - _mapped(least, maps)
        ceiling = np.where(at_ceiling, most, np.inf)
        return cls(maps, step, floor, ceiling, centre, np.maximum(spread, cell / 2))

    def suits(self, values: np.ndarray) -> bool:
        """Not if they have left a logarithm's domain, or pile up where no limit was known."""
        own = SummaryScaling.of(values)
        limits = np.isfinite([own.floor, own.ceiling]) & np.isinf([self.floor, self.ceiling])
        undefined = (self.maps == LOG) & (values.clip(self.floor).min(axis=0) <= 0)
        return not (undefined | (limits.any(axis=0) & (own.step == 0))).any()

    def scores(self, values: np.ndarray) -> np.ndarray:
        return _standardised(_mapped(values, self.maps), self.centre, self.spread)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The intervals' ends along a further axis, which is the last but one."""
        values = values.clip(self.floor, self.ceiling)
        lower, upper = self.scores(values - self.step / 2), self.scores(values + self.step / 2)
        lower[values <= self.floor], upper[values >= self.ceiling] = -np.inf, np.inf
        return np.stack([lower, upper], axis=-2)

    @property
    def has_intervals(self) -> bool:
        return bool(((self.step > 0) | np.isfinite(self.floor) | np.isfinite(self.ceiling)).any())


def _step(values: np.ndarray) -> float:
    """The least gap between the values of a discrete summary, such as a proportion; else 0."""
    if (values % 1 == 0).all():
        return float(max(1, np.gcd.reduce(values.clip(-(2**53), 2**53).astype(np.int64))))
    inner = np.sort(values[(values > values.min()) & (values < values.max())])
    gaps = np.diff(inner)
    gaps = gaps[gaps > 1e-12 * abs(inner[1:])]  # and not mere rounding
    return float(gaps.min()) if 0 < len(gaps) < _TIED * (len(inner) - 1) else 0.0


def _centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and its sd unless its tails are heavy. A constant has a spread of 1."""
    low, centre, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    sd = values.std(axis=0)
    spread = np.where(high > low, np.minimum(sd, high - low), sd)
    return centre, np.where(np.ptp(values, axis=0) > 0, spread, 1.0)


def _standardised(values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return (_REACH * np.arcsinh((values - centre) / spread / _REACH)).astype(np.float32)


def _mapped(values: np.ndarray, maps: np.ndarray) -> np.ndarray:
    root = np.sign(values) * np.sqrt(abs(values))
    return np.select([maps == ROOT, maps == LOG], [root, np.log(values.clip(_TINY))], values)


def _skew(values: np.ndarray) -> np.ndarray:
    """The size of Bowley's, from the outer twentieths."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    return abs(high + low - 2 * middle) / (high - low + _TINY)
