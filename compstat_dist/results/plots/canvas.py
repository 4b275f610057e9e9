"""Panels, colours and marks that the plots share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

Axes: TypeAlias = Any
Figure: TypeAlias = Any
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"  # apart for colour-blind readers too
PANELS = 12  # unless the user names more
MOST_PANELS = 100
_LONGEST_NAME = 32


def text(label: object) -> str:
    """A user's name, short enough to fit, and not taken for mathematics."""
    name = " ".join(str(label).split())
    name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"
    return name.replace("$", r"\$")


def grid(figure: Figure, rows: int, columns: int, size: tuple[float, float], **shared: Any) -> Any:
    """Axes by row and column, each of about `size` inches."""
    figure.set_size_inches(max(6.4, columns * size[0]), rows * size[1] + 0.5)
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for one in axes.flat:
        one.spines[["top", "right"]].set_visible(False)
        one.tick_params(labelsize=8)
        one.locator_params(nbins=5)
    return axes


def single(figure: Figure, title: str, x: str, y: str) -> Axes:
    ((axes,),) = grid(figure, 1, 1, (7, 3.7))
    figure.suptitle(title)
    axes.set(xlabel=x, ylabel=y)
    return axes


def first(
    figure: Figure,
    title: str,
    labels: Iterable[str],
    most: int,
    named: bool,
    which: str = "first {}",
) -> list[str]:
    """The labels that get a panel. The title says if some do not."""
    labels = list(labels)
    shown = labels[: max(most, MOST_PANELS * named)]
    if len(shown) < len(labels):
        title += f"\nThe {which.format(len(shown))} of {len(labels):,}; var_names picks others"
    figure.suptitle(title, fontsize=11)
    return shown


def panels(figure: Figure, labels: Sequence[str], wide: bool = False) -> dict[str, Axes]:
    """A panel under each label."""
    count = len(labels)
    columns = 1 + (count > 4) if wide else min(count, 2 if count == 4 else 3 + (count > 12))
    size = (8 if columns == 1 else 5, 2.2) if wide else (3.2, 2.2)
    axes = grid(figure, -(-count // columns), columns, (7, 3.7) if count == 1 else size).ravel()
    for unused in axes[count:]:
        unused.remove()
    for label, one in zip(labels, axes, strict=False):
        one.set_title(text(label), fontsize=10)
    return dict(zip(labels, axes, strict=False))


def legend(figure: Figure) -> None:
    """One for all panels, below them."""
    marks = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if marks:
        place = {"loc": "outside lower center", "ncols": 4, "frameon": False, "fontsize": 9}
        figure.legend(marks.values(), marks.keys(), **place)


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


def edges(values: np.ndarray) -> np.ndarray:
    """The edges of a histogram's bins. Values on a lattice get whole numbers of its steps."""
    (low, high), values = span(values), finite(values)
    count = int(np.clip(2 * len(values) ** (1 / 3), 10, 60))
    gaps = np.diff(np.unique(values[(low <= values) & (values <= high)]))
    gaps = gaps[gaps > 1e-9 * (high - low)]
    if 0 < len(gaps) < 1000 and np.allclose(steps := gaps / gaps.min(), steps.round(), 0, 1e-4):
        width = gaps.min() * math.ceil((high - low) / gaps.min() / count)
        start = values[values >= low].min() - gaps.min() / 2
        return start + width * np.arange(math.ceil((high - start) / width) + 1)
    return np.linspace(low, high, count + 1)


def density(axes: Axes, values: np.ndarray, bins: np.ndarray, **style: Any) -> None:
    """A histogram, scaled by all the values, so that those beyond the `bins` count too."""
    values = finite(values)
    heights = np.histogram(values, bins)[0] / np.diff(bins) / max(1, len(values))
    axes.stairs(heights, bins, **{"fill": True, "color": BLUE, "alpha": 0.55} | style)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def mark(axes: Axes, place: float, label: str, **style: Any) -> None:
    if math.isfinite(place):
        axes.axvline(place, label=label, **{"color": ORANGE, "linewidth": 1.5} | style)


def band(
    axes: Axes, x: np.ndarray, middle: np.ndarray, margin: np.ndarray, label: str, color: str = BLUE
) -> None:
    axes.plot(x, middle, "-" if len(x) > 1 else "o", color=color, linewidth=1.2, label=label)
    axes.fill_between(x, middle - margin, middle + margin, color=color, alpha=0.25, linewidth=0)


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """The more there are, the smaller and fainter."""
    crowd = min(1.0, (200 / max(1, x.size)) ** 0.4)
    own = {"markersize": 1 + 4 * crowd, "alpha": 0.1 + 0.7 * crowd, "markeredgewidth": 0}
    axes.plot(x.ravel(), y.ravel(), "o", **own | {"color": BLUE, "rasterized": True} | style)
