"""Whether a simulator's data sets are built like the observed one.

A normaliser depends on the size of the data, so a simulator of another size gives a wrong posterior
and no other sign. Sizes may vary, though, as the number of points in a pattern does.
"""

from collections.abc import Mapping
from typing import Any

from compstat_dist.errors import InputError
from compstat_dist.inference.returned_values import parts_of
from compstat_dist.models.numbers import numbers

TRIALS = 20  # simulations of one shape, after which that is taken to be fixed


class ShapeCheck:
    """Call it with each simulation, or each batch if `vectorized`, until it is `satisfied`."""

    def __init__(self, observed: Any, vectorized: bool) -> None:
        self._keyed, self._leading = isinstance(observed, Mapping), int(vectorized)
        self._wanted = _shapes(observed, 0)
        self._first: dict[str, tuple[int, ...]] | None = None
        self._count, self.satisfied = 0, False

    def __call__(self, data: Any) -> None:
        if self.satisfied:
            return
        found = _shapes(data, self._leading)
        if isinstance(data, Mapping) != self._keyed or found.keys() != self._wanted.keys():
            raise self._misfit(found, isinstance(data, Mapping))
        self._first, self._count = self._first or found, self._count + 1
        self.satisfied = all(
            shape == self._wanted[name] or shape != self._first[name] or 0 in shape
            for name, shape in found.items()
        )
        if not self.satisfied and self._count >= TRIALS:
            raise self._misfit(found, self._keyed)

    def _misfit(self, found: dict[str, tuple[int, ...]], keyed: bool) -> InputError:
        def show(shapes: dict[str, tuple[int, ...]], keyed: bool) -> str:
            return (
                f"a dict of the shapes {shapes}"
                if keyed
                else f"shape {next(iter(shapes.values()))}"
            )

        return InputError(
            f"The simulator returns {show(found, keyed)}{' after the batch axis' * self._leading}, "
            f"but observed has {show(self._wanted, self._keyed)}. It must draw a whole data set, "
            "like the observed one."
        )


def _shapes(data: Any, leading: int) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for name, part in parts_of(data).items():
        if (array := numbers(part)) is None:
            raise InputError(
                "The simulator must return a number, an array or a dict of them, not "
                f"{repr(part)[:80]}."
            )
        shapes[name] = array.shape[leading:]
    return shapes
