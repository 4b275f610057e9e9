"""State-space models: a hidden Markov state, and noisy observations of it."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.covariances import covariance_root, finite_array
from compstat_dist.models.labels import axes_of
from compstat_dist.models.series import Series


class StateSpace:
    """Any model that can be simulated forward, for the particle methods.

    States `x` are `(n, d)` arrays of any numeric type. `initial(n, rng)` draws them, and
    `transition(x, t, dt, rng)` advances them from `t` to `t + dt`. `log_observation(y, x, t)` gives
    the log density of one row `y` of the observations: shape `(n,)`, or `(n, p)` with a term for
    each column, of which the missing ones are left out. A wholly missing row is never passed.

    `proposal(x, y, t, dt, rng)` may guide the particles towards the `y` at `t + dt`. It returns
    the new states, and for each the log of the transition's density over its own.

    >>> StateSpace(
    ...     initial=lambda n, rng: rng.normal(size=(n, 1)),
    ...     transition=lambda x, t, dt, rng: rng.normal(x, dt**0.5),
    ...     log_observation=lambda y, x, t: -abs(y - x[:, 0]) - np.log(2),
    ... )
    StateSpace(initial, transition, log_observation)
    """

    def __init__(
        self,
        initial: Callable[..., Any],
        transition: Callable[..., Any],
        log_observation: Callable[..., Any],
        *,
        proposal: Callable[..., Any] | None = None,
    ) -> None:
        self.initial, self.transition = initial, transition
        self.log_observation, self.proposal = log_observation, proposal
        for name, part in parts_of(self).items():
            if not callable(part) and not (name == "proposal" and part is None):
                raise InputError(
                    f"{name} must be a function, not {repr(part)[:80]}. For a model made of "
                    "matrices, use cs.GaussianStateSpace."
                )

    def __repr__(self) -> str:
        return f"StateSpace({', '.join(name for name, part in parts_of(self).items() if part)})"


class GaussianStateSpace:
    """A model with additive normal noise, for every filter.

    The state starts as N(`initial_mean`, `initial_cov`). From `t` to `t + dt` it becomes
    `transition(x, t, dt)` plus N(0, `transition_cov(t, dt)`), and it is seen as `observation(x, t)`
    plus N(0, `observation_cov`). Those functions take `(n, d)` states and return a row for each.
    A matrix may stand for any of them, and is applied once a step whatever `dt` is. A covariance
    may be singular; a vector is its diagonal, and a number a multiple of the identity.

    >>> GaussianStateSpace([[1, 1], [0, 1]], [[1, 0]], [0.1, 0.01], 4.0, [0, 0], 100.0)
    GaussianStateSpace(2 states)
    """

    def __init__(
        self,
        transition: Any,
        observation: Any,
        transition_cov: Any,
        observation_cov: Any,
        initial_mean: Any,
        initial_cov: Any,
    ) -> None:
        self.initial_mean = np.atleast_1d(finite_array("initial_mean", initial_mean))
        if self.initial_mean.ndim > 1:
            raise InputError(f"initial_mean must be a vector, not shape {self.initial_mean.shape}.")
        size = len(self.initial_mean)
        self.transition = _map("transition", transition, size, rows=size)
        self.observation = _map("observation", observation, size)
        self.initial_cov = finite_array("initial_cov", initial_cov)
        self.observation_cov = finite_array("observation_cov", observation_cov)
        self.transition_cov: Any = transition_cov
        if not callable(transition_cov):
            self.transition_cov = finite_array("transition_cov", transition_cov)
            state_root("transition_cov", self.transition_cov, self)
        state_root("initial_cov", self.initial_cov, self)
        rows = np.atleast_1d(self.observation_cov) if callable(observation) else self.observation
        observation_root(self, len(rows))
        self._output_labels = [*axes_of(observation)[:1], *axes_of(observation_cov)]

    def __getstate__(self) -> dict[str, Any]:
        """The labels are only for checking, and are no part of a job's identity."""
        return {name: value for name, value in vars(self).items() if name != "_output_labels"}

    def __repr__(self) -> str:
        size = len(self.initial_mean)
        return f"GaussianStateSpace({size} state{'s' * (size > 1)})"


AnyStateSpace = StateSpace | GaussianStateSpace


def _map(name: str, given: Any, size: int, rows: int | None = None) -> Any:
    if callable(given):
        return given
    matrix = np.atleast_2d(array := finite_array(name, given))
    if matrix.shape != (rows or len(matrix), size):
        raise InputError(
            f"{name} has shape {array.shape}, but initial_mean has length {size}, so it must be a "
            f"function, or a matrix of shape ({rows or 'observed columns'}, {size})."
        )
    return matrix


def state_root(name: str, covariance: Any, space: GaussianStateSpace) -> np.ndarray:
    return covariance_root(name, covariance, len(space.initial_mean), "state in initial_mean")


def observation_root(space: GaussianStateSpace, columns: int) -> np.ndarray:
    return covariance_root("observation_cov", space.observation_cov, columns, "observed column")


def parts_of(space: AnyStateSpace) -> dict[str, Any]:
    """Its arguments by name, in the form of a job's `data`."""
    if isinstance(space, StateSpace):
        names = ["initial", "transition", "log_observation", "proposal"]
    else:
        names = ["transition", "observation", "initial_mean"]
        names += ["transition_cov", "observation_cov", "initial_cov"]
    return {name: getattr(space, name) for name in names}


def require_columns(space: AnyStateSpace, series: Series) -> None:
    if isinstance(space, StateSpace):
        return
    for labels, columns in product(getattr(space, "_output_labels", ()), series.labels):
        if not labels.equals(columns) and set(labels) == set(columns):
            raise InputError(
                "observation or observation_cov has the columns of observed in another order. "
                "Reindex it, or give an array."
            )
    name = "observation_cov" if callable(space.observation) else "observation"
    if (part := getattr(space, name)).ndim and len(part) != series.columns:
        raise InputError(
            f"observed has shape {series.values.shape}, but {name} has shape {part.shape}. Give "
            f"observed a row for each time and a column for each of the {len(part)} outputs."
        )


def blind_to_gaps(space: AnyStateSpace, series: Series) -> list[str]:
    """The matrices that are applied alike over steps of different lengths."""
    if isinstance(space, StateSpace) or not series.uneven:
        return []
    neutral = {"transition": np.eye(len(space.initial_mean)), "transition_cov": 0}
    parts = parts_of(space)
    return [n for n, same in neutral.items() if not callable(parts[n]) and (parts[n] != same).any()]
