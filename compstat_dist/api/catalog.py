"""The methods, by the names that job files use, and their arguments."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from compstat_dist.engine.options import OPTION_NAMES, choice
from compstat_dist.errors import InputError, suggestion
from compstat_dist.results import families

METHODS = tuple(module.name for module in iter_modules(families.__path__))
_SPELT_ELSEWHERE = {
    "random_state": "seed",
    "random_seed": "seed",
    "rng": "seed",
    "n_jobs": "workers",
    "cores": "workers",
    "n_samples": "draws",
    "population_size": "draws",
    "nwalkers": "chains",
    "nlive": "live_points",
    "tune": "warmup",
    "permutation_type": "kind",
}


def find_method(name: Any) -> Callable[..., Any]:
    return getattr(import_module("compstat_dist"), choice("method", name, METHODS))


@cache
def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Its own, without the options of every method."""
    parameters = inspect.signature(function).parameters.values()
    return [one for one in parameters if one.kind != one.VAR_KEYWORD]


def require_known(
    function: Callable[..., Any], given: Iterable[str], others: Iterable[str] = ()
) -> None:
    known = [*(one.name for one in parameters_of(function)), *OPTION_NAMES, *others]
    for name in given:
        if name not in known:
            hint = suggestion(_SPELT_ELSEWHERE.get(name, name), known)
            raise InputError(f"{function.__name__} has no argument {name!r}. {hint}")
