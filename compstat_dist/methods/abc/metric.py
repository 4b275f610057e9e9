"""The built-in distances, between summaries that may be learned.

A *metric* is a dict of arrays. It turns raw summaries into `gaps` from the observed ones, and
gaps into distances. No row's bits depend on the rows that are computed with it.
"""

import hashlib
import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.abc.learning import learn, predict
from compstat_dist.stats.rows import lengths, robust_scale, times

Metric = dict[str, Any]
DISTANCES = ("euclidean", "mad", "adaptive", "mahalanobis")


def plain_metric(observed: np.ndarray) -> Metric:
    return {"observed": observed, "learned": None, "scale": None, "whiten": None, "regions": []}


def fit_metric(
    distance: str, observed: np.ndarray, raw: np.ndarray, parameters: np.ndarray | None
) -> tuple[Metric, np.ndarray]:
    """From a pilot's `raw` summaries, learning if given its `parameters`; and the pilot's gaps."""
    metric, usable = plain_metric(observed), np.isfinite(raw).all(axis=1)
    needed = 10
    if usable.sum() >= needed and parameters is not None:
        metric["learned"], held_out = learn(raw[usable], parameters[usable])
        metric["observed"] = predict(metric["learned"], observed[None])[0]
    gaps = gaps_of(metric, raw)
    if metric["learned"] is not None:
        gaps[usable] = held_out - metric["observed"]
        gaps[(raw == observed).all(axis=1)] = 0
    if distance == "mahalanobis":
        needed += 2 * gaps.shape[1]
    if usable.sum() < needed:
        raise InputError(
            f"Only {usable.sum()} of the pilot's {len(raw)} simulations have finite summaries, and "
            f"{needed} are needed. Raise pilot."
        )
    if distance != "euclidean":
        metric["scale"] = robust_scale(gaps[usable])
    if distance == "mahalanobis":
        metric["scale"], metric["whiten"] = _whitening(gaps[usable])
    return metric, gaps


def _whitening(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sds, and the map to uncorrelated axes. An axis that never varies is left as it is."""
    centred = gaps - gaps.mean(axis=0)
    scale = np.where(np.ptp(gaps, axis=0) > 0, lengths(centred.T) / math.sqrt(len(gaps) - 1), 1.0)
    z = centred / scale
    variances, axes = np.linalg.eigh(z.T @ z / (len(z) - 1))
    return scale, np.array(axes / np.sqrt(np.where(variances > 1e-12, variances, 1)), order="C")


def gaps_of(metric: Metric, raw: np.ndarray) -> np.ndarray:
    summaries = raw if metric["learned"] is None else predict(metric["learned"], raw)
    with np.errstate(over="ignore"):
        return np.subtract(summaries, metric["observed"], order="C")


def measure(metric: Metric, gaps: np.ndarray, reach: float = math.inf) -> np.ndarray:
    """The distances. One within `reach` is infinite if an earlier scale's region excludes it."""
    with np.errstate(over="ignore"):
        scaled = gaps if metric["scale"] is None else gaps / metric["scale"]
        found = lengths(scaled if metric["whiten"] is None else times(scaled, metric["whiten"]))
        if metric["regions"]:
            near = np.flatnonzero(found <= reach)
            for scale, radius in metric["regions"]:
                found[near[lengths(gaps[near] / scale) > radius]] = math.inf
    return found


def size_of(metric: Metric) -> float:
    """Of the numbers whose rounding blurs a distance."""
    scaled = metric["observed"] / (1 if metric["scale"] is None else metric["scale"])
    stretch = 1.0 if metric["whiten"] is None else float(np.abs(metric["whiten"]).max())
    return stretch * float(lengths(scaled[None])[0])


def digest_of(metric: Metric) -> str:
    """Of what was fitted, so that runs can tell whether they measured alike."""
    learned = metric["learned"] and metric["learned"]["slopes"]
    fitted = (part for part in (learned, metric["scale"], metric["whiten"]) if part is not None)
    return hashlib.sha256(b"".join(part.tobytes() for part in fitted)).hexdigest()[:24]


def rescaled(metric: Metric, gaps: np.ndarray, radius: float) -> Metric:
    """Scaled by the spread of `gaps`, and confined to the old `radius` (Prangle, 2017)."""
    gaps = gaps[np.isfinite(gaps).all(axis=1)]
    scale = robust_scale(gaps, metric["scale"]) if len(gaps) else metric["scale"]
    return metric | {"scale": scale, "regions": [*metric["regions"], (metric["scale"], radius)]}
