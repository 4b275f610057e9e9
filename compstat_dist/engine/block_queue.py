"""The blocks of one round that are out on workers or waiting for their turn to be merged."""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.engine.execution.task import Result
from compstat_dist.inference.method import Round
from compstat_dist.records import contents


class BlockSpan(NamedTuple):
    lane: int
    blocks: range
    carry: Any


def weight(value: Any) -> int:
    """Roughly the bytes that a nest of arrays holds."""
    if (entries := contents(value)) is not None:
        value = list(entries.values())
    if isinstance(value, list | tuple):
        return 200 + sum(map(weight, value))
    return 100 + (value.nbytes if isinstance(value, np.ndarray) else 0)


def result_weight(result: Result) -> int:
    return weight([result.rows, result.carry, result.failures])


class BlockQueue(ABC):
    """Hands out slices, takes results in any order, and gives them back in block order."""

    def __init__(self, round_: Round) -> None:
        self.round = round_
        self.cursor = round_.blocks.start  # the first block not yet merged
        self.waiting: dict[tuple[int, int], Result] = {}  # by first block and lane
        self.waiting_bytes = 0

    @abstractmethod
    def take(self, size: int, head_only: bool) -> BlockSpan | None:
        """Up to `size` blocks that can run now; with `head_only`, only those that others await."""

    @abstractmethod
    def give_back(self, lane: int, blocks: range) -> None:
        """Blocks that were taken but not done."""

    @abstractmethod
    def receive(self, blocks: range, result: Result) -> None:
        """The result of a slice of `blocks`."""

    @abstractmethod
    def restore(self, results: Iterable[Result]) -> None:
        """Results that an earlier attempt at this round left waiting. Call before `take`."""

    @abstractmethod
    def has_parallel_work(self) -> bool: ...

    def pop(self) -> list[Result] | None:
        """Every lane's result at the cursor, once all are in."""
        keys = [(self.cursor, lane) for lane in range(len(self.round.carries or [None]))]
        if not all(key in self.waiting for key in keys):
            return None
        results = [self.waiting.pop(key) for key in keys]
        self.waiting_bytes -= sum(map(result_weight, results))
        self.cursor = results[0].stop
        return results

    def _hold(self, result: Result) -> None:
        self.waiting[result.start, result.lane] = result
        self.waiting_bytes += result_weight(result)

    def _usable(self, results: Iterable[Result]) -> Iterator[Result]:
        ordered = sorted(results, key=lambda result: (result.start, result.lane))
        return (result for result in ordered if result.stop <= self.round.blocks.stop)


class IndependentBlocks(BlockQueue):
    """One lane whose blocks run side by side.

    An error waits its turn like any result: the run may turn out not to need that block.
    """

    def __init__(self, round_: Round) -> None:
        super().__init__(round_)
        self._gaps: list[tuple[int, float]] = [(self.cursor, math.inf)]
        self._first_error = math.inf

    def take(self, size: int, head_only: bool) -> BlockSpan | None:
        start, end = self._gaps[0]
        stop = int(min(start + size, end, self.round.blocks.stop, self._first_error))
        if stop <= start or (head_only and start != self.cursor):
            return None
        heapq.heappop(self._gaps)
        if stop < end:
            heapq.heappush(self._gaps, (stop, end))
        return BlockSpan(0, range(start, stop), None)

    def give_back(self, lane: int, blocks: range) -> None:
        if blocks:
            heapq.heappush(self._gaps, (blocks.start, blocks.stop))

    def receive(self, blocks: range, result: Result) -> None:
        self.give_back(0, range(blocks.start, result.start))
        self.give_back(0, range(result.stop, blocks.stop))
        if result.error is not None:
            self._first_error = min(self._first_error, result.start)
        self._hold(result)

    def restore(self, results: Iterable[Result]) -> None:
        self._gaps, reached = [], self.cursor
        for result in self._usable(results):
            if result.start >= reached:
                self.receive(range(reached, result.stop), result)
                reached = result.stop
        heapq.heappush(self._gaps, (reached, math.inf))

    def has_parallel_work(self) -> bool:
        return max(self._gaps[0][0], self.cursor + 1) < self.round.blocks.stop

    def remaining(self) -> int:
        return self.round.blocks.stop - self._gaps[0][0]


class UnorderedBlocks(IndependentBlocks):
    """The same, given back as they come, so that no result waits. `cursor` only counts them."""

    def __init__(self, round_: Round) -> None:
        super().__init__(round_)
        self._first = self.cursor
        self._merged: list[range] = []

    def pop(self) -> list[Result] | None:
        for key, result in self.waiting.items():
            if result.error is None or self._is_done_before(result.start):
                del self.waiting[key]
                self.waiting_bytes -= result_weight(result)
                self._merged.append(blocks := range(result.start, result.stop))
                self.cursor += len(blocks)
                return [result]
        return None

    def _is_done_before(self, block: int) -> bool:
        """An error still waits its turn, so that every scheduler reports the same one."""
        return sum(len(done) for done in self._merged if done.start < block) == block - self._first


class Lanes(BlockQueue):
    """Lanes that each run in order. The first to reach new ground sets where all are cut."""

    def __init__(self, round_: Round) -> None:
        super().__init__(round_)
        self._carries = list(round_.carries or ())
        self._idle = [(self.cursor, lane) for lane in range(len(self._carries))]
        self._cuts: dict[int, int] = {}

    def take(self, size: int, head_only: bool) -> BlockSpan | None:
        if not self._idle:
            return None
        start, lane = self._idle[0]
        if start >= self.round.blocks.stop or (head_only and start != self.cursor):
            return None
        heapq.heappop(self._idle)
        stop = self._cuts.setdefault(start, min(start + size, self.round.blocks.stop))
        return BlockSpan(lane, range(start, stop), self._carries[lane])

    def give_back(self, lane: int, blocks: range) -> None:
        heapq.heappush(self._idle, (blocks.start, lane))

    def receive(self, blocks: range, result: Result) -> None:
        if result.error is not None:  # it takes the slice's place, and the lane goes no further
            result.start, result.stop = blocks.start, blocks.stop
        else:
            self._carries[result.lane] = result.carry
            heapq.heappush(self._idle, (result.stop, result.lane))
        self._hold(result)

    def restore(self, results: Iterable[Result]) -> None:
        reached = [self.cursor] * len(self._carries)
        for result in self._usable(results):
            follows = result.start == reached[result.lane]
            if follows and self._cuts.setdefault(result.start, result.stop) == result.stop:
                reached[result.lane], self._carries[result.lane] = result.stop, result.carry
                self._hold(result)
        self._idle = sorted((start, lane) for lane, start in enumerate(reached))

    def pop(self) -> list[Result] | None:
        if results := super().pop():
            del self._cuts[results[0].start]
        return results

    def has_parallel_work(self) -> bool:
        return len(self._carries) > 1


def open_queue(round_: Round) -> BlockQueue:
    if round_.carries is not None:
        return Lanes(round_)
    return UnorderedBlocks(round_) if round_.unordered else IndependentBlocks(round_)
