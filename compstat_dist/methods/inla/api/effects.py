"""From the effects that the user lists, and the table, to their levels and priors."""

import re
from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.errors import InputError
from compstat_dist.methods.inla import fields
from compstat_dist.methods.inla.api.formula import COMPLETE, WIDTH, numbers
from compstat_dist.methods.inla.api.graphs import adjacency_of, generic_field, pairs_of
from compstat_dist.methods.inla.hyperparameters import Hyperparameter
from compstat_dist.methods.inla.model import Effect
from compstat_dist.methods.inla.specifications import (
    AR1,
    BYM2,
    RW1,
    RW2,
    Besag,
    Generic,
    Specification,
)
from compstat_dist.models.priors import MOST_ELEMENTS
from compstat_dist.results.table import listed
from compstat_dist.tables.columns import refuse_rows, require_column

_CLOSE = 1e-6  # of a walk's range: nearer values share a level, or rounding would swamp their gap


def sd_of(
    name: str, argument: str, prior: Any, scale: float, guesses: tuple[float, ...]
) -> Hyperparameter:
    """The default prior has the mean `scale`, and a heavy tail in case that is far too small."""
    prior = stats.lomax(3, scale=2 * scale) if prior is None else prior
    return Hyperparameter("sd", name, argument, prior, guesses)


def effect_of(given: Specification, data: pd.DataFrame, scale: float, notes: list[str]) -> Effect:
    """`scale` is the predictor's. What is doubtful is added to `notes`."""
    owner = f"{type(given).__name__}({given.column!r})"
    column = data[require_column(data, owner, given.column)]
    refuse_rows(column, column.isna().to_numpy(), "data", given.column, COMPLETE)
    name = str(given.column) if given.name is None else given.name
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w .-]{0,99}", name):
        raise InputError(f"{owner}: {name!r} cannot name an array. Give a plain word as name.")
    for flag in ("cyclic", "trend"):
        if not isinstance(getattr(given, flag, False), bool | np.bool_):
            raise InputError(f"{owner}: {flag} must be true or false.")

    levels = _levels(given, owner, column, notes)
    index, shapes = levels.get_indexer(column), []
    refuse_rows(column, index < 0, "data", given.column, f"It is not among the levels of {owner}")
    if isinstance(given, RW1 | RW2):
        positions = _positions(owner, column, levels)
        span = np.ptp(positions)
        own = np.diff(positions, prepend=-np.inf) > span * min(_CLOSE, 0.01 / len(levels))
        levels, index = levels[own], (own.cumsum() - 1)[index]
        field = _walk(given, owner, positions[own], scale)
    elif isinstance(given, AR1):
        gaps = np.diff(_positions(owner, column, levels))
        if not len(gaps) or (gaps % 1).any():
            raise InputError(f"{owner} needs two or more times that are whole steps apart.")
        field = fields.Autoregression(gaps.astype(np.int64) // np.gcd.reduce(gaps.astype(np.int64)))
        prior = stats.uniform(-1, 2) if given.rho_prior is None else given.rho_prior
        shapes = [Hyperparameter("rho", name, f"{owner}: rho_prior", prior, (0.5, 0.9, 0.0))]
    elif isinstance(given, Besag | BYM2):
        field = fields.besag(adjacency_of(f"{owner}: graph", given.graph, levels))
        if isinstance(given, BYM2):
            field = fields.Convolution(field)
            prior = stats.uniform() if given.phi_prior is None else given.phi_prior
            shapes = [Hyperparameter("phi", name, f"{owner}: phi_prior", prior, (0.5, 0.8, 0.2))]
    elif isinstance(given, Generic):
        field = generic_field(owner, given.precision, given.constraints, levels)
    else:
        field = fields.independent(len(levels))

    weights = pd.Series(1.0, data.index)
    if given.weights is not None:
        weights = numbers(data, f"{owner}: weights", given.weights)
        refuse_rows(weights, weights.isna().to_numpy(), "data", weights.name, COMPLETE)
    loads = weights.to_numpy() * field.active[index]
    shape = len(data), field.root.shape[1]
    design = sparse.csr_array((loads, index, np.arange(len(data) + 1)), shape)
    scale /= float(np.sqrt((weights**2).mean())) or 1.0
    usual = scale / field.typical
    sd = sd_of(name, f"{owner}: sd_prior", given.sd_prior, usual, (usual / 2, usual / 20, scale))
    labels = levels.to_numpy() if levels.dtype.kind in "iuf" else np.array(list(map(str, levels)))
    return Effect(name, labels, design, field, [sd, *shapes])


def _levels(given: Specification, owner: str, column: pd.Series, notes: list[str]) -> pd.Index:
    """Those given; else the categories; else the sorted values of the column and of the graph."""
    spatial = isinstance(given, Besag | BYM2)
    pairs = pairs_of(f"{owner}: graph", given.graph) if spatial else None  # type: ignore[attr-defined]
    named, seen = pd.Index(pairs[1] if pairs else []).unique(), pd.Index(column.unique().tolist())
    if pairs and not seen.isin(named).any():
        raise InputError(
            f"{owner}: the graph names none of the column's values, such as {seen.tolist()[0]!r}; "
            f"it has {named.tolist()[0]!r}. Spell them alike, both as numbers or both as text."
        )
    if given.levels is not None:
        ordered = pd.api.types.is_list_like(given.levels, allow_sets=False)
        if isinstance(given.levels, Sized) and len(given.levels) > MOST_ELEMENTS:
            raise InputError(f"{owner}: levels may list at most {MOST_ELEMENTS:,}.")
        levels = pd.Index(list(given.levels) if ordered else [])
        if levels.empty or levels.has_duplicates or levels.hasnans or not named.isin(levels).all():
            raise InputError(f"{owner}: levels must list each level once, and all of the graph's.")
        return levels
    strangers, islands = named[~named.isin(seen)], seen[~seen.isin(named)]
    if len(strangers) and len(islands):
        notes.append(
            f"The graph of {owner} has levels without rows ({listed(list(map(str, strangers)))}) "
            f"and lacks some with rows ({listed(list(map(str, islands)))}). Check that both are "
            "numbered alike; if they are, list all the levels in levels."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.dtype.categories
        return levels.append(extra) if len(extra := named[~named.isin(levels)]) else levels
    try:
        return (seen.append(strangers) if len(strangers) else seen).sort_values()
    except TypeError:
        raise InputError(f"{owner}: its levels mix text and numbers. Make them one kind.") from None


def _positions(owner: str, column: pd.Series, levels: pd.Index) -> np.ndarray:
    if levels.dtype.kind in "iuf":
        positions = levels.to_numpy(float)
        if not (np.isfinite(positions).all() and (np.diff(positions) > 0).all()):
            raise InputError(f"{owner}: the levels must be finite, and in rising order.")
        return positions
    if not getattr(column.dtype, "ordered", False):
        raise InputError(
            f"{owner} needs a column of numbers, or an ordered categorical one. Turn dates into "
            "a count of days or months."
        )
    return np.arange(len(levels), dtype=float)


def _walk(given: RW1 | RW2, owner: str, positions: np.ndarray, scale: float) -> fields.Field:
    order = 2 if isinstance(given, RW2) else 1
    if len(positions) < (least := 3 if given.cyclic else order + 1):
        raise InputError(f"{owner} needs at least {least} levels, and has {len(positions)}.")
    field = fields.walk(positions, order, given.cyclic)
    if isinstance(given, RW2) and given.trend and not given.cyclic:
        return fields.Trending(field, 3 * WIDTH * scale)
    return field
