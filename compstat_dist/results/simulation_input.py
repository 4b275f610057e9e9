"""The first argument of a method that needs no likelihood: a model, or a run of `simulate`."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from compstat_dist.errors import InputError
from compstat_dist.inference.requirements import require_proper
from compstat_dist.inference.simulation.groups import page_size
from compstat_dist.inference.simulation.sources import (
    Replayed,
    SimulationSource,
    Simulator,
    Unknown,
    unknowns_of,
)
from compstat_dist.models.axes import Axes, Labelling, axes_in
from compstat_dist.models.model import (
    Model,
    labelling_of,
    prior_identity,
    require_model,
)
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.stored_simulations import StoredSimulations
from compstat_dist.store.reader import Snapshot

_NAMES = ("log_evidence", "log_weight", "simulation", "sample")


class Given(NamedTuple):
    """A model to simulate, or stored simulations."""

    model: Model | None
    store: StoredSimulations | None
    unknowns: list[Unknown]
    vectorized: bool

    def data(self, v1: bool) -> dict[str, Any]:
        """Its part of a job's `data`, under the first scheme of digests or the present one."""
        if self.store is not None:
            return {"the run of simulate": self.store.identity(v1)}
        assert self.model is not None
        return dict(prior_identity(self.model))

    @property
    def code(self) -> dict[str, Any]:
        return {} if self.model is None else {"simulator": self.model.simulator}

    def simulations(self, summaries: int, unattended: bool) -> SimulationSource:
        """Stored outputs come in batches if they are `unattended` by any function of the user's."""
        if self.store is None:
            width = sum(unknown.bounds[0].size for unknown in self.unknowns)
            page = page_size(self.model, max(width, summaries // 64))
            return Simulator(self.model, self.unknowns, self.vectorized, page)
        result = self.store.snapshot.result
        kind, labels = result["kind"], result.get("labels", {})
        batched = self.vectorized or (unattended and kind != "frame" and not labels)
        return Replayed(self.store, kind, self.unknowns, batched, labels)

    def labelling(self, observed: Any) -> Labelling:
        seen = axes_of(observed)
        if self.store is not None:
            return Labelling(seen=self.store.snapshot.labelled_axes("simulations") | seen)
        assert self.model is not None
        return labelling_of(self.model).renaming_data("observed").seeing(seen)


def axes_of(observed: Any) -> dict[str, Axes]:
    """The labels of its parts."""
    parts = observed if isinstance(observed, Mapping) else {"observed": observed}
    return {name: axes for name, part in parts.items() if (axes := axes_in(part))}


def stored_description(snapshot: Snapshot) -> dict[str, Any]:
    """That run's description of its model, for a job that has only what the run stored."""
    return {"model": snapshot.attributes["model"]} if "model" in snapshot.attributes else {}


def is_stored(given: Any) -> bool:
    return isinstance(given, Run | str | os.PathLike)


def checked_source(given: Any, method: str, store: Any, taken: tuple[str, ...] = ()) -> Given:
    """`store` is where the results go, and `taken` the names that they use."""
    if is_stored(given):
        stored = StoredSimulations(snapshot_of(as_run("model", given)))
        stored.require_apart(store)
        source = Given(None, stored, stored.unknowns, stored.snapshot.settings["vectorized"])
    else:
        model = require_model(given, method, "simulator")
        require_proper(model, method, "Give it finite bounds")
        source = Given(model, None, unknowns_of(model), model.vectorized)
    for unknown in source.unknowns:
        if unknown.name in (*_NAMES, *taken):
            raise InputError(
                f"prior: the results use the name {unknown.name!r}; rename that parameter."
            )
    return source
