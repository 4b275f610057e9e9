"""Reading the stores of the resampling methods, in bounded memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from compstat_dist.stats import ties
from compstat_dist.store.reader import Snapshot

PATH = "replicates/statistic"
_THINNED_VALUES = 2**16  # from which the spread of the replicates is judged


class Replicates:
    """`labels`, `observed` and `tolerance` have an entry an output; none before the first task."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.stored = snapshot.length(PATH)
        self.labels: list[str] = []
        self.observed = self.tolerance = np.empty(0)
        if "original/statistic" not in snapshot:
            return
        self.labels = snapshot.read("original/output").tolist()
        self.observed = snapshot.read("original/statistic")
        some = self.read(1 + self.stored // max(256, _THINNED_VALUES // len(self.labels)))
        self.tolerance = np.array(
            [
                ties.tolerance(values, observed, snapshot.result["resolution"])
                for values, observed in zip(some.T, self.observed, strict=True)
            ]
        )

    def read(self, step: int = 1) -> np.ndarray:
        """Every `step`-th replicate that did not fail, as `(replicates, outputs)`."""
        if not self.stored:
            return np.empty((0, len(self.labels)))
        return _successes(self._snapshot.read(PATH, step))

    def scan(self) -> Iterator[np.ndarray]:
        """Those that did not fail, in pieces."""
        return map(_successes, self._snapshot.scan(PATH) if self.stored else ())

    def subject(self, chosen: Sequence[bool] | np.ndarray) -> str:
        """The chosen outputs, for use in a sentence."""
        if len(self.labels) == 1:
            return "the statistic"
        names = [repr(label) for label, pick in zip(self.labels, chosen, strict=True) if pick]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _successes(values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    failed = np.isnan(values[:, 0])
    return values[~failed] if failed.any() else values


def rounding_warnings(snapshot: Snapshot) -> list[str]:
    if snapshot.result["resolution"] < ties.COARSE:
        return []
    return [
        "The data vary so little for their size and precision that rounding cannot be told from a "
        "real difference, and some distinct replicates may count as ties. Subtract a constant from "
        "the data, and hold them as float64."
    ]
