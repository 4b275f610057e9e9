"""Compiled passes over a filter's weights. With few particles, each saves several NumPy calls."""

import math

import numpy as np

from compstat_dist.stats.compiler import kernel


@kernel
def add_gains(log_weights: np.ndarray, gains: np.ndarray) -> float:
    """Add the `gains`, then take away the largest sum and return it: NaN if any is NaN or +inf."""
    largest, usable = -math.inf, True
    for i in range(len(gains)):
        log_weights[i] = total = log_weights[i] + gains[i]
        largest = max(largest, total)
        usable &= total < math.inf
    if not usable:
        return math.nan
    if largest > -math.inf:
        for i in range(len(gains)):
            log_weights[i] -= largest
    return largest


def _normalise(weights: np.ndarray) -> tuple[float, float]:
    """Make them sum to 1. Return the log of the sum that they had, and their effective size."""
    total = squares = 0.0
    for i in range(len(weights)):
        total += weights[i]
        squares += weights[i] * weights[i]
    if total == 0:
        return -math.inf, 0.0
    inverse = 1 / total
    for i in range(len(weights)):
        weights[i] *= inverse
    return math.log(total), total * total / squares


def _record_step(
    records: np.ndarray, row: int, gained: float, ess: float, x: np.ndarray, weights: np.ndarray
) -> bool:
    """The `row` gets those two, the means and the variances. False if a state is not finite."""
    records[row, 0], records[row, 1] = gained, ess
    (count, size), out = x.shape, records[row, 2:]
    if size == 1:
        values, mean, variance = x.reshape(count), 0.0, 0.0
        for i in range(count):
            mean += weights[i] * values[i]
        for i in range(count):
            variance += weights[i] * (values[i] - mean) ** 2
        out[0], out[1] = mean, variance
        return math.isfinite(mean)
    out[:] = 0
    for i in range(count):
        for j in range(size):
            out[j] += weights[i] * x[i, j]
    for i in range(count):
        for j in range(size):
            out[size + j] += weights[i] * (x[i, j] - out[j]) ** 2
    return math.isfinite(out[:size].sum())


# Sums may be taken several terms at a time, in an order that the count alone decides.
normalise = kernel(_normalise, fastmath={"reassoc"})
record_step = kernel(_record_step, fastmath={"reassoc"})
