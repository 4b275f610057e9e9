"""Running tasks in a process that may be killed; `keeper` is the other end."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Pipe

from compstat_dist.engine.shipping import Parcel
from compstat_dist.engine.task import Fetch, Result, Task


class SandboxLostError(Exception):
    """The keeper is gone, or the task is no longer wanted."""


class Sandbox:
    def __init__(self, memory_limit: int) -> None:
        self._pipe, theirs = Pipe()
        self._sent: set[str] = set()
        with theirs:
            arguments = ["-m", "compstat_dist.engine.keeper", str(theirs.fileno())]
            self._keeper = subprocess.Popen(
                [sys.executable, *arguments, str(memory_limit)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )

    def run(self, task: Task, fetch: Fetch, wanted: Callable[[], bool]) -> Result:
        parcels = (task.job, task.shared)
        unsent = {p.key: p.data or fetch(p) for p in parcels if p.key not in self._sent}
        self._sent = {parcel.key for parcel in parcels}
        bare = replace(task, job=Parcel(task.job.key, None), shared=Parcel(task.shared.key, None))
        try:
            self._pipe.send((bare, unsent))
            while wanted():
                if self._pipe.poll(0.1):
                    return self._pipe.recv()
        except (EOFError, OSError):
            pass
        self.close()
        raise SandboxLostError

    def close(self) -> None:
        """Hang up, at which the keeper ends its child and exits."""
        self._pipe.close()
        self._keeper.wait()
