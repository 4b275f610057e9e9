"""Calling a function of the user's on a batch of points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, user_traceback
from compstat_dist.inference.method import Work
from compstat_dist.models.labels import LabelOrder
from compstat_dist.models.numbers import numbers

_BATCH_VALUES = 2**18  # in the points or the results of one call
# What NumPy says when an array meets code that was written for a number.
_SCALAR_SIGNS = ("truth value of an array", "converted to Python scalar")


def default_batch(width: int, most: int) -> int:
    """The points in a call, if each takes `width` values."""
    return min(most, max(16, _BATCH_VALUES // width))


class BatchFunction:
    """The user's `function`, which was given as the `argument` of that name."""

    def __init__(self, argument: str, function: Callable[[np.ndarray], Any]) -> None:
        self.argument, self.function = argument, function
        self._order = LabelOrder(f"{argument}: the labels of its results")

    def __call__(
        self, x: np.ndarray, shape: tuple[int, ...] | None, work: Work
    ) -> np.ndarray | Exception:
        """A result of `shape` (if None, any) for each point, or else what the function raised."""
        try:
            result = work.watch(self.function)(x.copy())
        except Exception as error:
            if any(sign in str(error) for sign in _SCALAR_SIGNS):
                raise InputError(
                    f"{self.argument} seems to be written for one point. {self._contract(x)}\n"
                    f"{user_traceback(error)}"
                ) from None
            return error
        self._order.check(result, leading=1)
        values = numbers(result)
        if values is None:
            raise InputError(
                f"{self.argument} must return an array of real numbers, not {repr(result)[:80]}."
            )
        if shape == () and values.shape == (len(x), 1):
            return values[:, 0]
        if values.shape[:1] != (len(x),) or shape not in (None, values.shape[1:]):
            wanted = f"({len(x)}, …)" if shape is None else (len(x), *shape)
            raise InputError(
                f"{self.argument} returned shape {values.shape}, not {wanted}. {self._contract(x)}"
            )
        if not values.size:
            raise InputError(f"{self.argument} returned no values: shape {values.shape}.")
        return values

    def _contract(self, x: np.ndarray) -> str:
        if x.ndim == 1:
            mend = "Use np.where and NumPy's functions, or wrap it in np.vectorize."
        else:
            mend = "Index as x[:, 0] and reduce with axis=-1, or loop over the rows of x."
        return (
            f"It gets a batch of points, here of shape {x.shape}, and must return a result for "
            f"each along the first axis. {mend}"
        )
