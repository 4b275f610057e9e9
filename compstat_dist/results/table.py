"""The rows of a summary."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from compstat_dist.models.labels import label_of
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, float]
COLUMNS = ("estimate", "sd", "lower", "upper", "mcse")
_NAMED = 4


def as_frame(rows: dict[str, Row]) -> "pd.DataFrame":
    """The five common columns, then the method's own; NaN where a row has no such value."""
    import pandas as pd

    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows.values() for name in row)]))
    values = [[row.get(name, math.nan) for name in columns] for row in rows.values()]
    return pd.DataFrame(values, index=list(rows), columns=columns, dtype=float)


def posterior_elements(snapshot: Snapshot, step: int = 1) -> Iterator[tuple[str, np.ndarray]]:
    """Each scalar's label and its `(chain, draw)` values, loading one variable at a time."""
    for name in snapshot.names("posterior"):
        values = snapshot.read(f"posterior/{name}", step)
        for index in np.ndindex(values.shape[2:]):
            yield label_of(name, index), values[:, :, *index]


def listed(labels: Sequence[str]) -> str:
    """The first few, for a warning."""
    more = f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else ""
    return ", ".join(labels[:_NAMED]) + more


def describe_draws(draws: np.ndarray, level: float) -> Row:
    """The mean, sd and equal-tailed interval of equally weighted draws."""
    if not draws.size:
        return {}
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    sd = draws.std(ddof=1) if draws.size > 1 else math.nan
    return {"estimate": draws.mean(), "sd": sd, "lower": lower, "upper": upper}


def describe_estimate(estimate: float, error: float, level: float) -> Row:
    """A number that is known up to a roughly normal Monte Carlo error."""
    from scipy.special import ndtri

    margin = float(ndtri((1 + level) / 2)) * error
    return {
        "estimate": estimate,
        "sd": error,
        "lower": estimate - margin,
        "upper": estimate + margin,
        "mcse": error,
    }
