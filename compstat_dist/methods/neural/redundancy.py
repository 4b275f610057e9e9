"""Summaries that others determine, such as the last of some counts that have a fixed total.

They have no density given the others, so a network would spend itself on an ever narrower one.
"""

import numpy as np

from compstat_dist.records import record

_ROWS = 2048  # that are looked at
_ROUNDING = 1e-6  # relative, and enough for a simulator in single precision
_VARIED = 10  # values off the median, without which an agreement may be chance


@record
class Redundancy:
    """Arrays by summary. Every simulation has `relation @ (summaries − anchor) = 0`."""

    needed: np.ndarray
    relation: np.ndarray
    anchor: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Redundancy":
        """A summary is needless if it is linear in earlier ones, or is in the same order as one."""
        values = values[:_ROWS]
        gaps, size = values - values[0], values.shape[1]
        units = np.array([np.median(abs(one[one != 0])) if one.any() else 1.0 for one in gaps.T])
        rows = gaps / units
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1)  # so that no outlier rules
        varied = (values != np.median(values, axis=0)).sum(axis=0) >= _VARIED
        needed, relation = np.ones(size, bool), np.zeros(size)
        basis, spanning, orders = np.empty((len(rows), 0)), list[int](), set[bytes]()
        for j in np.flatnonzero(varied).tolist():
            rest = rows[:, j] - basis @ (rows[:, j] @ basis)
            if np.linalg.norm(rest) < _ROUNDING * np.linalg.norm(rows[:, j]):
                # Unlike weights keep the breaches of several relations from cancelling in the sum.
                needed[j], relation[j] = False, (weight := np.sqrt(j + np.pi))
                relation[spanning] -= weight * np.linalg.lstsq(rows[:, spanning], rows[:, j])[0]
                continue
            if 2 * len(spanning) < len(rows):
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
                spanning.append(j)
            needed[j] = _order(values[:, j]) not in orders
            orders |= {_order(values[:, j]), _order(-values[:, j])}
        return cls(needed, relation / units, values[0])

    def is_broken_by(self, summaries: np.ndarray) -> bool:
        terms = self.relation * (summaries - self.anchor)
        return bool(abs(terms.sum()) > 1e3 * _ROUNDING * (1 + abs(terms).sum()))


def _order(values: np.ndarray) -> bytes:
    return np.unique(values, return_inverse=True)[1].tobytes()
