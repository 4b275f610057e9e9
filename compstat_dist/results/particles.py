"""Summaries of a weighted sample: a group with `log_weight` beside the quantities."""

from collections.abc import Callable, Iterator

import numpy as np

from compstat_dist.results.elements import each_element
from compstat_dist.results.table import Row
from compstat_dist.stats.circular import Circle
from compstat_dist.stats.weights import (
    effective_size,
    normalise,
    weighted_moments,
    weighted_quantiles,
)
from compstat_dist.store.reader import Snapshot

LOG_WEIGHT = "log_weight"


def particle_elements(
    snapshot: Snapshot, group: str = "particles"
) -> Iterator[tuple[str, np.ndarray, Circle | None]]:
    ours = (LOG_WEIGHT, "generation") if group == "populations" else (LOG_WEIGHT,)
    return each_element(snapshot, group, [n for n in snapshot.names(group) if n not in ours])


def particle_rows(
    snapshot: Snapshot,
    level: float,
    group: str = "particles",
    start: int = 0,
    errors: Callable[[np.ndarray, Row], Row] = lambda values, row: {},
) -> dict[str, Row]:
    """A row for each scalar in `group` from row `start` on, with the `ess` of the weights.

    `mcse` takes the particles for independent. A method whose particles are not gives `errors`,
    which returns what to replace in the row of some values. It gets angles recentred.
    """
    stop = snapshot.length(f"{group}/{LOG_WEIGHT}")
    if stop <= start:
        return {}
    weights, _ = normalise(snapshot.rows(f"{group}/{LOG_WEIGHT}", start, stop))
    rows, ess = {}, effective_size(weights)
    for label, column, circle in particle_elements(snapshot, group):
        values = column[start:]
        if circle:
            values = circle.around(values, centre := circle.mean(values, weights))
        mean, sd, error = weighted_moments(values, weights)
        lower, upper = weighted_quantiles(values, weights, [(1 - level) / 2, (1 + level) / 2])
        row = {
            "estimate": mean,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "mcse": error,
            "ess": ess,
        }
        rows[label] = row = row | errors(values, row)
        if circle:
            sd, factor = circle.spread(circle.deviations(values, centre) @ weights)
            row |= {"estimate": centre, "sd": sd, "mcse": factor * row["mcse"]}
    return rows
