"""Colours, and the marks that the plots share.

The colours are apart for colour-blind readers. Marks that differ in meaning also differ in shape,
dashes or lightness, so that they are apart in grey.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import Axes, name_x

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"
SERIES = (BLUE, "#e69f00", "#000000", "#56b4e9", "#009e73", "#cc79a7")
OBSERVED = {"color": "black", "marker": "D", "label": "observed"}
Z95 = 1.96  # sds on each side of a normal 95% interval


def finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def span(values: np.ndarray) -> tuple[float, float]:
    """A range that holds nearly all of the values, however heavy their tails."""
    if not len(values := finite(values)):
        return 0.0, 1.0
    least, low, high, most = np.quantile(values, [0, 0.005, 0.995, 1])
    margin = (high - low) / 3 or math.inf
    low, high = max(least, low - margin), min(most, high + margin)
    if high - low > max(1e-12 * abs(low), 1e-300):
        return low, high
    return low - (abs(low) or 1) / 2, low + (abs(low) or 1) / 2


def edges(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """The edges of equal bins, for a histogram of these values or of `size` like them.

    Values on a lattice get whole numbers of its steps.
    """
    (low, high), values = span(values), finite(values)
    count = int(np.clip(2 * (size or len(values)) ** (1 / 3), 10, 60))
    distinct = np.unique(values[(low <= values) & (values <= high)])
    if len(distinct) == 1 and abs(distinct[0]) < 1e9 and ticks.are_whole(distinct):
        return distinct[0] + np.arange(-1.5, 2)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-9 * (high - low)]
    if 0 < len(gaps) < 1000 and np.allclose(steps := gaps / gaps.min(), steps.round(), 0, 1e-4):
        width = gaps.min() * math.ceil((high - low) / gaps.min() / max(count, 25))
        start = values[values >= low].min() - gaps.min() / 2
        return start + width * np.arange(math.ceil((high - start) / width) + 1)
    return np.linspace(low, high, count + 1)


def density(axes: Axes, values: np.ndarray, bins: np.ndarray, **style: Any) -> None:
    """A histogram, scaled by all the values, so that those beyond the `bins` count too."""
    values = finite(values)
    heights = np.histogram(values, bins)[0] / np.diff(bins) / max(1, len(values))
    axes.stairs(heights, bins, **{"fill": True, "color": BLUE, "alpha": 0.5} | style)


def histogram(axes: Axes, values: np.ndarray, name: str, **style: Any) -> None:
    """The distribution of one quantity, on labelled axes."""
    density(axes, values, bins := edges(values), **style)
    name_x(axes, name)
    axes.set_ylabel("density")
    if not np.isfinite(values).any():
        remark(axes, "no finite values")
    elif ticks.are_whole(values):
        ticks.counts(axes.xaxis)
        axes.set_ylabel("probability" if bins[1] - bins[0] == 1 else "density")


def remark(axes: Axes, words: str) -> None:
    """Say why a panel is empty."""
    axes.text(0.5, 0.5, words, ha="center", fontsize=ticks.SIZE, transform=axes.transAxes)


def mark(axes: Axes, place: float, label: str, **style: Any) -> None:
    if math.isfinite(place):
        axes.axvline(place, label=label, **{"color": "black", "linewidth": 1.4} | style)


def band(
    axes: Axes,
    x: np.ndarray,
    middle: np.ndarray,
    ends: tuple[np.ndarray, np.ndarray],
    label: str,
    color: str = BLUE,
) -> None:
    """A curve between its lower and upper `ends`."""
    if len(x) == 1:
        axes.vlines(x, *ends, color=color)
    axes.fill_between(x, *ends, color=color, alpha=0.25, linewidth=0, label=label)
    axes.plot(x, middle, "-" if len(x) > 1 else "o", color=color, linewidth=1.1, label=label)


def around(middle: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of normal 95% intervals."""
    return middle - Z95 * sd, middle + Z95 * sd


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """The more there are, the smaller and fainter."""
    crowd = min(1.0, (200 / max(1, x.size)) ** 0.4)
    own: dict[str, Any] = {"markersize": 1 + 3 * crowd, "alpha": 0.1 + 0.7 * crowd, "mew": 0}
    own |= {"color": BLUE, "marker": "o", "linestyle": "", "rasterized": x.size > 1000}
    axes.plot(x.ravel(), y.ravel(), **own | style)
