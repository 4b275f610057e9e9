"""Running a job inside a task of another, with no store, lock, fingerprint or copy of the job.

It gives the bits that the driver would, since nothing depends on where a round is cut into tasks.
"""

import math
from collections import defaultdict
from typing import Any

from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.task import (
    NEEDS,
    Result,
    Task,
    TaskWork,
    finished_blocks,
    guarded,
)
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import Options
from compstat_dist.engine.sizing import Sizer, task_seconds
from compstat_dist.inference.method import Method, Round
from compstat_dist.models.remarks import Remarks
from compstat_dist.store.held import HeldRun
from compstat_dist.store.layout import plain

_LANE_BLOCKS = 4096  # in a round of lanes that is run whole; a longer one may well end early
_NO_PAYLOAD = Payload("", None)


def can_run_inline(job: Job, options: Options) -> bool:
    needs_driver = options.store is not None or options.timeout or options.max_time
    return options.scheduler in (None, "sync") and not (needs_driver or job.feeds_others)


def run_inline(job: Job, options: Options) -> HeldRun:
    """The finished run. `options` must have a seed."""
    method, tables, sizers = job.method, HeldRun(), defaultdict[str, Sizer](Sizer)
    state, remarks, tables.labelling = method.start(), Remarks(), job.labelling
    method.describe(tables)
    while (round_ := method.plan(state)) is not None:
        blocks, sizer = round_.blocks, sizers[round_.phase]
        cut = blocks.stop - blocks.start > (_LANE_BLOCKS if round_.carries else 1)
        blocks = blocks[: sizer.size(task_seconds(1))] if cut else blocks
        results = _advance_lanes(method, round_, blocks, options, tables)
        if cut:
            sizer.observe(results[0])
        for result in results:
            remarks.include(result.remarks)
        tables.labelling = tables.labelling.seeing(remarks.axes)
        method.merge(state, finished_blocks(round_, results, options.seed), tables)
    method.close(state, tables)
    progress = method.progress(state)
    attributes = {
        "method": method.name,
        "algorithm_version": method.version,
        "settings": {**job.settings, **job.counts},
        "seed": options.seed,
        "status": "complete" if progress.done >= progress.total else "partial",
        "progress": progress._asdict(),
        "result": method.report(state),
        "notes": remarks.warnings,
    }
    tables.attributes.update(plain(attributes | job.description))
    return tables


def _advance_lanes(
    method: Method[Any], round_: Round, blocks: range, options: Options, tables: HeldRun
) -> list[Result]:
    fed, results = method.feed(round_, blocks, tables), []
    for lane, carry in enumerate(round_.carries or [None]):
        result = _advance(method, round_, _task(round_, lane, blocks, options), carry, fed)
        if result.error is None:
            results.append(result)
        elif round_.carries or result.start == blocks.start:
            raise result.error
        else:  # the run may turn out not to need that block
            return _advance_lanes(
                method, round_, range(blocks.start, result.start), options, tables
            )
    return results


def _task(round_: Round, lane: int, blocks: range, options: Options) -> Task:
    return Task(
        job=_NO_PAYLOAD,
        shared=_NO_PAYLOAD,
        seed=options.seed,
        round=round_.address,
        lane=lane,
        blocks=blocks,
        carry=None,
        time_limit=math.inf,
        record=options.on_error == "record",
        isolate=False,
        timeout=None,
        needs=NEEDS,
    )


def _advance(method: Method[Any], round_: Round, task: Task, carry: Any, fed: Any) -> Result:
    work = TaskWork(task, lambda function: function)
    work.fed = fed
    return guarded(task, work, lambda: work.result_of(method, round_.shared, carry))
