"""Simulation-based calibration: the rank of a true value among a posterior's thinned draws."""

import numpy as np

from compstat_dist.inference.groups import append_row
from compstat_dist.inference.method import Tables
from compstat_dist.methods.studies.method import ForEach
from compstat_dist.methods.studies.outcomes import UnusableResult
from compstat_dist.methods.studies.stored import REPLICATE
from compstat_dist.models.calls import Draws
from compstat_dist.stats.elementwise import mixing_of_each

MOST_DRAWS = 99
_SHORTEST_CHAIN = 8  # that has an effective size


class Calibration(ForEach):
    """Its items are the replicates."""

    name = "sbc"
    version = 1
    role, unit = "fit or simulator", "replicates"


def store_ranks(truth: Draws, draws: Draws, rng: np.random.Generator, tables: Tables) -> None:
    """Add a row for one replicate, whose `draws` are by chain.

    A rank is a share: ties, and the step to the next, are random.
    """
    for name, values in draws.items():
        if values.shape[2:] != np.shape(truth[name]):
            raise UnusableResult(
                f"its posterior's {name!r} has shape {values.shape[2:]}, but the model's has "
                f"{np.shape(truth[name])}."
            )
        if np.isnan(values).any() or np.isnan(truth[name]).any():
            raise ValueError(f"{name!r} is NaN, and so has no rank")
    count = _independent_draws(draws)
    append_row(tables, "replicate_stats", REPLICATE, {"draws": count})
    for name, values in draws.items():
        pooled, true = values.reshape(-1, *values.shape[2:]), np.asarray(truth[name], float)
        kept = pooled[(np.arange(1, count + 1) * len(pooled)) // count - 1]
        below, tied = (kept < true).sum(axis=0), (kept == true).sum(axis=0)
        rank = (below + rng.random(true.shape) * (tied + 1)) / (count + 1)
        append_row(tables, "ranks", REPLICATE, {name: rank})
        append_row(tables, "prior", REPLICATE, {name: true})


def _independent_draws(draws: Draws) -> int:
    """The least effective size of any element, up to `MOST_DRAWS`."""
    chains, length = next(iter(draws.values())).shape[:2]
    least = min(MOST_DRAWS, chains * length)
    for values in draws.values() if length >= _SHORTEST_CHAIN else ():
        elements = np.moveaxis(np.nan_to_num(values).reshape(chains, length, -1), 2, 0)
        found = mixing_of_each(elements)
        least = np.fmin.reduce([least, *found.ess_bulk, *found.ess_tail])
    return max(1, int(least))
