"""Warnings about a posterior whose mean rests on rare draws, or that floats cannot hold."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.elements import read_thinned
from compstat_dist.results.seams import seam_warnings
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

FEW = 10  # effective draws, on which a variance may not rest
SKEWED = 9  # a kurtosis, that of the exponential, up to which a sample is merely small
_AT_EDGE = 0.01  # of the draws
FEW_KEPT = 100  # draws, which leave only 2.5 beyond each end of a 95% interval
SMALLEST, _LARGEST = 1e-300, 1e300  # near the ends of the floats


@dataclass
class Extremes:
    """The elements to warn of, by their labels.

    A variance rests on about the effective number of draws over the kurtosis. Where those are few,
    the mean's error is far from normal, and a run that has met none of the rare draws understates
    it.
    """

    rare: dict[str, float] = field(default_factory=dict)  # the draws that the variance rests on
    at_edge: list[str] = field(default_factory=list)

    def add(self, labels: list[str], columns: np.ndarray, effective: np.ndarray | float) -> None:
        """Check `(draw, element)` values, which are worth so many `effective` draws."""
        if columns.dtype.kind != "f":
            return
        self.at_edge += [labels[j] for j in np.flatnonzero(_is_at_edge(columns))]
        kurtosis = _kurtosis(columns)
        resting = effective / kurtosis
        for j in np.flatnonzero((kurtosis > SKEWED) & (resting < FEW)):
            self.rare[labels[j]] = max(1.0, resting[j])

    def warnings(self, longer: str) -> Iterator[str]:
        """`longer` says how to get more draws."""
        if rare := self.rare:
            yield (
                f"The mean and sd of {listed(sorted(rare, key=rare.__getitem__))} rest on as few "
                f"as {min(rare.values()):.0f} extreme draws, so they may be off by far more than "
                f"mcse says. The interval is sound. {longer}, or summarise a logarithm from "
                "`derived`."
            )
        if self.at_edge:
            yield (
                f"Many draws of {listed(self.at_edge)} lie at the edge of what floating point can "
                "hold, and the model sees them rounded to that edge. That may bias the result, "
                "above all if the model takes their logarithm. Use a prior with less mass at its "
                "ends."
            )


def extreme_warnings(
    snapshot: Snapshot, effective: Mapping[str, float] | float, longer: str
) -> Iterator[str]:
    """`effective` is the effective number of draws, perhaps by label; `longer` adds more."""
    found = Extremes()
    for name in snapshot.names("posterior"):
        draws = read_thinned(snapshot, f"posterior/{name}")
        if draws.dtype.kind != "f" or not draws.size:
            continue
        columns = draws.reshape(math.prod(draws.shape[:2]), -1)
        labels = labels_at(name, snapshot.keys(f"posterior/{name}"), range(columns.shape[1]))
        if isinstance(effective, Mapping):
            found.add(labels, columns, np.array([effective.get(n, math.nan) for n in labels]))
        else:
            found.add(labels, columns, effective)
    yield from found.warnings(longer)
    yield from seam_warnings(snapshot)


def _kurtosis(columns: np.ndarray) -> np.ndarray:
    """NaN for a column that is constant or not finite; 3 for one that only says yes or no."""
    with np.errstate(all="ignore"):
        scaled = columns / abs(columns).max(axis=0)
        scaled -= scaled.mean(axis=0)
        squares = np.square(scaled / abs(scaled).max(axis=0))
        kurtosis = np.square(squares).mean(axis=0) / squares.mean(axis=0) ** 2
    return np.where(
        (columns == columns.round()).all(axis=0) & (np.ptp(columns, 0) <= 1), 3, kurtosis
    )


def _is_at_edge(columns: np.ndarray) -> np.ndarray:
    """Whether many values underflow, nearly overflow, or are the last float before a bound."""
    sizes = abs(columns)
    edge = ((sizes > 0) & (sizes < SMALLEST)) | ((sizes > _LARGEST) & (sizes < np.inf))
    for end, outwards in ((columns.min(axis=0), -np.inf), (columns.max(axis=0), np.inf)):
        edge |= (columns == end) & _is_before_bound(end, outwards)
    return (edge.mean(axis=0) > _AT_EDGE) & (np.ptp(columns, axis=0) > 0)


def _is_before_bound(ends: np.ndarray, outwards: float) -> np.ndarray:
    """Whether the next float is a round number, as a bound is."""
    with np.errstate(over="ignore", invalid="ignore"):
        bounds = np.nextafter(ends, outwards)
        return (bounds == bounds.astype(np.float32)) & np.isfinite(ends * bounds)


def may_be_at_edge(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether elements that range so far may be at the edge, other than by underflow."""
    if low.dtype.kind != "f":
        return np.zeros(len(low), bool)
    huge = np.maximum(-low, high).astype(float) > _LARGEST
    return huge | _is_before_bound(low, -np.inf) | _is_before_bound(high, np.inf)


def rejection_warnings(snapshot: Snapshot, kept: int) -> list[str]:
    """For `kept` independent draws: that they are too few, or else `extreme_warnings`."""
    if 0 < kept < FEW_KEPT:
        return [f"Only {kept} draws were kept, so the intervals are rough. Ask for more."]
    return list(extreme_warnings(snapshot, kept, "Raise draws"))
