"""The built-in distances, between summaries that may be learned.

A metric turns raw summaries into *gaps*, their differences from the observed ones, and gaps into
distances. No row's bits depend on the rows that are computed with it.
"""

import hashlib
import math
from dataclasses import field, replace

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.abc.learning import LearnedSummaries, learn, predict
from compstat_dist.methods.abc.row_arithmetic import lengths, robust_scale, times
from compstat_dist.records import UNSET, record

DISTANCES = ("euclidean", "mad", "adaptive", "mahalanobis")


@record
class DistanceMetric:
    observed: np.ndarray
    learned: LearnedSummaries | None = None
    scale: np.ndarray = UNSET  # of each gap
    whiten: np.ndarray = UNSET  # for the Mahalanobis distance
    regions: list[tuple[np.ndarray, float]] = field(default_factory=list)  # past scales and radii


def fit_metric(
    distance: str, observed: np.ndarray, raw: np.ndarray, parameters: np.ndarray | None
) -> tuple[DistanceMetric, np.ndarray]:
    """Fit the metric to a pilot's `raw` summaries, and return it with the pilot's gaps.

    Given the pilot's `parameters`, it learns summaries too.
    """
    metric, usable = DistanceMetric(observed), np.isfinite(raw).all(axis=1)
    needed = 10
    if usable.sum() >= needed and parameters is not None:
        metric.learned, held_out = learn(raw[usable], parameters[usable])
        metric.observed = predict(metric.learned, observed[None])[0]
    gaps = gaps_of(metric, raw)
    if metric.learned is not None:
        gaps[usable] = held_out - metric.observed
        gaps[(raw == observed).all(axis=1)] = 0
    if distance == "mahalanobis":
        needed += 2 * gaps.shape[1]
    if usable.sum() < needed:
        raise InputError(
            f"Only {usable.sum()} of the pilot's {len(raw)} simulations have finite summaries, and "
            f"{needed} are needed. Raise pilot."
        )
    if distance != "euclidean":
        metric.scale = robust_scale(gaps[usable])
    if distance == "mahalanobis":
        metric.scale, metric.whiten = _whitening(gaps[usable])
    return metric, gaps


def _whitening(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sds, and the map to uncorrelated axes. An axis that never varies is left as it is."""
    centred = gaps - gaps.mean(axis=0)
    scale = np.where(np.ptp(gaps, axis=0) > 0, lengths(centred.T) / math.sqrt(len(gaps) - 1), 1.0)
    z = centred / scale
    variances, axes = np.linalg.eigh(z.T @ z / (len(z) - 1))
    return scale, np.array(axes / np.sqrt(np.where(variances > 1e-12, variances, 1)), order="C")


def gaps_of(metric: DistanceMetric, raw: np.ndarray) -> np.ndarray:
    summaries = raw if metric.learned is None else predict(metric.learned, raw)
    with np.errstate(over="ignore"):
        return np.subtract(summaries, metric.observed, order="C")


def measure(metric: DistanceMetric, gaps: np.ndarray, tolerance: float = math.inf) -> np.ndarray:
    """The distances. One within `tolerance` is infinite if an earlier region excludes it."""
    with np.errstate(over="ignore"):
        scaled = gaps if metric.scale is None else gaps / metric.scale
        found = lengths(scaled if metric.whiten is None else times(scaled, metric.whiten))
        if metric.regions:
            near = np.flatnonzero(found <= tolerance)
            for scale, radius in metric.regions:
                found[near[lengths(gaps[near] / scale) > radius]] = math.inf
    return found


def size_of(metric: DistanceMetric) -> float:
    """The size of the numbers whose rounding blurs a distance."""
    scaled = metric.observed / (1 if metric.scale is None else metric.scale)
    stretch = 1.0 if metric.whiten is None else float(np.abs(metric.whiten).max())
    return stretch * float(lengths(scaled[None])[0])


def digest_of(metric: DistanceMetric) -> str:
    """A digest of what was fitted, so that runs can tell whether they measured alike."""
    learned = metric.learned.slopes if metric.learned else None
    fitted = (part for part in (learned, metric.scale, metric.whiten) if part is not None)
    return hashlib.sha256(b"".join(part.tobytes() for part in fitted)).hexdigest()[:24]


def rescaled(metric: DistanceMetric, gaps: np.ndarray, radius: float) -> DistanceMetric:
    """The adaptive distance (Prangle, 2017): scaled by the spread of `gaps`, and confined to the
    old `radius`, so that acceptance regions stay nested.
    """
    gaps = gaps[np.isfinite(gaps).all(axis=1)]
    scale = robust_scale(gaps, metric.scale) if len(gaps) else metric.scale
    return replace(metric, scale=scale, regions=[*metric.regions, (metric.scale, radius)])
