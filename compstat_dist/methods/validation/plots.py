"""The plot of held-out predictions."""

import numpy as np

from compstat_dist.results.plots.canvas import (
    ORANGE,
    Figure,
    dots,
    single,
    text,
)
from compstat_dist.results.plots.subject import Subject

_CLASSES = 20  # the most whose table can be read


def predictions(subject: Subject, figure: Figure) -> None:
    snapshot = subject.snapshot
    places = subject.places("predictions", 10_000)
    predicted, rows = (snapshot.take(f"predictions/{n}", places) for n in ("prediction", "row"))
    kept, observed = (snapshot.read(f"observed_data/{name}") for name in ("row", "y"))
    observed = observed[np.searchsorted(kept, rows)]
    axes = single(figure, "Held-out predictions", "predicted", "observed")
    if predicted.dtype.kind == "f" and "predictions/correct" not in snapshot:
        dots(axes, predicted, observed)
        middle = float(np.median(observed))
        axes.axline((middle, middle), slope=1, color=ORANGE, linewidth=1)
        return
    classes, codes = np.unique([predicted.ravel(), observed.ravel()], return_inverse=True)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(codes.reshape(2, -1)[::-1]), 1)
    figure.colorbar(axes.imshow(counts / counts.sum(), "Blues", vmin=0), label="share")
    if len(classes) <= _CLASSES:
        axes.set_xticks(range(len(classes)), map(text, classes), rotation=90 * (len(classes) > 5))
        axes.set_yticks(range(len(classes)), map(text, classes))


KINDS = {"predictions": (predictions, ("predictions",))}
