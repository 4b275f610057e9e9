"""The calls of the user's log-likelihood. A failure is reported, and then counts as -inf."""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.protocol import Work
from compstat_dist.models.model import Model, Theta
from compstat_dist.models.numbers import numbers
from compstat_dist.models.space import Space

_ROLE = "log_likelihood"


class Likelihood:
    """`attempt` numbers the next call, or a batch's first row; the loop that calls keeps it so."""

    def __init__(self, model: Model, space: Space, work: Work) -> None:
        assert model.log_likelihood is not None
        self._function = work.watch(model.log_likelihood)
        self._vectorized, self._space, self._work = model.vectorized, space, work
        self.attempt = 0
        self.calls = self.failures = 0  # rows of `batch` evaluated, and failures of any call

    def one(self, theta: Theta, values: Any, row: int = 0) -> float:
        """A scalar model at `theta`. `values` says the same, and is safe from the user's edits."""
        try:
            result = self._function(theta)
        except Exception as error:
            self._fail(error, np.array([row]), np.array([values], float))
            return -math.inf
        total = float(result) if isinstance(result, float) else _total(result)
        if total < math.inf:
            return total
        self._fail(_returned(total), np.array([row]), np.array([values], float))
        return -math.inf

    def batch(self, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Any model at the `wanted` rows of `values`, and -inf at the others."""
        rows = wanted.nonzero()[0]
        self.calls += len(rows)
        evaluate = self._together if self._vectorized else self._each
        if len(rows) == len(values):
            return evaluate(values, rows)
        totals = np.full(len(values), -np.inf)
        if len(rows):
            totals[rows] = evaluate(values[rows], rows)
        return totals

    def _each(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        named = self._space.name(values)
        columns = [column.tolist() if column.ndim == 1 else column for column in named.values()]
        return np.array(
            [
                self.one(dict(zip(named, items, strict=True)), own, row)
                for row, own, *items in zip(rows.tolist(), values, *columns, strict=True)
            ]
        )

    def _together(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        try:
            result = self._function(self._space.name(values))
        except Exception as error:
            totals = self._isolate(error, values, rows)
        else:
            totals = _totals(result, len(rows))
        if not totals.max() < np.inf:
            for bad, total in ((np.isnan(totals), np.nan), (totals == np.inf, np.inf)):
                if bad.any():
                    self._fail(_returned(total), rows[bad], values[bad])
                    totals[bad] = -np.inf
        return totals

    def _isolate(self, error: Exception, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Retry a failed batch row by row, so that one chain's failure does not stall the rest."""
        totals = np.full(len(rows), -np.inf)
        blamed = False
        for index in range(len(rows) if len(rows) > 1 else 0):
            alone = slice(index, index + 1)
            try:
                result = self._function(self._space.name(values[alone]))
            except Exception as own:
                self._fail(own, rows[alone], values[alone])
                blamed = True
                continue
            try:
                totals[alone] = _totals(result, 1)
            except InputError:
                if blamed:
                    raise
                break  # it mistakes the batch axis, and the first error shows where
        if blamed:
            return totals
        self._fail(error, rows, values)
        return np.full(len(rows), -np.inf)

    def _fail(self, cause: Exception | str, rows: np.ndarray, values: np.ndarray) -> None:
        self.failures += len(rows)
        self._work.fail(_ROLE, cause, self.attempt + rows, self._space.name(values))


def _returned(total: float) -> str:
    return "returned NaN" if math.isnan(total) else "returned +inf"


def _terms(result: Any) -> np.ndarray | None:
    if np.ma.is_masked(result):  # np.ma masks missing data and log(0) alike
        raise InputError(
            "log_likelihood returned masked values. Say what they mean: .filled(0) for a missing "
            "observation, or .filled(-np.inf) for an impossible one."
        )
    return numbers(result)


def _total(result: Any) -> float:
    terms = _terms(result)
    if terms is None or terms.ndim > 1:
        raise InputError(
            f"log_likelihood returned {_describe(result, terms)}. It must return one number, or a "
            "one-dimensional array with a term for each observation."
        )
    return float(terms.sum())


def _totals(result: Any, count: int) -> np.ndarray:
    terms = _terms(result)
    if terms is not None and terms.ndim == 0 and count == 1:  # SciPy squeezes a batch of one
        terms = terms[None]
    if terms is None or terms.ndim > 2 or terms.shape[:1] != (count,):
        raise InputError(
            f"log_likelihood returned {_describe(result, terms)} for a batch of {count}. With "
            f"vectorized=True it must return shape ({count},) or ({count}, observations): keep the "
            'batch axis first, as in theta["mu"][:, None] - y, and sum with axis=-1.'
        )
    return terms.sum(axis=1) if terms.ndim == 2 else terms.copy()


def _describe(result: Any, terms: np.ndarray | None) -> str:
    return repr(result)[:80] if terms is None else f"shape {terms.shape}"
