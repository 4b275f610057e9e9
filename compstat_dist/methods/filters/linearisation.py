"""What a function makes of a normal state `mean + root @ z`, as a linear function of `z`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.filtering.normal import sds_of

Function = Callable[[np.ndarray], np.ndarray]
_KURTOSIS = 2.0  # van der Merwe's beta for a normal state
_STRAIGHT = 1e-9  # the most that a linear function may bend, over the size of its terms


class Image(NamedTuple):
    """`centre + slopes @ z + rest @ e`, with `e` standard normal too."""

    centre: np.ndarray
    slopes: np.ndarray
    rest: np.ndarray


def by_matrix(matrix: np.ndarray, mean: np.ndarray, root: np.ndarray) -> Image:
    return Image(matrix.dot(mean), matrix.dot(root), np.empty((len(matrix), 0)))


def by_probing(role: str, function: Function, mean: np.ndarray, root: np.ndarray) -> Image:
    """Exact for an affine function, which two further points must show it to be."""
    size, steps = len(mean), np.maximum(np.maximum(abs(mean), sds_of(root)), 1)
    oblique = np.cos(np.arange(1, size + 1) * math.e)
    moves = np.vstack([np.zeros(size), np.eye(size), 1.7 * oblique, -1.3 * oblique])
    values = function(mean + moves * steps)
    rises = values[1 : size + 1] - values[0]
    bends = abs(values[-2:] - values[0] - moves[-2:] @ rises)
    if (bends > _STRAIGHT * abs(values).sum(axis=0)).any():
        raise InputError(
            f"state_space: {role} is not linear in the state, so kalman_filter does not apply. "
            "Use unscented_filter, ensemble_filter or particle_filter."
        )
    return Image(values[0], (rises.T / steps).dot(root), np.empty((values.shape[1], 0)))


def by_sigma_points(function: Function, mean: np.ndarray, root: np.ndarray, alpha: float) -> Image:
    """The scaled unscented transform (Julier, 2002) with beta = 2 and kappa = 0.

    Its covariance is regrouped as a sum of squares, which a negative central weight cannot spoil.
    """
    size, reach = len(mean), alpha * math.sqrt(len(mean))
    values = function(mean + reach * np.vstack([np.zeros(size), root.T, -root.T]))
    up, down = values[1 : size + 1] - values[0], values[size + 1 :] - values[0]
    bends = (up + down) / (2 * reach**2)
    shift = bends.sum(axis=0)
    rest = np.vstack([reach * bends, math.sqrt(_KURTOSIS - alpha**2) * shift])
    return Image(values[0] + shift, (up - down).T / (2 * reach), rest.T)
