"""A stored run of `simulate`, as the driver of a run that learns from it reads it."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.simulation import ragged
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
        _require_simulations(snapshot)
        self._outputs: list[str] = snapshot.result["outputs"]
        if not self._outputs:
            raise InputError("model: that run holds no simulations yet.")
        self.length = snapshot.length(f"simulations/{self._outputs[0]}")
        self.ragged: list[str] = snapshot.result.get("ragged", [])  # outputs of varying length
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
        if "simulations" in settings:  # of ABC
            settings["simulations"] = None
        prints = prints.get("v1", prints) if v1 else prints
        return attributes["seed"], settings, prints["data"], prints["code"], self.rows(0, 1)

    def require_at_least(self, simulations: int) -> None:
        if simulations > self.length:
            raise InputError(
                f"simulations={simulations}, but only {self.length} are stored. Leave it out to "
                "use them all, or extend the run of simulate."
            )

    def require_readable(self, summaries: bool, distance: bool = False) -> None:
        """Refuse a call that has, or that lacks, the user's functions in those roles."""
        if summaries and self.snapshot.result.get("kept") == "summaries":
            raise InputError(
                "summaries: that run kept summaries, not outputs, so they would be summarised "
                "twice. Leave summaries out, and give the observed summaries as observed."
            )
        if self.ragged and not (summaries or distance):
            raise InputError(
                f"The stored output {self.ragged[0]!r} varies in length. Reduce it to a fixed "
                "shape with `summaries`."
            )

    def rows(self, start: int, stop: int) -> tuple[Draws, Draws]:
        """Parameters and outputs. A `ragged` output is an object array of each one's array."""
        snapshot, stop = self.snapshot, min(stop, self.length)
        paths = {name: f"simulations/{name}" for name in snapshot.names("simulations")}
        columns = {
            name: snapshot.rows(path, start, stop)
            for name, path in paths.items()
            if snapshot.specs[path].dtype != "string"
        }
        uneven, parts = {ragged.length_name(name): name for name in self.ragged}, {}
        for name in self._outputs:
            if name in uneven:
                parts[uneven[name]] = self._ragged_rows(uneven[name], start, columns.pop(name))
            else:
                parts[name] = columns.pop(name)
        return columns, parts

    def _ragged_rows(self, name: str, start: int, lengths: np.ndarray) -> np.ndarray:
        values, ends = np.empty(0), lengths.cumsum().tolist()
        if ends and (path := f"{ragged.GROUP}/{name}") in self.snapshot:
            (first,) = self.snapshot.rows(ragged.start_path(name), start, start + 1).tolist()
            values = self.snapshot.rows(path, first, first + ends[-1])
        return ragged.as_ragged([values[a:b] for a, b in pairwise([0, *ends])])

    def parameters(self, start: int, stop: int) -> Draws:
        names = self.snapshot.result["parameters"]
        return {name: self.snapshot.rows(f"simulations/{name}", start, stop) for name in names}

    @cached_property
    def _lost(self) -> np.ndarray:
        """For each failed call, the rows that were stored before it."""
        count = self.snapshot.length("failures/attempt")
        failed = self.snapshot.rows("failures/attempt", 0, count) if count else np.empty(0, int)
        return failed - np.arange(count)

    def _lost_behind(self, count: int) -> int:
        return int(np.searchsorted(self._lost, count + (count == self.length)))

    def failed(self, count: int) -> Draws:
        names = self.snapshot.result["parameters"] if (lost := self._lost_behind(count)) else ()
        return {name: self.snapshot.rows(f"failures/{name}", 0, lost) for name in names}

    def facts(self, count: int) -> dict[str, Any]:
        source = {"support": self.snapshot.result["support"], "rows": self.length}
        source["given"] = self.snapshot.settings.get("given", "prior")
        known = (*self._outputs, *self.snapshot.result["parameters"])
        source["others"] = [n for n in self.snapshot.names("simulations") if n not in known]
        return {"lost": self._lost_behind(count), "source": source}


def _require_simulations(snapshot: Snapshot) -> None:
    """A run of `abc_rejection` that kept the simulations which it made serves as well."""
    method, kept = snapshot.attributes["method"], snapshot.result.get("kept")
    if method == "simulate" or (
        method == "abc_rejection" and kept and "source" not in snapshot.result
    ):
        return
    why = ""
    if method == "abc_smc":
        why = " Its simulations are not from the prior."
    elif method == "abc_rejection" and "source" in snapshot.result:
        why = " It read stored simulations: give the run that made those."
    elif method == "abc_rejection":
        why = ' With keep="outputs" or "summaries", that would serve too.'
    raise InputError(f"model must be a cs.Model or a run of simulate, not one of {method}.{why}")
