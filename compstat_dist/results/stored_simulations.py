"""A stored run of `simulate`, as the driver of a run that learns from it reads it."""

from functools import cached_property
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.simulation.sources import Unknown
from compstat_dist.models.calls import Draws
from compstat_dist.results.supports import described
from compstat_dist.store.linked import LinkedRun
from compstat_dist.store.reader import Snapshot


def stored_unknowns(snapshot: Snapshot) -> list[Unknown]:
    """The parameters of a run that has the group `support`."""
    result, attributes = snapshot.result, snapshot.attributes
    kinds = result["discrete"], *(described(attributes, k) for k in ("circular", "correlations"))
    return [
        Unknown(name, snapshot.read(f"support/{name}"), *(name in one for one in kinds))
        for name in result["parameters"]
    ]


class StoredSimulations(LinkedRun):
    def __init__(self, snapshot: Snapshot) -> None:
        method = snapshot.attributes["method"]
        if method != "simulate":
            raise InputError(f"model must be a cs.Model or a run of simulate, not one of {method}.")
        self._outputs: list[str] = snapshot.result["outputs"]
        if not self._outputs:
            raise InputError("model: that run of simulate holds no simulations yet.")
        self.length = snapshot.length(f"simulations/{self._outputs[0]}")
        self._calls: int = snapshot.result["simulations"]
        super().__init__(snapshot, "model", "simulations")

    @property
    def unknowns(self) -> list[Unknown]:
        if not self.snapshot.result["parameters"]:
            raise InputError("model: those simulations have no prior. Give simulate a cs.Model.")
        return stored_unknowns(self.snapshot)

    def identity(self, v1: bool) -> Any:
        """What tells these simulations from others, however many of them there are by now."""
        attributes = self.snapshot.attributes
        prints, settings = attributes["fingerprints"], attributes["settings"] | {"draws": None}
        prints = prints.get("v1", prints) if v1 else prints
        return attributes["seed"], settings, prints["data"], prints["code"], self.rows(0, 1)

    def rows(self, start: int, stop: int) -> tuple[Draws, Draws]:
        snapshot, stop = self.snapshot, min(stop, self.length)
        paths = {name: f"simulations/{name}" for name in snapshot.names("simulations")}
        columns = {
            name: snapshot.rows(path, start, stop)
            for name, path in paths.items()
            if snapshot.specs[path].dtype != "string"
        }
        return columns, {name: columns.pop(name) for name in self._outputs}

    def parameters(self, start: int, stop: int) -> Draws:
        names = self.snapshot.result["parameters"]
        return {name: self.snapshot.rows(f"simulations/{name}", start, stop) for name in names}

    @cached_property
    def _lost(self) -> np.ndarray:
        """For each failed call, the rows that were stored before it."""
        count = self._calls - self.length
        failed = self.snapshot.rows("failures/attempt", 0, count) if count else np.empty(0, int)
        return failed - np.arange(count)

    def _lost_behind(self, count: int) -> int:
        return int(np.searchsorted(self._lost, count + (count == self.length)))

    def failed(self, count: int) -> Draws:
        names = self.snapshot.result["parameters"] if (lost := self._lost_behind(count)) else ()
        return {name: self.snapshot.rows(f"failures/{name}", 0, lost) for name in names}

    def facts(self, count: int) -> dict[str, Any]:
        source = {"support": self.snapshot.result["support"], "rows": self.length}
        source["given"] = self.snapshot.settings["given"]
        known = (*self._outputs, *self.snapshot.result["parameters"])
        source["others"] = [n for n in self.snapshot.names("simulations") if n not in known]
        return {"lost": self._lost_behind(count), "source": source}
