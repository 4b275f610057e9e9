"""The calls of the user's log-likelihood and gradient.

A failure is reported, and then counts as -inf, or as a gradient of NaN.
"""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.method import Work
from compstat_dist.inference.returned_values import entry_of
from compstat_dist.inference.terms import Terms
from compstat_dist.models.calls import Theta, each_theta
from compstat_dist.models.imported.program import Shapes, width_of
from compstat_dist.models.space import Space

_ROLE = "log_likelihood"
_EXTREME = 1e100  # a value beyond this, or its inverse, has no cube
_BREAKDOWNS = OverflowError, ZeroDivisionError, np.linalg.LinAlgError
_NAN = "returned NaN"
_UNPROVEN_CALLS = 16  # in search of a start, after which failing everywhere is the likelier cause

Box = tuple[Any, Any]  # the least and the greatest of each coordinate
EVERYWHERE: Box = -math.inf, math.inf
NOWHERE: Box = math.inf, -math.inf


def box_around(positions: np.ndarray) -> Box:
    """Twice the range of these rows, which for a normal sample is about 7 sds to each side."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    return low - (high - low) / 2, high + (high - low) / 2


class Likelihood:
    """Calls the user's log-likelihood and gradient for one task, and decides which failures matter.

    It gives totals, and their terms too if `pointwise` has the shapes to expect. `differentiated`
    names the parameters that need a gradient. The loop that uses it keeps these attributes up to
    date:

    - `attempt` numbers the next call, or a batch's first row, for the `failures` group. Where
      rows do not keep in step, `offsets()` gives what to add for each.
    - While `lenient`, an overflow or a NaN is a plain rejection: an untuned trajectory may end
      anywhere.
    - While `searching` from the prior, so is a breakdown of floating point, which textbook formulas
      suffer far from the posterior.
    - Outside the box `bulk`, where solvers give up, a NaN is recorded and rejected whatever
      `on_error` says. So is an arithmetic error or a `ValueError`, once the function is `proven` to
      work somewhere.
    """

    role = _ROLE  # the user's function, as messages name it
    far_faults: tuple[str, ...] = (_NAN,)  # the results that are excused outside the `bulk`

    def __init__(
        self,
        space: Space,
        work: Work,
        pointwise: Shapes | None = None,
        differentiated: Collection[str] = (),
    ) -> None:
        model, observations = space.model, width_of(pointwise or {})
        self._function = work.watch(model.log_likelihood or (lambda theta: 0.0))
        self.user_gradient: Any = model.gradient and work.watch(model.gradient)
        self._vectorized = model.vectorized and model.log_likelihood is not None
        self._space, self._work, self._observations = space, work, observations
        self._differentiated = [
            part for part in space.parts if part.parameter.name in differentiated
        ]
        self._terms = Terms(model, work.remarks, pointwise or None)
        self.nothing = -math.inf, np.full(observations, np.nan)
        self.attempt, self.lenient, self.searching = 0, False, False
        self.offsets: Callable[[], np.ndarray] | None = None
        self.bulk, self.proven = EVERYWHERE, True
        self.calls = self.failures = 0  # rows of `batch` evaluated, and failures of any call

    def attempts(self, rows: np.ndarray) -> np.ndarray:
        """The numbers of the calls for those rows of a batch."""
        return self.attempt + rows + (self.offsets()[rows] if self.offsets else 0)

    def seek_start(self, found: bool) -> None:
        """Excuse the failures of the next draws from the prior, unless all may fail."""
        self.bulk = NOWHERE if found or self.calls < _UNPROVEN_CALLS else EVERYWHERE

    def one(self, theta: Theta, values: Any, row: int = 0) -> tuple[float, np.ndarray]:
        """A scalar model at `theta`. `values` says the same, and is safe from the user's edits."""
        try:
            result = self._function(theta)
        except Exception as error:
            self.fail(error, np.array([row]), np.array([values], float))
            return self.nothing
        if isinstance(result, float) and not self._observations:
            total, terms = float(result), self.nothing[1]
        else:
            terms = self._terms.flat(result)
            total, terms = float(terms.sum()), self._kept(terms)
        if total < math.inf:
            return total, terms
        self.fail(_returned(total), np.array([row]), np.array([values], float))
        return self.nothing

    def batch(self, values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Any model at the `wanted` rows of `values`, and -inf at the others."""
        rows = wanted.nonzero()[0]
        self.calls += len(rows)
        evaluate = self._together if self._vectorized else self._each
        if len(rows) == len(values):
            return evaluate(values, rows)
        totals, terms = self._blank(len(values))
        if len(rows):
            totals[rows], terms[rows] = evaluate(values[rows], rows)
        return totals, terms

    def term_shapes(self, values: np.ndarray) -> Shapes:
        """Those that it has at one row of `values`, where it is known to work."""
        theta = self._space.name(values)
        if self._vectorized:
            shapes = self._terms.shapes(self._function(theta), 1)
        else:
            shapes = self._terms.shapes(self._function(*each_theta(theta, 1)))
        if width_of(shapes) < 2:
            raise InputError(
                "pointwise needs log_likelihood to return a term for each observation, but it "
                "returned one number. Leave out the sum."
            )
        return shapes

    def gradient(self, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The gradient by the `values` at the `wanted` rows, and NaN at the others."""
        slopes, rows = np.full(values.shape, np.nan), wanted.nonzero()[0]
        theta = self._space.name(values if len(rows) == len(values) else values[rows])
        if not self._vectorized:
            for row, one in zip(rows.tolist(), each_theta(theta, len(rows)), strict=True):
                slopes[row] = self._call_gradient(one, (), values, row)
        elif len(rows):
            slopes[rows] = self._call_gradient(theta, rows.shape, values, rows)
        return slopes

    def _call_gradient(
        self, theta: Theta, batch: tuple[int, ...], values: np.ndarray, rows: Any
    ) -> Any:
        try:
            result = self.user_gradient(theta)
        except Exception as error:
            rows = np.atleast_1d(rows)
            self.fail(error, rows, values[rows], "gradient")
            return np.nan
        slopes = np.zeros((*batch, self._space.width))
        for parameter, _, elements, _ in self._differentiated:
            found = entry_of(result, "gradient", parameter.name, (*batch, *parameter.shape))
            slopes[..., elements] = found.reshape((*batch, -1))
        return slopes

    def _blank(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full(count, -np.inf), np.full((count, self._observations), np.nan)

    def _kept(self, terms: np.ndarray, *batch: int) -> np.ndarray:
        if not self._observations:
            return np.empty((*batch, 0))
        if terms.shape == batch:  # a bare -inf
            return np.full((*batch, self._observations), np.nan)
        return terms.copy()

    def _each(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thetas = each_theta(self._space.name(values), len(rows))
        totals, terms = zip(*map(self.one, thetas, values, rows.tolist()), strict=True)
        return np.array(totals), np.array(terms)

    def _together(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            result = self._function(self._space.name(values))
        except Exception as error:
            totals, terms = self._isolate(error, values, rows)
        else:
            totals, terms = self._summed(result, len(rows))
        return self.screened(totals, rows, values), terms

    def screened(self, totals: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`totals`, with each NaN or +inf reported and made -inf."""
        if not totals.max() < np.inf:
            for bad, total in ((np.isnan(totals), np.nan), (totals == np.inf, np.inf)):
                if bad.any():
                    self.fail(_returned(total), rows[bad], values[bad])
                    totals[bad] = -np.inf
        return totals

    def _summed(self, result: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        terms = self._terms.flat(result, count)
        return terms.sum(axis=1) if terms.ndim == 2 else terms.copy(), self._kept(terms, count)

    def _isolate(
        self, error: Exception, values: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Retry a failed batch row by row, so that one chain's failure does not stall the rest."""
        totals, terms = self._blank(len(rows))
        blamed = False
        for index in range(len(rows) if len(rows) > 1 else 0):
            alone = slice(index, index + 1)
            try:
                result = self._function(self._space.name(values[alone]))
            except Exception as own:
                self.fail(own, rows[alone], values[alone])
                blamed = True
                continue
            try:
                totals[alone], terms[alone] = self._summed(result, 1)
            except InputError:
                if blamed:
                    raise
                break  # it mistakes the batch axis, and the first error shows where
        if blamed:
            return totals, terms
        self.fail(error, rows, values)
        return self._blank(len(rows))

    def fail(
        self, cause: Exception | str, rows: np.ndarray, values: np.ndarray, role: str = _ROLE
    ) -> None:
        """Report a failure at those rows of a batch, unless it is a plain rejection."""
        if isinstance(cause, str | ArithmeticError | ValueError):
            if self.lenient or (self.searching and isinstance(cause, _BREAKDOWNS)):
                return
            if self.searching:
                sizes = abs(values) + (values == 0)
                usual = ((sizes < _EXTREME) & (sizes > 1 / _EXTREME)).all(axis=1)
                if isinstance(cause, str):
                    usual[usual] = [not self._breaks_down(one) for one in values[usual]]
                rows, values = rows[usual], values[usual]
        self.failures += len(rows)
        numerical = isinstance(cause, ArithmeticError | ValueError) and self.proven
        far = np.zeros(len(rows), bool)
        if len(rows) and (numerical or cause in self.far_faults):
            positions = self._space.locate(self._space.name(values), np.random.default_rng(0))
            far = ((positions < self.bulk[0]) | (positions > self.bulk[1])).any(axis=1)
        for own, excused in ((~far, False), (far, True)):
            if own.any():
                inputs = self._space.name(values[own])
                self._work.fail(role, cause, self.attempts(rows[own]), inputs, excused=excused)

    def _breaks_down(self, values: np.ndarray) -> bool:
        """Whether a call overflows or divides by zero, which a mistake such as log(-1) does not."""
        theta, flags = self._space.name(values[None]), []
        watch = np.errstate(
            all="ignore", over="call", divide="call", call=lambda *f: flags.append(f)
        )
        with watch, suppress(Exception):  # the failure in hand is the one to report
            self._function(theta if self._vectorized else next(each_theta(theta, 1)))
        return bool(flags)


def _returned(total: float) -> str:
    return _NAN if math.isnan(total) else "returned +inf"
