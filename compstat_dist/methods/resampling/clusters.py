"""Rows that are picked together."""

import numpy as np
from scipy.sparse import csr_array


class Clusters:
    """`codes` numbers each row's cluster from 0, without gaps."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.members = np.argsort(codes, kind="stable")
        self.starts = self.sizes.cumsum() - self.sizes

    def rows(self, picked: np.ndarray) -> np.ndarray:
        """The rows of the `picked` clusters, end to end.

        >>> Clusters(np.array([0, 1, 0])).rows(np.array([1, 0, 0]))
        array([1, 0, 2, 0, 2])
        """
        sizes = self.sizes[picked]
        ends = sizes.cumsum()
        return self.members[
            np.arange(ends[-1]) + (self.starts[picked] - ends + sizes).repeat(sizes)
        ]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each cluster's sum of `values`, whose last axis is the rows'."""
        return np.add.reduceat(values.take(self.members, axis=-1), self.starts, axis=-1)

    def cross_totals(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """`totals` of the product of each row of `left` with each of `right`, in little memory."""
        if len(left) > len(right):
            return self.cross_totals(right, left).swapaxes(0, 1)
        places, columns = (self.members, np.append(self.starts, len(self.codes))), right.T.copy()
        return np.array([(csr_array((one[self.members], *places)) @ columns).T for one in left])

    def firsts(self, values: np.ndarray) -> np.ndarray:
        """The value in each cluster's first row."""
        return values[self.members[self.starts]]

    def straddling(self, values: np.ndarray) -> int | None:
        """The first row whose value differs from its cluster's first, if there is one."""
        differs = self.firsts(values)[self.codes] != values
        return int(differs.argmax()) if differs.any() else None
