"""Least-squares coefficients under resampling weights: the case and the cluster bootstrap."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from compstat_dist.methods.resampling.compiled_statistic import BuiltIn, batch_for_products
from compstat_dist.methods.resampling.data import Data
from compstat_dist.methods.resampling.schemes import Picks

_NULL = 1e-11  # an eigenvalue of a resample's cross-products, relative to the largest
_MOVED = 1e-14  # the share of a coefficient's variance in directions that a resample cannot see
_SINGULAR = 1e-12
_PIECE_VALUES, _HELD_VALUES = 2**21, 2**24  # of terms


class Regression(NamedTuple):
    """A linear model's arrays. The `chosen` columns are those that are reported or tested."""

    design: np.ndarray  # (row, column)
    responses: np.ndarray  # (response, row)
    columns: list[str]
    response_names: list[str]
    chosen: list[int]

    def coefficient_names(self) -> list[str]:
        names = [self.columns[column] for column in self.chosen]
        if len(self.responses) == 1:
            return names
        return [f"{response}, {name}" for response in self.response_names for name in names]


def fitted(model: Regression) -> np.ndarray:
    """The chosen coefficients, by response."""
    q, r = np.linalg.qr(model.design)
    return model.responses @ q @ np.linalg.inv(r)[model.chosen].T


class NormalEquations:
    """They are set up in a basis where some rows' columns are orthonormal, about those rows' fit.

    So the sums of any similar rows lose few digits, whatever the columns' scales and offsets.
    """

    def __init__(self, model: Regression) -> None:
        design, self._chosen = model.design, model.chosen
        largest = abs(design).max(axis=0)
        scales = np.where(largest > 0, largest, 1.0)
        _, sizes, axes = np.linalg.svd(np.linalg.qr(design / scales, "r"))
        sizes = np.pad(sizes, (0, len(axes) - len(sizes)))
        self._basis = axes.T / np.where(sizes > _SINGULAR * sizes[0], sizes, 1.0) / scales[:, None]
        self._start = model.responses @ (design @ self._basis) @ self._basis.T
        self._pairs = np.triu_indices(len(axes))
        self.count = len(self._pairs[0]) + self._start.size  # of the terms

    def terms(self, design: np.ndarray, responses: np.ndarray) -> np.ndarray:
        """With a column for each of these rows."""
        z, residuals = self._basis.T @ design.T, responses - self._start @ design.T
        crossed = (residuals[:, None] * z).reshape(-1, len(design))
        return np.vstack([z[self._pairs[0]] * z[self._pairs[1]], crossed])

    def pieces(self, rows: int) -> Iterator[slice]:
        step = max(1, _PIECE_VALUES // self.count)
        return (slice(start, start + step) for start in range(0, rows, step))

    def solve(self, sums: np.ndarray) -> np.ndarray:
        """The chosen coefficients of each response, by line, from `(term, line)` sums.

        One that a line's rows do not determine, as that of a level which they lack, is NaN.
        """
        (i, j), size, basis = self._pairs, len(self._basis), self._basis[self._chosen]
        gram = np.empty((sums.shape[1], size, size))
        gram[:, i, j] = gram[:, j, i] = sums[: len(i)].T
        values, vectors = np.linalg.eigh(gram)
        null, loadings = values <= _NULL * values[:, -1:], basis @ vectors
        crossed = sums[len(i) :].T.reshape(len(gram), -1, size) @ vectors
        steps = (crossed / np.where(null, np.inf, values)[:, None]) @ loadings.swapaxes(1, 2)
        unseen = np.square(loadings / abs(basis).max(axis=1, keepdims=True)) @ null[..., None]
        found = np.where(unseen.swapaxes(1, 2) > _MOVED, np.nan, steps)
        return (found + self._start[:, self._chosen]).reshape(len(gram), -1).T


class Coefficients(BuiltIn):
    """`data` says what the units are, and what weight their rows have."""

    def __init__(self, model: Regression, data: Data) -> None:
        self.data, self.names, self._model = data, model.coefficient_names(), model
        self._equations = NormalEquations(model)
        units = len(data.clusters[0].sizes) if data.clusters else len(model.design)
        self._is_held = units * self._equations.count <= _HELD_VALUES
        rows = units if self._is_held else len(model.design)
        self.batch = batch_for_products(max(rows, 2 * self._equations.count))

    def _terms(self) -> Iterator[tuple[slice, np.ndarray]]:
        design, responses, *_ = self._model
        for rows in self._equations.pieces(len(design)):
            yield rows, self._equations.terms(design[rows], responses[:, rows])

    @cached_property
    def _unit_terms(self) -> np.ndarray:
        data, rows = self.data, np.arange(len(self._model.design))
        weights = data.sampling_weights[0] if data.sampling_weights else np.ones(len(rows))
        members = csr_array((weights, (rows, data.clusters[0].codes if data.clusters else rows)))
        return np.ascontiguousarray(sum(terms @ members[own] for own, terms in self._terms()))

    def _evaluate(self, picks: Picks) -> np.ndarray:
        weights = self.data.unit_weights(picks)
        if self._is_held:
            return self._equations.solve(self._unit_terms @ weights[0].T)
        (by_row,) = self.data.by_row(weights)
        sums = sum(terms @ by_row[:, rows].T for rows, terms in self._terms())
        return self._equations.solve(np.asarray(sums))
