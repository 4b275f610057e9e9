"""Summaries of a weighted sample: a group with `log_weight` beside the quantities."""

import numpy as np

from compstat_dist.results.table import Row, label_of
from compstat_dist.stats.weights import (
    effective_size,
    normalise,
    weighted_moments,
    weighted_quantiles,
)
from compstat_dist.store.reader import Snapshot

LOG_WEIGHT = "log_weight"


def particle_rows(
    snapshot: Snapshot,
    level: float,
    group: str = "particles",
    start: int = 0,
    skip: tuple[str, ...] = (),
) -> dict[str, Row]:
    """A row for each scalar in `group` from row `start` on, with the `ess` of the weights.

    `mcse` takes the particles for independent. A method whose particles are not replaces it.
    """
    stop = snapshot.length(f"{group}/{LOG_WEIGHT}")
    if stop <= start:
        return {}
    weights, _ = normalise(snapshot.rows(f"{group}/{LOG_WEIGHT}", start, stop))
    rows, ess = {}, effective_size(weights)
    for name in snapshot.names(group):
        if name in (LOG_WEIGHT, *skip):
            continue
        column = snapshot.rows(f"{group}/{name}", start, stop)
        for index in np.ndindex(column.shape[1:]):
            label, values = label_of(name, index), column[:, *index]
            mean, sd, error = weighted_moments(values, weights)
            lower, upper = weighted_quantiles(values, weights, [(1 - level) / 2, (1 + level) / 2])
            rows[label] = {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}
            rows[label] |= {"mcse": error, "ess": ess}
    return rows
