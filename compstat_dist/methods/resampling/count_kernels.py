"""Compiled loops over many outputs' replicates, which have a row for each output."""

import math

import numpy as np

from compstat_dist.stats.compiler import kernel

EXPLAINED = 1e-13  # a residual share of a sum of squares, of which rounding is a good part


@kernel
def count_extremes(
    values: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    centre: np.ndarray,
    up: float,
    down: float,
    counts: np.ndarray,
    maxima: np.ndarray,
) -> None:
    """Fill the rows of `multiplicity.Counts`. A NaN is counted nowhere."""
    maxima[:] = np.nan
    for output in order:
        row, middle = values[output], centre[output]
        low, high, bar = bounds[0, output], bounds[1, output], bounds[2, output]
        at_least = at_most = beyond = step_down = 0
        for i in range(len(maxima)):
            value = row[i]
            a, b = up * (value - middle), down * (value - middle)
            score = a if a > b else b
            greatest = maxima[i] if maxima[i] > score else score
            maxima[i] = greatest
            at_least += value >= low
            at_most += value <= high
            beyond += score >= bar
            step_down += greatest >= bar
        counts[0, output], counts[1, output] = at_least, at_most
        counts[2, output], counts[3, output] = beyond, step_down


@kernel
def t_or_f(projections: np.ndarray, tested: int, freedom: int, out: np.ndarray) -> None:
    """From `(response, axis, replicate)` projections of unit vectors on orthonormal axes.

    The last axes are those `tested`: t if there is one, and else F.
    """
    responses, axes, lines = projections.shape
    left = np.empty(lines)
    for response in range(responses):
        own, result = projections[response], out[response]
        left[:] = 1
        for axis in range(axes):
            for i in range(lines):
                left[i] -= own[axis, i] * own[axis, i]
        if tested == 1:
            for i in range(lines):
                along, rest = own[axes - 1, i], 0.0 if left[i] < EXPLAINED else left[i]
                t = along * math.sqrt(freedom / rest)
                result[i] = 0.0 if along * along + rest < EXPLAINED else t
            continue
        result[:] = 0
        for axis in range(axes - tested, axes):
            for i in range(lines):
                result[i] += own[axis, i] * own[axis, i]
        for i in range(lines):
            rest = 0.0 if left[i] < EXPLAINED else left[i]
            f = result[i] * freedom / (tested * rest)
            result[i] = 0.0 if result[i] + rest < EXPLAINED else f
