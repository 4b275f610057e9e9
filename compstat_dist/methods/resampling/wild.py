"""The wild cluster bootstrap (Cameron, Gelbach and Miller, 2008).

A replicate multiplies each cluster's residuals by a random number. Its coefficients and their
cluster-robust (CR1) errors follow from a few sums for each cluster, whatever the number of rows.
With a null hypothesis imposed they are polynomials in its distance from the estimate, so the same
replicates test every value (Roodman, MacKinnon, Nielsen and Webb, 2019).
"""

from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.compiled_statistic import BuiltIn, batch_for_products
from compstat_dist.methods.resampling.data import Samples
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.methods.resampling.outputs import OutputLayout
from compstat_dist.methods.resampling.schemes import Picks
from compstat_dist.methods.resampling.sources import Columns, Source
from compstat_dist.methods.resampling.statistic import Context
from compstat_dist.stats.intervals import Ends

FEW_CLUSTERS = 12  # for which two weights allow too few replicates (Webb, 2023)
_TWO_POINTS, _SIX_POINTS = np.array([-1.0, 1.0]), np.outer([-1, 1], np.sqrt([0.5, 1, 1.5])).ravel()
_TIE = 1e-9  # of a t
_FARTHEST, _HALVINGS = 2.0**14, 20  # standard errors; steps of the search for an end


class Pivots(NamedTuple):
    """Replicates' t, with a row an output, where the null lies `gap` below the estimate."""

    deviation: np.ndarray  # of the coefficient, when there is no gap
    standard_error: np.ndarray  # likewise
    null_shift: np.ndarray  # that a unit of gap adds to the deviation
    null_cross: np.ndarray  # the variance gains gap × (2 × this + gap × the next)
    null_square: np.ndarray

    def at(self, gap: Any) -> np.ndarray:
        variance = self.standard_error**2 + gap * (2 * self.null_cross + gap * self.null_square)
        return (self.deviation + gap * self.null_shift) / np.sqrt(np.maximum(variance, 0))

    def extremes(self, t: np.ndarray, error: np.ndarray) -> np.ndarray:
        """How many are at least as far from 0 as each `t`, under the null that gives that `t`."""
        with np.errstate(all="ignore"):
            nearer = abs(self.at((t * error)[..., None])) < abs(t[..., None]) * (1 - _TIE)
        return self.deviation.shape[-1] - np.count_nonzero(nearer, axis=-1)

    def interval(self, estimate: np.ndarray, error: np.ndarray, level: float) -> Ends:
        """The values that the test does not reject. Its ends' errors are from that of its size."""
        count = self.deviation.shape[-1]
        noise = (level * (1 - level) / count) ** 0.5
        sizes = 1 - level + noise * np.array([1, 0, -1])[:, None, None]
        signs = np.array([[1.0], [-1.0]])

        def holds(t: np.ndarray) -> np.ndarray:
            return self.extremes(signs * t, error) + 1 > sizes * (count + 1)

        low, high = np.zeros((3, 2, len(estimate))), np.full((3, 2, len(estimate)), 2.0)
        while (growing := holds(high) & (high < _FARTHEST)).any():
            low, high = np.where(growing, high, low), np.where(growing, 2 * high, high)
        endless = holds(high)
        for _ in range(_HALVINGS):
            inside = holds(middle := (low + high) / 2)
            low, high = np.where(inside, middle, low), np.where(inside, high, middle)
        with np.errstate(invalid="ignore"):
            near, reach, far = np.where(endless & (error > 0), np.inf, low) * error
            return Ends(estimate - signs * reach, (far - near) / 2)


class ClusterScores:
    """The chosen coefficients of each response, and what each cluster adds to their errors."""

    def __init__(self, model: Regression, clusters: Clusters) -> None:
        (rows, size), count = model.design.shape, len(clusters.sizes)
        q, r = np.linalg.qr(model.design)
        inverse, fitted = np.linalg.inv(r)[model.chosen], model.responses @ q
        self.coefficients, influences = fitted @ inverse.T, inverse @ q.T
        self._factor = count / (count - 1) * (rows - 1) / (rows - size)
        # These end in the axes of `q` and the clusters.
        self._residuals = clusters.cross_totals(model.responses - fitted @ q.T, q.T)
        self._influences = clusters.cross_totals(influences, q.T)
        self._lengths = np.square(inverse).sum(axis=1)[:, None, None]
        self._scores = inverse @ self._residuals
        self.leverage = clusters.totals(np.square(influences)) / self._lengths[:, 0]
        self.errors = np.sqrt(self._factor * np.square(self._scores).sum(axis=-1))
        self.batch = batch_for_products(max(1, self._scores.size // 4))

    def pivots(self, multipliers: np.ndarray) -> Pivots:
        """From `(line, cluster)`. They are scaled so that the deviations' sd is the `errors`."""
        v = multipliers * self._factor**0.5
        own = self._scores[:, :, None] * v
        own -= (v @ self._residuals.swapaxes(1, 2))[:, None] @ self._influences
        null = self.leverage[:, None] * v
        null -= (v @ self._influences.swapaxes(1, 2) / self._lengths) @ self._influences
        parts = (
            self._scores @ v.T,
            np.sqrt(self._factor * np.vecdot(own, own)),
            self.leverage @ v.T,
            self._factor * np.vecdot(own, null),
            self._factor * np.vecdot(null, null),
        )
        return Pivots(*(one.reshape(-1, len(v)) for one in np.broadcast_arrays(*parts)))


class _Fitted(BuiltIn):
    def __init__(self, model: Regression, coefficients: np.ndarray) -> None:
        self.data, self.names = Samples([model.design[:1]]), model.coefficient_names()
        self._coefficients = coefficients

    def _evaluate(self, picks: Picks) -> np.ndarray:
        return self._coefficients


class WildDraws(Source):
    """The replicates are of the estimate, with what `Pivots` needs to impose any null."""

    def __init__(self, model: Regression, clusters: Clusters) -> None:
        self.scores, self._count = ClusterScores(model, clusters), len(clusters.sizes)
        self.statistic, self.batch = _Fitted(model, self.scores.coefficients), self.scores.batch
        self._points = _SIX_POINTS if self._count <= FEW_CLUSTERS else _TWO_POINTS

    def observe(self, context: Context) -> tuple[OutputLayout, Columns]:
        layout, values = self.statistic.observe(context)
        return layout, {"statistic": values, "standard_error": self.scores.errors.reshape(1, -1)}

    def replicate(self, context: Context) -> Columns:
        draws = (rng.choice(self._points, (self.batch, self._count)) for _, rng in context.work)
        parts = zip(*map(self.scores.pivots, draws), strict=True)
        columns = {name: np.hstack(own).T for name, own in zip(Pivots._fields, parts, strict=True)}
        return {"statistic": self.scores.coefficients.ravel() + columns.pop("deviation")} | columns
