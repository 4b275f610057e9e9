"""The summary and warnings of `abc_coverage`."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.models.labels import label_of
from compstat_dist.results.table import Row, listed
from compstat_dist.stats.proportions import proportion
from compstat_dist.store.reader import Snapshot

PLOTS = ("ranks", "forest")
_CHANCE = 0.01  # of a warning about a method that is right
_FEW_DRAWS = 20  # among which any rank looks uniform
_FEW_REPLICATES = 50  # with which a coverage has an error of 3 points


def _ranks(snapshot: Snapshot) -> Iterator[tuple[str, np.ndarray]]:
    for name in snapshot.names("ranks"):
        ranks = snapshot.read(f"ranks/{name}")
        for index in np.ndindex(ranks.shape[1:]):
            yield label_of(name, index), ranks[:, *index]


def _verdict(ranks: np.ndarray) -> tuple[float, str]:
    """The p-value of uniform ranks, from tests of their place and their spread; and the fault."""
    from scipy.stats import kstest

    depths = np.abs(2 * ranks - 1)
    place, spread = (float(kstest(values, "uniform").pvalue) for values in (ranks, depths))
    fault = "too narrow" if depths.mean() > 0.5 else "too wide"
    if abs(ranks.mean() - 0.5) > abs(depths.mean() - 0.5):
        fault = "too low" if ranks.mean() > 0.5 else "too high"
    return min(1.0, 2 * min(place, spread)), fault


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    rows = {}
    for label, ranks in _ranks(snapshot):
        hits = np.count_nonzero(np.abs(2 * ranks - 1) <= level)
        error, lower, upper = map(float, proportion(np.array(hits), len(ranks), level))
        rows[label] = {"estimate": hits / len(ranks), "sd": error, "lower": lower, "upper": upper}
        rows[label] |= {"mcse": error, "pvalue": _verdict(ranks)[0]}
    return rows


def warnings(snapshot: Snapshot) -> list[str]:
    if not (count := snapshot.length("replicate_stats/draws")):
        return []
    verdicts = {label: _verdict(ranks) for label, ranks in _ranks(snapshot)}
    found, faults = [], []
    for label, (pvalue, fault) in verdicts.items():
        if pvalue * len(verdicts) < _CHANCE:
            faults.append(f"{fault} for {label} (p = {pvalue:.1g})")
    if faults:
        found.append(
            f"On pseudo-observed data the posterior is {listed(faults)}. Lower the tolerance, or "
            "change the summaries or the adjustment."
        )
    if starved := int((snapshot.read("replicate_stats/draws") < _FEW_DRAWS).sum()):
        found.append(
            f"{starved} of the {count} fits had under {_FEW_DRAWS} draws, which hides faults. "
            "Raise simulations, draws or epsilon."
        )
    if count < _FEW_REPLICATES:
        found.append(f"{count} replicates can show only gross faults. Raise replicates.")
    return found
