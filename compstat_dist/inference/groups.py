"""Writing and reading the groups that many methods have in their stores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from compstat_dist.inference.method import ReadableTables, Tables
from compstat_dist.models.axes import Labelling
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.model import Model

DRAW_DIMS = ("chain", "draw")


def append_draws(
    tables: Tables, group: str, draws: Mapping[str, np.ndarray], dims: Sequence[str] = ()
) -> None:
    """Add arrays of shape `(chain, draw, *dims, …)` to a group that ArviZ reads."""
    if draws and f"{group}/chain" not in tables:
        tables.put(group, {"chain": np.arange(len(next(iter(draws.values()))))}, ["chain"])
    tables.append(group, draws, [*DRAW_DIMS, *dims])


def append_sample(tables: Tables, group: str, draws: Mapping[str, np.ndarray]) -> None:
    """Add independent draws, such as those of the `prior`, to a group with one chain."""
    append_draws(tables, group, {name: values[None] for name, values in draws.items()})


def append_row(tables: Tables, group: str, dim: str, facts: Mapping[str, Any]) -> None:
    """Add one value to each array of a group, such as the figures of one generation."""
    tables.append(group, {name: [value] for name, value in facts.items()}, [dim])


@contextmanager
def labelled(tables: Tables, labelling: Labelling) -> Iterator[None]:
    """Label the arrays that are made meanwhile so, and not as the run's others."""
    before, tables.labelling = tables.labelling, labelling
    try:
        yield
    finally:
        tables.labelling = before


def store_own_data(tables: Tables, model: Model) -> None:
    """Write those that an imported model holds to `observed_data`."""
    if isinstance(model, ImportedModel) and model.log_likelihood is not None:
        tables.put("observed_data", model.split.observed())


def read_group(
    tables: ReadableTables, group: str, start: int = 0, stop: int = 2**62
) -> dict[str, Any]:
    return {name: tables.rows(f"{group}/{name}", start, stop) for name in tables.names(group)}
