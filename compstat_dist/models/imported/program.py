"""`Program`: what an importer offers of a model, as functions from one flat vector to another.

A *position* holds the unconstrained coordinates, and its *values* the parameters' elements on their
natural scale, each array in C order. A function is compiled when it is first asked for.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.models.axes import Labelling
from compstat_dist.models.calls import Draws

RowFunction = Callable[[np.ndarray], np.ndarray]
Shapes = dict[str, tuple[int, ...]]
STAN_TERMS = "log_lik"  # the generated quantity that Stan's users keep for loo


@dataclass(frozen=True)
class Variable:
    """A parameter of an imported model. `bounds` may be wider than its support."""

    name: str
    shape: tuple[int, ...]
    coordinates: int
    discrete: bool = False
    proper: bool = True  # whether forward draws follow its prior density
    bounds: tuple[float, float] = -math.inf, math.inf

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def lower(self) -> np.ndarray:
        return np.full(self.shape, self.bounds[0])

    @property
    def upper(self) -> np.ndarray:
        return np.full(self.shape, self.bounds[1])


class Pointer(NamedTuple):
    """`int function(void* context, const double* input, double* output)`; it gives a status."""

    function: int
    context: int = 0


DONE, REJECTED, FAILED = range(3)  # the statuses


class VectorFunction(ABC):
    """A function of each row of a matrix. A row that the model rejects gives NaN."""

    pointer: Pointer | None = None  # by which a compiled loop may call it

    @abstractmethod
    def __call__(self, rows: np.ndarray) -> np.ndarray: ...

    def last_message(self) -> str:
        """Why it last rejected a row, if it says."""
        return ""

    def failure(self) -> UserCodeError:
        """What to raise once its C function has returned `FAILED`."""
        return UserCodeError(f"The model stopped with an error: {self.last_message()}")


class Program(ABC):
    """A model in another library's language. Its compiled functions are left out of its pickle."""

    language: ClassVar[str]
    together: int = 1  # the rows for which one call of `density` is best
    variables: list[Variable]
    derived_shapes: Shapes
    differentiable: bool = True
    labelling = Labelling()
    log_lik: str | None = None  # a derived quantity that holds the log-likelihood's terms
    replicates: Mapping[str, str] = {}  # by data variable, a derived quantity that predicts it

    @property
    def size(self) -> int:
        return sum(variable.coordinates for variable in self.variables)

    @property
    def shapes(self) -> Shapes:
        return {variable.name: variable.shape for variable in self.variables}

    @property
    def width(self) -> int:
        return sum(variable.size for variable in self.variables)

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What tells it from another model, by the words in which a change is reported."""

    @property
    @abstractmethod
    def density(self) -> VectorFunction:
        """From a position: the log posterior density there, and then its gradient."""

    @property
    @abstractmethod
    def expand(self) -> RowFunction:
        """From a position: the log Jacobian, the values, and then the derived quantities."""

    @property
    @abstractmethod
    def unconstrain(self) -> VectorFunction:
        """From values: their position."""

    @property
    @abstractmethod
    def prior(self) -> RowFunction:
        """From a position: its log prior density, its log Jacobian, and then its values."""

    @property
    @abstractmethod
    def pullback(self) -> RowFunction:
        """From a position and then a function's slopes by the values: the gradient by the position
        of that function plus the log prior.
        """

    @property
    @abstractmethod
    def derived(self) -> RowFunction:
        """From values: the derived quantities."""

    def constrain(self, positions: np.ndarray) -> np.ndarray:
        """The values at each position."""
        return self.prior(positions)[:, 2:]

    @abstractmethod
    def observed(self) -> Draws:
        """The data of each observed variable, or of each that has `replicates`."""

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Positions like those from which the library's own sampler starts."""
        return rng.uniform(-2, 2, (count, self.size))

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }


class SplitProgram(Program):
    """A program whose prior and likelihood are known apart."""

    observed_shapes: Shapes  # of the data
    term_shapes: Shapes  # of the data's log densities, which lack a multivariate one's last axes
    unsimulated: list[str]  # potentials, and weighted or masked data: no simulator stands for them

    @property
    @abstractmethod
    def likelihood(self) -> VectorFunction:
        """From values: the log-likelihood, and then the terms of each observed variable."""

    @property
    @abstractmethod
    def slopes(self) -> VectorFunction:
        """From values: the log-likelihood's gradient by them."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator, given: Mapping[str, np.ndarray]) -> Draws:
        """Draws from the prior of the parameters that are not `given`, at those that are."""

    @abstractmethod
    def simulate(self, values: np.ndarray, rng: np.random.Generator) -> Draws:
        """One draw of the observed variables."""


def split_columns(flat: Any, shapes: Shapes) -> dict[str, Any]:
    """The named arrays that lie end to end on the last axis of `flat`, in any array library."""
    named, start = {}, 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        named[name], start = flat[..., start:stop].reshape((*flat.shape[:-1], *shape)), stop
    return named


def width_of(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def one_row(arrays: Iterable[Any]) -> np.ndarray:
    """The arrays end to end, as a matrix of one row."""
    return np.concatenate([np.ravel(array) for array in arrays], dtype=float)[None]


def require_extra(extra: str, use: str, *libraries: str) -> None:
    """Import the extra's `libraries`, or else the one that has its name."""
    try:
        for library in libraries or [extra]:
            import_module(library)
    except ImportError as error:
        needed = " and ".join(libraries) or extra
        raise InputError(
            f"{use} needs {needed}: pip install 'compstat-dist[{extra}]'. ({error})"
        ) from None
