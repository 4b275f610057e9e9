"""Checks of the numbers, flags and choices that users pass, and the limit of each size.

The limits lie well above real use. They turn a slip of the keyboard into an error at once, where it
would exhaust the memory or start a run that cannot end. `docs/running.md` has the same table.
"""

import math
import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from compstat_dist.errors import InputError, suggestion

POPULATION = 10**8  # of `draws` that are particles, and so are in memory together
REPLICAS = 10**6  # chains × temperatures
SEED_BITS = 1024
LIMITS = {
    # Totals, which pass through memory a task at a time.
    "draws": 10**13,
    "n_resamples": 10**13,
    "simulations": 10**15,
    "proposals": 10**15,
    "n_observations": 10**15,
    "warmup": 10**10,
    "ess": 10**9,
    "thin": 10**9,
    "block_length": 10**9,
    "cv": 10**9,
    "steps": 10**7,
    "starts": 10**7,
    "replicates": 10**7,
    "repeats": 10**7,
    # Held in memory.
    "particles": POPULATION,
    "pilot": 10**8,
    "batch": 10**8,
    "members": 10**7,
    "live_points": 10**7,
    "trajectories": 10**6,
    "chains": 10**6,
    "evaluations": 10**6,
    "items": 10**6,
    "temperatures": 10**4,
    "workers": 10**4,
}


def is_number(value: object) -> bool:
    """Whether it is real, and a float can hold it. NaN is not."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    size: Any = abs(value)
    return bool(size <= sys.float_info.max or size == math.inf)


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """`value` as an int; 1e6 counts as one. `most` defaults to the limit of that argument."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    most = most or LIMITS[name]
    if whole and abs(int(value)) > most:
        raise past_limit(name, int(value), most, least)
    if isinstance(value, bool) or not whole or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def past_limit(name: str, value: float, most: int, least: float = 1) -> InputError:
    def short(number: float) -> str:
        return f"{number:,}" if abs(number) < 10**7 else f"{Decimal(number):.3g}"

    return InputError(f"{name} must be from {least} to at most {short(most)}, not {short(value)}.")


def positive_number(name: str, value: Any, example: float | None = None) -> float:
    if not (is_number(value) and 0 < value < math.inf):
        such = "" if example is None else f", such as {example:g}"
        raise InputError(f"{name} must be a positive number{such}, not {value!r}.")
    return float(value)


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def error_target(mcse: Any) -> float | None:
    return None if mcse is None else positive_number("mcse", mcse)


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} cannot be {value!r}. {suggestion(value, allowed)}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value
