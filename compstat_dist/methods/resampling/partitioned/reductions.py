"""Statistics that follow from weighted sums over the rows, and so over the partitions."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.least_squares import NormalEquations
from compstat_dist.methods.resampling.linear_model import LinearModel
from compstat_dist.methods.resampling.outputs import UNNAMED
from compstat_dist.methods.resampling.partitioned.census import GROUP, Census
from compstat_dist.methods.resampling.partitioned.rows import Rows, Terms

_PIECE_VALUES = 2**21


class Reduction(ABC):
    names: list[str]  # of its outputs

    @abstractmethod
    def terms(self, rows: Rows) -> Terms: ...

    @abstractmethod
    def combine(self, sums: np.ndarray) -> np.ndarray:
        """`(output, line)` from `(term, line)`."""


class Ratios(Reduction):
    """Each column's mean, or with `paired` the first's over the second's.

    If there are groups, it is the first group's less the second's.
    """

    def __init__(self, columns: list[Any], paired: bool, census: Census) -> None:
        self._paired, self._groups = paired, None
        self.names = [UNNAMED] if paired or len(columns) == 1 else list(map(str, columns))
        if GROUP in census.levels:
            self._groups = groups = census.levels[GROUP].ordered()
            if len(groups) != 2:
                shown = ", ".join(map(repr, groups[:10]))
                raise InputError(
                    f"by: a difference is of two groups, not {len(groups):,}: {shown}."
                )

    def terms(self, rows: Rows) -> Terms:
        step = max(1, _PIECE_VALUES // (2 + 2 * rows.table.shape[1]))
        for own in (slice(start, start + step) for start in range(0, len(rows.table), step)):
            terms = rows.table.iloc[own].to_numpy(float).T
            terms = terms if self._paired else np.vstack([terms, np.ones(terms.shape[1])])
            if self._groups is not None and rows.groups is not None:
                first = (rows.groups.iloc[own] == self._groups[0]).to_numpy(bool)
                terms = np.vstack([terms * first, terms * ~first])
            yield own, terms

    def combine(self, sums: np.ndarray) -> np.ndarray:
        first, *second = (one[:-1] / one[-1] for one in np.split(sums, 2 if self._groups else 1))
        return first - second[0] if second else first


class PartitionedCoefficients(Reduction):
    """The census's sample sets the design's columns, and the basis of the normal equations."""

    def __init__(self, linear: LinearModel, term: Any, census: Census) -> None:
        self._linear, self._sample = linear, census.table()
        self._design = linear.design(self._sample)
        model = linear.arrays(self._sample, self._design, term)
        self._equations, self.names = NormalEquations(model), model.coefficient_names()
        self._whole = np.hstack([model.design, model.responses.T])
        self._titles = model.columns + model.response_names

    def require_row_by_row(self) -> None:
        """Refuse a formula whose values for a row depend on other rows, as `x - x.mean()` does."""
        sample, half = self._sample, len(self._sample) // 2
        found = list(self._design.coding.transform_state)
        orders = (np.argsort(one.to_numpy()) for _, one in sample.select_dtypes("number").items())
        for rows in (part for order in orders for part in (order[:half], order[half:]) if half):
            part, whole = sample.take(rows), self._whole[rows]
            design = self._linear.design(part, self._design).matrix.toarray()
            own = np.hstack([design, self._linear.responses(part)])
            differs = (abs(own - whole) > 1e-12 * abs(whole)).any(axis=0)
            found += [self._titles[column] for column in np.flatnonzero(differs)]
        for name in found:
            raise InputError(
                f"formula: {name} depends on all the rows at once. Write it with numbers of your "
                "own, as in I(x - 40)."
            )

    def terms(self, rows: Rows) -> Terms:
        table, linear = rows.table, self._linear
        for name, column in self._sample.items():
            if "category" in (column.dtype.name, table[name].dtype.name):
                table = table.assign(**{str(name): table[name].astype(object).astype(column.dtype)})
        design = linear.design(table, self._design).matrix
        responses = linear.responses(table).to_numpy().T
        for own in self._equations.pieces(len(table)):
            yield own, self._equations.terms(design[own].toarray(), responses[:, own])

    def combine(self, sums: np.ndarray) -> np.ndarray:
        return self._equations.solve(sums)
