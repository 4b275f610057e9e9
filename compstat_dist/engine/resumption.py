"""What a call does about a run that its store already holds, before any new work."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from compstat_dist.engine.checkpoint import Checkpoint
from compstat_dist.engine.dispatch import OWN_ENTROPY, Dispatcher
from compstat_dist.engine.execution.placement import Placement
from compstat_dist.engine.job import refusal
from compstat_dist.engine.options import Options
from compstat_dist.engine.replay import judge
from compstat_dist.errors import DamageError

UNCHECKED = (
    "This call stopped before it had checked that your code still gives the stored results, so "
    "the stored run is returned as it was. The same call carries on."
)
_ROUNDED = (
    "When the run was resumed, a repeat of stored calls differed in its last digits, as on another "
    "type of CPU or with other libraries. The same seed may not give the same draws again."
)


class Interrupted(Exception):
    """A signal or `max_time` came before the samples had been repeated."""


def stored_answer(checkpoint: Checkpoint) -> list[str] | None:
    """Warnings about the call if the stored run answers it; else None, with the state restored."""
    job, stored, changed = checkpoint.job, checkpoint.stored, checkpoint.changed_code
    if stored is None or (checkpoint.adds and job.same_algorithm(stored)):
        checkpoint.restore()
        return None
    remarks = [returned_despite(changed)] if changed else []
    if smaller := job.smaller_counts(stored):
        remarks.append(f"{'; '.join(smaller.values())}, so the stored run is returned, uncut.")
    finished = stored["status"] == "complete" and job.same_counts(stored)
    if finished or not job.same_algorithm(stored):  # which gets this far only if it is finished
        return remarks
    checkpoint.restore()
    capped = stored["status"] == "partial" and job.same_counts(stored)
    return remarks if (smaller or capped) and job.method.plan(checkpoint.state) is None else None


def returned_despite(change: str) -> str:
    return (
        f"The finished run is returned despite changed code ({change}), so it is the answer to "
        "the old code and data. For the answer to the new, use overwrite or another store."
    )


def is_in_doubt(checkpoint: Checkpoint) -> bool:
    """Whether a run that needs no work should have its samples repeated; if so, read them."""
    job, stored = checkpoint.job, checkpoint.stored
    if stored and not checkpoint.changed_code and job.same_algorithm(stored):
        with suppress(DamageError):  # the results stand without the resume state
            if job.differs_in_detail(stored):
                checkpoint.restore()
                return True
    return False


def repeat_samples(
    checkpoint: Checkpoint, options: Options, placement: Placement, stop: Callable[[], bool]
) -> str | None:
    """Refuse code that no longer gives its stored results; or say how, if that is allowed."""
    if checkpoint.job.unseeded or OWN_ENTROPY in checkpoint.notes:
        return None

    def meanwhile() -> None:
        if stop():
            raise Interrupted
        placement.lacks_workers()

    dispatcher = Dispatcher(checkpoint, options, placement)
    verdict = judge(checkpoint.samples.kept, partial(dispatcher.repeat, meanwhile=meanwhile))
    if verdict.random:
        checkpoint.note(OWN_ENTROPY)
    if verdict.rounded:
        checkpoint.note(_ROUNDED)
    if verdict.difference and not options.allow_changed_code:
        raise refusal(checkpoint.writer.backend.location, verdict.difference)
    return verdict.difference
