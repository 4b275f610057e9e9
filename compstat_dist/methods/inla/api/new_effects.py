"""What each effect of a fit adds to the predictor of new rows."""

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError
from compstat_dist.methods.inla import fields
from compstat_dist.methods.inla.api.effects import CLOSE
from compstat_dist.methods.inla.api.formula import complete_numbers
from compstat_dist.methods.inla.api.grouped import group_column
from compstat_dist.methods.inla.api.new_terms import columns_for, places_among
from compstat_dist.methods.inla.api.points import coordinates
from compstat_dist.methods.inla.mesh import Mesh
from compstat_dist.methods.inla.prediction import FittedPart, NewLevels, NewSteps, Part
from compstat_dist.methods.inla.recipes import BAR, EffectRecipe
from compstat_dist.methods.inla.slopes import design_of
from compstat_dist.methods.inla.summary.findings import medians
from compstat_dist.results.table import listed
from compstat_dist.results.wording import counted, quoted
from compstat_dist.store.reader import Snapshot
from compstat_dist.tables.columns import refuse_rows, require_column

_EDGES_IN_RANGE = 2  # with fewer, the sd of a Matérn field is markedly too small
_UNKNOWN = "The fit has no such level. To predict one, list it in that effect's levels when you fit"


class NewEffects:
    """It gathers `sentences` for the methods, and `notes` of what is doubtful."""

    def __init__(self, fit: Snapshot, fitted: pd.DataFrame, table: pd.DataFrame) -> None:
        self.fit, self.fitted, self.table = fit, fitted, table
        self.sentences, self.notes = list[str](), list[str]()

    def parts(self, effect: EffectRecipe) -> list[Part]:
        for name in effect.columns:
            require_column(self.table, "predict", name)
        x = self._multipliers(effect)
        if effect.kind == "Matern":
            return [FittedPart(effect.name, sparse.csr_array(self._places(effect).multiply(x)))]
        column = group_column(self.table, effect.columns)
        levels = self.fit.read(f"effects/{effect.name}_level")
        if effect.kind in ("RW1", "RW2", "AR1") and levels.dtype.kind in "iuf":
            return self._steps(effect, levels.astype(float), column, x)
        places = places_among(levels, column)
        parts: list[Part] = [_fitted(effect, places, x, len(levels))]
        if (new := places < 0).any():
            if effect.kind not in (BAR, "IID"):
                refuse_rows(column, new, "data", column.name, _UNKNOWN)
            places[new], found = pd.factorize(column[new])
            parts.append(NewLevels(effect, design_of(places * new, x * new[:, None], len(found))))
            self._remark_on(list(map(str, found)), levels, str(column.name))
        return parts

    def _multipliers(self, effect: EffectRecipe) -> np.ndarray:
        """A column for each of its terms; or its weights."""
        if effect.terms:
            found = [columns_for(text, self.fitted, self.table)[1] for text in effect.formulas]
            return sparse.hstack(found).toarray()
        if effect.weights is None:
            return np.ones((len(self.table), 1))
        return complete_numbers(self.table, f"the weights of {effect.name}", effect.weights)[
            :, None
        ]

    def _remark_on(self, new: list[str], levels: np.ndarray, group: str) -> None:
        self.sentences.append(
            f"For {counted(len(new), 'level')} of {quoted(group)} that the fit had not seen, the "
            "effect was drawn from the population of levels."
        )
        known = {str(level).strip().casefold() for level in levels}
        if alike := [repr(one) for one in new if one.strip().casefold() in known]:
            self.notes.append(
                f"The levels {listed(alike)} of {group} were taken as new, but differ from fitted "
                "ones only in case or spaces. If they are the same, spell them alike."
            )

    def _steps(
        self, effect: EffectRecipe, old: np.ndarray, column: pd.Series, x: np.ndarray
    ) -> list[Part]:
        """A value that is as close to another as those that the fit merged takes its level."""
        values = complete_numbers(self.table, "predict", column.name)
        close = 0.0 if effect.kind == "AR1" else CLOSE * np.ptp(old)
        nearest = np.searchsorted((old[1:] + old[:-1]) / 2, values)
        new = abs(values - old[nearest]) > close
        parts: list[Part] = [_fitted(effect, np.where(new, -1, nearest), x, len(old))]
        if not new.any():
            return parts
        if effect.cyclic:
            refuse_rows(column, new, "data", column.name, _UNKNOWN)
        steps = np.unique(values[new])
        steps = steps[np.diff(steps, prepend=-np.inf) > close]
        every = np.union1d(old, steps)
        if effect.kind == "AR1":
            unit = np.gcd.reduce(np.diff(old).astype(np.int64))
            rule = f"The fitted autoregression has only times {old[0]:g} plus multiples of {unit}"
            refuse_rows(column, (values - old[0]) % unit != 0, "data", column.name, rule)
            field: fields.Field = fields.Autoregression(np.diff(every).astype(np.int64) // unit)
        else:
            field = fields.walk(every, 2 if effect.kind == "RW2" else 1, cyclic=False)
        places = (np.searchsorted(steps, values, "right") - 1) * new
        design = design_of(places, x * new[:, None], len(steps))
        self.sentences.append(
            f"At {counted(len(steps), 'new value')} of {quoted(column.name)}, its effect was drawn "
            "given that at the fitted ones."
        )
        return [*parts, NewSteps(effect, field, np.isin(every, steps), design)]

    def _places(self, effect: EffectRecipe) -> sparse.csr_array:
        points = coordinates(self.table, "predict", effect.columns)
        design, edges = Mesh(self.fit.read(f"fields/{effect.name}_nodes")).locate(points)
        for row in np.flatnonzero(np.isinf(edges))[:1]:
            raise InputError(
                f"data: row {row + 1} has the columns {effect.columns[0]!r} and "
                f"{effect.columns[1]!r} at ({points[row, 0]:g}, {points[row, 1]:g}), which is "
                "outside the field's mesh, far from the fitted places. Check their order and their "
                'units. To reach it, fit with such a row and nan_policy="omit".'
            )
        reach = medians(self.fit)[effect.hyperparameters[1]]
        coarse = np.flatnonzero(edges > max(reach / _EDGES_IN_RANGE, 1.01 * effect.edge))
        if len(coarse):
            self.notes.append(
                f"At {counted(len(coarse), 'new place')}, such as that of row {coarse[0] + 1}, the "
                f"mesh of {effect.name!r} is too coarse for its range, so the predictions' sds are "
                'too small. For a fine mesh there, fit with those rows and nan_policy="omit".'
            )
        return design


def _fitted(effect: EffectRecipe, places: np.ndarray, x: np.ndarray, levels: int) -> FittedPart:
    """Rows whose place is -1 get nothing from it."""
    return FittedPart(effect.name, design_of(places.clip(0), x * (places >= 0)[:, None], levels))
