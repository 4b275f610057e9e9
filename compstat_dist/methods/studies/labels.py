"""The labels of items, and of the axes of their results."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

Label = str | int | float | bool


def as_label(given: Any) -> Label:
    """A number or text that stands for `given`, whatever type a table gave it.

    >>> as_label(np.float32(3)), as_label(("Oslo", 2020.0)), as_label(np.datetime64("2020-03-01"))
    (3, 'Oslo, 2020', '2020-03-01')
    """
    if isinstance(given, np.datetime64):
        given = given.astype("datetime64[us]")
    if isinstance(given, np.generic):
        given = given.item()
    if isinstance(given, tuple):
        return ", ".join(str(as_label(part)) for part in given)
    if isinstance(given, datetime.datetime):
        return str(given).removesuffix(" 00:00:00")
    if type(given) is float and given.is_integer() and abs(given) < 2**53:
        return int(given)
    if type(given) in (float, bool) or (type(given) is int and abs(given) < 2**63):
        return given
    return str(given).encode(errors="replace").decode()


def as_coordinate(labels: Sequence[Label]) -> np.ndarray:
    """Numbers if all are, and else text."""
    kinds = set(map(type, labels))
    if kinds == {bool} or kinds <= {int, float}:
        return np.array(labels, None if labels else np.int64)
    return np.array(list(map(str, labels)), object)


def name_of(dimension: str, label: Label, replicate: int | None = None) -> str:
    """
    >>> name_of("gene", "BRCA1", 7)
    "gene 'BRCA1', replicate 7"
    """
    return f"{dimension} {label!r}" + ("" if replicate is None else f", replicate {replicate}")


def statistic_tested_by(quantity: str) -> str | None:
    """The row of a test's summary whose p-value is in that row, if it holds one.

    >>> statistic_tested_by("pvalue[2]"), statistic_tested_by("mu")
    ('statistic[2]', None)
    """
    name, bracket, rest = quantity.partition("[")
    return f"statistic{bracket}{rest}" if name == "pvalue" else None
