"""Tests of one term of a linear model, for any number of responses.

The residuals of the model without that term are permuted, or have their signs flipped, and the
whole model is fitted to them (Freedman and Lane, 1983; Winkler and others, 2014).
"""

import math
from functools import cached_property

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.compiled_statistic import BuiltIn, batch_for_products
from compstat_dist.methods.resampling.data import Samples
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.methods.resampling.moments import cancellation
from compstat_dist.methods.resampling.schemes import Picks
from compstat_dist.methods.resampling.wild import ClusterScores

_TILE_VALUES = 2**15  # projections at once, which stay in the processor's cache
_ROUNDING = 16 * np.finfo(float).eps


class _TermTest(BuiltIn):
    symmetric = False
    undefined = "the response is constant, or the other terms fit it exactly"

    def __init__(self, model: Regression, units: int) -> None:
        self.data = Samples([np.empty((units, 0))])
        self.names = model.response_names if len(model.responses) > 1 else None
        others = [column for column in range(len(model.columns)) if column not in model.chosen]
        axes, r = np.linalg.qr(model.design[:, others + model.chosen])
        self._axes, self._tested = (axes * np.sign(r.diagonal())).T.copy(), len(model.chosen)
        with np.errstate(all="ignore"):
            responses = model.responses / abs(model.responses).max(axis=1, keepdims=True)
            residuals = _without(
                _without(responses, nuisance := self._axes[: len(others)]), nuisance
            )
            lengths = np.sqrt(np.vecdot(residuals, residuals))
            self._varies = lengths > _ROUNDING * math.sqrt(len(axes) * len(self._axes))
            self._residuals = np.where(self._varies[:, None], residuals / lengths[:, None], np.nan)


def _without(rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return rows - (rows @ axes.T) @ axes if len(axes) else rows


def signs_of(picks: Picks, units: int) -> np.ndarray:
    """Each unit trades places with its negative, whose number is `units` higher."""
    return np.where(picks.table[:, :units] < units, 1.0, -1.0)


class FreedmanLane(_TermTest):
    """The t of one column, or the F of several. With `flips`, `clusters` change sign together."""

    def __init__(self, model: Regression, flips: bool, clusters: Clusters | None = None) -> None:
        rows, size = model.design.shape
        super().__init__(model, len(clusters.sizes) if clusters else rows)
        self._flips, self._clusters, self._freedom = flips, clusters, rows - size
        self.only_grows = self._tested > 1
        constant = 0 not in model.chosen and not np.ptp(model.design[:, 0])
        # Residuals sum to zero in any order.
        self._moving = self._axes[1:] if constant and not flips else self._axes
        moved = min(len(self._moving), len(self._residuals))
        self.batch = batch_for_products(rows * moved, len(self._residuals))

    @cached_property
    def estimates(self) -> np.ndarray:
        """From the residuals themselves, which keep their digits however close the fit."""
        along, left = self._residuals @ self._axes[-self._tested :].T, self._residuals
        left = _without(left, self._axes)
        with np.errstate(all="ignore"):
            variance = np.vecdot(left, left) / self._freedom
            variance[variance < _ROUNDING**2] = 0
            if self._tested == 1:
                return along[:, 0] / np.sqrt(variance)
            return np.vecdot(along, along) / self._tested / variance

    def slack(self, observed: np.ndarray) -> np.ndarray:
        return cancellation(observed, 2 if self.only_grows else 3)

    def _evaluate(self, picks: Picks) -> np.ndarray:
        from compstat_dist.methods.resampling.count_kernels import t_or_f

        axes, residuals, lines = self._moving, self._residuals, len(picks.table)
        out, shape = np.empty((len(residuals), lines)), (-1, len(axes), lines)
        if len(residuals) < len(axes):  # move whichever there are fewer of
            projections = (self._moved(residuals, picks, False) @ axes.T).swapaxes(1, 2)
            t_or_f(projections.copy(), self._tested, self._freedom, out)
            return out
        moved = self._moved(axes, picks, True).reshape(-1, axes.shape[1]).T
        step = max(16, _TILE_VALUES // moved.shape[1])
        for tile in (slice(start, start + step) for start in range(0, len(out), step)):
            projections = (residuals[tile] @ moved).reshape(shape)
            t_or_f(projections, self._tested, self._freedom, out[tile])
        return out

    def _moved(self, vectors: np.ndarray, picks: Picks, backwards: bool) -> np.ndarray:
        """By vector, line and row."""
        if self._flips:
            signs = signs_of(picks, *self.data.sizes)
            return vectors[:, None] * (signs[:, self._clusters.codes] if self._clusters else signs)
        if not backwards:
            return vectors.take(picks.table, axis=1)
        moved = np.empty((len(vectors), *picks.table.shape))
        moved[:, np.arange(len(picks.table))[:, None], picks.table] = vectors[:, None]
        return moved


class ClusterFlips(_TermTest):
    """The cluster-robust t of one column, with whole clusters' signs flipped.

    This is the wild cluster bootstrap with the null imposed, and two weights.
    """

    def __init__(self, model: Regression, clusters: Clusters) -> None:
        super().__init__(model, len(clusters.sizes))
        size, residuals = len(self._axes), np.nan_to_num(self._residuals)
        own = model._replace(design=self._axes.T, responses=residuals, chosen=[size - 1])
        self.scores = ClusterScores(own, clusters)
        self.batch = self.scores.batch

    def slack(self, observed: np.ndarray) -> np.ndarray:
        return cancellation(observed, 3)

    def _evaluate(self, picks: Picks) -> np.ndarray:
        t = self.scores.pivots(signs_of(picks, *self.data.sizes)).at(self.scores.coefficients)
        return np.where(self._varies[:, None], np.where(np.isnan(t), 0, t), np.nan)
