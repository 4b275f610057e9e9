"""The loop that runs every method: plan, launch, merge, commit."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from typing import Any

from compstat_dist.engine.block_queue import BlockQueue
from compstat_dist.engine.checkpoint import Checkpoint
from compstat_dist.engine.dispatch import POLL_SECONDS, Dispatcher
from compstat_dist.engine.execution.placement import Placement
from compstat_dist.engine.execution.task import Result, finished_blocks, in_user_code
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import Options
from compstat_dist.engine.progress import Meter
from compstat_dist.engine.resumption import (
    UNCHECKED,
    Interrupted,
    is_in_doubt,
    repeat_samples,
    returned_despite,
    stored_answer,
)
from compstat_dist.engine.signals import Signals
from compstat_dist.engine.sizing import Subdivision
from compstat_dist.errors import StoreError, warn, with_source_lines
from compstat_dist.inference.method import Round
from compstat_dist.store.backends import Backend
from compstat_dist.store.opening import open_backend
from compstat_dist.store.writer import Writer

COMMIT_SECONDS = 1.0  # and so about the most finished work that a kill loses
_COMMIT_SHARE = 0.05  # commits come less often where they would take more of the time than this
_EARLY_WARNING_SECONDS = 2.0  # a shorter run gives its warnings at the end


def execute(
    job: Job,
    options: Options,
    attend: Callable[[Backend], AbstractContextManager[Any]] = nullcontext,
) -> tuple[Backend, list[str]]:
    """Run, resume or extend `job`. Return where it is stored, and warnings about this call.

    `attend` is a context for the time that the store is locked and known to be this job's.
    """
    backend = open_backend(options.store)
    deadline = time.monotonic() + (options.max_time or math.inf)
    nested = in_user_code.get()

    def must_stop() -> bool:
        return bool(signals.received) or time.monotonic() > deadline

    # A cluster can be slow to close, so the store is unlocked first.
    with Signals(active=not nested) as signals, ExitStack() as last, Writer(backend) as writer:
        signals.defer()  # not before: the lock may take a while, and there is nothing to commit
        checkpoint = Checkpoint(job, options, writer)
        with attend(backend), single_threaded():
            remarks = stored_answer(checkpoint)
            if remarks is not None and not is_in_doubt(checkpoint):
                return backend, remarks
            placement = last.enter_context(closing(Placement(options, signals)))
            try:
                change = repeat_samples(checkpoint, options, placement, must_stop)
            except Interrupted:
                return backend, [UNCHECKED]
            if remarks is not None:
                return backend, remarks + ([returned_despite(change)] if change else [])
            if change:
                checkpoint.note_change(change)
            show = False if nested and options.progress is None else options.progress
            progress = job.method.progress(checkpoint.state)
            with closing(Meter(job.method.name, progress, show)) as meter:
                _Driver(checkpoint, options, placement, meter, signals).run(deadline)
    return backend, []


class _Driver:
    def __init__(
        self,
        checkpoint: Checkpoint,
        options: Options,
        placement: Placement,
        meter: Meter,
        signals: Signals,
    ) -> None:
        self._checkpoint, self._placement, self._meter = checkpoint, placement, meter
        self._method, self._signals = checkpoint.job.method, signals
        self._dispatcher = Dispatcher(checkpoint, options, placement)
        self._merging = False  # while true, the store may hold rows that the state does not
        self._began = time.monotonic()
        self._commit_due = self._began + COMMIT_SECONDS
        self._committed = 0  # results received by the last commit
        self._warned = False
        self._waiting = False
        self._subdivision = Subdivision()

    def run(self, deadline: float) -> None:
        checkpoint, method = self._checkpoint, self._method
        checkpoint.begin()
        try:
            finished = self._loop(deadline)
            self._placement.cancel()
            if self._signals.received and not checkpoint.claimed:
                return
            checkpoint.claim()
            self._merging = True
            method.close(checkpoint.state, checkpoint.writer)
            done, total, _ = method.progress(checkpoint.state)
            self._commit("complete" if finished and done >= total else "partial")
        except Exception as error:
            with suppress(StoreError):  # the first error is the one to report
                if not self._merging:
                    self._commit("running")
                checkpoint.fail(error)
            raise

    def _loop(self, deadline: float) -> bool:
        """Work until the plan ends, and say whether it did."""
        dispatcher = self._dispatcher
        round_ = self._plan()
        while round_ is not None:
            queue = dispatcher.follow(round_)
            if results := queue.pop():
                round_ = self._merge(round_, results)
                continue
            if self._signals.received or time.monotonic() > deadline:
                return False
            self._between_results(queue)
            left = min(self._meter.seconds_left or math.inf, deadline - time.monotonic())
            dispatcher.launch(queue, left)
            outcomes = dispatcher.wait(POLL_SECONDS)
            # The signal may have reached the user's child processes too, and spoilt these.
            for task, outcome in () if self._signals.received else outcomes:
                dispatcher.accept(queue, task, outcome)
                if round_.costly:
                    self._commit_due = 0.0
        if dispatcher.queue is not None:
            self._checkpoint.end_round(dispatcher.queue.round.address)
            dispatcher.queue = None
        return True

    def _merge(self, round_: Round, results: list[Result]) -> Round | None:
        for result in results:
            if result.error is not None:
                raise type(result.error)(with_source_lines(str(result.error)))
        checkpoint = self._checkpoint
        for result in results:
            checkpoint.include(result.remarks)
        finished = finished_blocks(round_, results, checkpoint.seed)
        self._merging = True
        self._method.merge(checkpoint.state, finished, checkpoint.writer)
        self._merging = False
        self._subdivision.observe(round_, results)
        self._meter.update(self._method.progress(checkpoint.state), round_.phase)
        return self._plan()

    def _plan(self) -> Round | None:
        round_ = self._method.plan(self._checkpoint.state)
        if round_ is not None and round_.carries and self._subdivision.pays:
            return self._method.subdivide(self._checkpoint.state) or round_
        return round_

    def _between_results(self, queue: BlockQueue) -> None:
        """Between results: commit, warn, and see whether the run has outgrown this process."""
        now, state, received = time.monotonic(), self._checkpoint.state, self._dispatcher.received
        if received > self._committed and now >= self._commit_due:
            self._commit("running")
            cost = time.monotonic() - now
            self._commit_due = now + min(max(COMMIT_SECONDS, cost / _COMMIT_SHARE), cost + 5)
        long = now - self._began > _EARLY_WARNING_SECONDS
        if long and not self._warned and (warning := self._method.early_warning(state)):
            self._warned = True
            warn(warning)
        if self._waiting != self._placement.lacks_workers():
            self._waiting = not self._waiting
            self._commit("running")
        self._meter.update(self._method.progress(state), queue.round.phase)
        self._placement.review(received > 0, queue.has_parallel_work(), self._meter.seconds_left)

    def _commit(self, status: str) -> None:
        self._committed = self._dispatcher.received
        self._checkpoint.commit(
            status, self._dispatcher.queue, rate=self._meter.rate, waiting=self._waiting
        )
