"""The windows of warm-up.

"reach" and "search" find the posterior and its axes, "shape" its covariance, and "scale" the final
step size. Only proposals are pooled between them. No chain is ever moved, restarted or dropped, so
chains that disagree go on disagreeing until a valid step joins them.
"""

from typing import NamedTuple

_PERCENTAGES = (
    ("reach", 16),
    *(("search", percent) for percent in (6, 6, 6, 6)),
    *(("shape", percent) for percent in (6, 10, 14, 20)),
    ("scale", 10),
)
_SHORTEST = 20  # iterations; a shorter window joins the next of its kind
SEARCHING = ("reach", "search")


class Window(NamedTuple):
    kind: str
    iterations: range


def schedule(warmup: int) -> list[Window]:
    windows, start, reached = [], 0, 0
    following = [kind for kind, _ in _PERCENTAGES[1:]] + [""]
    for (kind, percent), after in zip(_PERCENTAGES, following, strict=True):
        reached += percent
        stop = warmup * reached // 100
        if stop - start >= (_SHORTEST if after == kind else 1):
            windows.append(Window(kind, range(start, stop)))
            start = stop
    return windows
