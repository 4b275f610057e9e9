"""The rows of a study that are estimates of angles, which must be compared on the circle."""

import json
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.methods.studies.outcomes import ATTRIBUTES
from compstat_dist.methods.studies.stored import StoredStudy
from compstat_dist.results.supports import described
from compstat_dist.stats.circular import Circle


def circles_of(
    study: StoredStudy, cells: pd.Series, labels: pd.Series
) -> tuple[np.ndarray, Circle]:
    """Which rows are angles, and their circles. Each cell has all the rows of its summary."""
    lower, upper = np.full((2, len(cells)), np.nan)
    if len(cells) and any(_angles_by_cell(study, cells.to_numpy()[:1]).values()):
        names = labels.map({label: label.partition("[")[0] for label in labels.unique()})
        rows = pd.Series(range(len(cells))).groupby([cells.to_numpy(), names.to_numpy()]).indices
        for cell, angles in _angles_by_cell(study, np.unique(cells)).items():
            for name, bounds in angles.items():
                if (own := rows.get((cell, name))) is not None:
                    lower[own], upper[own] = bounds
    circular = ~np.isnan(lower)
    return circular, Circle(lower[circular], upper[circular])


def _angles_by_cell(study: StoredStudy, cells: np.ndarray) -> dict[int, Any]:
    """The bounds of each angle of the runs that those cells returned."""
    return {
        cell: described(json.loads(text), "circular")
        for stack in study.texts(ATTRIBUTES, cells)
        for cell, text in zip(stack.cells.tolist(), stack.values, strict=True)
    }


def recentre_estimates(study: StoredStudy, rows: pd.DataFrame) -> pd.DataFrame:
    """The `rows`, with each angle's estimates moved to around their mean over the replicates.

    Whole turns are then added so that the plain mean of those lies within the angle's bounds.
    """
    circular, circle = circles_of(study, rows["cell"], rows["quantity"])
    if not circular.any():
        return rows
    own = rows[circular]
    x, keys = own["estimate"].to_numpy(), [own["item"].to_numpy(), own["quantity"].to_numpy()]

    def mean(values: np.ndarray) -> np.ndarray:
        return pd.Series(values).groupby(keys).transform("mean").to_numpy()

    vectors = circle.vectors(x)
    x = circle.around(x, circle.direction(mean(vectors.real) + 1j * mean(vectors.imag)))
    rows.loc[circular, "estimate"] = x + circle.wrap(centre := mean(x)) - centre
    return rows


def with_periods(study: StoredStudy, fits: pd.DataFrame) -> pd.DataFrame:
    """The `fits` of `performance`, with a `period` that is NaN but for angles."""
    circular, circle = circles_of(study, fits["cell"], fits["method"])
    periods = np.full(len(fits), np.nan)
    periods[circular] = circle.period
    return fits.assign(period=periods)


def turned_towards(fits: pd.DataFrame, value: Any) -> pd.DataFrame:
    """The `fits`, with each angle's estimate and interval in the turn nearest to `value`."""
    periods = fits["period"]
    shift = (periods * ((value - fits["estimate"]) / periods).round()).fillna(0)
    return fits.assign(**{name: fits[name] + shift for name in ("estimate", "lower", "upper")})
