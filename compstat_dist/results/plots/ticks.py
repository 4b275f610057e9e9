"""Ticks that can be read as they stand: no offsets, no overlaps, and no half counts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker

from compstat_dist.results.plots.text import texts

SIZE = 8  # of a tick's label, in points
LETTER = 0.6 * SIZE / 72  # about the width of one of its characters, in inches
_DECADES = 2.5  # below which a logarithmic axis also has ticks at 2 and 5


class _Spaced(ticker.MaxNLocator):
    """Leaves out ticks of a horizontal axis whose labels would run together."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        ticks, axes = np.asarray(super().__call__()), axis.axes
        low, high = sorted(axes.get_xlim())
        if axis is not axes.xaxis or len(seen := ticks[(low <= ticks) & (ticks <= high)]) < 2:
            return ticks
        letters = 1.5 + max(map(len, axis.get_major_formatter().format_ticks(seen)))
        gap = axes.bbox.width / axes.figure.dpi * (seen[1] - seen[0]) / (high - low)
        return seen[:: math.ceil(letters * LETTER / gap)] if gap > 0 else ticks


class _Plain(ticker.ScalarFormatter):
    """Writes a common factor as a power of ten."""

    def get_offset(self) -> str:
        power = super().get_offset().partition("e")[2].replace("−", "-")
        return power and rf"$\times10^{{{power}}}$"


def numbers(axis: Any) -> None:
    axis.set_major_locator(_Spaced(5, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(_Plain(useOffset=False, useMathText=False, usetex=False))
    axis.set_tick_params(which="both", labelsize=SIZE)
    axis.get_offset_text().set_fontsize(SIZE)


def counts(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def suit(axis: Any, values: np.ndarray) -> None:
    """Ticks for dates, or for whole numbers, if that is what the `values` are."""
    if values.dtype.kind == "M":
        axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, usetex=False))
    elif are_whole(values):
        counts(axis)


def are_whole(values: np.ndarray) -> bool:
    return bool((values[np.isfinite(values)] % 1 == 0).all())


def categories(axis: Any, names: Sequence[object], most: int | None = None, **style: Any) -> None:
    """A name at each of 0, 1, 2, …; or at evenly spaced ones, if there are over `most`."""
    step = -(-len(names) // most) if most else 1
    axis.set_ticks(range(0, len(names), step), texts(names[::step]), **style)


def logarithmic(axis: Any, values: np.ndarray) -> None:
    """A logarithmic scale for these positive `values`, unless they are within a factor of 5."""
    if len(values) and (decades := np.ptp(np.log10(values))) > math.log10(5):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_minor_formatter(ticker.NullFormatter())
        if decades < _DECADES:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 1.5 else (1, 3)))
            axis.set_major_formatter("{x:g}")
