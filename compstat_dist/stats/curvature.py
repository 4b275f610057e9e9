"""The curvature of a log density at its mode, by finite differences."""

from collections.abc import Callable

import numpy as np


def negative_hessian(fall: Callable[[np.ndarray], np.ndarray], axes: np.ndarray) -> np.ndarray:
    """Minus the Hessian along the rows of `axes`, from n(n + 1) / 2 second differences.

    `fall(steps)` gives 2 f(mode) − f(mode + step) − f(mode − step) for each row of `steps`.

    >>> precision = np.array([[2.0, 1.0], [1.0, 3.0]])
    >>> negative_hessian(lambda steps: np.vecdot(steps @ precision, steps), np.eye(2)).tolist()
    [[2.0, 1.0], [1.0, 3.0]]
    """
    halfway = np.zeros((len(axes), len(axes)))
    for row, axis in enumerate(axes):
        halfway[row, : row + 1] = fall((axis + axes[: row + 1]) / 2)
    halfway += np.tril(halfway, -1).T
    return 2 * halfway - np.add.outer(halfway.diagonal(), halfway.diagonal()) / 2
