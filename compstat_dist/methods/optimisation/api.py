"""`bayes_optimize`."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np

from compstat_dist.arguments import LIMITS, choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.optimisation.box import Box, Range
from compstat_dist.methods.optimisation.search import NAMES, BayesOptimize
from compstat_dist.models.labels import require_name

_WORDS = ("integer", "log")
_LARGEST_INTEGER = 10**12  # whose neighbours stay distinct when scaled to the unit box
_NARROWEST = 1e-9  # of a range, over the size of its ends; points of a narrower one would coincide


@public_method
def bayes_optimize(
    function: Callable[..., float],
    bounds: Mapping[str, Sequence[float | str]],
    *,
    direction: Literal["maximize", "minimize"],
    evaluations: int = 60,
    batch: int = 4,
    **options: Unpack[RunOptions],
) -> Job:
    """Seek the best value of a costly `function(theta)`, in `evaluations` calls.

    `bounds` maps each name to `(low, high)`, ends included, which `"log"`, `"integer"` or both may
    follow. After a Sobol start, a Gaussian process chooses `batch` distinct points at a time by log
    expected improvement, and they are evaluated side by side. A noisy function should take a
    second argument named `rng`, and draw from that.

    The summary has a row for each parameter at the best point evaluated, and the row `best` for
    the value there. Under noise both are judged by the Gaussian process, not by the luckiest call.
    A recorded failure counts as an evaluation, and the search keeps away from where calls fail.

    >>> def hill(theta):
    ...     return 1 - (theta["x"] - 0.3) ** 2 - (theta["n"] - 4) ** 2 / 10
    >>> bounds = {"x": (0, 1), "n": (1, 8, "integer")}
    >>> run = bayes_optimize(hill, bounds, direction="maximize", evaluations=24, seed=1)
    >>> run.summary()["estimate"].round(2).to_dict()
    {'x': 0.3, 'n': 4.0, 'best': 1.0}
    """
    random = _takes_rng(function)
    if not isinstance(bounds, Mapping) or not bounds:
        raise InputError(
            f'bounds must map names to pairs, as in {{"x": (0, 1)}}, not {repr(bounds)[:80]}.'
        )
    ranges = [_checked_range(name, given) for name, given in bounds.items()]
    sign = 1 if choice("direction", direction, ("maximize", "minimize")) == "minimize" else -1
    evaluations = whole_number("evaluations", evaluations)
    batch = whole_number("batch", batch, most=LIMITS["evaluations"])
    method = BayesOptimize(function, random, Box(ranges), sign, evaluations, batch)
    settings = {"bounds": [r._asdict() for r in ranges], "direction": direction, "batch": batch}
    return Job(method, settings, {"evaluations": evaluations}, {}, {"function": function})


def _takes_rng(function: Any) -> bool:
    if not callable(function):
        raise InputError(f"function must be a function of theta, not {repr(function)[:80]}.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # compiled code need not have one
        return False
    random = "rng" in list(signature.parameters)[1:]
    try:
        signature.bind({}, **({"rng": None} if random else {}))
    except TypeError:
        raise InputError(
            f"function must take (theta) or (theta, rng), but it takes {signature}. "
            "theta is one dict that holds every parameter."
        ) from None
    return random


def _checked_range(name: Any, given: Any) -> Range:
    if require_name("bounds", name) in NAMES:
        raise InputError(f"bounds: the results use the name {name!r}; rename that parameter.")
    where = f"bounds[{name!r}]"
    parts = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(parts, list | tuple) or len(parts) < 2 or not all(map(is_number, parts[:2])):
        raise InputError(
            f'{where} must be two numbers, which "log" or "integer" may follow, as in (0, 1) or '
            f'(1, 64, "integer"); not {repr(given)[:80]}.'
        )
    words = {choice(f"{where}: what follows the two ends", word, _WORDS) for word in parts[2:]}
    low, high, log, integer = float(parts[0]), float(parts[1]), "log" in words, "integer" in words
    ends, size = f"({parts[0]}, {parts[1]})", max(abs(low), abs(high))
    if not math.isfinite(high - low):
        raise InputError(f"{where} must be a finite range, not {ends}.")
    if low >= high:
        mend = "Swap them" if low > high else "Set a fixed value inside the function"
        raise InputError(f"{where}: the first end must be below the second, not {ends}. {mend}.")
    if log and low <= 0:
        raise InputError(f'{where}: a "log" range must be above 0, not {ends}.')
    if integer and not (low.is_integer() and high.is_integer() and size <= _LARGEST_INTEGER):
        raise InputError(f'{where}: "integer" needs whole ends within ±10¹², not {ends}.')
    if not integer and high - low < _NARROWEST * size:
        raise InputError(
            f"{where}: {ends} is too narrow for the size of its ends. Search for an offset from "
            f"{parts[0]} instead."
        )
    return Range(name, low, high, log, integer)
