"""`keep`: every simulation's outputs or summaries go to the store, as those of `simulate` do.

Workers copy what the user's functions return, and so draw nothing more. Each of the posterior's
draws knows its row of `simulations`, from which `posterior_predictive` is taken when the run stops.
"""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.groups import append_sample, labelled
from compstat_dist.inference.method import Tables
from compstat_dist.inference.rows import between, take
from compstat_dist.inference.simulation import outputs
from compstat_dist.inference.simulation.groups import Group
from compstat_dist.inference.simulation.observed import Observed
from compstat_dist.inference.simulation.outputs import Form
from compstat_dist.inference.simulation.running import split_batch
from compstat_dist.inference.simulation.storing import (
    SimulatedRows,
    StoredOutputs,
    append_simulations,
    joined,
)
from compstat_dist.models.axes import Labelling
from compstat_dist.models.calls import Draws

PREDICTIVE = "posterior_predictive"
ATTEMPTS = "simulation_stats/attempt"  # each stored simulation's number, as failures have theirs
Kept = tuple[SimulatedRows, Form] | None  # a task's simulations that succeeded
_SLAB_VALUES = 2**22  # of predictions, in memory at once


@dataclass(frozen=True)
class Keeping:
    """What a run keeps, and the observed data in the same terms."""

    summarised: bool  # whether those are the results of the user's `summaries`
    observed: Observed
    name: str  # of observed and predicted data that are in no dict
    labelling: Labelling
    facts: dict[str, Any]  # about the prior, for a run that reads these simulations

    def describe(self, data: Draws, tables: Tables) -> None:
        """ArviZ expects the same arrays in `observed_data` as among the predictions."""
        if self.summarised:
            tables.put("unsummarised_data", data)
        own = self.observed.parts
        parts = own if self.observed.keyed else {self.name: next(iter(own.values()))}
        with labelled(tables, self.labelling):
            tables.put("observed_data", {name: one for name, one in parts.items() if one.size})

    def store(
        self,
        stored: StoredOutputs,
        kept: Kept,
        span: range,
        notes: Mapping[str, int],
        tables: Tables,
    ) -> None:
        """Append the simulations whose numbers lie in the `span`. The `notes` hold for all."""
        if kept is None:
            return
        rows = between(kept[0], kept[0].number, span.start, span.stop)
        if count := len(rows.number):
            rows.notes = {"attempt": rows.number} | {n: np.full(count, v) for n, v in notes.items()}
            with labelled(tables, self.labelling):
                append_simulations(stored, rows, kept[1], tables)

    def predict(self, stored: StoredOutputs, tables: Tables) -> None:
        """Write the simulation of each of the posterior's draws, apart from ragged outputs."""
        if stored.form is None or "sample_stats/simulation" not in tables:
            return
        names = [name for name in stored.form.shapes if name not in stored.ragged]
        whole = not self.observed.keyed and stored.form.kind != "dict"
        if not names or (whole and stored.ragged):
            return
        step = math.ceil(_SLAB_VALUES / max(1, outputs.width_of(stored.form)))
        for start in range(0, tables.length("sample_stats/simulation"), step):
            (rows,) = tables.rows("sample_stats/simulation", start, start + step)
            distinct, picks = np.unique(rows, return_inverse=True)
            parts = {name: tables.take(f"simulations/{name}", distinct)[picks] for name in names}
            if whole:  # the columns of a Series or DataFrame are one array again, as observed
                columns = list(parts.values())
                is_array = stored.form.kind == "array"
                parts = {self.name: columns[0] if is_array else np.stack(columns, axis=-1)}
            with labelled(tables, self.labelling):
                append_sample(tables, PREDICTIVE, parts)


class Keeper:
    """Collects a task's results from the user's functions, a group of simulations at a time."""

    def __init__(self, keeping: Keeping, batched: bool) -> None:
        self._keeping, self._batched = keeping, batched
        self._results: list[Any] = []  # one for each call of the simulator
        self._pieces: list[SimulatedRows] = []
        self._form: Form | None = None

    def watching(self, group: Group, summaries: Any) -> tuple[Group, Any]:
        """The group and the user's `summaries`, made to leave their results here."""
        self._results = []
        if self._keeping.summarised:
            summaries = partial(self._copying, summaries)
        return group._replace(simulator=partial(self._simulate, group.simulator)), summaries

    def _simulate(self, simulator: Callable[..., Any], *arguments: Any) -> Any:
        self._results.append(None)
        if self._keeping.summarised:
            return simulator(*arguments)
        return self._copying(simulator, *arguments)

    def _copying(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The next function may change the result, and this one may use its array again."""
        self._results[-1] = result = function(*arguments)
        with suppress(Exception):  # what cannot be copied is no array, and is refused by `add`
            self._results[-1] = copy.deepcopy(result)
        return result

    def add(self, first: int, draws: Draws, distances: np.ndarray) -> None:
        """Keep the group's simulations that have a distance."""
        if not len(rows := np.flatnonzero(~np.isnan(distances))):
            return
        try:
            parts, form, keys = self._arrays(rows, len(distances))
            self._form = outputs.common_form(self._form, form) if self._form else form
        except InputError as error:
            role = "summaries function" if self._keeping.summarised else "simulator"
            words = str(error).replace("The simulator", f"The {role}")
            raise InputError(f"keep: these results cannot be stored. {words}") from None
        self._pieces.append(SimulatedRows(first + rows, take(draws, rows), parts, {}, keys))

    def _arrays(self, rows: np.ndarray, count: int) -> tuple[Draws, Form, dict[str, Draws]]:
        matched = self._keeping.observed.matched
        if not self._batched:
            return outputs.stack([matched(self._results[row]) for row in rows.tolist()], True)
        output = split_batch(matched(self._results[0]), count, varying=True)
        keys = take(outputs.keys_of(output, count), rows)
        return take(output.parts, rows), outputs.form_of(output, 1), keys

    def kept(self) -> Kept:
        return (joined(self._pieces), self._form) if self._form else None


def rows_of(numbers: np.ndarray, kept: Kept, start: int, tables: Tables) -> np.ndarray:
    """The rows that those simulations will have, once the `kept` from `start` on are stored."""
    own = kept[0].number if kept else numbers
    return tables.length(ATTEMPTS) + own[own >= start].searchsorted(numbers)
