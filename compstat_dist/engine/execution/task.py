"""A task, which is a run of one lane's blocks, and how it is carried out."""

import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import scipy

from compstat_dist.engine.code.shipping import Payload, generator_states, unpack
from compstat_dist.engine.execution.process_pools import allow_process_pools
from compstat_dist.engine.execution.recording import Call, EnoughCalls, Recorder
from compstat_dist.engine.execution.streams import Streams
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import (
    ClusterError,
    CompstatError,
    InputError,
    RefusedInput,
    UserCodeError,
    out_of_memory,
    user_traceback,
)
from compstat_dist.inference.method import BlockResults, Failure, Method, Round
from compstat_dist.models.remarks import Remarks
from compstat_dist.version import __version__

VERSIONS = {"compstat-dist": __version__, "numpy": np.__version__, "scipy": scipy.__version__}
NEEDS = (__version__, f"{sys.version_info.major}.{sys.version_info.minor}")
in_user_code: ContextVar[bool] = ContextVar("in_user_code", default=False)
Fetch = Callable[[Payload], bytes]


@dataclass(frozen=True)
class Task:
    job: Payload
    shared: Payload
    seed: int
    round: int
    lane: int
    blocks: range
    carry: bytes | None  # pickled, so that no scheduler lets a task change the driver's copy
    time_limit: float  # seconds after which the task hands back the blocks that it has not begun
    record: bool
    isolate: bool  # run in a process that may be killed
    timeout: float | None
    needs: tuple[str, str]  # the driver's versions of this package and of Python
    feed: bytes | None = None  # pickled input for these blocks alone
    recorded: bool = False  # its result is to describe its first calls
    wanted_calls: tuple[int, ...] | None = None  # the ordinals of those for which it is repeated


@dataclass
class Result:
    """The blocks that were done, or else the error and the one block that met it."""

    lane: int
    start: int
    stop: int
    carry: Any = None
    rows: Any = None
    failures: list[Failure] = field(default_factory=list)
    seconds: float = 0.0
    remarks: Remarks = field(default_factory=Remarks)
    own_entropy: bool = False
    versions: dict[str, str] = field(default_factory=VERSIONS.copy)
    error: Exception | None = None
    calls: list[Call] = field(default_factory=list)  # of a recorded task
    failure: str | None = None  # what the call after those raised


def finished_blocks(round_: Round, results: list[Result], seed: int) -> BlockResults:
    """Every lane's result for the same blocks, as a method merges them."""
    return BlockResults(
        round_,
        range(results[0].start, results[0].stop),
        [result.rows for result in results],
        [result.carry for result in results],
        [failure for result in results for failure in result.failures],
        Streams(seed, round_.address, 0).side,
    )


def require_versions(needs: tuple[str, str], who: str) -> None:
    """Check before a job is unpickled: another Python's bytecode could crash this one."""
    if needs != NEEDS:
        raise ClusterError(
            f"{who} has compstat-dist {NEEDS[0]} on Python {NEEDS[1]}, but the job was made with "
            f"{needs[0]} on Python {needs[1]}. Install the same versions everywhere."
        )


class LostCallError(Exception):
    """Stands in for a call that hung or crashed when it was first made."""


class _Halt(BaseException):
    """Leaves `advance` past any `except Exception`."""

    def __init__(self, error: CompstatError, block: int) -> None:
        self.error, self.block = error, block


class TaskWork:
    """The `Work` that a method's `advance` is given."""

    def __init__(self, task: Task, watch: Callable[[Any], Any]) -> None:
        self.lane, self.watch = task.lane, watch
        self.fed = pickle.loads(task.feed) if task.feed else None
        self.block = task.blocks.start
        self.failures: list[Failure] = []
        self.remarks = Remarks()
        self._task = task
        self._streams = Streams(task.seed, task.round, task.lane)

    def __iter__(self) -> Iterator[tuple[int, np.random.Generator]]:
        clock = time.monotonic
        deadline = clock() + self._task.time_limit
        for pair in self._streams.blocks(self._task.blocks):
            self.block = pair[0]
            yield pair
            if clock() > deadline:
                return

    def result_of(self, method: Method[Any], shared: Any, carry: Any) -> Result:
        began, start = time.perf_counter(), self.block
        carry, rows = method.advance(shared, carry, self)
        seconds = time.perf_counter() - began
        stop, failures = self.block + 1, self.failures
        return Result(self.lane, start, stop, carry, rows, failures, seconds, self.remarks)

    def span(self) -> range:
        self.block = self._task.blocks[-1]
        return self._task.blocks

    def stream(self, *address: int) -> np.random.Generator:
        return self._streams.side(*address)

    def streams(self, round_: int, lane: int, first: int) -> Iterator[np.random.Generator]:
        blocks = Streams(self._task.seed, round_, lane).blocks(range(first, sys.maxsize))
        return (rng for _, rng in blocks)

    def fail(
        self,
        role: str,
        cause: Exception | str,
        attempts: int | np.ndarray,
        inputs: Mapping[str, Any],
        block: int | None = None,
        fatal: bool = False,
        excused: bool = False,
    ) -> None:
        raised = isinstance(cause, Exception) and not isinstance(cause, LostCallError)
        what = f"raised {type(cause).__name__}: {cause}" if raised else str(cause)
        single = np.ndim(attempts) == 0
        columns = {name: np.array([value] if single else value) for name, value in inputs.items()}
        numbers = np.array(attempts, dtype=np.int64, ndmin=1)
        if (self._task.record or excused) and not fatal:
            message = f"the {role} {what}"[:1000].encode(errors="replace").decode()
            self.failures.append(Failure(numbers, columns, message))
            return
        lines = [f"The {role} {what}", *([_describe(columns, len(numbers))] if inputs else [])]
        if raised and isinstance(cause, Exception):
            lines.append(user_traceback(cause))
        if not fatal:
            lines.append('To record such failures and carry on, use on_error="record".')
        kind = RefusedInput if isinstance(cause, InputError) else UserCodeError
        raise _Halt(kind("\n".join(lines)), self.block if block is None else block)


def _describe(inputs: Mapping[str, np.ndarray], count: int) -> str:
    def show(values: np.ndarray) -> str:
        return np.array2string(values, threshold=20, separator=", ", floatmode="unique")

    shown = (
        f"{name} = {show(np.asarray(v[0]) if count == 1 else v)}" for name, v in inputs.items()
    )
    heading = "Inputs" if count == 1 else f"Inputs ({count} in one batch)"
    return f"{heading}: {', '.join(shown)}"


def guarded(task: Task, work: TaskWork, advance: Callable[[], Result]) -> Result:
    """What `advance` gives; or if it fails, a result that holds the error."""
    token = in_user_code.set(True)
    try:
        return advance()
    except EnoughCalls:
        return Result(task.lane, task.blocks.start, work.block + 1)
    except _Halt as halt:
        return Result(task.lane, halt.block, halt.block + 1, error=halt.error)
    except SystemExit as request:
        error: Exception = UserCodeError(
            f"Your function called sys.exit; raise an exception instead.\n{user_traceback(request)}"
        )
    except (InputError, UserCodeError, ClusterError) as refusal:
        error = type(refusal)(str(refusal))
    except MemoryError as lack:
        error = out_of_memory(lack)
    except Exception:
        error = RuntimeError(f"a task failed inside compstat-dist:\n{traceback.format_exc()}")
    finally:
        in_user_code.reset(token)
    return Result(task.lane, work.block, work.block + 1, error=error)


class Runner:
    """One unpickled copy of a job. It runs one task at a time, so threads share no user state."""

    def __init__(self, watch: Callable[[Any], Any] = lambda function: function) -> None:
        allow_process_pools()
        self._watch = watch
        self._loaded: dict[str, tuple[str, Any, list[Any]]] = {}

    def run(self, task: Task, fetch: Fetch) -> Result:
        if not task.recorded:
            return self._run(task, TaskWork(task, self._watch), fetch)
        recorder = Recorder(task.wanted_calls)
        result = self._run(task, TaskWork(task, partial(recorder.watch, self._watch)), fetch)
        result.calls, failure = recorder.calls, recorder.failure
        if failure is not None and not isinstance(failure, LostCallError):
            result.failure = f"{type(failure).__name__}: {failure}"[:300]
        return result

    def _run(self, task: Task, work: TaskWork, fetch: Fetch) -> Result:
        return guarded(task, work, partial(self._advance, task, work, fetch))

    def close(self) -> None:
        self._loaded.clear()

    def _advance(self, task: Task, work: TaskWork, fetch: Fetch) -> Result:
        require_versions(task.needs, "A worker")
        method, generators = self._load("job", task.job, fetch)
        shared, _ = self._load("shared", task.shared, fetch)
        carry = pickle.loads(task.carry) if task.carry else None
        before = generator_states(generators)
        with single_threaded():
            result = work.result_of(method, shared, carry)
        result.own_entropy = generator_states(generators) != before
        return result

    def _load(self, slot: str, payload: Payload, fetch: Fetch) -> tuple[Any, list[Any]]:
        if slot not in self._loaded or self._loaded[slot][0] != payload.key:
            data = payload.data or fetch(payload)
            try:
                self._loaded[slot] = (payload.key, *unpack(data))
            except Exception as error:
                raise ClusterError(
                    f"A worker cannot load the job ({type(error).__name__}: {error}). Workers "
                    "need the same Python and the same installed packages as this process."
                ) from None
        return self._loaded[slot][1:]
