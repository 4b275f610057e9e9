"""A model's parameters as one unconstrained vector.

A *position* is that vector, of `size` coordinates. Its *values* are the `width` elements of the
parameters on their natural scale, and `theta` is those values by name. The two lengths differ for
a simplex, a symmetric matrix or an angle.

A dependent parameter's coordinates are standardised by its prior at the earlier parameters. So a
hierarchical model is non-centred, and a support may move with those parameters. Where every such
prior can be traced, a compiled `Table` takes the place of the bijectors and of the user's function.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from compstat_dist.models.bijectors import Bijector, Evaluated
from compstat_dist.models.buffers import PriorBuffers, RowBuffers
from compstat_dist.models.calls import Draws, Theta, each_theta
from compstat_dist.models.densities import density_of
from compstat_dist.models.dependent import DependentParameter
from compstat_dist.models.model import Model, parameters
from compstat_dist.models.prior_draws import Prior, allowed, is_allowed

if TYPE_CHECKING:
    from compstat_dist.models.table import Table

_One = tuple[Theta, list[float], float, float]
_OUTSIDE: _One = {}, [], -math.inf, 0.0
_REMEMBERED = 512  # bijectors of dependent priors
_STEP = 1e-6  # of a forward difference


class Part(NamedTuple):
    parameter: Prior
    coordinates: slice  # of a position
    elements: slice  # of values
    bijector: Bijector | None  # None if it depends on the earlier parameters


class Space:
    """`log_prior` is always the density of the position, so it includes the log Jacobian.

    It is -inf wherever user code must not be called; the other results then mean nothing. It is
    not renormalised for a constraint. If `unrolled`, angles have periodic coordinates, which no
    sampler can use.
    """

    def __init__(self, model: Model, unrolled: bool = False) -> None:
        self.model, self.parameters = model, parameters(model)
        self.parts: list[Part] = []
        self.size = self.width = 0
        self._parents: set[str] = set()
        for parameter in self.parameters:
            own: Bijector | None = None
            if isinstance(parameter, DependentParameter):
                bijector = density_of(parameter.example)
                self._parents.update(parameter.parents)
            else:
                bijector = own = density_of(parameter, unrolled)
            coordinates = slice(self.size, self.size + bijector.size)
            elements = slice(self.width, self.width + parameter.size)
            self.parts.append(Part(parameter, coordinates, elements, own))
            self.size, self.width = coordinates.stop, elements.stop
        self._needs_numpy = any(p.shape or not (c and c.on_floats) for p, _, _, c in self.parts)
        self._bijectors: dict[bytes, Bijector | None] = {}

    @property
    def is_tied(self) -> bool:
        """Whether the support is more than each element's bounds say, as a simplex's is."""
        return any(own.stop - own.start < p.size for p, own, _, _ in self.parts)

    @cached_property
    def table(self) -> "Table | None":
        """The compiled priors, which import Numba; None if a dependent one cannot be traced."""
        from compstat_dist.models.tabulation import tabulate

        return tabulate(self)

    @cached_property
    def _traced(self) -> "Table | None":
        """The table, if it spares calls of dependent priors."""
        return self.table if any(part.bijector is None for part in self.parts) else None

    def buffers(self, rows: int) -> PriorBuffers:
        """Arrays in which to evaluate `rows` positions and their gradients, over and over.

        A row's results do not depend on the other rows, even in their last bit.
        """
        if rows > 1 and any(part.bijector and part.bijector.through_scipy for part in self.parts):
            return RowBuffers(self, rows)
        return self.table.buffers(self, rows) if self.table else PriorBuffers(self, rows)

    def evaluate_one(self, position: np.ndarray) -> _One:
        """`theta`, the values, `log_prior` and the log Jacobian, for a model not vectorised."""
        try:
            if self._traced:
                found = self._traced_one(self._traced, position)
            elif not self._needs_numpy:
                found = self._evaluate_one(position)
            else:
                with np.errstate(all="ignore"):
                    found = self._evaluate_one(position)
        except OverflowError:
            return _OUTSIDE
        if self.model.constraint and found[0] and not is_allowed(self.model, found[0]):
            return _OUTSIDE
        return found

    def _traced_one(self, table: "Table", position: np.ndarray) -> _One:
        values, log_prior, log_jacobian = table.evaluate(position[None])
        if log_prior[0] == -math.inf:
            return _OUTSIDE
        theta: Theta = {}
        for p, _, elements, _ in self.parts:
            x = values[0, elements].astype(np.int64) if p.discrete else values[0, elements]
            theta[p.name] = x.reshape(p.shape) if p.shape else x.item()
        return theta, values[0].tolist(), log_prior.item(), log_jacobian.item()

    def _evaluate_one(self, position: np.ndarray) -> _One:
        theta: Theta = {}
        values: list[float] = []
        log_prior = log_jacobian = 0.0
        for parameter, coordinates, _, bijector in self.parts:
            if bijector is None and math.isfinite(log_prior + sum(values)):
                bijector = self._bijector(parameter, np.array(values, float))
            if bijector is None:
                return _OUTSIDE
            x, prior, jacobian = bijector.one(position[coordinates])
            if parameter.shape:
                values += x.ravel().tolist()
                x = x.astype(np.int64) if parameter.discrete else x
            else:
                values.append(x)
            theta[parameter.name] = x
            log_prior += prior
            log_jacobian += jacobian
        if not math.isfinite(log_prior + sum(values)):
            return _OUTSIDE
        return theta, values, float(log_prior), float(log_jacobian)

    def evaluate(self, positions: np.ndarray) -> Evaluated:
        """The values, `log_prior` and the log Jacobian at each row of `positions`."""
        evaluate = self._traced.evaluate if self._traced else self.by_bijectors
        values, log_prior, log_jacobian = evaluate(positions)
        self.constrain(values, log_prior)
        return values, log_prior, log_jacobian

    def constrain(self, values: np.ndarray, log_prior: np.ndarray) -> None:
        """Set `log_prior` to -inf in the rows that the model's constraint forbids."""
        if self.model.constraint and len(rows := np.flatnonzero(log_prior > -np.inf)):
            log_prior[rows[~allowed(self.model, self.name(values[rows]), len(rows))]] = -np.inf

    def by_bijectors(self, positions: np.ndarray) -> Evaluated:
        """`evaluate` without the table and without the constraint."""
        count = len(positions)
        values, (log_prior, log_jacobian) = np.empty((count, self.width)), np.zeros((2, count))
        with np.errstate(all="ignore"):
            for part in self.parts:
                if part.bijector is None:
                    values[:, part.elements] = np.nan
                for rows, bijector in self._bijectors_by_row(part, values, log_prior):
                    x, prior, jacobian = bijector.many(positions[rows, part.coordinates])
                    values[rows, part.elements] = x
                    log_prior[rows] += prior
                    log_jacobian[rows] += jacobian
            log_prior[~np.isfinite(log_prior + np.einsum("ij->i", values))] = -np.inf
        return values, log_prior, log_jacobian

    def _bijectors_by_row(
        self, part: Part, values: np.ndarray, log_prior: np.ndarray
    ) -> Iterator[tuple[slice, Bijector]]:
        """A dependent part has none in the rows whose earlier values are outside their support."""
        if part.bijector is not None:
            yield slice(None), part.bijector
            return
        earlier = values[:, : part.elements.start]
        for row in np.flatnonzero(np.isfinite(log_prior + earlier.sum(axis=1))).tolist():
            if bijector := self._bijector(part.parameter, earlier[row]):
                yield slice(row, row + 1), bijector

    def _bijector(self, parameter: Prior, earlier: np.ndarray) -> Bijector | None:
        assert isinstance(parameter, DependentParameter)
        if (key := earlier.tobytes()) not in self._bijectors:
            if len(self._bijectors) >= _REMEMBERED:
                self._bijectors.clear()
            (theta,) = each_theta(self.name(earlier[None]), 1)
            prior = parameter.wherever(theta)
            self._bijectors[key] = None if prior is None else density_of(prior)
        return self._bijectors[key]

    def log_priors(self, theta: Mapping[str, np.ndarray]) -> Draws:
        """Each parameter's log prior density in a batch, on the natural scale."""
        values, found = self.flatten(theta), {}
        positions = self.locate(theta, np.random.default_rng(0))
        with np.errstate(all="ignore"):
            for part in self.parts:
                own = np.full(len(values), -np.inf)
                for rows, bijector in self._bijectors_by_row(part, values, np.zeros(len(values))):
                    _, density, log_jacobian = bijector.many(positions[rows, part.coordinates])
                    own[rows] = density - log_jacobian
                found[part.parameter.name] = np.where(np.isnan(own), -np.inf, own)
        return found

    def name(self, values: np.ndarray) -> Draws:
        """Fresh arrays by name, from values with any leading axes, or from their first columns."""
        return {
            p.name: values[..., elements]
            .reshape((*values.shape[:-1], *p.shape))
            .astype(np.int64 if p.discrete else float, order="C")
            for p, _, elements, _ in self.parts
            if elements.stop <= values.shape[-1]
        }

    def flatten(self, theta: Mapping[str, np.ndarray]) -> np.ndarray:
        """The values of a batch."""
        columns = [np.reshape(theta[p.name], (-1, p.size)) for p in self.parameters]
        return np.concatenate(columns, axis=1, dtype=float)

    def locate(self, theta: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Positions for a batch of named values.

        An integer gets a random place in its cell, and so does a value at the edge of the floats.
        """
        values = self.flatten(theta)
        return self.relocate(np.empty((len(values), self.size)), values, theta, rng)

    def relocate(
        self, positions: np.ndarray, values: np.ndarray, changed: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """New `positions`, for `values` in which the parameters named in `changed` have changed.

        A row has a NaN if it is outside the bounds of its prior.
        """
        positions, moved, outside = positions.copy(), False, np.zeros(len(values))
        with np.errstate(all="ignore"):
            for part in self.parts:
                if part.parameter.name not in changed and not (moved and part.bijector is None):
                    continue
                u, moved = positions[:, part.coordinates], True
                u[...] = np.nan
                for rows, bijector in self._bijectors_by_row(part, values, outside):
                    own = values[rows, part.elements]
                    u[rows] = bijector.scatter(bijector.locate(own), own, rng)
                if part.parameter.discrete:
                    u += rng.uniform(-0.5, 0.5, u.shape)
                outside += 0 * u.sum(axis=1)
        return positions

    def gradient(self, positions: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The gradient by position of `log_prior`, plus a function with `slopes` by the values.

        It is zero for a discrete parameter. Unless dependent priors are traced, it is a difference
        quotient for the parameters that they depend on.
        """
        if self._traced:
            return self._traced.gradient(positions, values, slopes)
        gradient = np.zeros(positions.shape)
        with np.errstate(all="ignore"):
            for part in self.parts:
                if part.parameter.discrete:
                    continue
                if part.parameter.name in self._parents:
                    gradient[:, part.coordinates] = self._differences(part, positions, slopes)
                    continue
                for rows, bijector in self._bijectors_by_row(part, values, slopes[:, 0]):
                    u, slope = positions[rows, part.coordinates], slopes[rows, part.elements]
                    gradient[rows, part.coordinates] = bijector.pullback(u, slope)
        return gradient

    def _differences(self, part: Part, positions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        values, log_prior, _ = self.by_bijectors(positions)
        columns = []
        for coordinate in range(self.size)[part.coordinates]:
            moved = positions.copy()
            moved[:, coordinate] += _STEP
            there, log_prior_there, _ = self.by_bijectors(moved)
            columns.append(log_prior_there - log_prior + np.vecdot(there - values, slopes))
        return np.column_stack(columns) / _STEP


def log_prior(model: Model, theta: Mapping[str, np.ndarray]) -> np.ndarray:
    """A batch's prior density on the natural scale, not renormalised for a constraint."""
    space = Space(model)
    _, density, log_jacobian = space.evaluate(space.locate(theta, np.random.default_rng(0)))
    return np.subtract(density, log_jacobian, out=density, where=density > -np.inf)
