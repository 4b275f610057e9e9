"""The calls of the user's simulator and `log_density` that make the ratio of an exchange."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.models.calls import Theta, each_theta
from compstat_dist.models.numbers import numbers
from compstat_dist.models.space import Space

_NAN, _INFINITE = "returned NaN", "returned +inf"
_IMPOSSIBLE = "returned -inf for data that the simulator drew at the same theta"
_Step = Callable[[np.ndarray], np.ndarray]  # from some rows of a batch to a number for each


@dataclass(frozen=True)
class Unnormalised:
    """The observed data, and the user's `log_density(theta, data)`."""

    observed: Any
    log_density: Callable[[Theta, Any], Any]


class ExchangeRatio(Likelihood):
    """In place of a proposal's log-likelihood, it gives the log ratio of an exchange with the
    chain's `current` values. Without those, a point is exchanged with itself, which gives 0
    wherever the user's functions work and the data are possible.

    Simulations draw from `rng`. After a call of `batch` while `probing`, `gaps` has each chain's
    gap for the test of `agreement`, or NaN. `watcher` is shown every simulation that succeeds.
    """

    role = "log_density"
    far_faults = _NAN, _INFINITE, _IMPOSSIBLE

    def __init__(self, space: Space, work: Work, model: Unnormalised) -> None:
        super().__init__(space, work)
        assert space.model.simulator is not None
        self._simulator = work.watch(space.model.simulator)
        self._log_density, self._observed = work.watch(model.log_density), model.observed
        self._function, self._vectorized = self._of_observed, space.model.vectorized
        self.rng: np.random.Generator
        self.current: np.ndarray | None = None
        self.probing, self.gaps = False, np.empty(0)
        self.watcher: Callable[[Any], None] = lambda data: None

    def batch(self, values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new, old = values, values if self.current is None else self.current
        self.calls += int(wanted.sum())
        gain = self._where(wanted, partial(self._gain, new, old), new)
        auxiliary = self._where(gain > -np.inf, partial(self._cross, new, old), new)
        if self.probing:
            reverse = self._where(auxiliary > -np.inf, partial(self._cross, old, new), old)
            self.gaps = np.where(reverse > -np.inf, -(auxiliary + reverse), np.nan)
        return gain + auxiliary, np.empty((len(values), 0))

    def _gain(self, new: np.ndarray, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """log f(y; new) − log f(y; old)."""
        there = self._checked(self._of_observed(self._theta(new[rows])), new, rows)
        if new is old:
            return np.where(there > -np.inf, 0, there)
        return there - self._numbers(self._of_observed(self._theta(old[rows])), len(rows))

    def _cross(self, source: np.ndarray, other: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """log f(w; other) − log f(w; source), for data w that are drawn at `source`."""
        data = call_or_raise("simulator", self._simulator, self._theta(source[rows]), self.rng)
        self.watcher(data)
        own = self._checked(self._density(self._theta(source[rows]), data), source, rows)
        if (impossible := own == -np.inf).any():
            self.fail(_IMPOSSIBLE, rows[impossible], source[rows[impossible]], self.role)
        crossed = self._density(self._theta(other[rows]), data)
        usable = np.isfinite(own)
        crossed = np.where(usable, self._numbers(crossed, len(rows)), 0)
        return self._checked(crossed, other, rows) - np.where(usable, own, np.nan)

    def _where(self, wanted: np.ndarray, step: _Step, values: np.ndarray) -> np.ndarray:
        """The `step` at the `wanted` rows; and -inf at the others, and where a call fails.

        A batch that raises is retried row by row, so that one chain does not stall the rest.
        """
        found, rows = np.full(len(wanted), -np.inf), wanted.nonzero()[0]
        of_batch = None
        if self._vectorized and len(rows) > 1:
            try:
                found[rows] = step(rows)
                return np.fmax(found, -np.inf)
            except CallError as error:
                of_batch = error
        for row in rows[:, None]:
            try:
                found[row] = step(row)
            except CallError as error:
                of_batch = None
                self.fail(error.cause, row, values[row], error.role)
        if of_batch is not None:  # no row is to blame, but the failure must not pass unseen
            self.fail(of_batch.cause, rows, values[rows], of_batch.role)
            found[rows] = -np.inf
        return np.fmax(found, -np.inf)

    def _theta(self, values: np.ndarray) -> Theta:
        named = self._space.name(values)
        return named if self._vectorized else next(each_theta(named, 1))

    def _of_observed(self, theta: Theta) -> Any:
        data = self._observed
        if self._vectorized:
            data = _repeated(data, len(next(iter(theta.values()))))
        return self._density(theta, data)

    def _density(self, theta: Theta, data: Any) -> Any:
        """The function gets a copy of the data, which it may change."""
        data = data.copy() if type(data) is np.ndarray else copy.deepcopy(data)
        return call_or_raise(self.role, self._log_density, theta, data)

    def _numbers(self, result: Any, count: int) -> np.ndarray:
        found = np.array([result]) if isinstance(result, float) else numbers(result)
        if found is not None and (found.shape == (count,) or found.size == count == 1):
            return found.reshape(count).copy()
        got = repr(result)[:80] if found is None else f"shape {found.shape}"
        wanted = "one number, for the whole data set"
        if self._vectorized:
            wanted = f"shape ({count},) for a batch of {count}, with vectorized=True"
        raise InputError(f"log_density returned {got}. It must return {wanted}: sum its terms.")

    def _checked(self, result: Any, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A result as numbers, with each NaN or +inf reported and made NaN."""
        found = self._numbers(result, len(rows))
        if not found.max() < np.inf:
            for bad, fault in ((np.isnan(found), _NAN), (found == np.inf, _INFINITE)):
                if bad.any():
                    self.fail(fault, rows[bad], values[rows[bad]], self.role)
                    found[bad] = np.nan
        return found


def _repeated(data: Any, count: int) -> Any:
    """A batch of `count` times the same data."""
    if isinstance(data, Mapping):
        return {name: _repeated(part, count) for name, part in data.items()}
    return np.broadcast_to(data, (count, *np.shape(data)))
