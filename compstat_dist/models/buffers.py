"""Preallocated arrays in which a gradient sampler evaluates the prior at every step."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from compstat_dist.models.space import Space


class PriorBuffers:
    """`Space.evaluate` and `Space.gradient` for a fixed number of rows, in place.

    `values` and `slopes` have shape `(rows, width)`, `log_prior` and `log_jacobian` `(rows,)`. All
    are C-contiguous and are never replaced. Positions and gradients are C-contiguous floats of
    shape `(rows, size)`. Buffers serve one thread; make new ones rather than pickle or copy them.
    """

    def __init__(self, space: "Space", rows: int) -> None:
        self.space = space
        self._both, self._totals = np.zeros((2, rows, space.width)), np.zeros((2, rows))
        self.values, self.slopes = self._both
        self.log_prior, self.log_jacobian = self._totals

    def forward(self, positions: np.ndarray) -> None:
        """Fill `values`, `log_prior` and `log_jacobian`."""
        self.values[:], self.log_prior[:], self.log_jacobian[:] = self.space.evaluate(positions)

    def backward(self, positions: np.ndarray, gradients: np.ndarray) -> None:
        """Fill `gradients`, after `forward` at the same positions. It uses `slopes` up.

        The caller first fills `slopes` with the likelihood's gradient by the values. A row's
        gradient means nothing if its `log_prior` is -inf.
        """
        gradients[:] = self.space.gradient(positions, self.values, self.slopes)


class RowBuffers(PriorBuffers):
    """Takes one row at a time, because SciPy's last digit can depend on the rest of its batch."""

    def __init__(self, space: "Space", rows: int) -> None:
        super().__init__(space, rows)
        self._one = space.buffers(1)

    def forward(self, positions: np.ndarray) -> None:
        for row in range(len(self.values)):
            self._one.forward(positions[row : row + 1])
            self.values[row], self._totals[:, row] = self._one.values[0], self._one._totals[:, 0]

    def backward(self, positions: np.ndarray, gradients: np.ndarray) -> None:
        for row in range(len(self.values)):
            self._one._both[:, 0] = self._both[:, row]
            self._one.backward(positions[row : row + 1], gradients[row : row + 1])
