"""From the effects that the user lists, and the table, to their levels and priors."""

import inspect
import re
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.inla import fields
from compstat_dist.methods.inla.api.formula import COMPLETE, WIDTH, complete_numbers
from compstat_dist.methods.inla.api.graphs import adjacency_of, generic_field, pairs_of
from compstat_dist.methods.inla.api.priors import hyperparameter, sd_of
from compstat_dist.methods.inla.hyperparameters import CORRELATION, SHARE
from compstat_dist.methods.inla.model import Effect
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.methods.inla.specifications import (
    AR1,
    BYM2,
    KINDS,
    RW1,
    RW2,
    Besag,
    Generic,
    Matern,
    Specification,
)
from compstat_dist.models.priors import MOST_ELEMENTS
from compstat_dist.results.table import listed
from compstat_dist.tables.columns import refuse_rows, require_column

CLOSE = 1e-6  # of a walk's range: nearer values share a level, or rounding would swamp their gap


def specifications(effects: Any) -> list[Specification | Matern]:
    """Each may also be a dict, as in a job file: the `kind` of effect, and its arguments."""
    listed = [effects] if isinstance(effects, Specification | Matern | Mapping) else effects
    if not isinstance(listed, Sequence) or not all(
        isinstance(one, Specification | Matern | Mapping) for one in listed
    ):
        raise InputError(
            f'effects must be a list such as [cs.latent.IID("plate")], not {repr(effects)[:80]}. '
            'In a job file, it is such as [{kind = "IID", column = "plate"}].'
        )
    return [_from_dict(dict(one)) if isinstance(one, Mapping) else one for one in listed]


def _from_dict(keys: dict[str, Any]) -> Specification | Matern:
    kind = choice("effects: kind", keys.pop("kind", None), tuple(KINDS))
    known = inspect.signature(KINDS[kind]).parameters
    for key in (one for one in keys if one not in known):
        raise InputError(f"effects: {kind} has no argument {key!r}. {suggestion(key, known)}")
    for key in (n for n, one in known.items() if one.default is one.empty and n not in keys):
        raise InputError(f"effects: {kind} needs the argument {key!r}.")
    return KINDS[kind](**keys)


def complete_column(data: pd.DataFrame, owner: str, name: Any) -> pd.Series:
    column = data[require_column(data, owner, name)]
    refuse_rows(column, column.isna().to_numpy(), "data", name, COMPLETE)
    return column


def checked_name(owner: str, name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w .-]{0,99}", name):
        raise InputError(f"{owner}: {name!r} cannot name an array. Give a plain word as name.")
    return name


def weights_of(given: Any, owner: str, data: pd.DataFrame) -> np.ndarray:
    if given is None:
        return np.ones(len(data))
    return complete_numbers(data, f"{owner}: weights", given)


def effect_of(
    given: Specification, data: pd.DataFrame, scale: float, notes: list[str]
) -> tuple[Effect, EffectRecipe]:
    """`scale` is the predictor's. What is doubtful is added to `notes`."""
    kind = type(given).__name__
    owner = f"{kind}({given.column!r})"
    column = complete_column(data, owner, given.column)
    name = checked_name(owner, str(given.column) if given.name is None else given.name)
    for flag in ("cyclic", "trend"):
        if not isinstance(getattr(given, flag, False), bool | np.bool_):
            raise InputError(f"{owner}: {flag} must be true or false.")

    levels = levels_of(given, owner, column, notes)
    index, shapes = levels.get_indexer(column), []
    refuse_rows(column, index < 0, "data", given.column, f"It is not among the levels of {owner}")
    if isinstance(given, RW1 | RW2):
        positions = _positions(owner, column, levels)
        span = np.ptp(positions)
        own = np.diff(positions, prepend=-np.inf) > span * min(CLOSE, 0.01 / len(levels))
        levels, index = levels[own], (own.cumsum() - 1)[index]
        field = _walk(given, owner, positions[own], scale)
    elif isinstance(given, AR1):
        gaps = np.diff(_positions(owner, column, levels))
        if not len(gaps) or (gaps % 1).any():
            raise InputError(f"{owner} needs two or more times that are whole steps apart.")
        field = fields.Autoregression(gaps.astype(np.int64) // np.gcd.reduce(gaps.astype(np.int64)))
        priors = f"{owner}: rho_prior", given.rho_prior, stats.uniform(-1, 2)
        shapes = [hyperparameter(f"rho_{name}", CORRELATION, *priors, (0.5, 0.9, 0.0))]
    elif isinstance(given, Besag | BYM2):
        field = fields.besag(adjacency_of(f"{owner}: graph", given.graph, levels))
        if isinstance(given, BYM2):
            field = fields.Convolution(field)
            priors = f"{owner}: phi_prior", given.phi_prior, stats.uniform()
            shapes = [hyperparameter(f"phi_{name}", SHARE, *priors, (0.5, 0.8, 0.2))]
    elif isinstance(given, Generic):
        field = generic_field(owner, given.precision, given.constraints, levels)
    else:
        field = fields.independent(len(levels))

    weights = weights_of(given.weights, owner, data)
    shape = len(data), field.root.shape[1]
    design = sparse.csr_array(
        (weights * field.active[index], index, np.arange(len(data) + 1)), shape
    )
    scale /= float(np.sqrt((weights**2).mean())) or 1.0
    sd = sd_of(f"sd_{name}", f"{owner}: sd_prior", given.sd_prior, scale / field.typical, scale)
    recipe = EffectRecipe(name, kind, [str(given.column)], [one.name for one in (sd, *shapes)])
    recipe = recipe._replace(
        weights=None if given.weights is None else str(given.weights)[:200],
        cyclic=bool(getattr(given, "cyclic", False)),
    )
    return Effect(name, labels_of(levels), design, field, [sd, *shapes]), recipe


def labels_of(levels: pd.Index) -> np.ndarray:
    """As a store holds them: numbers, or else text."""
    return levels.to_numpy() if levels.dtype.kind in "iuf" else np.array(list(map(str, levels)))


def levels_of(given: Specification, owner: str, column: pd.Series, notes: list[str]) -> pd.Index:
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
