"""Parameters that the prior fixes at a value. Methods never see them; users' functions do."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Theta, WatchedTheta
from compstat_dist.models.numbers import as_array, numbers


class FixedValues:
    """The fixed `values` of a prior dict, as Python numbers or arrays, and the order of its names.

    >>> FixedValues({"n": 10, "p": object()}).added_to({"p": 0.5})
    {'n': 10, 'p': 0.5}
    """

    def __init__(self, prior: Mapping[str, Any]) -> None:
        self.order = list(prior)
        found = {name: _fixed_value(name, given) for name, given in prior.items()}
        self.values = {name: value for name, value in found.items() if value is not None}

    def added_to(self, theta: Theta, batch: bool = False) -> Theta:
        """`theta` with fresh copies of the values, in the order of the prior dict.

        If it is a `batch`, they are repeated along its leading axis.
        """
        if not self.values:
            return theta
        free = dict(dict.items(theta))  # which a `WatchedTheta` does not count as reading
        if batch:
            count = len(next(iter(free.values())))
            fixed = {n: np.full((count, *np.shape(v)), v) for n, v in self.values.items()}
        else:
            fixed = {n: v.copy() if type(v) is np.ndarray else v for n, v in self.values.items()}
        known = fixed | free
        whole = {name: known[name] for name in self.order if name in known} | known
        return WatchedTheta(whole, theta.read) if isinstance(theta, WatchedTheta) else whole

    def bind(self, function: Any, batch: bool = False) -> Any:
        """`function`, for a `theta` of the free parameters alone. None stays None."""
        return function if function is None or not self.values else WithFixed(function, self, batch)

    def refuse(self, argument: str, names: Iterable[Any]) -> None:
        """Raise `InputError` if the user's `argument` names a fixed parameter."""
        for name in names:
            if name in self.values:
                raise InputError(
                    f"{argument}: {name!r} is fixed by the model's prior. Leave it out here, or "
                    "give it a distribution there."
                )


class WithFixed:
    """A user's function of `theta`, and perhaps of more, which is given the fixed values too."""

    def __init__(self, function: Callable[..., Any], fixed: FixedValues, batch: bool) -> None:
        self.func = function  # as on a partial, by which a recorded call is named
        self.fixed, self._batch = fixed, batch

    def __call__(self, theta: Theta, *rest: Any) -> Any:
        return self.func(self.fixed.added_to(theta, self._batch), *rest)


def _fixed_value(name: str, given: Any) -> Any:
    """`given` as a number or an array, of floats, integers or truths; None if it is neither."""
    if callable(given) or hasattr(given, "rvs") or hasattr(given, "support"):
        return None
    if (floats := numbers(given)) is None:
        return None
    if isinstance(given, tuple):
        raise InputError(
            f"prior: {name!r} is the tuple {repr(given)[:80]}. For bounds, use cs.Flat(lower, "
            "upper); to fix it at those values, give a list or an array."
        )
    if not floats.size or np.isnan(floats).any():
        fault = "NaN or a masked value" if floats.size else "an empty array"
        raise InputError(f"prior: {name!r} cannot be fixed at {fault}.")
    array = np.asarray(as_array(given))
    kind = {"b": bool, "i": np.int64, "u": np.int64}.get(array.dtype.kind)
    value = np.array(array if kind else floats, kind, order="C")
    return value if value.ndim else value.item()
