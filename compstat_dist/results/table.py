"""The rows of a summary."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from compstat_dist.stats.intervals import percentile_levels, spread_of
from compstat_dist.stats.selection import Scan, quantiles

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, float]
Columns = dict[str, Any]  # each has a value for every row of a block, or one for all
COLUMNS = ("estimate", "sd", "lower", "upper", "mcse")
_NAMED = 4  # labels that a warning lists


class Block(NamedTuple):
    """Many rows at once, which is how a summary of thousands of outputs stays small and quick."""

    labels: Sequence[str]
    columns: Columns


Summary = Mapping[str, Row] | Iterable[Block]


def blocks_of(rows: Mapping[str, Row]) -> list[Block]:
    return [Block([label], row) for label, row in rows.items()]


def as_frame(summary: "Summary | pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    if isinstance(summary, pd.DataFrame):
        return summary
    labels, names, values = as_columns(summary)
    return pd.DataFrame(values.T, index=labels, columns=names, copy=False)


def as_columns(summary: Summary) -> tuple[list[str], list[str], np.ndarray]:
    """The rows' labels, the columns' names, and each column's values.

    The five common columns come first. A row that has no such value has NaN.
    """
    blocks = blocks_of(summary) if isinstance(summary, Mapping) else list(summary)
    names = list(dict.fromkeys([*COLUMNS, *(name for block in blocks for name in block.columns)]))
    labels = [label for block in blocks for label in block.labels]
    values, start = np.full((len(names), len(labels)), np.nan), 0
    for own, columns in blocks:
        for name, column in columns.items():
            values[names.index(name), start : start + len(own)] = column
        start += len(own)
    return labels, names, values


def listed(labels: Sequence[str]) -> str:
    """The first few, for a warning."""
    more = f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else ""
    return ", ".join(labels[:_NAMED]) + more


def describe_draws(scan: Scan, count: int, level: float) -> Columns:
    """The mean, sd and equal-tailed interval of equally weighted draws, as `quantiles` takes them.

    `mcse` is for draws that are independent.
    """
    if not count:
        return {}
    with np.errstate(all="ignore"):  # a draw may be infinite
        origin = np.zeros(len(next(iter(scan()))))
        _, mean, sd, _ = spread_of(lambda: (piece.T for piece in scan()), origin)
    lower, upper = quantiles(scan, count, percentile_levels(level))
    ends = {"lower": lower, "upper": upper}
    return {"estimate": mean, "sd": sd, **ends, "mcse": sd / math.sqrt(count)}


def describe_estimate(estimate: Any, error: Any, level: float, freedom: float = math.inf) -> Row:
    """A number that is known up to a Monte Carlo error, which has those degrees of `freedom`."""
    from scipy.special import ndtri, stdtrit

    quantile = (ndtri if freedom == math.inf else partial(stdtrit, freedom))((1 + level) / 2)
    ends = {"lower": estimate - quantile * error, "upper": estimate + quantile * error}
    return {"estimate": estimate, "sd": error, **ends, "mcse": error}
