"""Load a run's checkpoint from its store, and commit new ones."""

import platform
import secrets
import time
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from compstat_dist.engine.block_queue import BlockQueue
from compstat_dist.engine.execution.task import VERSIONS, Result
from compstat_dist.engine.job import Job
from compstat_dist.engine.options import Options
from compstat_dist.engine.replay import ReplaySamples
from compstat_dist.errors import DamageError
from compstat_dist.models.remarks import Remarks
from compstat_dist.store.layout import plain
from compstat_dist.store.state import read_state
from compstat_dist.store.writer import Writer

_SPOOLED = ("lane", "start", "stop", "carry", "rows", "failures", "remarks")


class Checkpoint:
    """The method's `state`, and all else that the next commit will hold.

    `stored` is the root attributes of the run being resumed, if any, and `changed_code` says how
    its code differs. The *spool* keeps results that are finished but wait behind a slower task.
    """

    def __init__(self, job: Job, options: Options, writer: Writer) -> None:
        self.job, self.writer = job, writer
        self.stored = self._take_up(options)
        # Whether the call's inputs add to the stored run's, whatever its counts say.
        self.adds = self.stored is not None and job.method.take_up(writer, self.stored["result"])
        stored = self.stored or {}
        seed = stored.get("seed", options.seed)
        self.seed: int = secrets.randbits(53) if seed is None else seed
        self.notes: list[str] = list(stored.get("notes", ()))
        self.changed_code = job.changed_code(stored) if stored else ""
        self.state: Any = None
        self._remarks = Remarks()
        writer.labelling = job.labelling
        self._advanced = self.stored is not None
        self._number: int = writer.root.attributes["commit"] if writer.root else 0
        self._spool: dict[str, tuple[int, list[Result]]] = {}  # file name: round, results
        self._earlier_seconds: float = stored.get("progress", {}).get("seconds", 0.0)
        self._began = time.monotonic()
        # A store of release 0.1.0 does not say when it began, and resuming it is no beginning.
        began = stored.get("began") if stored else _now()
        self._beginning = {"began": began} if began else {}
        self._versions = stored.get("versions") or _versions()
        self.claimed = False
        self.samples = ReplaySamples([], enabled=options.store is not None)

    def _take_up(self, options: Options) -> dict[str, Any] | None:
        try:
            self.writer.load()
        except DamageError:
            if not options.overwrite:
                raise
        root = self.writer.root
        # A run that failed before its first result holds nothing worth a refusal.
        if root is None or options.overwrite or not root.attributes["has_results"]:
            return None
        location = self.writer.backend.location
        self.job.require_same(root.attributes, location, options.seed, options.allow_changed_code)
        self.writer.take_up()
        return root.attributes

    def restore(self) -> None:
        """Read the stored state, or compute a new run's without touching a store to be replaced."""
        if self.state is not None:
            return
        if self.stored is None:
            self.state = self.job.method.start()
            return
        saved = read_state(self.writer.backend, f"commit-{self._number}")
        if isinstance(saved["state"], dict):  # of release 0.1.0, whose spool is done again
            self.state = self.job.method.upgrade(saved["state"])
            return
        self.samples = ReplaySamples(saved["samples"], enabled=True)
        for name, address in saved["spool"].items():
            results = [Result(**kept) for kept in read_state(self.writer.backend, name)]
            self._spool[name] = address, results
        self.state = saved["state"]
        self.include(saved.get("remarks") or Remarks())

    def begin(self) -> None:
        """Mark the run as running. A run to be overwritten stays until the new one has a result."""
        if self.stored is not None:
            if self.changed_code:
                self.note_change(self.changed_code)
            self.compare_versions(self._versions, "The run was begun with")
            self.job.method.reopen(self.state, self.writer)
            self.claimed = True
        elif self.writer.root is None or not self.writer.root.attributes["has_results"]:
            self.claim()
        self.commit("running")

    def note_result(self) -> None:
        """Call before the first result is merged or spooled."""
        self._advanced = True
        self.claim()

    def claim(self) -> None:
        """Make the store this run's, in place of whatever it held."""
        if not self.claimed:
            self.writer.clear()
            self.job.method.describe(self.writer)
            self.claimed = True

    def note(self, sentence: str) -> None:
        """Keep a warning with the run."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def include(self, remarks: Remarks) -> None:
        """Take up those of a result, before it is merged."""
        self._remarks.include(remarks)
        self.writer.labelling = self.writer.labelling.seeing(remarks.axes)
        for sentence in self._remarks.warnings:
            self.note(sentence)

    def note_change(self, changed: str) -> None:
        """What the old code left waiting stays, but its calls are no longer the standard."""
        self.note(f"The run was resumed with changed code ({changed}).")
        self.samples.kept.clear()

    def compare_versions(self, theirs: dict[str, str], who: str) -> None:
        for name, ours in VERSIONS.items():
            if theirs.get(name) != ours:
                self.note(
                    f"{who} {name} {theirs.get(name)}, and the driver has {ours}, so the same "
                    "seed may not give the same draws again."
                )

    def spooled(self, address: int) -> list[Result]:
        kept = (results for number, results in self._spool.values() if number == address)
        return [result for results in kept for result in results]

    def commit(self, status: str, queue: BlockQueue | None = None, **extra: Any) -> None:
        """Publish the state, and spool the results in `queue` that wait behind a slower one."""
        if not self.claimed:
            return
        self._number += 1
        if queue is not None:
            self._update_spool(queue)
        name = f"commit-{self._number}"
        spool = {file: number for file, (number, _) in self._spool.items()}
        saved = {"state": self.state, "spool": spool, "samples": self.samples.kept}
        self.writer.save(name, saved | {"remarks": self._remarks})
        method = self.job.method
        seconds = self._earlier_seconds + time.monotonic() - self._began
        attributes = (
            self.job.identity
            | self.job.description
            | self._beginning
            | {
                "seed": self.seed,
                "status": "running",
                "versions": self._versions,
                "commit": self._number,
                "has_results": self._advanced,
                "progress": {**method.progress(self.state)._asdict(), "seconds": seconds, **extra},
                "result": method.report(self.state),
                "notes": self.notes,
            }
        )
        self.writer.commit(plain(attributes), [name, *spool])
        if status != "running":  # last, so that a finished store is whole in every file
            self.writer.amend({"status": status, "ended": _now()})

    def fail(self, error: BaseException) -> None:
        """Mark the last commit as failed."""
        if self.claimed and self.writer.root is not None:
            cause = str(error) or repr(error)
            self.writer.amend({"status": "failed", "error": cause, "ended": _now()})

    def end_round(self, address: int) -> None:
        self._spool = {name: kept for name, kept in self._spool.items() if kept[0] != address}

    def _update_spool(self, queue: BlockQueue) -> None:
        waiting = {id(result): result for result in queue.waiting.values() if not result.error}
        for name, (number, results) in list(self._spool.items()):
            if live := [waiting.pop(id(result)) for result in results if id(result) in waiting]:
                self._spool[name] = number, live
            else:
                del self._spool[name]
        if waiting:
            name, results = f"spool-{self._number}", list(waiting.values())
            self.writer.save(name, [{key: getattr(r, key) for key in _SPOOLED} for r in results])
            self._spool[name] = queue.round.address, results


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def _versions() -> dict[str, str]:
    others = {name: version(name) for name in ("numba", "distributed", "zarr")}
    return VERSIONS | others | {"python": platform.python_version()}
