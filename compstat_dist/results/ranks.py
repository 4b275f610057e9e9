"""The ranks of true values among posterior draws, by which a fit's calibration is checked.

They are stored as shares from 0 to 1, with ties and steps smoothed at random, so that those of a
right posterior are exactly uniform.
"""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.families import is_study, summary_module
from compstat_dist.results.supports import described
from compstat_dist.results.table import Row
from compstat_dist.stats.proportions import proportion
from compstat_dist.store.reader import Snapshot

FALSE_ALARM = 0.01  # the chance of a warning about a fit that is right
FEW_DRAWS = 20  # among which any rank looks uniform
_FEW_REPLICATES = 50  # with which a coverage has an error of 3 points


def stored_ranks(snapshot: Snapshot) -> Iterator[tuple[str, np.ndarray]]:
    """Each element's label, and its rank in every replicate."""
    if is_study(snapshot):
        arrays = summary_module(snapshot).ranks(snapshot)
    else:
        paths = {name: f"ranks/{name}" for name in snapshot.names("ranks")}
        arrays = ((name, snapshot.keys(path), snapshot.read(path)) for name, path in paths.items())
    matrices = described(snapshot.attributes, "correlations")  # whose diagonals are constant
    for name, keys, ranks in arrays:
        places = np.arange(math.prod(ranks.shape[1:]))
        columns = ranks.reshape(len(ranks), len(places)).T
        places = places[places % (len(keys[0]) + 1) > 0] if name in matrices else places
        yield from zip(labels_at(name, keys, places), columns[places], strict=True)


def depths(ranks: np.ndarray) -> np.ndarray:
    """The level of the narrowest central interval that holds the true value."""
    return np.abs(2 * ranks - 1)


def coverage(ranks: np.ndarray, level: float) -> Row:
    """The share of central intervals of that `level` that hold the true value."""
    hits = np.count_nonzero(depths(ranks) <= level)
    error, lower, upper = map(float, proportion(np.array(hits), len(ranks), level))
    ends = {"lower": lower, "upper": upper}
    return {"estimate": hits / len(ranks), "sd": error, **ends, "mcse": error}


def fault_of(ranks: np.ndarray) -> str:
    """What is most wrong with a posterior whose ranks are not uniform."""
    depth = depths(ranks).mean()
    if abs(ranks.mean() - 0.5) > abs(depth - 0.5):
        return "too low" if ranks.mean() > 0.5 else "too high"
    return "too narrow" if depth > 0.5 else "too wide"


def few_replicates(count: int) -> list[str]:
    sentence = f"{count} replicates can show only gross faults. Raise replicates."
    return [sentence] * (count < _FEW_REPLICATES)
