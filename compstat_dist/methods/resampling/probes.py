"""A few calls of the statistic on altered data, which show what its replicates cannot."""

import math
from collections.abc import Callable

import numpy as np

from compstat_dist.methods.resampling.data import Arguments, Sample, take
from compstat_dist.stats import ties

Evaluate = Callable[[Arguments], np.ndarray]  # a value for each output; NaN where the call fails
_NUDGES, _SHUFFLES = 3, 2  # calls, few since the statistic may be costly
_LARGE_INTEGER = 10**6  # beside columns of floats, smaller integers are exact, and may be labels
_MOST_VALUES = 2**21  # in data that are probed, since each probe copies them several times


def rounding_noise(
    evaluate: Evaluate, samples: Arguments, observed: np.ndarray, precision: float
) -> np.ndarray:
    """How far rounding of the data may move each output; NaN where that cannot be measured.

    This is stochastic arithmetic (Vignes, 1993): the data are nudged at random. The nudges are
    magnified, so that they show even where one large value dwarfs them, and the effect scaled back.
    """
    unknown = np.full(len(observed), np.nan)
    if sum(sample.size for sample in samples) > _MOST_VALUES:
        return unknown
    rows, rng = sum(map(len, samples)), np.random.default_rng(0)
    tables = [_measurements(sample) for sample in samples]
    blurs = [ties.blur(values, rows, precision) for _, values in tables]
    gain = max(1.0, min(room for _, room in blurs))
    change = np.zeros(len(observed))
    for _ in range(_NUDGES):
        nudged = (
            _replaced(sample, columns, values + gain * blur * rng.standard_normal(blur.shape))
            for sample, (columns, values), (blur, _) in zip(samples, tables, blurs, strict=True)
        )
        change = np.maximum(change, abs(evaluate(tuple(nudged)) - observed))
    least = math.sqrt(rows) * precision * abs(observed)
    # A statistic of ranks or counts does not move at all, which says nothing of its rounding.
    return np.where((change > 0) & np.isfinite(change), np.maximum(change / gain, least), unknown)


def _measurements(sample: Sample) -> tuple[list[int], np.ndarray]:
    """The places of the columns that rounding can touch, and their values."""
    if not hasattr(sample, "columns"):
        values = np.asarray(sample).reshape(len(sample), -1)
        return ([0], values) if values.dtype.kind in "iuf" else ([], np.empty((0, 0)))
    kinds = [dtype.kind for dtype in sample.dtypes]
    least = _LARGE_INTEGER if "f" in kinds else 1
    columns = [
        j
        for j, kind in enumerate(kinds)
        if kind == "f" or (kind in "iu" and sample.iloc[:, j].astype(float).abs().max() > least)
    ]
    return columns, sample.iloc[:, columns].to_numpy(float)


def _replaced(sample: Sample, columns: list[int], values: np.ndarray) -> Sample:
    if not columns:
        return sample.copy()
    if isinstance(sample, np.ndarray):
        return values.reshape(sample.shape)
    if sample.ndim == 1:
        return type(sample)(values[:, 0], sample.index, name=sample.name)
    if len(columns) == sample.shape[1]:
        return type(sample)(values, sample.index, sample.columns)
    frame = sample.copy()
    frame.isetitem(columns, values)
    return frame


def pairs_rows(
    evaluate: Evaluate, samples: Arguments, observed: np.ndarray, noise: np.ndarray
) -> bool:
    """Whether the statistic matches the samples row by row.

    It then changes when the first sample alone is shuffled, but not when all are shuffled alike.
    """
    if len(samples) < 2 or len({*map(len, samples)}) > 1:
        return False
    rng = np.random.default_rng(0)
    for _ in range(_SHUFFLES):
        order = rng.permutation(len(samples[0]))
        others = (sample.copy() for sample in samples[1:])
        alone = abs(evaluate((take(samples[0], order), *others)) - observed)
        real = alone > np.where(np.isnan(noise), 1e-9 * (1 + abs(observed)), 1000 * noise)
        if real.any():
            alike = abs(evaluate(tuple(take(sample, order) for sample in samples)) - observed)
            return bool((real & (alike < 1e-3 * alone)).any())
    return False
