"""How particles reach the next observation, and what weight they gain there."""

from typing import Any, Protocol

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.filtering.calls import GaussianParts, Watch, scattered, wrong_result
from compstat_dist.inference.filtering.normal import (
    NormalDensity,
    condition,
    density,
    no_density,
    triangular,
)
from compstat_dist.models.numbers import numbers
from compstat_dist.models.series import Series, TimeStep
from compstat_dist.models.state_space import AnyStateSpace, GaussianStateSpace, StateSpace

_FLOAT = np.dtype(float)
PROPOSALS = ("auto", "bootstrap", "guided")
Propagated = tuple[np.ndarray, np.ndarray | None]  # states, and log weights unless nothing was seen


class Propagation(Protocol):
    series: Series

    def __call__(self, x: Any, count: int, index: int, rng: np.random.Generator) -> Propagated:
        """To observation `index`. Before the first, `x` is None. It may be changed in place."""

    def blame(self, x: np.ndarray, gains: np.ndarray, index: int) -> CallError:
        """The cause of a log weight that is NaN or +inf."""


def propagation(space: AnyStateSpace, series: Series, proposal: str, watch: Watch) -> Propagation:
    if isinstance(space, StateSpace):
        if proposal == "guided" and space.proposal is None:
            raise InputError('proposal: "guided" needs a proposal; pass one to cs.StateSpace.')
        return _Simulated(space, series, proposal != "bootstrap", watch)
    if proposal == "guided" and callable(space.observation):
        raise InputError(
            'proposal: "guided" needs observation to be a matrix. Use "bootstrap", or write a '
            "cs.StateSpace with a proposal of your own."
        )
    return _Gaussian(space, series, proposal == "guided", watch)


class _Simulated:
    def __init__(self, space: StateSpace, series: Series, guided: bool, watch: Watch) -> None:
        self.series, self._initial = series, watch(space.initial)
        self._transition, self._observation = watch(space.transition), watch(space.log_observation)
        self._proposal = watch(space.proposal) if guided and space.proposal else None
        self._ratios: np.ndarray | None = None

    def __call__(self, x: Any, count: int, index: int, rng: np.random.Generator) -> Propagated:
        y, time, start, dt, present = self.series.step(index)
        if x is None:
            x = call_or_raise("initial function", self._initial, count, rng)
            x = _states("initial", x, count).copy()
        self._ratios = None
        if dt and present and self._proposal:
            proposed = call_or_raise("proposal", self._proposal, x, y, start, dt, rng)
            x, self._ratios = _proposed(proposed, x)
        elif dt:
            try:  # inline, to save a call at every step
                moved = self._transition(x, start, dt, rng)
            except Exception as error:
                raise CallError("transition", error) from None
            usual = type(moved) is np.ndarray and moved.shape == x.shape and moved.dtype is x.dtype
            usual = usual and moved.flags.c_contiguous
            x = moved if usual else _states("transition", moved, count, x.shape[1])
        if not present:
            return x, None
        try:
            gains = self._observation(y, x, time)
        except Exception as error:
            raise CallError("log_observation", error) from None
        if type(gains) is not np.ndarray or gains.shape != (count,) or gains.dtype is not _FLOAT:
            gains = self._summed(gains, count, index)
        return x, gains if self._ratios is None else gains + self._ratios

    def _summed(self, result: Any, count: int, index: int) -> np.ndarray:
        terms, columns = numbers(result), self.series.columns
        if terms is None or terms.shape not in ((count,), (count, columns)):
            wanted = f"({count},), a number for each row of x, or ({count}, {columns})"
            raise wrong_result("log_observation", result, f"{wanted}, a term for each column of y")
        return terms if terms.ndim == 1 else terms[:, self.series.seen[index]].sum(axis=1)

    def blame(self, x: np.ndarray, gains: np.ndarray, index: int) -> CallError:
        what = "returned NaN" if np.isnan(gains).any() else "returned +inf"
        if self._ratios is not None and not (self._ratios.max() < np.inf and np.isfinite(x).all()):
            return CallError("proposal", what)
        if np.isnan(x).any():
            return CallError("transition" if index else "initial function or transition", what)
        if what == "returned NaN" and not self.series.seen[index].all():
            what += " for a row with missing values. Return a term for each column, or skip them"
        return CallError("log_observation", what)


def _states(role: str, result: Any, count: int, size: int | None = None) -> np.ndarray:
    """Contiguous, as they would be after a checkpoint."""
    try:
        x = np.ascontiguousarray(result)
    except ValueError:
        x = np.empty(0)
    if x.ndim != 2 or x.shape != (count, size or x.shape[1] or 1) or x.dtype.kind not in "fiub":
        wanted = f"({count}, {size or 'd'}): a row for each particle, even if it has one state"
        raise wrong_result(role, result, wanted)
    return x


def _proposed(result: Any, x: np.ndarray) -> Propagated:
    ratios = numbers(result[1]) if isinstance(result, tuple) and len(result) == 2 else None
    if ratios is None or ratios.shape != (len(x),):
        raise InputError(
            f"proposal must return a pair: states of shape {x.shape}, and {len(x)} log ratios of "
            "the transition's density to its own."
        )
    return _states("proposal", result[0], *x.shape), ratios


class _Gaussian:
    """Guided, each particle is drawn given the observation too, which is locally optimal."""

    def __init__(
        self, space: GaussianStateSpace, series: Series, guided: bool, watch: Watch
    ) -> None:
        self.series, self._parts = series, GaussianParts(space, series, watch)
        self._errors = None if guided else ErrorDensities(self._parts, 'use proposal="guided"')
        self._last: tuple[Any, ...] = None, None, None

    def __call__(self, x: Any, count: int, index: int, rng: np.random.Generator) -> Propagated:
        parts, step = self._parts, self.series.step(index)
        if x is None:
            x, root = np.tile(parts.space.initial_mean, (count, 1)), parts.initial_root
            if step.dt:
                x = scattered(x, root, count, rng)
        if step.dt:
            x, root = parts.forecast(x, step), parts.noise_root(step)
        if not step.present:
            return scattered(x, root, count, rng), None
        if self._errors is None:
            return self._conditional(x, root, index, step, rng)
        x = scattered(x, root, count, rng)
        return x, self._errors[index](self._residuals(x, index, step))

    def _residuals(self, x: np.ndarray, index: int, step: TimeStep) -> np.ndarray:
        residuals = step.y - self._parts.observe(x, step)
        whole = step.present == self.series.columns
        return residuals if whole else residuals[:, self.series.seen[index]]

    def _conditional(
        self, centres: np.ndarray, root: np.ndarray, index: int, step: TimeStep, rng: Any
    ) -> Propagated:
        parts, seen = self._parts, self.series.seen[index]
        if self._last[0] is not root or self._last[1] != seen.tobytes():
            slopes = parts.space.observation[seen].dot(root)
            self._last = root, seen.tobytes(), condition(slopes, parts.error_root[seen])
        if (update := self._last[2]) is None:
            raise no_density(self.series.label(index))
        residuals = self._residuals(centres, index, step)
        centres = centres + residuals.dot(root.dot(update.gain).dot(update.forecast.whiten).T)
        x = scattered(centres, root.dot(update.spread), len(centres), rng)
        return x, update.forecast(residuals)

    def blame(self, x: np.ndarray, gains: np.ndarray, index: int) -> CallError:
        return CallError("transition", "made the states overflow")


class ErrorDensities:
    """By the index of an observation, the density of the errors in the columns that it has."""

    def __init__(self, parts: GaussianParts, otherwise: str) -> None:
        self._root, self._seen = parts.error_root, parts.series.seen
        if self._root.shape[1] < len(self._root):
            raise InputError(
                "state_space: observation_cov is singular, so a drawn state cannot be weighed "
                f"against an observation. Make it positive definite, or {otherwise}."
            )
        self._pattern = b""
        self._density: NormalDensity

    def __getitem__(self, index: int) -> NormalDensity:
        if (pattern := self._seen[index].tobytes()) != self._pattern:
            found = density(triangular(self._root[self._seen[index]])[0])
            assert found is not None, "rows of a root of full rank"
            self._pattern, self._density = pattern, found
        return self._density
