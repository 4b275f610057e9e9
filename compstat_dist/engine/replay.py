"""The second guard on a job's identity: committed calls are repeated, and their bits compared.

That sees what no digest of the code can: files, environment variables and external programs. A run
keeps a few of its first tasks as *samples*, and repeats them before it goes on.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.engine.execution.recording import SECONDS, Call
from compstat_dist.engine.execution.task import Result, Task
from compstat_dist.inference.method import Round
from compstat_dist.records import record
from compstat_dist.store.state import decode, encode

_TASKS_A_PHASE = 4  # that record their calls
_MOST_SAMPLES, _SMALL_STATE = 6, 2**15  # beyond these, only a new function earns a sample


@record
class Sample:
    """A task of lane 0, and the first calls that it made. Its input is planned anew."""

    packed: np.ndarray  # the state that planned the task's round, compressed
    round: int
    start: int
    stop: int
    fed: str  # a digest of what the task was fed from the store
    calls: list[Call]

    def state(self) -> Any:
        return decode(zlib.decompress(self.packed.tobytes()))


def feed_digest(task: Task) -> str:
    return hashlib.sha256(task.feed or b"").hexdigest()


class ReplaySamples:
    """A run's samples, which are `kept` with its resume state, if it has a store."""

    def __init__(self, kept: list[Sample], enabled: bool) -> None:
        self.kept, self._enabled = kept, enabled
        self._launched: Counter[str] = Counter()
        self._opening: bytes | None = None  # the state that planned the round in hand

    def open_round(self, state: Any, phase: str) -> None:
        wanted = self._enabled and self._launched[phase] < _TASKS_A_PHASE
        self._opening = zlib.compress(encode(state), 1) if wanted else None

    def wants(self, phase: str) -> bool:
        """Whether the next task that could be a sample is to record its calls."""
        self._launched[phase] += 1
        return self._opening is not None and self._launched[phase] <= _TASKS_A_PHASE

    def offer(self, task: Task, result: Result, round_: Round) -> None:
        """Keep a task that calls some function for the first time, or that is cheap to repeat."""
        if self._opening is None or not result.calls:
            return
        known = {call.function for sample in self.kept for call in sample.calls}
        calls, costly = result.calls.copy(), round_.costly or round_.checked_once
        if round_.checked_once:
            calls = list({call.function: call for call in reversed(calls)}.values())[::-1]
        # A late call is worth the wait for all those before it only if its function is new.
        while calls and calls[-1].function in known and calls[-1].ordinal >= len(calls):
            calls.pop()
        novel = any(call.function not in known for call in calls)
        small = not costly and len(self.kept) < _MOST_SAMPLES and len(self._opening) < _SMALL_STATE
        if novel or (calls and small and sum(call.seconds for call in calls) < 2 * SECONDS):
            state, blocks = np.frombuffer(self._opening, np.uint8), (result.start, result.stop)
            self.kept.append(Sample(state, task.round, *blocks, feed_digest(task), calls))


class Verdict(NamedTuple):
    """How a repeat went. `difference` describes one that rounding does not explain."""

    difference: str | None = None
    rounded: bool = False  # the results differ, but in their last digits alone
    random: bool = False  # the results differ from one repeat to the next


def judge(samples: list[Sample], repeat: Callable[[Sample], Result]) -> Verdict:
    """A sample that differs is repeated again, to tell changed code from random code."""
    rounded = False
    for sample in samples:
        if not list(_mismatches(sample.calls, first := repeat(sample))):
            continue
        second = repeat(sample)
        if not (found := list(_mismatches(sample.calls, second))) and first.failure:
            continue  # a passing failure
        if [call.digest for call in first.calls] != [call.digest for call in second.calls]:
            return Verdict(random=True)
        for before, now in found:
            if now is None or not before.is_near(now):
                return Verdict(_in_words(before, now, second.failure))
        rounded = True
    return Verdict(rounded=rounded)


def _mismatches(calls: list[Call], result: Result) -> Iterator[tuple[Call, Call | None]]:
    yield from ((a, b) for a, b in zip(calls, result.calls, strict=False) if a.digest != b.digest)
    if result.failure:
        yield calls[len(result.calls)], None


def _in_words(before: Call, now: Call | None, failure: str | None) -> str:
    if now is None:
        outcome = f"raises {failure}"
    elif before.length == now.length == 1 and before.projection != now.projection:
        outcome = f"returns {now.projection:.10g} in place of {before.projection:.10g}"
    else:
        outcome = "returns other numbers"
    return (
        f"a stored call of {before.function} was repeated, and now {outcome}, so a file, an "
        "environment variable, a program or a library that it uses may have changed"
    )
