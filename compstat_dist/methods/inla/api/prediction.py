"""The job of `predict(run, data=…)`, which rebuilds the model of a run of `inla` for new rows."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.launch import Job
from compstat_dist.methods.inla.api.bars import split_bars
from compstat_dist.methods.inla.api.formula import table_of
from compstat_dist.methods.inla.api.inputs import fitted_table
from compstat_dist.methods.inla.api.new_effects import NewEffects
from compstat_dist.methods.inla.api.new_terms import columns_for
from compstat_dist.methods.inla.api.responses import sizes_of
from compstat_dist.methods.inla.cox import BASELINE
from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.groups import array_name
from compstat_dist.methods.inla.prediction import FittedPart, NewRows, Part, PredictRows
from compstat_dist.methods.inla.recipes import recipes_in
from compstat_dist.methods.inla.summary.inla import require_recent
from compstat_dist.results.wording import counted
from compstat_dist.store.linked import LinkedRun
from compstat_dist.store.reader import Snapshot
from compstat_dist.tables.columns import require_column


def prediction_job(fit: Snapshot, data: Any, thin: int, facts: dict[str, Any], store: Any) -> Job:
    """`facts` are those that the summary of `predict` reads."""
    require_recent(fit, "predict")
    (draws := StoredDraws(fit, thin)).require_apart(store)
    table, parts = table_of(data).rename(columns=str), list[Part]()
    with single_threaded(), fit.reading():
        effects, starts = NewEffects(fit, fitted := fitted_table(fit), table), None
        terms, design = columns_for(split_bars(fit.settings["formula"])[0], fitted, table)
        if terms != fit.result["terms"]:
            raise InputError(
                "run: the stored columns do not give the fit's terms again, as when a factor mixes "
                "numbers and text. Make each factor all text, and fit again."
            )
        parts += [FittedPart("coefficient", design)] * bool(terms)
        for effect in recipes_in(fit.result):
            if effect.kind == BASELINE:
                starts = fit.read(f"effects/{BASELINE}_level")
            else:
                parts += effects.parts(effect)
        family, sizes = FAMILIES[fit.settings["family"]], _sizes(fit, table)
        rows = NewRows(parts, family, fit.result["family_parameters"], sizes, starts)
        identity = {"the posterior": draws.digest(), "data": (sizes, list(map(_entries, parts)))}
    opening = f"The predictor and the mean were computed for {counted(len(table), 'new row')}."
    text = [*facts["fit_text"], opening, *effects.sentences]
    method = PredictRows(
        rows, draws, draws.count, facts | {"fit_text": text, "notes": effects.notes}
    )
    return Job(method, {"thin": thin}, {}, identity, {})


def _entries(part: Any) -> list[np.ndarray]:
    """Those of its design; and for new steps, of the prior that says where they lie."""
    found = [
        part.design.data,
        part.design.indices.astype(np.int64),
        part.design.indptr.astype(np.int64),
    ]
    if field := getattr(part, "field", None):
        found += [field.root.data, part.new, getattr(field, "gaps", np.zeros(0))]
    return found


def _sizes(fit: Snapshot, table: pd.DataFrame) -> np.ndarray:
    """From the column that the fit named; else from one named like the argument; else as it had."""
    family = FAMILIES[fit.settings["family"]]
    given: Any = None
    if argument := family.sizes:
        named, common = fit.result["sizes"].get(argument), fit.result["common_size"]
        covariate = named is None and argument in fit.result["columns"]
        if named is None and common is not None and (covariate or argument not in table):
            given = np.full(len(table), common)
        elif covariate:
            raise InputError(
                f"predict needs each new row's {argument}, but the column {argument!r} is a "
                f"covariate. Fit again, with {argument} given as the name of a column."
            )
        else:
            given = require_column(
                table, f"predict needs each new row's {argument}", named or argument
            )
    return sizes_of(family, table, given, np.ones(len(table), bool))


class StoredDraws(LinkedRun):
    """Every `thin`-th joint draw of a run of `inla`; `count` of them."""

    def __init__(self, snapshot: Snapshot, thin: int) -> None:
        super().__init__(snapshot, "run", "draws")
        self._names, self._thin = snapshot.names("posterior"), thin
        if not self._names:
            raise InputError("run: that run of inla has no draws yet. The same call carries on.")
        self.count = -(-snapshot.length(f"posterior/{self._names[0]}") // thin)

    def between(self, start: int, stop: int) -> dict[str, np.ndarray]:
        fit, places = self.snapshot, np.arange(start, stop) * self._thin
        with fit.reading():
            found = {name: fit.take(f"posterior/{name}", places)[0] for name in self._names}
        found |= {name: np.full(len(places), one) for name, one in fit.result["known"].items()}
        for effect in (one for one in recipes_in(fit.result) if one.terms):
            both = [found[n] for n in (f"sd_{effect.name}", f"corr_{effect.name}") if n in found]
            found |= zip(effect.hyperparameters, np.hstack(both).T, strict=True)
        renamed = [name for name in fit.result["hyperparameters"] if name not in found]
        return found | {name: found[array_name(name)] for name in renamed}

    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in self._names:
            for chunk in self.snapshot.scan(f"posterior/{name}"):
                digest.update(chunk.tobytes())
        return digest.hexdigest()
