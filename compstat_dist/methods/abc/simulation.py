"""From parameters to distances: the calls of the user's simulator, summaries and distance."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.abc.target import Target, euclidean
from compstat_dist.methods.protocol import Work
from compstat_dist.models.model import Model, Theta
from compstat_dist.models.numbers import numbers

Draws = dict[str, np.ndarray]
Propose = Callable[[int, np.random.Generator], Draws]
_PAGE_VALUES = 4096  # scalar simulations take their parameters from pages of about this many values
_PLAIN = (float, int, np.float64, np.int64)


class Simulated(NamedTuple):
    first: int  # the number of the first simulation; the rest follow
    draws: Draws
    distances: np.ndarray  # NaN for a failure


@dataclass
class Comparison:
    """Simulates and measures. `batch` is the simulations in a block: 1 unless vectorised."""

    model: Model
    target: Target
    observed: Any  # the observed summaries as the user's functions made them
    summaries: Callable[..., Any] | None
    distance: Callable[..., Any] | None
    batch: int

    @property
    def size(self) -> float:
        """Of the numbers whose rounding blurs a distance. The user's has a unit of its own."""
        return math.hypot(*self.target.flat.tolist()) if self.distance is None else 0.0

    def run(self, propose: Propose, width: int, work: Work) -> Iterator[Simulated]:
        """Simulate the blocks of `work`, at parameters of `width` values from `propose`."""
        if self.model.vectorized:
            return (self._batch(block, propose(self.batch, rng), rng, work) for block, rng in work)
        page = max(1, _PAGE_VALUES // max(width, self.target.flat.size // 64))
        return self._pages(propose, page, work)

    def _batch(self, block: int, draws: Draws, rng: np.random.Generator, work: Work) -> Simulated:
        first, role = block * self.batch, "simulator"
        try:
            theta = {name: values.copy() for name, values in draws.items()}
            output = work.watch(self._simulator)(theta, rng)
            if self.summaries is not None:
                role = "summaries function"
                output = work.watch(self.summaries)(output)
            if self.distance is not None:
                role = "distance function"
                measured = work.watch(self.distance)(output, self.observed)
        except Exception as error:
            work.fail(role, error, first + np.arange(self.batch), draws)
            return Simulated(first, draws, np.full(self.batch, np.nan))
        if self.distance is None:
            distances = euclidean(self.target.rows(output, self.batch), self.target.flat)
        else:
            distances = _checked_distances(measured, (self.batch,))
        if np.isnan(distances.min()):
            bad = np.flatnonzero(np.isnan(distances))
            work.fail(role, "returned NaN", first + bad, {n: v[bad] for n, v in draws.items()})
        return Simulated(first, draws, distances)

    def _pages(self, propose: Propose, page: int, work: Work) -> Iterator[Simulated]:
        simulator = work.watch(self._simulator)
        summaries = self.summaries and work.watch(self.summaries)
        distance = self.distance and work.watch(self.distance)
        single = distance is not None or (self.target.flat.size == 1 and not self.target.keyed)
        convert = self._converter()
        missing = np.nan if single else np.full(self.target.flat.size, np.nan)
        first = end = 0
        draws: Draws = {}
        results: list[Any] = []
        raised: set[int] = set()
        for block, rng in work:
            if block >= end:
                if results:
                    yield self._finish_page(first, draws, results, raised, work)
                number, offset = divmod(block, page)
                draws = {n: v[offset:] for n, v in propose(page, work.stream(number)).items()}
                first, end, results, thetas = block, (number + 1) * page, [], _thetas(draws)
            role = "simulator"
            try:
                result = simulator(next(thetas), rng)
                if summaries is not None:
                    role = "summaries function"
                    result = summaries(result)
                if distance is not None:
                    role = "distance function"
                    result = distance(result, self.observed)
            except Exception as error:
                work.fail(role, error, block, {n: v[block - first] for n, v in draws.items()})
                raised.add(block)
                results.append(missing)
            else:
                results.append(result if single and type(result) in _PLAIN else convert(result))
        yield self._finish_page(first, draws, results, raised, work)

    def _finish_page(
        self, first: int, draws: Draws, results: list[Any], raised: set[int], work: Work
    ) -> Simulated:
        values = np.array(results, dtype=float)
        if self.distance is None:
            distances = euclidean(values.reshape(len(values), -1), self.target.flat)
        else:
            distances = _checked_distances(values, values.shape)
        role = "distance function" if self.distance else self.target.role
        for row in np.flatnonzero(np.isnan(distances)).tolist():
            if first + row not in raised:
                inputs = {name: column[row] for name, column in draws.items()}
                work.fail(role, "returned NaN", first + row, inputs, block=first + row)
        return Simulated(first, {n: v[: len(values)] for n, v in draws.items()}, distances)

    def _converter(self) -> Callable[[Any], Any]:
        """Checks one result and copies it, for the user's function may reuse its array."""
        if self.distance is not None:
            return lambda result: float(_checked_distances(result, ()))
        target = self.target
        if target.flat.size == 1 and not target.keyed:
            return lambda result: target.row(result)[0]
        shape = None if target.keyed else next(iter(target.parts.values())).shape

        def convert(result: Any) -> np.ndarray:
            plain = type(result) is np.ndarray and result.dtype.kind in "fi"
            return result.flatten() if plain and result.shape == shape else target.row(result)

        return convert

    @property
    def _simulator(self) -> Callable[..., Any]:
        assert self.model.simulator is not None
        return self.model.simulator


def _thetas(draws: Mapping[str, np.ndarray]) -> Iterator[Theta]:
    """One dict a row, of Python numbers or of arrays that the user may change."""
    columns = [v.tolist() if v.ndim == 1 else v.copy() for v in draws.values()]
    if len(columns) == 1:
        (name,) = draws
        return ({name: value} for value in columns[0])
    return map(dict, map(zip, repeat(tuple(draws)), zip(*columns, strict=True)))


def _checked_distances(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    distances = numbers(value)
    if distances is None or (distances.shape != shape and distances.shape != (*shape, 1)):
        got = repr(value)[:80] if distances is None else f"shape {distances.shape}"
        wanted = f"one number for each of the {shape[0]} simulations" if shape else "one number"
        raise InputError(f"distance must return {wanted}, not {got}.")
    if (distances < 0).any():
        raise InputError(f"distance returned {np.nanmin(distances)}; it must not be negative.")
    return distances.reshape(shape)
