"""From a formula's bars to their effects. Bars that have the same group make one effect."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.errors import InputError
from compstat_dist.methods.inla import fields
from compstat_dist.methods.inla.api.bars import Bar
from compstat_dist.methods.inla.api.effects import complete_column, labels_of, levels_of
from compstat_dist.methods.inla.api.formula import INTERCEPT, parsed
from compstat_dist.methods.inla.api.priors import GivenPriors, hyperparameter, sd_of
from compstat_dist.methods.inla.groups import array_name
from compstat_dist.methods.inla.hyperparameters import CORRELATION, Hyperparameter
from compstat_dist.methods.inla.likelihood import Likelihood
from compstat_dist.methods.inla.model import Effect
from compstat_dist.methods.inla.recipes import BAR, EffectRecipe
from compstat_dist.methods.inla.slopes import Slopes, design_of
from compstat_dist.methods.inla.specifications import IID
from compstat_dist.models.lkj import LKJ
from compstat_dist.tables.columns import refuse_rows

_MOST_CORRELATED, _MOST_TERMS = 5, 15  # either of which makes 15 hyperparameters


def level_text(value: Any) -> str:
    """A level as text, alike for a whole number and its float."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)


def group_column(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's level. That of several columns joins their values with colons."""
    parts = [complete_column(table, "formula", name) for name in columns]
    if len(parts) == 1:
        return parts[0]
    codes, found = pd.MultiIndex.from_arrays(parts).factorize(sort=False)
    labels = pd.Index([":".join(map(level_text, values)) for values in found])
    column = pd.Series(labels[codes], table.index, name=":".join(columns))
    rule = "Other values of those columns are joined to the same text: replace their colons"
    refuse_rows(column, labels.duplicated()[codes], "data", column.name, rule)
    return column


def grouped_effects(
    bars: list[Bar], formula: str, table: pd.DataFrame, likelihood: Likelihood, priors: GivenPriors
) -> list[tuple[Effect, EffectRecipe]]:
    by_group: dict[frozenset[str], list[Bar]] = {}
    for bar in bars:
        by_group.setdefault(frozenset(bar.columns), []).append(bar)
    left, table = formula.partition("~")[0], table.rename(columns=str)
    return [_effect(own, left, table, likelihood, priors) for own in by_group.values()]


def _effect(
    bars: list[Bar], left: str, table: pd.DataFrame, likelihood: Likelihood, priors: GivenPriors
) -> tuple[Effect, EffectRecipe]:
    columns = bars[0].columns
    group, column = ":".join(columns), group_column(table, columns)
    levels = levels_of(IID(group), f"formula: the group {group}", column, [])
    labels = labels_of(levels)
    formulas = [f"{left}~ {bar.terms}" for bar in bars]
    designs = [parsed(text, table).design(table) for text in formulas]
    terms, blocks = list[str](), list[range]()  # a block's terms are correlated
    for bar, design in zip(bars, designs, strict=True):
        own = range(len(terms), len(terms) + len(design.columns))
        blocks += [own] if bar.correlated else [range(j, j + 1) for j in own]
        terms += design.columns
    _require_sound(group, terms, blocks)

    x = sparse.hstack([design.matrix for design in designs]).toarray()
    name, design = array_name(group), design_of(levels.get_indexer(column), x, len(levels))
    if terms == [INTERCEPT]:
        row, scale = f"sd_{group}", likelihood.scale
        sd = sd_of(row, priors.argument(row), priors.take(row), scale, scale)
        effect = Effect(name, labels, design, fields.independent(len(levels)), [sd])
        return effect, EffectRecipe(name, BAR, columns, [row], formulas=formulas)

    field, own_priors = _slopes(group, len(levels), terms, blocks, x, likelihood, priors)
    rows = [one.name for one in own_priors]
    recipe = EffectRecipe(name, BAR, columns, rows, formulas=formulas, terms=terms)
    recipe = recipe._replace(pairs=field.pairs, centred=field.is_centred)
    return Effect(name, labels, design, field, own_priors, terms), recipe


def _require_sound(group: str, terms: list[str], blocks: list[range]) -> None:
    if not (blocks and all(blocks)):
        raise InputError(f"formula: a bar of {group} has no terms. For an intercept, write 1.")
    for term in (one for one in terms if terms.count(one) > 1):
        raise InputError(
            f"formula: {term} varies by {group} in two bars. Each has an intercept unless it "
            f"begins with 0, as in (1 | {group}) + (0 + x | {group})."
        )
    if max(map(len, blocks)) > _MOST_CORRELATED or len(terms) > _MOST_TERMS:
        raise InputError(
            f"formula: {len(terms)} terms vary by {group}, but at most {_MOST_CORRELATED} may be "
            f"correlated, and {_MOST_TERMS} independent. Write || for no correlations; or for a "
            f"factor f, (1 | {group}:f)."
        )


def _slopes(
    group: str,
    levels: int,
    terms: list[str],
    blocks: list[range],
    x: np.ndarray,
    likelihood: Likelihood,
    priors: GivenPriors,
) -> tuple[Slopes, list[Hyperparameter]]:
    """The covariates are centred unless a prior was given for something that centring changes."""
    seen, names = x[likelihood.observed], [f"sd_{group}[{term}]" for term in terms]
    for term in np.array(terms)[~seen.any(axis=0)]:
        raise InputError(f"formula: {term} is 0 in every row, so it cannot vary by {group}.")
    for_all = priors.take(f"sd_{group}")
    given = [for_all if (own := priors.take(name)) is None else own for name in names]
    pairs = [pair for block in blocks for pair in combinations(block, 2)]
    joint = priors.take(f"corr_{group}") if pairs else None
    centres, intercept, correlations = np.zeros(len(terms)), 0, []
    for block in blocks:
        found, chosen = _correlations(group, terms, block, joint, priors)
        correlations += found
        if terms[block[0]] == INTERCEPT and given[block[0]] is None and not chosen:
            intercept, slopes = block[0], [j for j in block[1:] if np.ptp(seen[:, j])]
            centres[slopes] = seen[:, slopes].mean(axis=0)
    scales = likelihood.scale / np.sqrt(np.square(seen - centres).mean(axis=0))
    sds = [
        sd_of(name, priors.argument(name), prior, scale, scale)
        for name, prior, scale in zip(names, given, scales.tolist(), strict=True)
    ]
    return Slopes(levels, pairs, centres, intercept), sds + correlations


def _correlations(
    group: str, terms: list[str], block: range, joint: Any, priors: GivenPriors
) -> tuple[list[Hyperparameter], bool]:
    """Those of a block of terms, and whether the user chose their prior.

    Under an LKJ prior the partial correlations are independent, with symmetric beta distributions.
    """
    found, chosen, side = [], False, len(block)
    for i, j in combinations(block, 2):
        name = f"corr_{group}[{terms[i]}, {terms[j]}]"
        prior = joint if (own := priors.take(name)) is None else own
        chosen |= prior is not None
        lkj = LKJ(side) if prior is None else prior
        if isinstance(lkj, LKJ) and lkj.n == side and (own is None or side == 2):
            shape = lkj.eta + (side - 2 - (i - block[0])) / 2
            prior = stats.beta(shape, shape, loc=-1, scale=2)
        elif isinstance(lkj, LKJ) or side > 2:
            raise InputError(
                f"priors: {side} terms of {group} are correlated, so give cs.LKJ({side}, eta) as "
                f"'corr_{group}'."
            )
        own = hyperparameter(name, CORRELATION, priors.argument(name), prior, None, (0, 0.5, -0.5))
        own.words = f"LKJ({lkj.eta:g})" if isinstance(lkj, LKJ) else None
        found.append(own)
    return found, chosen
