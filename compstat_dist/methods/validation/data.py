"""The rows that are split into folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Supervised:
    """`X` is an array, a pandas object or a CSR matrix; with `pairwise`, a kernel between rows.

    `rows` are the positions in the user's table, before any were omitted. `units` numbers the
    independent units from 0: the `groups`, or else the rows. `unlabelled` says that `X` was a table
    whose columns' names were dropped.
    """

    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    rows: np.ndarray
    units: np.ndarray
    pairwise: bool
    weights: np.ndarray | None = None
    unlabelled: bool = False

    def features(self, rows: np.ndarray, train: np.ndarray) -> Any:
        """A copy of `rows`, for an estimator that is fitted to `train`."""
        return take(self.X, rows, train if self.pairwise else None)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


def take(X: Any, rows: np.ndarray, columns: np.ndarray | None = None) -> Any:
    part = getattr(X, "iloc", X)[rows]
    return part if columns is None else getattr(part, "iloc", part)[:, columns]
