"""The Kalman and unscented filters, in square-root form, with their smoother.

The state is `mean + root @ z` for a standard normal `z`, and each step turns `z` by orthogonal
matrices. Those also give the last `z` from the next, `offset + gain @ z` plus noise of covariance
`spread`, so the smoother inverts nothing and a singular covariance is no special case.

The filter is one lane with a block for each observation.
"""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError
from compstat_dist.inference.filtering.calls import GaussianParts, halt
from compstat_dist.inference.filtering.groups import append_in_time, store_observed
from compstat_dist.inference.filtering.normal import condition, no_density, sds_of, triangular
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Rows, Tables, Work
from compstat_dist.methods.filters.linearisation import (
    Function,
    Image,
    by_matrix,
    by_probing,
    by_sigma_points,
)
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import GaussianStateSpace, blind_to_gaps
from compstat_dist.records import record

_FILTERED = ("mean", "sd", "log_likelihood", "innovation")
_BACKWARD = ("root", "offset", "gain", "spread")
_PIECE_VALUES = 2**18  # of each matrix, that the smoother reads at once


@record
class KalmanState:
    done: int = 0  # observations
    carry: Rows = field(default_factory=dict)  # the last one's `mean` and `root`


class Kalman(Method[KalmanState]):
    name = "kalman_filter"
    version = 1
    final_groups = ("smoothed",)

    def __init__(self, space: GaussianStateSpace, series: Series, smooth: bool) -> None:
        self.space, self.series, self.smooth = space, series, smooth

    def linearise(self, role: str, function: Function, mean: np.ndarray, root: np.ndarray) -> Image:
        return by_probing(role, function, mean, root)

    def start(self) -> KalmanState:
        return KalmanState()

    def describe(self, tables: Tables) -> None:
        store_observed(tables, self.series)

    def plan(self, state: KalmanState) -> Round | None:
        blocks = range(state.done, len(self.series))
        return Round(0, blocks, carries=[state.carry]) if blocks else None

    def advance(self, shared: None, carry: Rows, work: Work) -> tuple[Rows, Rows]:
        parts, records = GaussianParts(self.space, self.series, work.watch), []
        now = carry or {"mean": self.space.initial_mean, "root": triangular(parts.initial_root)[0]}
        for index, _ in work:
            try:
                now = self._step(parts, index, now["mean"], now["root"])
            except CallError as error:
                halt(error, work, self.series, index)
            records.append([now[name] for name in _FILTERED + _BACKWARD * self.smooth])
        rows = zip(_FILTERED + _BACKWARD, map(np.array, zip(*records, strict=True)), strict=False)
        return {"mean": now["mean"], "root": now["root"]}, dict(rows)

    def _step(self, parts: GaussianParts, index: int, mean: np.ndarray, root: np.ndarray) -> Rows:
        step, size = self.series.step(index), parts.size
        offset, gain, lost = np.zeros(size), np.eye(size), np.empty((size, 0))
        log_likelihood, innovation = 0.0, np.nan
        if step.dt:
            image = self._image("transition", parts.forecast, step, mean, root)
            root, turn = triangular(np.hstack([image.slopes, image.rest, parts.noise_root(step)]))
            mean, gain, lost = image.centre, turn[:size, :size], turn[:size, size:]
        if not np.isfinite(mean.sum() + root.sum()):
            raise InputError(
                f"state_space: the state overflows at {self.series.label(index)}. Check that the "
                "transition is stable, or that the observations hold every state that grows."
            )
        if step.present:
            seen = self.series.seen[index]
            image = self._image("observation", parts.observe, step, mean, root)
            update = condition(image.slopes[seen], np.hstack([image.rest, parts.error_root])[seen])
            if update is None:
                raise no_density(self.series.label(index))
            white = update.forecast.whiten.dot(self.series.known(index) - image.centre[seen])
            shift, innovation = update.gain.dot(white), white.dot(white)
            mean, root = mean + root.dot(shift), root.dot(update.spread)
            offset, gain = gain.dot(shift), gain.dot(update.spread)
            log_likelihood = update.forecast.log_peak - innovation / 2
        filtered = mean, sds_of(root), log_likelihood, innovation
        backward = root, offset, gain, lost.dot(lost.T)
        return dict(zip(_FILTERED + _BACKWARD, filtered + backward, strict=True))

    def _image(
        self, role: str, function: Callable[..., Any], step: Any, mean: np.ndarray, root: np.ndarray
    ) -> Image:
        if callable(part := getattr(self.space, role)):
            return self.linearise(role, lambda x: function(x, step), mean, root)
        return by_matrix(part, mean, root)

    def merge(self, state: KalmanState, results: BlockResults, tables: Tables) -> None:
        (rows,), blocks = results.rows, results.blocks
        times = {"time": self.series.times[blocks.start : blocks.stop]}
        append_in_time(tables, "filtered", times | {name: rows[name] for name in _FILTERED})
        if self.smooth:
            tables.append("backward", {name: rows[name] for name in _BACKWARD}, ["time"])
        state.done, state.carry = blocks.stop, results.carries[0]

    def close(self, state: KalmanState, tables: Tables) -> None:
        if self.smooth and state.done == len(self.series):
            append_in_time(tables, "smoothed", {"time": self.series.times} | _smoothed(tables))

    def progress(self, state: KalmanState) -> Progress:
        return Progress(state.done, len(self.series), "observations")

    def report(self, state: KalmanState) -> dict[str, Any]:
        return {"blind_to_gaps": blind_to_gaps(self.space, self.series)}


class Unscented(Kalman):
    name = "unscented_filter"

    def __init__(
        self, space: GaussianStateSpace, series: Series, smooth: bool, alpha: float
    ) -> None:
        super().__init__(space, series, smooth)
        self.alpha = alpha

    def linearise(self, role: str, function: Function, mean: np.ndarray, root: np.ndarray) -> Image:
        return by_sigma_points(function, mean, root, self.alpha)


def _smoothed(tables: Tables) -> Rows:
    """The recursion of Rauch, Tung and Striebel, on `z`."""
    means = tables.read("filtered/mean")
    (count, size), sds = means.shape, np.empty(means.shape)
    centre, covariance = np.zeros(size), np.eye(size)
    length = max(1, _PIECE_VALUES // size**2)
    for first in reversed(range(0, count, length)):
        pieces = [tables.rows(f"backward/{name}", first, first + length) for name in _BACKWARD]
        for index, row in reversed(list(enumerate(zip(*pieces, strict=True), first))):
            root, offset, gain, spread = row
            means[index] += root.dot(centre)
            sds[index] = np.vecdot(root.dot(covariance), root)
            centre = offset + gain.dot(centre)
            covariance = gain.dot(covariance).dot(gain.T) + spread
    return {"mean": means, "sd": np.sqrt(sds.clip(0))}
