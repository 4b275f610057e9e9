"""`inla`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from compstat_dist.arguments import choice, whole_number
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.inla.api.bars import split_bars
from compstat_dist.methods.inla.api.confounding import confounding
from compstat_dist.methods.inla.api.effects import effect_of, specifications
from compstat_dist.methods.inla.api.facts import facts_of, identity_of
from compstat_dist.methods.inla.api.formula import (
    INTERCEPT,
    coefficients_of,
    evaluate,
    parsed,
    table_of,
)
from compstat_dist.methods.inla.api.grouped import grouped_effects
from compstat_dist.methods.inla.api.inputs import stored_inputs
from compstat_dist.methods.inla.api.points import matern_of
from compstat_dist.methods.inla.api.priors import GivenPriors
from compstat_dist.methods.inla.api.responses import FamilyArguments, baseline_of, likelihood_of
from compstat_dist.methods.inla.cox import CoxLikelihood
from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.groups import array_name
from compstat_dist.methods.inla.method import Inla
from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.methods.inla.specifications import Matern, Specification

_Effect = Specification | Matern | Mapping[str, Any]


@public_method
def inla(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    effects: _Effect | Sequence[_Effect] = (),
    trials: Any = None,
    exposure: Any = None,
    event: Any = None,
    priors: Any = None,
    noise_prior: Any = None,
    draws: int = 1000,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """Fit a latent Gaussian model by integrated nested Laplace approximations (Rue et al., 2009).

    The predictor is the `formula`'s terms, plus its bars such as `(1 + x | subject)` as in lme4,
    plus the `effects`, from `cs.latent`. The formula's text is run as code; the values in the
    DataFrame `data` never are.

    | `family` | Link | Takes |
    |---|---|---|
    | `"gaussian"`, `"student_t"` | identity | `noise_prior`, for the sd or the scale |
    | `"poisson"`, `"negative_binomial"`, and `"zero_inflated_"` before either | log | `exposure` |
    | `"binomial"` | logit | `trials` |
    | `"gamma"`; `"beta"` | log; logit | |
    | `"weibull"`; `"cox"` | log scale; log hazard | `event`, false where a time is censored |

    `exposure`, `trials` and `event` are each a column's name or values, and 1 by default. `priors`
    gives the terms normal distributions or `cs.Flat()`: one for all, or a dict by the summary's
    rows. That dict may also name the hyperparameters of the family and of the bars. The defaults
    are weak, proper, and scaled to the data. With `nan_policy="omit"`, a row without a response is
    predicted but not fitted; `predict(run, data=…)` predicts others later.

    The summary has the terms, the hyperparameters such as `sd_<column>`, and `log_evidence`. It
    does not depend on the seed, which serves only the joint `draws` in the posterior.

    >>> table = {"cases": [12, 9, 15, 31, 24, 38], "dose": [0, 0, 0, 1, 1, 1], "ward": range(6)}
    >>> run = inla("cases ~ dose + (1 | ward)", table, family="poisson")
    >>> run.summary()["estimate"].round(1).to_dict()
    {'Intercept': 2.5, 'dose': 1.0, 'sd_ward': 0.2, 'log_evidence': -27.0}
    """
    family, draws = choice("family", family, tuple(FAMILIES)), whole_number("draws", draws)
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    (given := FamilyArguments(noise_prior, exposure, trials, event)).require_suit(family)
    listed, table, chosen = specifications(effects), table_of(data), GivenPriors(priors)
    (fixed, bars), notes = split_bars(formula), list[str]()
    with single_threaded():
        response, terms, design = evaluate(fixed, table)
        likelihood = likelihood_of(family, response, table, given, chosen, omit)
        if not (terms or listed or bars):
            raise InputError("The formula has no terms, and there are no effects. Add one.")
        built = grouped_effects(bars, formula, table, likelihood, chosen)
        others = [
            matern_of(one, table, likelihood.scale)
            if isinstance(one, Matern)
            else effect_of(one, table, likelihood.scale, notes)
            for one in listed
        ]
        built += others
        if isinstance(likelihood, CoxLikelihood):
            if INTERCEPT not in terms:
                raise InputError(
                    "formula: a Cox model needs its intercept, for the baseline's level."
                )
            built.append(baseline_of(likelihood, chosen))
        coefficients = coefficients_of(terms, design, chosen, likelihood)
        model = LatentModel(likelihood, coefficients, [effect for effect, _ in built])
        _require_distinct_names(model)
        notes += confounding(model)

    recipes = [recipe for _, recipe in built]
    inputs = stored_inputs(table, _columns_read(fixed, recipes, table))
    facts = facts_of(model, recipes, given) | {"notes": notes, "columns": inputs.names}
    described = [f"{recipe.kind}({recipe.name})" for _, recipe in others]
    settings = {"formula": " ".join(formula.split()), "family": family, "effects": described}
    method = Inla(model, draws, facts, inputs.arrays)
    return Job(method, settings, {"draws": draws}, identity_of(model), {})


def _columns_read(fixed: str, recipes: list[EffectRecipe], table: pd.DataFrame) -> set[str]:
    """By the formula, and as coordinates."""
    formulas = [fixed, *(text for recipe in recipes for text in recipe.formulas)]
    read = {str(name) for text in formulas for name in parsed(text, table).variables(table.columns)}
    return read | {name for one in recipes if one.kind == "Matern" for name in one.columns}


def _require_distinct_names(model: LatentModel) -> None:
    hyper, effects = [one.name for one in model.hyperparameters], [e.name for e in model.effects]
    arrays = [array_name(name) for name in hyper if "[" not in name]
    arrays += [f"{name}{end}" for name in effects for end in ("", "_level")]
    for name in (effect.name for effect in model.effects if effect.terms):
        arrays += [f"sd_{name}", f"corr_{name}", f"{name}_term", f"{name}_pair"]
    for names, mend in (
        ([*arrays, "coefficient", "term", "chain", "draw"], "Give the effect another name"),
        ([*model.coefficients.terms, *hyper, "log_evidence"], "Rename the column"),
    ):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"Two results would be called {name!r}. {mend}.")
