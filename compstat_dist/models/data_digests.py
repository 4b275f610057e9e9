"""Digests of the arrays that a log-likelihood reads, by which `compare` tells runs' data apart.

Unlike a fingerprint, they do not depend on the container or the type, and they tell other values
from the same values in another order.
"""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.models.numbers import numbers

_MOST = 64  # that a store keeps


class Digest(NamedTuple):
    """A store has its words, joined by spaces."""

    size: str
    values: str  # in any order
    order: str = ""  # where it is known

    @property
    def unordered(self) -> tuple[str, str]:
        return self.size, self.values


def data_digests(variables: Mapping[str, Any]) -> dict[str, str]:
    """For each array among the `variables`, or in a dict or a table there: its `Digest`.

    >>> found = data_digests({"y": [1, 2], "data": {"y": np.array([1.0, 2.0])}, "n": 2})
    >>> found["y"] == found["data['y']"], len(found)
    (True, 2)
    """
    return dict(islice(_each(variables), _MOST))


def _each(variables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for label, value in variables.items():
        is_table = type(value) is dict or type(value).__name__ == "DataFrame"
        parts = (
            {f"{label}[{key!r}]": one for key, one in value.items()} if is_table else {label: value}
        )
        for name, part in parts.items():
            is_array = isinstance(part, list | tuple) or hasattr(type(part), "__array__")
            if is_array and (values := numbers(part)) is not None and values.size > 1:
                yield name, " ".join(digest_of(values))


def digest_of(values: np.ndarray) -> Digest:
    """From sums to nine digits, which rounding in the last place seldom moves."""
    values = np.asarray(values, float).ravel()
    with np.errstate(all="ignore"):
        bounded = np.exp(np.arctan(values))
        sums = f"{np.nansum(abs(values)):.9g} {np.nansum(bounded):.9g}"
        weighted = f"{np.nansum(bounded * np.sqrt(np.arange(values.size))):.9g}"
    hashes = (hashlib.sha256(text.encode()).hexdigest()[:12] for text in (sums, weighted))
    return Digest(str(values.size), *hashes)
