"""Places where tasks run. Each puts `(task, outcome)` in the driver's inbox."""

import threading
from queue import SimpleQueue
from typing import Protocol

from compstat_dist.engine.code.shipping import Payload
from compstat_dist.engine.execution.sandbox import Sandbox, SandboxLostError
from compstat_dist.engine.execution.task import Result, Runner, Task
from compstat_dist.engine.signals import Signals
from compstat_dist.system import can_isolate

# None: the task was lost with its process. An exception: the pool itself has failed.
Inbox = SimpleQueue[tuple[Task, Result | Exception | None]]


class Pool(Protocol):
    slots: int  # tasks that run at once

    def room(self) -> int:
        """How many more tasks it wants now."""

    def submit(self, task: Task) -> None: ...

    def cancel(self) -> None:
        """Drop the tasks submitted so far, as far as that can be done."""

    def close(self) -> None: ...


def _own_data(payload: Payload) -> bytes:
    raise LookupError(f"payload {payload.key} came without its data")


class SyncPool:
    """The calling thread, where debuggers and profilers work."""

    slots = 1

    def __init__(self, inbox: Inbox, signals: Signals) -> None:
        self._inbox, self._signals, self._runner = inbox, signals, Runner()

    def room(self) -> int:
        return int(self._inbox.empty())

    def submit(self, task: Task) -> None:
        with self._signals.interruptible():
            self._inbox.put((task, self._runner.run(task, _own_data)))

    def cancel(self) -> None:
        """No task is ever pending."""

    def close(self) -> None:
        self._runner.close()


class ThreadPool:
    """One thread of this process, which leaves the driver free to start a cluster meanwhile."""

    slots = 1

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._current: Task | None = None
        self._wanted = True
        self._thread = threading.Thread(target=self._serve, name="compstat", daemon=True)
        self._thread.start()

    def room(self) -> int:
        return int(self._current is None and self._inbox.empty())

    def submit(self, task: Task) -> None:
        self._current, self._wanted = task, True
        self._tasks.put(task)

    def cancel(self) -> None:
        self._wanted = False

    def retire(self) -> None:
        """Let the thread end after its current task."""
        self._tasks.put(None)

    def close(self) -> None:
        self.cancel()
        self.retire()
        task = self._current
        # A thread cannot be stopped in the middle of a call, but a sandbox can.
        self._thread.join(None if task is None or (task.isolate and can_isolate()) else 0.5)

    def _serve(self) -> None:
        runner, sandbox = Runner(), None
        while (task := self._tasks.get()) is not None:
            outcome: Result | Exception | None
            try:
                if task.isolate and can_isolate(task.timeout):
                    sandbox = sandbox or Sandbox()
                    outcome = sandbox.run(task, _own_data, lambda: self._wanted)
                else:
                    outcome = runner.run(task, _own_data)
            except SandboxLostError:
                sandbox = outcome = None
            except BaseException as error:  # the driver must hear of it, or it would wait for ever
                outcome = RuntimeError(f"a task was stopped by {error!r}")
            self._current = None
            self._inbox.put((task, outcome))
        if sandbox is not None:
            sandbox.close()
