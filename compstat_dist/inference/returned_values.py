"""Checks of what a log-likelihood, a gradient or a proposal returned."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.axes import UNNAMED_DATA
from compstat_dist.models.numbers import numbers


def entry_of(result: Any, role: str, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """The numbers under `name` in the dict that the user's function returned."""
    if not isinstance(result, Mapping) or name not in result:
        got = f"the keys {list(result)}" if isinstance(result, Mapping) else repr(result)[:80]
        raise InputError(f"{role} must return a dict with the key {name!r}, but returned {got}.")
    found = numbers(result[name])
    if found is None or (found.shape != shape and not found.size == math.prod(shape) == 1):
        raise InputError(
            f"{role} returned {_describe(result[name], found)} for {name!r}, where theta has shape "
            f"{shape}. Make them agree."
        )
    return found


def _terms(result: Any) -> np.ndarray | None:
    if type(result) is np.ndarray and result.dtype == float:
        return result
    if np.ma.is_masked(result) or (
        isinstance(result, list | tuple) and any(map(np.ma.is_masked, result))
    ):  # np.ma masks missing data and log(0) alike
        raise InputError(
            "log_likelihood returned masked values. Say what they mean: .filled(0) for a missing "
            "observation, or .filled(-np.inf) for an impossible one."
        )
    return numbers(result)


def parts_of(result: Any) -> Mapping[str, Any]:
    """A dict's entries, or anything else under the name of unnamed data."""
    is_dict = type(result) is not np.ndarray and isinstance(result, Mapping) and result
    return result if is_dict else {UNNAMED_DATA: result}


def named_terms(result: Any, count: int | None = None) -> dict[str, np.ndarray]:
    """The terms of a log-likelihood; of a batch of `count`, if it is vectorised."""
    return {
        name: _terms_of_one(part) if count is None else _terms_of_many(part, count)
        for name, part in parts_of(result).items()
    }


def _terms_of_one(result: Any) -> np.ndarray:
    if (terms := _terms(result)) is None:
        raise InputError(
            f"log_likelihood returned {_describe(result, terms)}. It must return one number, an "
            "array with a term for each observation, or a dict of those."
        )
    return terms


def _terms_of_many(result: Any, count: int) -> np.ndarray:
    terms = _terms(result)
    if terms is not None and terms.ndim == 0 and count == 1:  # SciPy squeezes a batch of one
        terms = terms[None]
    if terms is None or terms.shape[:1] != (count,):
        raise InputError(
            f"log_likelihood returned {_describe(result, terms)} for a batch of {count}. With "
            f"vectorized=True it must return shape ({count},) or ({count}, observations): keep the "
            'batch axis first, as in theta["mu"][:, None] - y, and sum with axis=-1.'
        )
    return terms


def _describe(result: Any, terms: np.ndarray | None) -> str:
    return repr(result)[:80] if terms is None else f"shape {terms.shape}"
