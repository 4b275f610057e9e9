"""A Stan program as a `Program`. It has no split, so its whole density stands as its prior."""

import json
import os
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.program import (
    STAN_TERMS,
    Program,
    RowFunction,
    Shapes,
    Variable,
    VectorFunction,
)
from compstat_dist.models.imported.stan.data import stan_data
from compstat_dist.models.imported.stan.library import COORDINATES, EVERYTHING, PARAMETERS, Library
from compstat_dist.models.imported.stan.toolchain import find_toolchain, library, read

_COMPLEX = {"real": 1, "imag": 2}  # which Stan writes in place of a last index


class StanProgram(Program):
    """It travels with its library, and with its source for a worker that cannot load that."""

    language = "Stan"

    def __init__(self, path: Any, data: Any) -> None:
        if not isinstance(path, str | os.PathLike) or "{" in Path(path).name or "\n" in str(path):
            raise InputError(f"from_stan takes the path of a .stan file, not {repr(path)[:80]}.")
        self._source = read(Path(path).expanduser())
        self._data = stan_data(data, self._source.inputs)
        self._binary = library(self._source)
        counts = Counter(_parsed(name)[0] for name in self._library.names(COORDINATES))
        if not counts:
            raise InputError(f"{self._source.name} has no parameters, so there is nothing to fit.")
        parameters, _ = _layout(self._library.names(PARAMETERS))
        everything, self._order = _layout(self._library.names(EVERYTHING))
        self.variables = [
            Variable(name, shape, counts[name], proper=False) for name, shape in parameters.items()
        ]
        self.derived_shapes = {n: shape for n, shape in everything.items() if n not in parameters}
        self.log_lik = STAN_TERMS if STAN_TERMS in self.derived_shapes else None
        self.replicates = {n: f"{n}_rep" for n in self._data if f"{n}_rep" in self.derived_shapes}

    def observed(self) -> Draws:
        data = {name: np.array(json.loads(self._data[name]), float) for name in self.replicates}
        return {n: v for n, v in data.items() if v.shape == self.derived_shapes[self.replicates[n]]}

    @property
    def identity(self) -> dict[str, Any]:
        data = {f"the data variable {name}": text for name, text in self._data.items()}
        return {"the Stan program": self._source.canonical, **data}

    @cached_property
    def _library(self) -> Library:
        data = "{" + ",".join(f'"{name}":{text}' for name, text in self._data.items()) + "}"
        try:
            return Library(self._binary, self._source.name, data)
        except OSError:  # it was built for another kind of machine
            binary = find_toolchain().library(self._source)
        try:
            return Library(binary, self._source.name, data)
        except OSError as error:
            raise InputError(f"The compiled {self._source.name} does not load: {error}") from None

    @cached_property
    def density(self) -> VectorFunction:
        return self._library.function("density", 1 + self.size)

    @cached_property
    def unconstrain(self) -> VectorFunction:
        order = np.argsort(self._order[: self.width])
        return _Unconstrain(self._library.function("unconstrain", self.size), order)

    def constrain(self, positions: np.ndarray) -> np.ndarray:
        return self._written("constrain", positions, self._order[: self.width])[:, 1:]

    @property
    def expand(self) -> RowFunction:
        return lambda positions: self._written("expand", positions, self._order)

    @property
    def prior(self) -> RowFunction:
        return lambda positions: np.column_stack(
            [self.density(positions)[:, 0], np.zeros(len(positions)), self.constrain(positions)]
        )

    @property
    def pullback(self) -> RowFunction:
        return lambda both: self.density(both[:, : self.size])[:, 1:]

    @property
    def derived(self) -> RowFunction:
        return lambda values: self.expand(self.unconstrain(values))[:, 1 + self.width :]

    def _written(self, name: str, positions: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Stan's elements in our order, after a log Jacobian of 0: like `lp__`, `lp` keeps it."""
        results = np.zeros((len(positions), 1 + len(order)))
        results[:, 1:] = self._library.function(name, len(order))(positions)[:, order]
        return results


class _Unconstrain(VectorFunction):
    def __init__(self, function: VectorFunction, order: np.ndarray) -> None:
        self._function, self._order = function, order

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._function(rows[:, self._order])

    def last_message(self) -> str:
        return self._function.last_message()


def _parsed(element: str) -> tuple[str, tuple[int, ...]]:
    """An element's variable and indices. Each part of a tuple is a variable, such as `pair.2`.

    >>> _parsed("beta.2.1"), _parsed("pair.3:2.real")
    (('beta', (2, 1)), ('pair.2', (3, 1)))
    """
    parts = [part.split(".") for part in element.split(":")]
    indices = tuple(_COMPLEX.get(index) or int(index) for part in parts for index in part[1:])
    return ".".join(part[0] for part in parts), indices


def _layout(elements: list[str]) -> tuple[Shapes, np.ndarray]:
    """The variables' shapes, and the places of Stan's elements when they are put in C order."""
    by_variable: dict[str, list[tuple[tuple[int, ...], int]]] = {}
    for place, element in enumerate(elements):
        name, indices = _parsed(element)
        by_variable.setdefault(name, []).append((indices, place))
    shapes = {name: max(found)[0] for name, found in by_variable.items()}
    return shapes, np.array([place for one in by_variable.values() for _, place in sorted(one)])
