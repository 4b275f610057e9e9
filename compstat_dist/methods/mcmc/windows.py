"""The windows of warm-up, after each of which the kernels are tuned.

| Kind | What it learns |
|---|---|
| "axes" | The length of each coordinate's axis, by each chain on its own |
| "search" | Where the posterior is, and roughly its shape |
| "covariance" | The proposals' covariance, or the mass matrix |
| "step_size" | The final step size |

Only tunings are pooled between chains. No chain is dropped or reset to another's position, so
chains that disagree go on disagreeing until their own moves join them. Unless the user fixed its
length, warm-up repeats a window through which chains are still climbing.
"""

from typing import NamedTuple

import numpy as np

_PERCENTAGES = (
    ("axes", 16),
    *(("search", percent) for percent in (6, 6, 6, 6)),
    *(("covariance", percent) for percent in (6, 10, 14, 20)),
    ("step_size", 10),
)
# NUTS alone learns much from few draws, and its last metric from as many as it can have.
_NUTS_PERCENTAGES = (
    ("axes", 14),
    *(("search", percent) for percent in (10, 10)),
    *(("covariance", percent) for percent in (16, 40)),
    ("step_size", 10),
)
_SHORTEST = 20  # iterations; a shorter window joins the next of its kind
SEARCHING = ("axes", "search")
FINAL_WINDOWS = ("step_size", "sample")  # by which no chain should be far out
_REPEATS = {"search": 4, "covariance": 4}  # the most of one window


class Window(NamedTuple):
    kind: str
    iterations: range
    repeats: int = 0  # that it may have

    def delayed(self, delay: int) -> "Window":
        own = self.iterations
        return self._replace(iterations=range(own.start + delay, own.stop + delay))


def schedule(warmup: int, nuts: bool = False) -> list[Window]:
    """The windows of a warm-up of that many iterations, for a sweep or for `nuts` alone."""
    percentages = _NUTS_PERCENTAGES if nuts else _PERCENTAGES
    repeats = _REPEATS | {"axes": 4 * nuts}
    windows, start, reached = [], 0, 0
    following = [kind for kind, _ in percentages[1:]] + [""]
    for (kind, percent), after in zip(percentages, following, strict=True):
        reached += percent
        stop = warmup * reached // 100
        if stop - start >= (_SHORTEST if after == kind else 1):
            windows.append(Window(kind, range(start, stop), repeats.get(kind, 0)))
            start = stop
    return windows


def lowest_settled(log_densities: np.ndarray, size: int) -> float:
    """The log density below which a chain is far under the best, and so has not settled.

    The margin is a rule of thumb: at rest, a chain is about `size / 2` below the mode.
    """
    return log_densities.max() - (10 + 2 * size)


def is_climbing(log_density: np.ndarray, size: int) -> bool:
    """Whether most chains, or most of those far below the best, rose by more than noise.

    `log_density` is by snapshot and chain. At rest, its variance is about half the dimension.
    """
    third = -(-len(log_density) // 3)
    early, late = log_density[:third].mean(axis=0), log_density[-third:].mean(axis=0)
    groups = late - early, (late - early)[late < lowest_settled(late, size)]
    return any(np.median(g) > 0.5 + 3 * (size / len(g)) ** 0.5 for g in groups if len(g))
