"""Digests of the arrays that a log-likelihood reads, by which `compare` tells runs' data apart.

Unlike a fingerprint, they do not depend on the container, the type or the order of the values.
"""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from compstat_dist.models.numbers import numbers

_MOST = 64  # that a store keeps


def data_digests(variables: Mapping[str, Any]) -> dict[str, str]:
    """For each array among the `variables`, or in a dict or a table there: its size and a digest.

    >>> found = data_digests({"y": [2, 1], "data": {"y": np.array([1.0, 2.0])}, "n": 2})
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
                with np.errstate(all="ignore"):
                    sums = (
                        f"{np.nansum(abs(values)):.9g} {np.nansum(np.exp(np.arctan(values))):.9g}"
                    )
                yield name, f"{values.size} {hashlib.sha256(sums.encode()).hexdigest()[:12]}"
