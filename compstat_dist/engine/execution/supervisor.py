"""The process that enforces `timeout` and outlives a crash of the user's code.

It forks a child that runs tasks and stamps each call of a user's function in shared memory. When
a call overstays or the child dies, the supervisor ends the child's process group and runs the task
again in a new child, where that one call raises `LostCallError` instead. Tasks are deterministic,
so the calls before it repeat, and the method meets an ordinary failure with known inputs.
"""

import mmap
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

import psutil

from compstat_dist.engine.execution.task import LostCallError, Result, Runner, Task
from compstat_dist.errors import UserCodeError

_POLL_SECONDS = 0.05  # and so the precision of `timeout`
_CALL, _SINCE = 0, 1  # the stamps: the call's number in its task, and its start or else 0


class _Child:
    def __init__(self, owner: Connection) -> None:
        self.stamps = memoryview(mmap.mmap(-1, 16)).cast("d")
        self.pipe, theirs = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                owner.close()
                self.pipe.close()
                self._serve(theirs)
            finally:
                os._exit(1)
        theirs.close()
        self.process = psutil.Process(self.pid)
        self._family, self._family_due = [self.process], 0.0

    def _serve(self, pipe: Connection) -> None:
        os.setpgid(0, 0)
        with suppress(OSError):  # if memory runs out, Linux should end us and not the worker
            Path("/proc/self/oom_score_adj").write_text("1000")
        stamps: Any = self.stamps
        lost: dict[int, str] = {}

        def watch(function: Callable[..., Any]) -> Callable[..., Any]:
            def watched(*args: Any, **kwargs: Any) -> Any:
                stamps[_CALL] += 1
                if lost and stamps[_CALL] in lost:
                    raise LostCallError(lost[stamps[_CALL]])
                stamps[_SINCE] = time.monotonic()
                try:
                    return function(*args, **kwargs)
                finally:
                    stamps[_SINCE] = 0

            return watched

        runner = Runner(watch)
        while True:
            task, payloads, lost = pipe.recv()
            stamps[_CALL] = 0
            result = runner.run(task, lambda payload: payloads[payload.key])  # noqa: B023
            sys.stdout.flush()
            pipe.send(result)

    def memory(self) -> int:
        """The bytes in use by it and by the programs that it started."""
        if time.monotonic() > self._family_due:  # finding them means reading all processes
            self._family = [self.process, *self.process.children(recursive=True)]
            self._family_due = time.monotonic() + 0.5
        total = 0
        for member in self._family:
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total

    def is_dead(self) -> bool:
        return bool(self.process.status() == psutil.STATUS_ZOMBIE)

    def end(self) -> int:
        """Kill it and all that it started; return its exit code."""
        descendants = self.process.children(recursive=True)  # some may have left its group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for process in (self.process, *descendants):
            with suppress(psutil.Error):
                process.kill()
        self.pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


class Supervisor:
    def __init__(self, owner: Connection, memory_limit: int) -> None:
        self._owner, self._memory_limit = owner, memory_limit
        self._child: _Child | None = None
        self._parcels: dict[str, bytes] = {}
        self._sent: set[str] = set()

    def serve(self) -> None:
        """Run the owner's tasks until it hangs up or dies."""
        try:
            while True:
                task, payloads = self._owner.recv()
                wanted = (task.job.key, task.shared.key)
                self._parcels = {k: v for k, v in (self._parcels | payloads).items() if k in wanted}
                self._owner.send(self._run(task))
        except (EOFError, ConnectionError):
            pass
        finally:
            if self._child is not None:
                self._child.end()

    def _run(self, task: Task) -> Result:
        lost: dict[int, str] = {}
        while True:
            if self._child is None:
                self._child, self._sent = _Child(self._owner), set()
            child = self._child
            outcome = self._attempt(child, task, lost)
            if isinstance(outcome, Result):
                return outcome
            self._child = None
            code = child.end()
            reason = outcome or _cause_of_death(code)
            if child.stamps[_SINCE]:
                lost[int(child.stamps[_CALL])] = reason
            elif -1 in lost:
                error = UserCodeError(f"A task {reason}, outside any call of your functions.")
                return Result(task.lane, task.blocks.start, task.blocks.start + 1, error=error)
            else:  # no call is to blame, so try once more
                lost[-1] = reason

    def _attempt(self, child: _Child, task: Task, lost: dict[int, str]) -> Result | str:
        """The result, or why the child must be ended: nothing if it has died already."""
        unsent = {key: data for key, data in self._parcels.items() if key not in self._sent}
        self._sent = set(self._parcels)
        with suppress(ConnectionError):
            child.pipe.send((task, unsent, lost))
        while True:
            ready = wait([child.pipe, self._owner], _POLL_SECONDS)
            if self._owner in ready:
                raise EOFError
            if ready:
                try:
                    return child.pipe.recv()
                except (EOFError, OSError):
                    return ""
            if child.is_dead():
                return ""
            if reason := self._offence(child, task.timeout):
                return reason

    def _offence(self, child: _Child, timeout: float | None) -> str:
        call, since = child.stamps[_CALL], child.stamps[_SINCE]
        if since and timeout and time.monotonic() - since > timeout:
            reason = f"ran longer than the timeout of {timeout:g} s"
        elif since and child.memory() > self._memory_limit:
            reason = f"used more than the memory limit of {self._memory_limit / 2**30:.3g} GiB"
        else:
            return ""
        # Freeze it and look again, or a call that ends just now would get its successor blamed.
        child.process.suspend()
        while child.process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
            time.sleep(0.001)
        if (child.stamps[_CALL], child.stamps[_SINCE]) == (call, since):
            return reason
        child.process.resume()
        return ""


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"ended its process with exit code {code}"
    hint = ", as when memory runs out" if code == -signal.SIGKILL else ""
    return f"crashed its process ({signal.strsignal(-code)}{hint})"


if __name__ == "__main__":
    import scipy.stats  # noqa: F401  (so that each new child need not)

    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    Supervisor(Connection(int(sys.argv[1])), int(sys.argv[2])).serve()
