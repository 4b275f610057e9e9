"""The ensemble Kalman filter.

Its analysis is computed from the singular vectors of the whitened forecasts of the observation, so
that no matrix of the states' size, or the ensemble's, squared is formed.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.inference.calls import CallError
from compstat_dist.inference.filtering.calls import GaussianParts, scattered
from compstat_dist.inference.filtering.propagation import ErrorDensities
from compstat_dist.inference.groups import append_row
from compstat_dist.inference.method import Rows, Tables, Work
from compstat_dist.methods.filters.replicates import (
    FilterState,
    Replicated,
    RunningMean,
    add_to_mean,
)
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import GaussianStateSpace
from compstat_dist.records import record

ANALYSES = ("square_root", "perturbed")
_RECORDED = ("mean", "sd", "log_likelihood", "innovation")
_LARGEST = 1e150  # of a state, so that its square is a number


@dataclass(frozen=True)
class Design:
    """The arguments of `ensemble_filter` that shape one filter."""

    members: int
    analysis: str
    inflation: float
    batch: int | None


def analyse(
    x: np.ndarray, residuals: np.ndarray, perturbed: bool, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """The members `x` given their whitened `residuals`.

    With them come the squared Mahalanobis length of the mean residual, and the log determinant of
    its covariance. The perturbed update is that of Burgers, van Leeuwen and Evensen (1998), and
    the other the symmetric square root, randomly rotated, of Sakov and Oke (2008).
    """
    scale, residual = math.sqrt(len(x) - 1), residuals.mean(axis=0)
    mean = x.mean(axis=0)
    anomalies = x - mean
    among, sizes, axes = np.linalg.svd((residual - residuals) / scale, full_matrices=False)
    loadings, growth, along = among.T @ anomalies, 1 + sizes**2, axes @ residual
    gain = (sizes / growth / scale)[:, None] * loadings
    if perturbed:
        noise = rng.standard_normal(residuals.shape)
        x = x + (residuals + noise - noise.mean(axis=0)) @ axes.T @ gain
    else:
        anomalies += among * (growth**-0.5 - 1) @ loadings
        x = mean + along @ gain + _rotated(anomalies, rng)
    distance = np.square(residual - along @ axes).sum() + (along**2 / growth).sum()
    return x, float(distance), float(np.log(growth).sum())


def _rotated(anomalies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Others of the same mean and covariance, in a uniformly random frame."""
    count = len(anomalies)
    if anomalies.shape[1] < count:
        root = np.linalg.qr(anomalies, "r")
    else:  # reflect the direction of the mean, in which there is nothing, into the first row
        root = anomalies[1:] - anomalies[0] / (math.sqrt(count) + 1)
    noise = rng.standard_normal((count, len(root)))
    frame, upper = np.linalg.qr(noise - noise.mean(axis=0))
    return frame * np.sign(upper.diagonal()) @ root


def first_members(parts: GaussianParts, design: Design, rng: np.random.Generator) -> np.ndarray:
    """Draw the first ensemble from a child stream, so that it is the same wherever it is drawn."""
    return scattered(parts.space.initial_mean, parts.initial_root, design.members, rng.spawn(1)[0])


@record
class SavedEnsemble:
    x: np.ndarray | None = None  # the members
    records: list[np.ndarray] | None = None  # the `_RECORDED` columns so far


class _Replicate:
    def __init__(
        self, parts: GaussianParts, design: Design, errors: Any, saved: SavedEnsemble
    ) -> None:
        self._parts, self._design, self._errors = parts, design, errors
        self.x: Any = saved.x
        self._records: list[list[np.ndarray]] = [saved.records] if saved.records else []

    def step(self, index: int, rng: np.random.Generator) -> None:
        if not index:
            self.x = first_members(self._parts, self._design, rng)
        if (step := self._parts.series.step(index)).dt:
            self.x = self._parts.forecast(self.x, step)
        self.assimilate(index, rng)

    def assimilate(self, index: int, rng: np.random.Generator) -> None:
        """What follows the forecast."""
        parts, series, design, x = self._parts, self._parts.series, self._design, self.x
        step, log_likelihood, distance = series.step(index), 0.0, math.nan
        if step.dt:
            x = scattered(x, parts.noise_root(step), len(x), rng)
        if not abs(x).max() < _LARGEST:
            raise CallError("transition", "made the states overflow")
        if step.present:
            whiten, log_peak = self._errors[index]
            residuals = series.known(index) - parts.observe(x, step)[:, series.seen[index]]
            perturbed = design.analysis == "perturbed"
            x, distance, log_volume = analyse(x, residuals @ whiten.T, perturbed, rng)
            log_likelihood = log_peak - (distance + log_volume) / 2
        mean = x.mean(axis=0)
        record = mean, x.std(axis=0, ddof=1), log_likelihood, distance
        self._records.append([np.array([value]) for value in record])
        self.x = mean + design.inflation * (x - mean) if step.present else x

    def saved(self) -> SavedEnsemble:
        columns = zip(*self._records, strict=True)
        return SavedEnsemble(self.x, list(map(np.concatenate, columns)))

    def result(self, rng: np.random.Generator) -> Rows:
        return dict(zip(_RECORDED, self.saved().records or (), strict=True))


class Ensemble(Replicated):
    """`filtered` is the first replicate's; the others only give the errors."""

    name = "ensemble_filter"
    version = 1
    space: GaussianStateSpace

    def __init__(
        self, space: GaussianStateSpace, series: Series, design: Design, replicates: int
    ) -> None:
        super().__init__(space, series, design.members * len(space.initial_mean), replicates)
        self.design = design

    def model(self, work: Work) -> tuple[GaussianParts, ErrorDensities]:
        parts = GaussianParts(self.space, self.series, work.watch)
        return parts, ErrorDensities(parts, "use unscented_filter")

    def replicate_from(self, model: Any, saved: SavedEnsemble | None) -> _Replicate:
        return _Replicate(model[0], self.design, model[1], saved or SavedEnsemble())

    def absorb(self, state: FilterState, result: Rows, tables: Tables) -> None:
        append_row(tables, "replicates", "replicate", {"statistic": result["log_likelihood"].sum()})
        first, means = state.pooled or (result, None)
        state.pooled = first, add_to_mean(means, result["mean"])

    def groups(self, pooled: tuple[Rows, RunningMean]) -> dict[str, Rows]:
        return {"filtered": pooled[0] | {"mcse": pooled[1].sd}}

    def upgrade(self, saved: dict[str, Any]) -> FilterState:
        state, pooled = super().upgrade(saved), saved["pooled"]
        state.pooled = (pooled["first"], RunningMean(**pooled["means"])) if pooled else None
        state.carries = [SavedEnsemble(**carry) for carry in state.carries]
        return state
