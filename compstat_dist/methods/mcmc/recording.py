"""The rows that a window's draws add to the store."""

from typing import NamedTuple

import numpy as np

from compstat_dist.inference.method import Rows, Work
from compstat_dist.methods.mcmc.config import WindowConfig
from compstat_dist.models.derived import derive, layout_of, require_layout
from compstat_dist.models.imported.program import split_columns
from compstat_dist.models.imported.space import ImportedSpace
from compstat_dist.models.space import Space


class StoredDraws(NamedTuple):
    """Each array has time first and chains second."""

    values: np.ndarray
    terms: np.ndarray  # of a plain model's log-likelihood, if they are stored
    statistics: Rows
    derived: Rows | None = None  # if they are known already


def stored_rows(space: Space, window: WindowConfig, draws: StoredDraws, work: Work) -> Rows:
    """Arrays by their path in the store. Warm-up keeps only parameters and statistics."""
    groups = {"posterior": space.name(draws.values), "sample_stats": draws.statistics}
    if window.window.kind != "sample":
        return _paths({f"warmup_{group}": columns for group, columns in groups.items()})
    groups["posterior"] |= draws.derived or _derived(space, draws.values, window, work)
    if window.layout.named_terms:
        assert isinstance(space, ImportedSpace)
        groups["log_likelihood"] = space.model.pointwise(draws.values)
    elif window.layout.terms:
        groups["log_likelihood"] = split_columns(draws.terms, window.layout.terms)
    return _paths(groups)


def _paths(groups: dict[str, Rows]) -> Rows:
    return {
        f"{group}/{name}": one for group, named in groups.items() for name, one in named.items()
    }


def _derived(space: Space, values: np.ndarray, window: WindowConfig, work: Work) -> Rows:
    """A vectorised function gets one iteration a call, so that no batch depends on the task."""
    if not (layout := window.layout.derived):
        return {}
    batches = values if space.model.vectorized else values.swapaxes(0, 1)
    found = [derive(space.model, space.name(batch), work) for batch in batches]
    for quantities in found:
        require_layout(layout_of(quantities, 1), layout)
    axis = 0 if space.model.vectorized else 1
    return {name: np.stack([one[name] for one in found], axis) for name in layout}
