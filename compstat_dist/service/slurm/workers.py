"""Keeping a number of workers' batch jobs in SLURM's queue, whatever becomes of each."""

import logging
import time
from collections.abc import Collection
from contextlib import suppress

from compstat_dist.errors import ClusterError
from compstat_dist.service.slurm.commands import running, sbatch, scancel

log = logging.getLogger("compstat")
_HOPELESS = 5  # setbacks for each wanted job, before any worker has joined
_POLL_SECONDS, _LONGEST_PAUSE = 2.0, 60.0


class WorkerJobs:
    """A job that runs for `patience` seconds without a worker on the scheduler is replaced."""

    def __init__(self, script: str, name: str, wanted: int, patience: float) -> None:
        self._script, self._name, self._wanted, self._patience = script, name, wanted, patience
        self._idle_since: dict[str, float] = {}  # of our jobs; inf while one waits in the queue
        self._joined: set[str] = set()
        self._setbacks, self._due, self._whole_at = 0, 0.0, time.monotonic()

    def tend(self, working: Collection[str]) -> None:
        """`working` are the jobs whose workers are on the scheduler now."""
        now = time.monotonic()
        self._joined.update(working)
        self._idle_since |= dict.fromkeys(self._idle_since.keys() & working, now)
        if len(working) >= self._wanted:
            self._setbacks, self._whole_at = 0, now
        elif now >= self._due:
            try:
                self._mend(now)
            except ClusterError as error:
                self._note(str(error))
            # The longer the wait has been, the less often the controller is asked.
            pause = max(_POLL_SECONDS * (1 + self._setbacks), (now - self._whole_at) / 10)
            self._due = now + min(pause, _LONGEST_PAUSE)
        if self._setbacks >= _HOPELESS * self._wanted and not self._joined:
            raise ClusterError(
                "No worker has joined, after many tries. See the lines above and the workers' "
                "logs. The nodes must share this folder, this Python and the certificates, and "
                "may need --interface."
            )

    def _mend(self, now: float) -> None:
        queued = running(self._name)
        for job in self._idle_since.keys() - queued.keys():
            del self._idle_since[job]
            if job not in self._joined:
                self._note(f"Job {job} ended before its workers joined. See its log.")
        for job, started in queued.items():  # with any whose number was lost with sbatch's reply
            since = min(self._idle_since.get(job, now), now) if started else float("inf")
            self._idle_since[job] = since
            if now - since > self._patience:
                scancel([job])
                del self._idle_since[job]
                self._note(f"Job {job} had no worker for {self._patience:g} s, and was cancelled.")
        while len(self._idle_since) < self._wanted:
            self._idle_since[sbatch(self._script, f"--job-name={self._name}")] = float("inf")

    def _note(self, setback: str) -> None:
        self._setbacks += 1
        log.warning(setback)

    def dismiss(self) -> None:
        with suppress(ClusterError):  # those that run will leave with the scheduler
            scancel(running(self._name))
