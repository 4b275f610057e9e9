"""Running tasks in a process that may be killed; `supervisor` is the other end."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Pipe

import psutil

from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.task import Fetch, Result, Task

_SHARE = 0.8  # of all the memory; a call is seen only now and then, and may grow meanwhile


class SandboxLostError(Exception):
    """The supervisor is gone, or the task is no longer wanted."""


class Sandbox:
    """Its calls may use `memory_limit` bytes, but must leave room within a container's limit."""

    def __init__(self, memory_limit: int | None = None) -> None:
        from distributed.system import MEMORY_LIMIT

        ours = psutil.Process().memory_info().rss
        room = int(_SHARE * MEMORY_LIMIT) - min(ours, MEMORY_LIMIT // 4)
        memory_limit = min(memory_limit or room, room)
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
