"""What is recorded of a model: facts for those who read the run, and the identity of the job."""

from typing import Any

import numpy as np

from compstat_dist.methods.inla.api.responses import FamilyArguments
from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.models.prior_words import describe_prior
from compstat_dist.models.priors import Parameter


def facts_of(
    model: LatentModel, recipes: list[EffectRecipe], given: FamilyArguments
) -> dict[str, Any]:
    """What the summary, the warnings and predictions need to know."""
    fixed, family = model.coefficients, model.likelihood.family
    flat = [term for term, sd in zip(fixed.terms, fixed.sds, strict=True) if sd == np.inf]
    known = {one.name: one.known for one in model.hyperparameters if one.known is not None}
    columns = {family.sizes: given.sizes, "event": given.event}
    sizes = model.likelihood.data.size[model.likelihood.observed]
    return {
        "terms": fixed.terms,
        "hyperparameters": [one.name for one in model.free],
        "improper": flat + [one.name for one in model.free if not one.proper],
        "default_sds": np.where(fixed.defaulted, fixed.sds, np.nan).tolist(),
        "priors": _priors_in_words(model),
        "fixed": {name: f"{value:g}" for name, value in known.items()},
        "known": known,
        "sizes": {name: column for name, column in columns.items() if isinstance(column, str)},
        "common_size": None if np.ptp(sizes) else float(sizes[0]),
        "family_parameters": [one.name for one in model.likelihood.hyperparameters],
        "effects": [recipe._asdict() for recipe in recipes],
    }


def _priors_in_words(model: LatentModel) -> dict[str, str]:
    """Those given for terms, and those of hyperparameters."""
    terms, priors = model.coefficients, {}
    means, proper = np.zeros(len(terms.sds)), np.isfinite(terms.sds)
    means[proper] = terms.target * terms.sds[proper]
    for j in np.flatnonzero(~terms.defaulted):
        priors[terms.terms[j]] = f"Normal({means[j]:g}, {terms.sds[j]:g})" if proper[j] else "Flat"
    return priors | {
        one.name: one.words or describe_prior(Parameter(one.name, one.prior)) for one in model.free
    }


def identity_of(model: LatentModel) -> dict[str, Any]:
    """The numbers that make the job, so that columns which it does not use may change."""

    def entries(matrix: Any) -> tuple[Any, ...]:
        return matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)

    fixed, data = model.coefficients, model.likelihood.data
    given = ~fixed.defaulted
    found = {
        "data": (data.y, data.size, fixed.terms, entries(model.design)),
        "priors": (given, fixed.sds[given], fixed.target[given[np.isfinite(fixed.sds)]]),
        "effects": [
            (e.levels, entries(e.field.root), entries(e.field.constraints)) for e in model.effects
        ],
    } | {f"the prior of {one.name}": (one.identity,) for one in model.hyperparameters}
    if model.likelihood.family.censored:
        found["event"] = (data.event,)
    if model.has_derived:  # the same priors may be for centred covariates or not
        found["the centring of slopes"] = [effect.field.derived for effect in model.effects]
    return found
