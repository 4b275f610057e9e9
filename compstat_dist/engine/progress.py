"""The rate of a run, its time left, and the bar that shows them."""

import sys
import time
from collections import deque
from typing import Any

from compstat_dist.inference.method import Progress
from compstat_dist.store.status import describe_progress

_RATE_SECONDS = 30.0  # the rate is measured over about this long
_QUIET_SECONDS = 0.3  # a run shorter than this shows no bar


class Meter:
    def __init__(self, name: str, start: Progress, show: bool | None) -> None:
        self._name = name
        self._show = _is_interactive() if show is None else show
        self._began = time.monotonic()
        self._history = deque([(self._began, start.done)])
        self._latest = start
        self._bar: Any = None

    @property
    def rate(self) -> float | None:
        """Units a second, once there are any."""
        since, before = self._history[0]
        gained = self._latest.done - before
        return gained / (time.monotonic() - since) if gained > 0 else None

    @property
    def seconds_left(self) -> float | None:
        rate = self.rate
        return None if rate is None else max(0, self._latest.total - self._latest.done) / rate

    def update(self, progress: Progress, phase: str) -> None:
        now = time.monotonic()
        if progress.done != self._latest.done:
            self._history.append((now, progress.done))
            while len(self._history) > 8 and now - self._history[1][0] > _RATE_SECONDS:
                self._history.popleft()
        self._latest = progress
        if self._show and now - self._began > _QUIET_SECONDS:
            self._bar = self._bar or _open_bar()
            self._bar.update(
                self._bar.task_ids[0],
                description=f"{self._name}{f' ({phase})' if phase else ''}",
                completed=progress.done,
                total=progress.total,
                detail=describe_progress(*progress, self.rate, self.seconds_left),
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def _is_interactive() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def _open_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    # A notebook draws a terminal's bar well enough, where rich's own way would need ipywidgets.
    console = Console(stderr=True, force_jupyter=False, force_terminal=_in_notebook() or None)
    bar = Bar(
        TextColumn("{task.description}"),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[detail]}"),
        console=console,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=not _in_notebook(),
    )
    bar.add_task("", detail="")
    bar.start()
    return bar
