"""The loop that runs every method: plan, launch, merge, commit."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import partial
from typing import Any

from compstat_dist.engine.dispatch import OWN_ENTROPY, POLL_SECONDS, Dispatcher
from compstat_dist.engine.job import Job, refusal
from compstat_dist.engine.ledger import Ledger
from compstat_dist.engine.options import Options
from compstat_dist.engine.placement import Placement
from compstat_dist.engine.progress import Meter
from compstat_dist.engine.replay import judge
from compstat_dist.engine.signals import Signals
from compstat_dist.engine.task import Result, in_user_code
from compstat_dist.engine.threads import single_threaded
from compstat_dist.engine.window import Window
from compstat_dist.errors import DamageError, StoreError, warn, with_source_lines
from compstat_dist.methods.protocol import Round, Stretch
from compstat_dist.store.backends import Backend, open_backend
from compstat_dist.store.writer import Writer

COMMIT_SECONDS = 1.0
_COMMIT_SHARE = 0.05  # commits come less often where they would take more of the time than this
_ALARM_SECONDS = 2.0  # a shorter run gives its warnings at the end
_NO_WORKERS = "The cluster has no workers; the run is waiting for one to join."
_UNCHECKED = (
    "This call stopped before it had checked that your code still gives the stored results, so "
    "the stored run is returned as it was. The same call carries on."
)
_ROUNDED = (
    "When the run was resumed, a repeat of stored calls differed in its last digits, as on another "
    "type of CPU or with other libraries. The same seed may not give the same draws again."
)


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
    # A cluster can be slow to close, so the store is unlocked first.
    with Signals(active=not nested) as signals, ExitStack() as last, Writer(backend) as writer:
        signals.defer()  # not before: the lock may take a while, and there is nothing to commit
        ledger = Ledger(job, options, writer)
        with attend(backend), single_threaded():
            remarks = _without_work(ledger)
            if remarks is not None and not _is_in_doubt(ledger):
                return backend, remarks
            placement = last.enter_context(closing(Placement(options, signals)))
            try:
                change = _repeat_samples(ledger, options, placement, signals, deadline)
            except _Stopped:
                return backend, [_UNCHECKED]
            if remarks is not None:
                return backend, remarks + ([_returned_despite(change)] if change else [])
            if change:
                ledger.note_change(change)
            show = False if nested and options.progress is None else options.progress
            with closing(Meter(job.method.name, job.method.progress(ledger.state), show)) as meter:
                _Driver(ledger, options, placement, meter, signals).run(deadline)
    return backend, []


def _without_work(ledger: Ledger) -> list[str] | None:
    """Warnings about the call if the stored run answers it; else None, with the state restored."""
    job, stored = ledger.job, ledger.stored
    if stored is None:
        ledger.restore()
        return None
    remarks = [_returned_despite(changed)] if (changed := job.changed_code(stored)) else []
    if smaller := job.smaller_counts(stored):
        remarks.append(f"{'; '.join(smaller.values())}, so the stored run is returned, uncut.")
    finished = stored["status"] == "complete" and job.same_counts(stored)
    if finished or not job.same_algorithm(stored):  # which gets this far only if it is finished
        return remarks
    ledger.restore()
    capped = stored["status"] == "partial" and job.same_counts(stored)
    return remarks if (smaller or capped) and job.method.plan(ledger.state) is None else None


def _returned_despite(change: str) -> str:
    return (
        f"The finished run is returned despite changed code ({change}), so it is the answer to "
        "the old code and data. For the answer to the new, use overwrite or another store."
    )


def _is_in_doubt(ledger: Ledger) -> bool:
    """Whether a run that needs no work should have its samples repeated; if so, read them."""
    job, stored = ledger.job, ledger.stored
    assert stored is not None
    if job.changed_code(stored) or not (
        job.same_algorithm(stored) and job.differs_in_detail(stored)
    ):
        return False
    try:
        ledger.restore()
    except DamageError:  # the results stand without the resume state
        return False
    return True


class _Stopped(Exception):
    """A signal or `max_time` came before the samples had been repeated."""


def _repeat_samples(
    ledger: Ledger, options: Options, placement: Placement, signals: Signals, deadline: float
) -> str | None:
    """Refuse code that no longer gives its stored results; or say how, if that is allowed."""
    if ledger.job.unseeded or OWN_ENTROPY in ledger.notes:
        return None
    alarm = time.monotonic() + _ALARM_SECONDS

    def meanwhile() -> None:
        nonlocal alarm
        if signals.received or time.monotonic() > deadline:
            raise _Stopped
        if not placement.pool.slots and time.monotonic() > alarm:
            alarm = math.inf
            warn(_NO_WORKERS)

    dispatcher = Dispatcher(ledger, options, placement)
    verdict = judge(ledger.samples.kept, partial(dispatcher.repeat, meanwhile=meanwhile))
    if verdict.random:
        ledger.note(OWN_ENTROPY)
    if verdict.rounded:
        ledger.note(_ROUNDED)
    if verdict.difference and not options.allow_changed_code:
        raise refusal(ledger.writer.backend.location, verdict.difference)
    return verdict.difference


class _Driver:
    def __init__(
        self,
        ledger: Ledger,
        options: Options,
        placement: Placement,
        meter: Meter,
        signals: Signals,
    ) -> None:
        self._ledger, self._placement, self._meter = ledger, placement, meter
        self._method, self._signals = ledger.job.method, signals
        self._dispatcher = Dispatcher(ledger, options, placement)
        self._merging = False  # while true, the store may hold rows that the state does not
        self._began = time.monotonic()
        self._commit_due = self._began + COMMIT_SECONDS
        self._committed = 0  # results received by the last commit
        self._alarmed = False
        self._had_workers = self._began
        self._waiting = False

    def run(self, deadline: float) -> None:
        ledger, method = self._ledger, self._method
        ledger.begin()
        try:
            finished = self._loop(deadline)
            self._placement.cancel()
            if self._signals.received and not ledger.claimed:
                return
            ledger.claim()
            self._merging = True
            method.close(ledger.state, ledger.writer)
            done, total, _ = method.progress(ledger.state)
            self._commit("complete" if finished and done >= total else "partial")
        except Exception as error:
            with suppress(StoreError):  # the first error is the one to report
                if not self._merging:
                    self._commit("running")
                ledger.fail(error)
            raise

    def _loop(self, deadline: float) -> bool:
        """Work until the plan ends, and say whether it did."""
        dispatcher = self._dispatcher
        round_ = self._method.plan(self._ledger.state)
        while round_ is not None:
            window = dispatcher.follow(round_)
            if results := window.pop():
                round_ = self._merge(round_, results)
                continue
            if self._signals.received or time.monotonic() > deadline:
                return False
            self._attend(window)
            left = min(self._meter.seconds_left or math.inf, deadline - time.monotonic())
            dispatcher.launch(window, left)
            outcomes = dispatcher.wait(POLL_SECONDS)
            # The signal may have reached the user's child processes too, and spoilt these.
            for task, outcome in () if self._signals.received else outcomes:
                dispatcher.accept(window, task, outcome)
                if round_.costly:
                    self._commit_due = 0.0
        if dispatcher.window is not None:
            self._ledger.end_round(dispatcher.window.round.number)
            dispatcher.window = None
        return True

    def _merge(self, round_: Round, results: list[Result]) -> Round | None:
        for result in results:
            if result.error is not None:
                raise type(result.error)(with_source_lines(str(result.error)))
        stretch = Stretch(
            round_,
            range(results[0].start, results[0].stop),
            [result.rows for result in results],
            [result.carry for result in results],
            [failure for result in results for failure in result.failures],
        )
        ledger = self._ledger
        self._merging = True
        ledger.state = self._method.merge(ledger.state, stretch, ledger.writer)
        self._merging = False
        self._meter.update(self._method.progress(ledger.state), round_.phase)
        return self._method.plan(ledger.state)

    def _attend(self, window: Window) -> None:
        """Between results: commit, warn, and see whether the run has outgrown this process."""
        now, state, received = time.monotonic(), self._ledger.state, self._dispatcher.received
        if received > self._committed and now >= self._commit_due:
            self._commit("running")
            cost = time.monotonic() - now
            self._commit_due = now + min(max(COMMIT_SECONDS, cost / _COMMIT_SHARE), cost + 5)
        long = now - self._began > _ALARM_SECONDS
        if long and not self._alarmed and (alarm := self._method.alarm(state)):
            self._alarmed = True
            warn(alarm)
        if self._placement.pool.slots:
            self._had_workers = now
        if self._waiting != (now - self._had_workers > _ALARM_SECONDS):
            self._waiting = not self._waiting
            self._commit("running")
            if self._waiting:
                warn(_NO_WORKERS)
        self._meter.update(self._method.progress(state), window.round.phase)
        self._placement.review(received > 0, window.has_parallel_work(), self._meter.seconds_left)

    def _commit(self, status: str) -> None:
        self._committed = self._dispatcher.received
        self._ledger.commit(
            status, self._dispatcher.window, rate=self._meter.rate, waiting=self._waiting
        )
