"""Turning a round's blocks into tasks, and tasks' outcomes into results in block order."""

import math
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from queue import Empty

from compstat_dist.engine.block_queue import BlockQueue, BlockSpan, IndependentBlocks, open_queue
from compstat_dist.engine.checkpoint import Checkpoint
from compstat_dist.engine.code.shipping import Payload, pack
from compstat_dist.engine.execution.placement import Placement
from compstat_dist.engine.execution.task import NEEDS, Result, Task
from compstat_dist.engine.options import Options
from compstat_dist.engine.replay import Sample, feed_digest
from compstat_dist.engine.sizing import Sizer, task_seconds
from compstat_dist.errors import ClusterError
from compstat_dist.inference.method import Round

POLL_SECONDS = 0.05  # the longest that a signal or a commit waits for attention
_WAITING_BYTES = 32 * 2**20  # of results behind a slow task, before the other workers wait too
_WAITING_BYTES_PER_SLOT = 2**20  # more, so that a large cluster stays busy
_LOSSES = 20  # of one task with its worker, although the user's code ran in a sandbox
OWN_ENTROPY = (
    "Your code draws random numbers from a generator of its own, so the seed does not determine "
    "this run. Draw from the `rng` argument, or seed your generator from it at each call."
)


class Dispatcher:
    def __init__(self, checkpoint: Checkpoint, options: Options, placement: Placement) -> None:
        self._job, self._checkpoint = checkpoint.job, checkpoint
        self._options, self._placement = options, placement
        self._sizers: defaultdict[str, Sizer] = defaultdict(Sizer)
        self._losses: Counter[tuple[int, int, int]] = Counter()
        self._shared = Payload("", None)
        self._first = 0  # the block at which the queue opened
        self.queue: BlockQueue | None = None
        self.received = 0

    def follow(self, round_: Round) -> BlockQueue:
        """Carry on with the open queue if `round_` continues it; otherwise open another."""
        old = self.queue
        if old and (old.round.address, old.cursor) == (round_.address, round_.blocks.start):
            old.round = round_
            return old
        if old:
            self._placement.cancel()
            self._checkpoint.end_round(old.round.address)
        self._shared, self._first = pack(round_.shared), round_.blocks.start
        self._checkpoint.samples.open_round(self._checkpoint.state, round_.phase)
        self.queue = open_queue(round_)
        self.queue.restore(self._checkpoint.spooled(round_.address))
        return self.queue

    def launch(self, queue: BlockQueue, seconds_left: float) -> None:
        pool, round_ = self._placement.pool, queue.round
        slots = max(1, pool.slots)
        seconds = task_seconds(slots, seconds_left)
        for _ in range(pool.room()):
            size, time_limit = self._sizers[round_.phase].size(seconds), math.inf
            if isinstance(queue, IndependentBlocks):
                time_limit = 2 * seconds
                size = max(1, min(size, -(-queue.remaining() // slots)))  # share out the end
            size = 1 if round_.costly else size
            full = queue.waiting_bytes > _WAITING_BYTES + slots * _WAITING_BYTES_PER_SLOT
            if (piece := queue.take(size, head_only=full)) is None:
                return
            task = self._task(round_, self._shared, piece, time_limit)
            # A sample must need no carry but the one that its round began with.
            repeatable = not round_.carries or (piece.lane, piece.blocks.start) == (0, self._first)
            if repeatable and self._checkpoint.samples.wants(round_.phase):
                task = replace(task, recorded=True)
            pool.submit(task)

    def _task(self, round_: Round, shared: Payload, piece: BlockSpan, time_limit: float) -> Task:
        fed = self._job.method.feed(round_, piece.blocks, self._checkpoint.writer)
        return Task(
            job=self._job.payload,
            shared=shared,
            seed=self._checkpoint.seed,
            round=round_.address,
            lane=piece.lane,
            blocks=piece.blocks,
            carry=None if piece.carry is None else pickle.dumps(piece.carry),
            time_limit=time_limit,
            record=self._options.on_error == "record",
            isolate=self._placement.isolate,
            timeout=self._options.timeout,
            needs=NEEDS,
            feed=None if fed is None else pickle.dumps(fed),
        )

    def repeat(self, sample: Sample, meanwhile: Callable[[], None]) -> Result:
        """Make the sample's calls again; or none, if larger counts have replaced its work."""
        method, state, nothing = self._job.method, sample.state(), Result(0, 0, 0)
        rounds = filter(None, (method.plan(state), method.subdivide(state)))
        if not (round_ := next((one for one in rounds if one.address == sample.round), None)):
            return nothing
        blocks = range(sample.start, sample.stop)
        piece = BlockSpan(0, blocks, round_.carries[0] if round_.carries else None)
        task = self._task(round_, pack(round_.shared), piece, math.inf)
        if feed_digest(task) != sample.fed:
            return nothing
        ordinals = tuple(call.ordinal for call in sample.calls)
        task = replace(task, recorded=True, wanted_calls=ordinals, record=True)
        while True:
            self._placement.pool.submit(replace(task, isolate=self._placement.isolate))
            while not (outcomes := self.wait(POLL_SECONDS)):
                self._placement.pool.room()  # which fails if the scheduler is gone
                meanwhile()
            ((_, outcome),) = outcomes
            if isinstance(outcome, Exception):
                raise outcome
            if outcome is not None:
                return outcome
            self._count_loss(task)

    def wait(self, seconds: float) -> list[tuple[Task, Result | Exception | None]]:
        """The outcomes that have come in, or the next one within `seconds`."""
        inbox = self._placement.inbox
        try:
            first = inbox.get(timeout=seconds)
        except Empty:
            return []
        return [first, *(inbox.get() for _ in range(inbox.qsize()))]

    def accept(self, queue: BlockQueue, task: Task, outcome: Result | Exception | None) -> None:
        if isinstance(outcome, Exception):
            raise outcome
        if task.shared.key != self._shared.key:  # of a queue that has closed
            return
        if outcome is None:
            self._count_loss(task)
            queue.give_back(task.lane, task.blocks)
            return
        if outcome.error is None:
            self._checkpoint.note_result()
            self._checkpoint.compare_versions(outcome.versions, "A worker has")
            self._sizers[queue.round.phase].observe(
                outcome, len(task.feed or b"") / len(task.blocks)
            )
            self._checkpoint.samples.offer(task, outcome, queue.round)
            self.received += 1
            if self._job.unseeded or (outcome.own_entropy and not self._job.reseeds):
                self._checkpoint.note(OWN_ENTROPY)
        queue.receive(task.blocks, outcome)

    def _count_loss(self, task: Task) -> None:
        """A worker died. If the user's code killed it, a sandbox will find the very call."""
        self._placement.isolate = True
        address = (task.round, task.lane, task.blocks.start)
        self._losses[address] += 1
        if self._losses[address] > _LOSSES:
            raise ClusterError(
                f"One task was lost with its worker {_LOSSES} times, though your code was not to "
                "blame. Give the workers more memory or a longer life, and run the same call again."
            )
