"""Running tasks in a process that may be killed; `supervisor` is the other end."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Pipe

from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.task import Fetch, Result, Task


class SandboxLostError(Exception):
    """The supervisor is gone, or the task is no longer wanted."""


class Sandbox:
    def __init__(self, memory_limit: int) -> None:
        self._pipe, theirs = Pipe()
        self._sent: set[str] = set()
        with theirs:
            arguments = ["-m", "compstat_dist.engine.execution.supervisor", str(theirs.fileno())]
            self._supervisor = subprocess.Popen(
                [sys.executable, *arguments, str(memory_limit)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )

    def run(self, task: Task, fetch: Fetch, wanted: Callable[[], bool]) -> Result:
        payloads = (task.job, task.shared)
        unsent = {p.key: p.data or fetch(p) for p in payloads if p.key not in self._sent}
        self._sent = {payload.key for payload in payloads}
        bare = replace(task, job=Payload(task.job.key, None), shared=Payload(task.shared.key, None))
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
        """Hang up, at which the supervisor ends its child and exits."""
        self._pipe.close()
        self._supervisor.wait()
