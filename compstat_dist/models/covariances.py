"""Covariance matrices, checked, and held as roots: `root @ root.T` is the matrix."""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.numbers import numbers

_ROUNDING = 1e-9  # of a correlation


def finite_array(name: str, given: Any) -> np.ndarray:
    """A copy of `given` as floats."""
    array = numbers(given)
    if array is None or not array.size:
        raise InputError(f"{name} must be an array of numbers, not {repr(given)[:80]}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds {array[~np.isfinite(array)][0]}; it must be finite.")
    return np.array(array, order="C")


def covariance_root(name: str, given: Any, size: int, unit: str) -> np.ndarray:
    """A root with `size` rows and a column for each direction of positive variance.

    A vector is a diagonal, and a number a multiple of the identity. Rounding is judged on the
    correlations, so that the units of the components do not matter.

    >>> covariance_root("cov", [4, 0], 2, "state")
    array([[2.],
           [0.]])
    """
    number = given.item() if type(given) is np.ndarray and not given.ndim else given
    if isinstance(number, float) and 0 < number < math.inf:  # a filter may ask at every step
        sd = math.sqrt(number)
        return np.array([[sd]]) if size == 1 else sd * np.eye(size)
    matrix = finite_array(name, given)
    if matrix.shape not in ((), (size,), (size, size)):
        raise InputError(
            f"{name} has shape {matrix.shape}, but must have shape ({size}, {size}): a row and a "
            f"column for each {unit}."
        )
    variances = matrix.diagonal() if matrix.ndim == 2 else np.full(size, matrix)
    refusal = f"{name} is not positive semi-definite, so it is no covariance"
    if variances.min() < 0:
        raise InputError(f"{refusal}: it has a variance of {variances.min():g}.")
    sds, varying = np.sqrt(variances), variances > 0
    if matrix.ndim < 2 or np.count_nonzero(matrix) == np.count_nonzero(varying):
        return np.ascontiguousarray(np.diag(sds)[:, varying])
    if matrix[~varying].any() or matrix[:, ~varying].any():
        raise InputError(f"{refusal}: a {unit} without variance covaries with another.")
    units = np.where(varying, sds, 1.0)
    correlations = matrix / units / units[:, None]
    if (gaps := abs(correlations - correlations.T)).max() > _ROUNDING:
        i, j = np.argwhere(gaps == gaps.max())[0]
        raise InputError(
            f"{name} is not symmetric: [{i}, {j}] is {matrix[i, j]:.10g} and [{j}, {i}] is "
            f"{matrix[j, i]:.10g}. Give the covariance, not a root of it."
        )
    values, axes = np.linalg.eigh(correlations)
    if values[0] < -_ROUNDING * values[-1]:
        raise InputError(
            f"{refusal}: it has an eigenvalue of {np.linalg.eigvalsh(matrix)[0]:.3g}. Check its "
            "entries off the diagonal."
        )
    kept = values > size * np.finfo(float).eps * values[-1]
    return np.ascontiguousarray(sds[:, None] * axes[:, kept] * np.sqrt(values[kept]))
