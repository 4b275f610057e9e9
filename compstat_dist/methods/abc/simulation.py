"""From parameters to distances: the calls of the user's simulator, summaries and distance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation.groups import Group
from compstat_dist.inference.simulation.observed import Observed
from compstat_dist.inference.simulation.outputs import PLAIN
from compstat_dist.inference.simulation.sources import SimulationSource
from compstat_dist.methods.abc.keeping import Keeper
from compstat_dist.methods.abc.metric import DistanceMetric, gaps_of, measure
from compstat_dist.models.calls import Draws, copied, each_theta
from compstat_dist.models.numbers import numbers


class Request(NamedTuple):
    """What a round asks of its simulations."""

    tolerance: float  # the largest distance that matters
    metric: DistanceMetric
    batch: int  # simulations in a block
    offset: int = 0  # the number of the round's first simulation
    propose: Any = None  # in place of the prior
    gaps: bool = False  # whether they are needed although the distance may be the user's
    pilot: bool = False

    def blocks(self, done: int, limit: int) -> range:
        """The blocks that hold the simulations from `done` to `limit`."""
        return range((done - self.offset) // self.batch, -(-(limit - self.offset) // self.batch))


class Simulated(NamedTuple):
    first: int  # the number of the first simulation; the rest follow
    draws: Draws
    notes: Draws
    distances: np.ndarray  # NaN for a failure
    raw: np.ndarray | None  # the flat summaries, NaN where they are not like the observed ones
    gaps: np.ndarray | None


@dataclass
class Comparison:
    """Simulates and measures. `batch` is the simulations in a block: 1 unless batched."""

    source: SimulationSource
    target: Observed
    observed: Any  # the observed summaries as the user's functions made them
    summaries: Callable[..., Any] | None
    distance: Callable[..., Any] | None
    batch: int

    def feed(self, request: Request, blocks: range) -> Any:
        return self.source.feed(blocks.start * request.batch, blocks.stop * request.batch)

    def run(
        self,
        request: Request,
        work: Work,
        wants_raw: Callable[[], bool] = lambda: False,
        keeper: Keeper | None = None,
    ) -> Iterator[Simulated]:
        """Simulate the blocks of `work`. With the user's distance, `raw` needs `wants_raw`."""
        simulate = self._batch if self.source.batched else self._page
        for group in self.source.groups(work, request.batch, request.propose):
            first = request.offset + group.first
            flatten = self.distance is None or request.gaps or wants_raw()
            summaries = self.summaries and work.watch(self.summaries)
            if keeper is not None:
                group, summaries = keeper.watching(group, summaries)
            raw, distances, raised = simulate(group, summaries, first, work, flatten, request.gaps)
            gaps = None
            if raw is not None and (self.distance is None or request.gaps):
                gaps = gaps_of(request.metric, raw)
            if distances is None:
                assert gaps is not None
                distances = measure(request.metric, gaps, request.tolerance)
            rows = slice(len(distances))
            draws = take(group.draws, rows)
            if np.isnan(distances.min()):
                self._fail(
                    np.setdiff1d(np.flatnonzero(np.isnan(distances)), raised), group, first, work
                )
            if keeper is not None:
                keeper.add(first, draws, distances)
            yield Simulated(first, draws, take(group.notes, rows), distances, raw, gaps)

    def _fail(self, rows: np.ndarray, group: Group, first: int, work: Work) -> None:
        role = "distance function" if self.distance else self.target.role
        if not self.source.batched:
            for row in rows.tolist():
                inputs = take(group.draws, row)
                work.fail(role, "returned NaN", first + row, inputs, block=group.first + row)
        elif len(rows):
            work.fail(role, "returned NaN", first + rows, take(group.draws, rows))

    def _batch(
        self, group: Group, summaries: Any, first: int, work: Work, flatten: bool, strict: bool
    ) -> tuple[np.ndarray | None, np.ndarray | None, Any]:
        """The flat summaries, the user's distances, and the rows that raised."""
        ((_, rng),) = group.calls
        count, raw = group.size, None
        try:
            output = call_or_raise("simulator", group.simulator, copied(group.draws), rng)
            if summaries is not None:
                output = call_or_raise("summaries function", summaries, output)
            if self.distance is None:
                return self.target.rows(output, count), None, []
            if flatten:  # first, and as a copy, for the user's distance may change its argument
                raw = self._flat(lambda: self.target.rows(output, count).copy(), strict, count)
            found = call_or_raise(
                "distance function", work.watch(self.distance), output, self.observed
            )
        except CallError as error:
            rows = np.arange(count)
            work.fail(error.role, error.cause, first + rows, group.draws)
            return np.full((count, self.target.flat.size), np.nan), rows + np.nan, rows
        return raw, checked_distances(found, (count,)), []

    def _flat(self, convert: Callable[[], np.ndarray], strict: bool, *count: int) -> np.ndarray:
        """The user's distance may compare summaries of any shape, unless `strict`."""
        try:
            return convert()
        except InputError:
            if strict:
                raise
            return np.full((*count, self.target.flat.size), np.nan)

    def _page(
        self, group: Group, summaries: Any, first: int, work: Work, flatten: bool, strict: bool
    ) -> tuple[np.ndarray | None, np.ndarray | None, Any]:
        simulator, target = group.simulator, self.target
        distance = self.distance and work.watch(self.distance)
        single, convert = target.flat.size == 1 and not target.keyed, self._converter()
        missing = np.nan if single else np.full(target.flat.size, np.nan)
        flat: list[Any] = []
        distances: list[Any] = []
        raised = []
        cases = zip(group.calls, each_theta(group.draws, group.size), strict=False)
        for (block, rng), theta in cases:
            role = "simulator"
            try:
                result = simulator(theta, rng)
                if summaries is not None:
                    role = "summaries function"
                    result = summaries(result)
            except Exception as error:
                raised.append(block - group.first)
                work.fail(role, error, first + raised[-1], take(group.draws, raised[-1]))
                flat.append(missing)
                distances.append(math.nan)
                continue
            if single and type(result) in PLAIN:
                flat.append(result)
            elif distance is None:
                flat.append(convert(result))
            elif flatten:
                row = self._flat(lambda: np.ravel(convert(result)), strict)  # noqa: B023
                flat.append(row[0] if single else row)
            if distance is None:
                continue
            try:
                result = distance(result, self.observed)
            except Exception as error:
                raised.append(block - group.first)
                inputs = take(group.draws, raised[-1])
                work.fail("distance function", error, first + raised[-1], inputs)
                result = math.nan
            distances.append(result if type(result) in PLAIN else checked_distances(result, ()))
        raw = np.array(flat, float).reshape(len(flat), -1) if flatten else None
        return raw, distance and checked_distances(distances, (len(distances),)), raised

    def _converter(self) -> Callable[[Any], Any]:
        """Checks one result and copies it, for the user's function may reuse its array."""
        target = self.target
        if target.flat.size == 1 and not target.keyed:
            return lambda result: target.row(result)[0]
        shape = None if target.keyed else next(iter(target.parts.values())).shape

        def convert(result: Any) -> np.ndarray:
            plain = type(result) is np.ndarray and result.dtype.kind in "fi"
            return result.flatten() if plain and result.shape == shape else target.row(result)

        return convert


def checked_distances(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    distances = numbers(value)
    if distances is None or (distances.shape != shape and distances.shape != (*shape, 1)):
        got = repr(value)[:80] if distances is None else f"shape {distances.shape}"
        wanted = f"one number for each of the {shape[0]} simulations" if shape else "one number"
        raise InputError(f"distance must return {wanted}, not {got}.")
    if (distances < 0).any():
        raise InputError(f"distance returned {np.nanmin(distances)}; it must not be negative.")
    return distances.reshape(shape).copy()
