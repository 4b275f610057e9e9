"""The ensemble Kalman filter.

Its analysis is computed from the singular vectors of the whitened forecasts of the observation, so
that no matrix of the states' size, or the ensemble's, squared is formed.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.methods.protocol import Rows, State, Tables, Work
from compstat_dist.methods.series.calls import CallError, GaussianParts, scattered
from compstat_dist.methods.series.propagation import ErrorDensities
from compstat_dist.methods.series.replicates import Replicated, spread_of, tally
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import GaussianStateSpace

ANALYSES = ("square_root", "perturbed")
_RECORDED = ("mean", "sd", "log_likelihood", "innovation")
_LARGEST = 1e150  # of a state, so that its square is a number


@dataclass(frozen=True)
class Design:
    """The user's keywords."""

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
    """From a child stream, so that the first analysis draws the same wherever it is done."""
    return scattered(parts.space.initial_mean, parts.initial_root, design.members, rng.spawn(1)[0])


class _Runner:
    def __init__(self, parts: GaussianParts, design: Design, errors: Any, kept: State) -> None:
        self._parts, self._design, self._errors = parts, design, errors
        self.x: Any = kept.get("x")
        self._records: list[list[np.ndarray]] = [kept["records"]] if "records" in kept else []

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

    def kept(self) -> State:
        columns = zip(*self._records, strict=True)
        return {"x": self.x, "records": list(map(np.concatenate, columns))}

    def result(self, rng: np.random.Generator) -> Rows:
        return dict(zip(_RECORDED, self.kept()["records"], strict=True))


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

    def runner(self, model: Any, kept: State) -> _Runner:
        return _Runner(model[0], self.design, model[1], kept)

    def absorb(self, pooled: State, result: Rows, tables: Tables) -> State:
        tables.append("replicates", {"statistic": [result["log_likelihood"].sum()]}, ["replicate"])
        means = tally(pooled.get("means"), result["mean"])
        return {"first": pooled.get("first", result), "means": means}

    def groups(self, pooled: State) -> dict[str, Rows]:
        return {"filtered": pooled["first"] | {"mcse": spread_of(pooled["means"])}}
