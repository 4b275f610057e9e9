"""Checking the graphs and the matrices of effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError
from compstat_dist.methods.inla.fields import Field
from compstat_dist.methods.inla.triangles import square_root

_FORMS = "a table of pairs of levels, a dict of each level's neighbours, or a symmetric matrix"


def pairs_of(argument: str, graph: Any) -> tuple[pd.DataFrame, list[Any]] | None:
    """The edges and every level that the graph names; None if it is a matrix."""
    if sparse.issparse(graph):
        return None
    try:
        if isinstance(graph, Mapping):
            table = pd.DataFrame([(a, b) for a, others in graph.items() for b in others])
        else:
            table = pd.DataFrame(graph)
    except (TypeError, ValueError):
        hint = " Read a file with cs.read_table." if isinstance(graph, str) else ""
        raise InputError(f"{argument} must be {_FORMS}.{hint}") from None
    if table.empty:
        raise InputError(f"{argument} has no edges. Use IID for levels without neighbours.")
    square = len(table) == table.shape[1] and not isinstance(graph, Mapping)
    if square and (len(table) > 2 or table.iat[0, 0] == table.iat[1, 1] == 0):
        return None
    if table.shape[1] != 2 or table.isna().any(axis=None):
        raise InputError(f"{argument} must be {_FORMS}, without missing values.")
    keys = list(graph) if isinstance(graph, Mapping) else []
    return table, [*keys, *table.iloc[:, 0], *table.iloc[:, 1]]


def adjacency_of(argument: str, graph: Any, levels: pd.Index) -> sparse.csr_array:
    """An edge may be listed in one direction or in both."""
    if (pairs := pairs_of(argument, graph)) is None:
        matrix = symmetric(argument, graph, levels)
        if (matrix.data < 0).any() or not matrix.nnz:
            raise InputError(f"{argument} must have edges, and their weights must be positive.")
    else:
        a, b = (levels.get_indexer(pairs[0].iloc[:, j]) for j in (0, 1))
        listed = sparse.csr_array((np.ones(len(a)), (a, b)), (len(levels), len(levels)))
        matrix = sparse.csr_array(listed + listed.T > 0, dtype=float)
    for level in levels[matrix.diagonal() != 0].tolist()[:1]:
        raise InputError(f"{argument} makes {level!r} its own neighbour. Remove that edge.")
    return matrix


def _matrix(argument: str, given: Any) -> sparse.csr_array:
    try:
        rows = given if sparse.issparse(given) else np.atleast_2d(np.asarray(given, float))
        matrix = sparse.csr_array(rows, dtype=float, copy=True)
    except (TypeError, ValueError):
        raise InputError(f"{argument} must be a matrix of numbers, dense or sparse.") from None
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{argument} must hold finite numbers only.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def symmetric(argument: str, given: Any, levels: pd.Index) -> sparse.csr_array:
    matrix, n = _matrix(argument, given), len(levels)
    if matrix.shape != (n, n):
        raise InputError(
            f"{argument} has the shape {matrix.shape}, but there are {n} levels. Give levels, to "
            "say which level each of its rows belongs to."
        )
    labelled = isinstance(given, pd.DataFrame) and not given.index.equals(pd.RangeIndex(n))
    if labelled and not given.index.equals(levels):
        raise InputError(
            f"{argument} has other labels than the levels, or another order. Give its index as "
            "levels."
        )
    if abs(matrix - matrix.T).max() > 1e-8 * abs(matrix).max():
        raise InputError(f"{argument} must be symmetric.")
    return sparse.csr_array((matrix + matrix.T) / 2)


def generic_field(owner: str, given: Any, constraints: Any, levels: pd.Index) -> Field:
    precision, n = symmetric(f"{owner}: precision", given, levels), len(levels)
    root, pins = square_root(precision)
    if not root.nnz or not abs(root.T @ root - precision).max() <= 1e-8 * abs(precision).max():
        raise InputError(f"{owner}: precision must be positive semidefinite, and not zero.")
    rows = _matrix(
        f"{owner}: constraints", np.zeros((0, n)) if constraints is None else constraints
    )
    count = rows.shape[0]
    if (
        rows.shape[1] != n
        or count >= n
        or (count and np.linalg.matrix_rank(rows.toarray()) < count)
    ):
        raise InputError(f"{owner}: constraints must be under {n} independent rows of {n} numbers.")
    try:
        if count >= len(pins):
            return Field(root, rows, pins)
    except np.linalg.LinAlgError:
        pass
    raise InputError(
        f"{owner}: precision has rank {n - len(pins)} of {n}, so constraints must fix the "
        f"{len(pins)} directions that it leaves free; np.ones({n}) makes the values sum to zero. "
        "Put what they remove in the formula."
    )
