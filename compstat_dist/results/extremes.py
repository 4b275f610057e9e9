"""Warnings about a posterior whose mean rests on rare draws, or that floats cannot hold."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.elements import read_thinned
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_FEW = 10  # effective draws, on which a variance may not rest
_SKEWED = 9  # a kurtosis, that of the exponential, up to which a sample is merely small
_AT_EDGE = 0.01  # of the draws
FEW_KEPT = 100  # draws, which leave only 2.5 beyond each end of a 95% interval
_SMALLEST, _LARGEST = 1e-300, 1e300  # near the ends of the floats


def extreme_warnings(
    snapshot: Snapshot, effective: Mapping[str, float] | float, longer: str
) -> Iterator[str]:
    """`effective` is the effective number of draws, perhaps by label; `longer` adds more.

    A variance rests on about that number over the kurtosis. Where those are few, the mean's
    error is far from normal, and a run that has met none of the rare draws understates it.
    """
    rare: dict[str, float] = {}
    at_edge: list[str] = []
    for name in snapshot.names("posterior"):
        draws = read_thinned(snapshot, f"posterior/{name}")
        if draws.dtype.kind != "f" or not draws.size:
            continue
        columns = draws.reshape(math.prod(draws.shape[:2]), -1)
        labels = labels_at(name, draws.shape[2:], range(columns.shape[1]))
        at_edge += [labels[j] for j in np.flatnonzero(_is_at_edge(columns))]
        kurtosis = _kurtosis(columns)
        for j in np.flatnonzero(kurtosis > _SKEWED):
            size = (
                effective.get(labels[j], math.nan) if isinstance(effective, Mapping) else effective
            )
            if size / kurtosis[j] < _FEW:
                rare[labels[j]] = max(1.0, size / kurtosis[j])
    if rare:
        yield (
            f"The mean and sd of {listed(sorted(rare, key=rare.__getitem__))} rest on as few as "
            f"{min(rare.values()):.0f} extreme draws, so they may be off by far more than mcse "
            f"says. The interval is sound. {longer}, or summarise a logarithm from `derived`."
        )
    if at_edge:
        yield (
            f"Many draws of {listed(at_edge)} lie at the edge of what floating point can hold, and "
            "the model sees them rounded to that edge. That may bias the result, above all if the "
            "model takes their logarithm. Use a prior with less mass at its ends."
        )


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
    edge = ((sizes > 0) & (sizes < _SMALLEST)) | ((sizes > _LARGEST) & (sizes < np.inf))
    with np.errstate(over="ignore", invalid="ignore"):
        for end, outwards in ((columns.min(axis=0), -np.inf), (columns.max(axis=0), np.inf)):
            bound = np.nextafter(end, outwards)
            edge |= (
                (columns == end) & (bound == bound.astype(np.float32)) & np.isfinite(end * bound)
            )
    return (edge.mean(axis=0) > _AT_EDGE) & (np.ptp(columns, axis=0) > 0)


def rejection_warnings(snapshot: Snapshot, kept: int) -> list[str]:
    """For `kept` independent draws: that they are too few, or else `extreme_warnings`."""
    if 0 < kept < FEW_KEPT:
        return [f"Only {kept} draws were kept, so the intervals are rough. Ask for more."]
    return list(extreme_warnings(snapshot, kept, "Raise draws"))
