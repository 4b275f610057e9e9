"""Log densities with their gradients, as the `VectorFunction`s that NUTS calls at every step.

Each gives, for each row of positions, the log density and then its gradient. The log density is NaN
or -inf where the density is zero, as it is for a row that has a NaN.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.density import LogDensity, Point
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.inference.returned_values import entry_of
from compstat_dist.models.calls import Theta
from compstat_dist.models.imported.jax_likelihood import JaxLikelihood
from compstat_dist.models.imported.program import RowFunction, VectorFunction
from compstat_dist.models.imported.space import ImportedSpace
from compstat_dist.models.space import Space


def posterior_gradient(
    space: Space, likelihood: Likelihood, work: Work, rows: int
) -> VectorFunction:
    """The quickest way to a model's posterior, for always as many `rows`."""
    if isinstance(space, ImportedSpace):
        return _Imported(space, likelihood, work)
    if isinstance(space.model.log_likelihood, JaxLikelihood):
        return _Jax(space, likelihood, work, rows)
    return (_Vectorized if space.model.vectorized else _Scalar)(space, likelihood, rows)


class AnyGradient(VectorFunction):
    """Of any `LogDensity`, such as a tempered or a conditional one."""

    def __init__(self, target: LogDensity) -> None:
        self._target = target

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.at(self._target(rows.copy()))

    def at(self, point: Point) -> np.ndarray:
        """The same at a point that is already evaluated."""
        return np.column_stack([self._target.log_density(point), self._target.gradient(point)])


class _Vectorized(VectorFunction):
    """The compiled prior around the user's functions. Each result overwrites the last."""

    def __init__(self, space: Space, likelihood: Likelihood, rows: int) -> None:
        self._prior, self._likelihood = space.buffers(rows), likelihood
        self._found, self._gradients = (
            np.zeros((rows, 1 + space.size)),
            np.zeros((rows, space.size)),
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        prior, found, rows = self._prior, self._found, np.ascontiguousarray(rows)
        prior.forward(rows)
        found[:, 0] = prior.log_prior + self._add_slopes(prior.log_prior > -np.inf)
        prior.backward(rows, self._gradients)
        found[:, 1:] = self._gradients
        return found

    def _add_slopes(self, inside: np.ndarray) -> np.ndarray:
        """Fill in the likelihood's gradient, and return its log."""
        totals, _ = self._likelihood.batch(self._prior.values, inside)
        self._prior.slopes[:] = self._likelihood.gradient(self._prior.values, totals > -np.inf)
        return totals


class _Jax(_Vectorized):
    """One call of a fixed shape gives all rows' log-likelihoods and gradients."""

    def __init__(self, space: Space, likelihood: Likelihood, work: Work, rows: int) -> None:
        super().__init__(space, likelihood, rows)
        function = space.model.log_likelihood
        assert isinstance(function, JaxLikelihood)
        self._both = work.watch(function.flat({p.name: p.shape for p in space.parameters}))

    def _add_slopes(self, inside: np.ndarray) -> np.ndarray:
        values, likelihood = self._prior.values, self._likelihood

        def report(error: Exception, row: np.ndarray) -> None:
            likelihood.fail(error, row, values[row])

        found = _in_one_call(self._both, values, inside, report)
        totals, self._prior.slopes[:] = found[:, 0], found[:, 1:]
        return likelihood.screened(totals.copy(), np.arange(len(totals)), values)


class _Scalar(VectorFunction):
    """The same for one row, with as little Python as will do."""

    def __init__(self, space: Space, likelihood: Likelihood, rows: int) -> None:
        self._prior, self._likelihood = space.buffers(rows), likelihood
        self._found = np.zeros((1, 1 + space.size))
        self._gradient, (self._values,) = self._found[:, 1:], self._prior.values
        parts, (slopes,) = (
            [(p.name, at, p.shape) for p, _, at, _ in space.parts],
            self._prior.slopes,
        )
        self._blank = dict.fromkeys(space.model.prior)
        self._scalars = [(name, at.start) for name, at, shape in parts if not shape]
        self._arrays = [(name, at, shape[1:] and shape) for name, at, shape in parts if shape]
        self._slopes = {name: slopes[at].reshape(shape) for name, at, shape in parts}
        self._array_slopes = [(name, self._slopes[name]) for name, *_ in self._arrays]
        self._value_cells, self._slope_cells = self._values.data, slopes.data  # quicker than NumPy

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        prior, likelihood = self._prior, self._likelihood
        prior.forward(rows)
        if (total := prior.log_prior.item()) > -math.inf:
            theta = self._blank.copy()
            for name, place in self._scalars:
                theta[name] = self._value_cells[place]
            total += likelihood.one(self._with_arrays(theta.copy()), self._values)[0]
        if total > -math.inf:
            try:
                result = likelihood.user_gradient(self._with_arrays(theta))
            except Exception as error:
                likelihood.fail(error, np.zeros(1, int), prior.values.copy(), "gradient")
                prior.slopes[:] = np.nan
            else:
                self._take_slopes(result)
            prior.backward(rows, self._gradient)
        self._found[0, 0] = total
        return self._found

    def _with_arrays(self, theta: Theta) -> Theta:
        """They are fresh, since the user may change or keep them."""
        values = self._values.copy()
        for name, places, shape in self._arrays:
            theta[name] = values[places].reshape(shape) if shape else values[places]
        return theta

    def _take_slopes(self, result: Any) -> None:
        """Anything but floats and plain arrays of the right shape gets the full check."""
        try:
            for name, place in self._scalars:
                self._slope_cells[place] = result[name]
            for name, slope in self._array_slopes:
                if type(one := result[name]) is not np.ndarray or one.shape != slope.shape:
                    raise TypeError
                slope[:] = one
        except (LookupError, TypeError, ValueError):
            for name, slope in self._slopes.items():
                slope[...] = entry_of(result, "gradient", name, slope.shape).reshape(slope.shape)


class _Imported(VectorFunction):
    """It keeps the program's pointer, unless the engine must see each call, as for a timeout."""

    def __init__(self, space: ImportedSpace, likelihood: Likelihood, work: Work) -> None:
        density = self._density = space.program.density

        def log_density(rows: np.ndarray) -> np.ndarray:
            return density(rows)

        self._space, self._likelihood, self._work = space, likelihood, work
        self._watched = work.watch(log_density)
        self.pointer = density.pointer if self._watched is log_density else None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _in_one_call(self._watched, rows, ~np.isnan(rows[:, 0]), partial(self._report, rows))

    def _report(self, rows: np.ndarray, error: Exception, row: np.ndarray) -> None:
        inputs = self._space.name(self._space.program.constrain(rows[row]))
        self._work.fail("model", error, self._likelihood.attempts(row), inputs)

    def last_message(self) -> str:
        return self._density.last_message()


def _in_one_call(
    function: RowFunction,
    rows: np.ndarray,
    wanted: np.ndarray,
    report: Callable[[Exception, np.ndarray], None],
) -> np.ndarray:
    """A value and its gradient at the `wanted` rows, and -inf at the others and where it raises.

    The function always gets as many rows, and only wanted ones. If it raises, each is tried alone,
    so that no chain's fate depends on where the others happen to be.
    """
    if not (count := np.count_nonzero(wanted)):
        return np.full((len(rows), 1 + rows.shape[1]), -np.inf)
    try:
        if count == len(rows):
            return function(rows)
        found = function(np.where(wanted[:, None], rows, rows[wanted.argmax()]))
        return np.where(wanted[:, None], found, -np.inf)
    except UserCodeError:
        raise
    except Exception as error:
        found = np.full((len(rows), 1 + rows.shape[1]), -np.inf)
        if count == 1:
            report(error, np.flatnonzero(wanted))
            return found
    for row in np.flatnonzero(wanted):
        found[row] = _in_one_call(function, rows, np.arange(len(rows)) == row, report)[row]
    return found
