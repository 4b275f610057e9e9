"""The plot of held-out predictions."""

from collections import Counter
from typing import Any

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    Figure,
    colour_bar,
    grid,
    heading,
    single,
)
from compstat_dist.results.plots.marks import (
    dots,
)
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.text import text

_CLASSES = 30  # the most whose table can be read
_DOTS, _COUNTED = 10_000, 2**18  # predictions that are drawn, and that are counted at once


def predictions(subject: Subject, figure: Figure) -> None:
    """Observed against predicted values; for classes, the confusion matrix."""
    snapshot = subject.snapshot
    kept, observed = (snapshot.read(f"observed_data/{name}") for name in ("row", "y"))

    def pairs(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted, rows = (snapshot.take(f"predictions/{n}", places) for n in ("prediction", "row"))
        return predicted, observed[np.searchsorted(kept, rows)]

    x, y = pairs(subject.places("predictions", _DOTS))
    scored = "predictions/correct" in snapshot or "predictions/class" in snapshot
    if not (scored or _are_classes(x, observed)):
        axes = single(figure, "Held-out predictions", "predicted", "observed")
        dots(axes, x, y, label="held-out row")
        ticks.suit(axes.yaxis, y)
        middle = (float(np.median(y.astype(float))),) * 2
        axes.axline(middle, slope=1, color="black", linewidth=1, label="perfect prediction")
        return
    counts: Counter[tuple[Any, Any]] = Counter()
    for start in range(0, length := snapshot.length("predictions/row"), _COUNTED):
        x, y = pairs(np.arange(start, min(length, start + _COUNTED)))
        counts.update(zip(y.tolist(), x.tolist(), strict=True))
    repeated = f"Counts add up to {length:,} predictions of {len(kept):,} rows"
    heading(figure, "Confusion matrix of held-out predictions", repeated * (length != len(kept)))
    _confusion(figure, *_table(counts))


def _are_classes(predicted: np.ndarray, observed: np.ndarray) -> bool:
    """Numbers are, if they have few values and no other is ever predicted."""
    if not {predicted.dtype.kind, observed.dtype.kind} <= set("iufb"):
        return True
    values = np.unique(observed)
    return len(values) <= _CLASSES and bool(np.isin(predicted, values).all())


def _table(counts: Counter[tuple[Any, Any]]) -> tuple[list[Any], np.ndarray]:
    """The classes, and the counts by observed and predicted class. The rarest may be joined."""
    totals: Counter[Any] = Counter()
    for (observed, _), count in counts.items():
        totals[observed] += count
    totals.update({predicted: 0 for _, predicted in counts})
    kept = len(totals) if len(totals) <= _CLASSES else _CLASSES - 1
    classes = sorted(dict(totals.most_common(kept)), key=lambda one: (isinstance(one, str), one))
    places = {name: place for place, name in enumerate(classes)}
    classes = [f"{one:.15g}" if isinstance(one, float) else one for one in classes]
    classes += [f"{len(totals) - kept:,} others"] * (kept < len(totals))
    table = np.zeros((len(classes), len(classes)), int)
    for (observed, predicted), count in counts.items():
        table[places.get(observed, -1), places.get(predicted, -1)] += count
    return classes, table


def _confusion(figure: Figure, classes: list[Any], table: np.ndarray) -> None:
    """Cells are shaded by their share of the row, so that a rare class shows too."""
    names = ticks.LETTER * max(len(text(name)) for name in classes)
    cell = max(0.3, 2.6 / len(classes), 0.08 + ticks.LETTER * len(f"{table.max():,}"))
    side, turned = cell * len(classes), names > cell
    ((axes,),) = grid(figure, 1, 1, (side + names + 1.7, side + 0.4 + names * turned))
    shares = table / np.maximum(1, table.sum(axis=1, keepdims=True))
    image = axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), count in np.ndenumerate(table):
        color = "white" if shares[row, column] > 0.6 else "black" if count else "0.5"
        style = {"ha": "center", "va": "center", "fontsize": ticks.SIZE, "in_layout": False}
        axes.text(column, row, f"{count:,}", color=color, **style)
    ticks.categories(axes.xaxis, classes, rotation=90 * turned)
    ticks.categories(axes.yaxis, classes)
    axes.set(xlabel="predicted class", ylabel="observed class")
    colour_bar(figure, image, [axes], "share of the observed class")


KINDS = {"predictions": (predictions, ("predictions",))}
