"""Calls of a state space's functions, and checks of what they return."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.method import Work
from compstat_dist.models.numbers import numbers
from compstat_dist.models.series import Series, TimeStep
from compstat_dist.models.state_space import GaussianStateSpace, observation_root, state_root

Watch = Callable[[Any], Any]


def dated(error: CallError, series: Series, index: int) -> CallError:
    """The same error, naming the observation at which it happened."""
    return CallError(f"{error.role}, at {series.label(index)},", error.cause)


def halt(error: CallError, work: Work, series: Series, index: int) -> None:
    """End the task: a filter cannot do without any call."""
    work.fail(dated(error, series, index).role, error.cause, index, {}, fatal=True)


def wrong_result(role: str, result: Any, wanted: str) -> InputError:
    array = numbers(result)
    got = repr(result)[:80] if array is None else f"shape {array.shape}"
    return InputError(f"{role} returned {got}, but must return {wanted}.")


class GaussianParts:
    """A Gaussian state space's maps, and the roots of its covariances, for one series."""

    def __init__(self, space: GaussianStateSpace, series: Series, watch: Watch) -> None:
        self.space, self.series, self.size = space, series, len(space.initial_mean)
        self._transition, self._observation, self._noise = (
            watch(part) if callable(part) else part
            for part in (space.transition, space.observation, space.transition_cov)
        )
        if not callable(self._noise):
            self._noise = state_root("transition_cov", self._noise, space)
        self.initial_root = state_root("initial_cov", space.initial_cov, space)
        self.error_root = observation_root(space, series.columns)

    def forecast(self, x: np.ndarray, step: TimeStep) -> np.ndarray:
        """The states after `step`, without noise."""
        if not callable(self._transition):
            return x.dot(self._transition.T)
        result = call_or_raise("transition", self._transition, x.copy(), step.start, step.dt)
        return _rows("transition", result, x.shape)

    def observe(self, x: np.ndarray, step: TimeStep) -> np.ndarray:
        """Every column that the states would give, without noise."""
        if not callable(self._observation):
            return x.dot(self._observation.T)
        result = call_or_raise("observation function", self._observation, x.copy(), step.time)
        return _rows("observation function", result, (len(x), self.series.columns))

    def noise_root(self, step: TimeStep) -> np.ndarray:
        if not callable(self._noise):
            return self._noise
        matrix = call_or_raise("transition_cov", self._noise, step.start, step.dt)
        try:
            return state_root("transition_cov", matrix, self.space)
        except InputError:  # the name takes longer to write than a small root to find
            return state_root(f"transition_cov({step.start:g}, {step.dt:g})", matrix, self.space)


def _rows(role: str, result: Any, shape: tuple[int, ...]) -> np.ndarray:
    rows = numbers(result)
    if rows is None or not (rows.shape == shape or (*rows.shape, 1) == shape):
        each = "state" if role == "transition" else "column of observed"
        raise wrong_result(role, result, f"{shape}: a row for each of x, a column for each {each}")
    if not np.isfinite(rows).all():
        raise CallError(role, f"returned {'NaN' if np.isnan(rows).any() else 'an infinity'}")
    return np.array(rows.reshape(shape), order="C")


def scattered(
    centres: np.ndarray, root: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` normal draws about one centre, or about one each."""
    return centres + rng.standard_normal((count, root.shape[1])).dot(root.T)
