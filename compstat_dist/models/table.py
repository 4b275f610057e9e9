"""A model's priors and transforms, evaluated and differentiated by one compiled call each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from compstat_dist.models.bijectors import Evaluated
from compstat_dist.models.buffers import PriorBuffers
from compstat_dist.models.space import Part, Space
from compstat_dist.models.table_kernels import backward, forward
from compstat_dist.models.tape import FIELDS, Tape


class Table:
    """Instructions for `table_kernels`, and the parts that have none: the `others`.

    Their bijectors run before the instructions, which may read their values, and are pulled back
    after them. A table knows nothing of the constraint, and never changes, so threads may share it.
    """

    def __init__(self, tape: Tape, size: int, width: int, others: list[Part]) -> None:
        self.code = np.array(tape.code, np.uint32).reshape(-1, FIELDS)
        self.edges = np.flatnonzero(np.diff(self.code[:, 0].astype(int), prepend=-1, append=-1))
        self.registers = np.array(tape.registers)
        self.size, self.width, self.others = size, width, others

    def buffers(self, space: Space, rows: int) -> PriorBuffers:
        return TableBuffers(space, rows, self)

    def evaluate(self, positions: np.ndarray) -> Evaluated:
        """As `Space.by_bijectors`."""
        values, totals = np.empty((len(positions), self.width)), np.empty((2, len(positions)))
        self.bind_forward(values, totals)(np.ascontiguousarray(positions, float))
        return values, totals[0], totals[1]

    def gradient(self, positions: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """As `Space.gradient`."""
        both, gradients = np.empty((2, len(positions), self.width)), np.empty(positions.shape)
        both[0], both[1] = values, slopes
        self.bind_backward(both)(np.ascontiguousarray(positions, float), gradients)
        return gradients

    def bind_forward(self, values: np.ndarray, totals: np.ndarray) -> Callable[[np.ndarray], None]:
        """A function of positions that fills these arrays, with registers of its own."""
        registers = self.registers.copy()
        compiled = partial(forward, self.code, self.edges, self.size, registers, values, totals)

        def with_others(positions: np.ndarray) -> None:
            rest = np.zeros(totals.shape)
            with np.errstate(all="ignore"):
                for _, coordinates, elements, bijector in self.others:
                    assert bijector is not None
                    values[:, elements], prior, jacobian = bijector.many(positions[:, coordinates])
                    rest[0] += prior
                    rest[1] += jacobian
                compiled(positions)
                np.add(totals, rest, out=totals)
                totals[0, ~np.isfinite(totals[0] + values.sum(axis=1))] = -np.inf

        return with_others if self.others else compiled

    def bind_backward(self, both: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
        """A function of positions and gradients to fill; `both` holds the values and slopes."""
        file = np.array([self.registers, self.registers])
        compiled = partial(backward, self.code, self.edges, self.size, file, both)

        def with_others(positions: np.ndarray, gradients: np.ndarray) -> None:
            compiled(positions, gradients)
            with np.errstate(all="ignore"):
                for parameter, own, elements, bijector in self.others:
                    assert bijector is not None
                    u, slope = positions[:, own], both[1, :, elements]
                    gradients[:, own] = 0 if parameter.discrete else bijector.pullback(u, slope)

        return with_others if self.others else compiled


class TableBuffers(PriorBuffers):
    """The buffers of a space that has a table."""

    def __init__(self, space: Space, rows: int, table: Table) -> None:
        super().__init__(space, rows)
        self._forward = table.bind_forward(self.values, self._totals)
        self._backward = table.bind_backward(self._both)

    def forward(self, positions: np.ndarray) -> None:
        self._forward(positions)
        if self.space.model.constraint:
            self.space.constrain(self.values, self.log_prior)

    def backward(self, positions: np.ndarray, gradients: np.ndarray) -> None:
        self._backward(positions, gradients)
