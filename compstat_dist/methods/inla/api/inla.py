"""`inla`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from compstat_dist.arguments import choice, whole_number
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.inla.api.confounding import confounding
from compstat_dist.methods.inla.api.effects import effect_of, sd_of
from compstat_dist.methods.inla.api.formula import coefficients_of, evaluate, numbers
from compstat_dist.methods.inla.likelihoods import FAMILIES, ResponseFamily
from compstat_dist.methods.inla.method import Inla
from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.methods.inla.specifications import Specification
from compstat_dist.models.description import describe_model
from compstat_dist.models.model import Model
from compstat_dist.tables.columns import refuse_rows
from compstat_dist.tables.frames import as_pandas


@public_method
def inla(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    effects: Specification | Sequence[Specification] = (),
    trials: Any = None,
    exposure: Any = None,
    priors: Any = None,
    noise_prior: Any = None,
    draws: int = 1000,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """Fit a latent Gaussian model by integrated nested Laplace approximations (Rue et al., 2009).

    The predictor is the `formula`'s terms plus the `effects`, from `cs.latent`. The formula's text
    is run as code; the values in the DataFrame `data` never are. `family` is `"gaussian"`,
    `"poisson"` (log link, with an `exposure`) or `"binomial"` (logit link, with `trials`); each of
    those two is a column's name or numbers, and 1 by default.

    `priors` gives each term a normal distribution or `cs.Flat()`: one for all, or a dict by term.
    `noise_prior` is for a Gaussian response's sd. The defaults are weak, proper, and scaled to the
    data. With `nan_policy="omit"`, a row without a response is predicted but not fitted.

    The summary has the terms, the hyperparameters such as `sd_<column>`, and `log_evidence`. It
    does not depend on the seed, which serves only the joint `draws` in the posterior.

    >>> import compstat_dist as cs
    >>> table = {"cases": [12, 9, 15, 31, 24, 38], "dose": [0, 0, 0, 1, 1, 1], "ward": range(6)}
    >>> run = inla("cases ~ dose", table, family="poisson", effects=[cs.latent.IID("ward")])
    >>> run.summary()["estimate"].round(1).to_dict()
    {'Intercept': 2.5, 'dose': 1.0, 'sd_ward': 0.2, 'log_evidence': -27.0}
    """
    family, draws = choice("family", family, tuple(FAMILIES)), whole_number("draws", draws)
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    extras = {"gaussian": "noise_prior", "poisson": "exposure", "binomial": "trials"}
    for (other, name), value in zip(extras.items(), (noise_prior, exposure, trials), strict=True):
        if value is not None and other != family:
            raise InputError(f"{name} belongs to family={other!r}, but the family is {family!r}.")
    listed = [effects] if isinstance(effects, Specification) else effects
    if not isinstance(listed, Sequence) or not all(isinstance(e, Specification) for e in listed):
        raise InputError(
            f'effects must be a list such as [cs.latent.IID("plate")], not {repr(effects)[:80]}. '
            'In a job file, name one in Python, as "model.py:effects".'
        )
    table, notes = _table(data), list[str]()
    with single_threaded():
        response, terms, design = evaluate(formula, table)
        sizes = next(
            (given for given in (exposure, trials) if given is not None), np.ones(len(table))
        )
        likelihood = _likelihood(family, response, numbers(table, extras[family], sizes), omit)
        if not (terms or listed):
            raise InputError("The formula has no terms, and there are no effects. Add one.")
        scale, noise = likelihood.scale, None
        if likelihood.quadratic:
            guesses = scale / 2, scale, scale / 10
            noise = sd_of("noise", "noise_prior", noise_prior, scale, guesses)
            _require_variation(response, noise.known is None)
        coefficients = coefficients_of(terms, design, priors, likelihood)
        built = [effect_of(given, table, scale, notes) for given in listed]
        model = LatentModel(likelihood, noise, coefficients, built)
        notes += confounding(model)
    _require_distinct_names(model)

    described = [
        f"{type(given).__name__}({one.name})" for given, one in zip(listed, built, strict=True)
    ]
    settings = {"formula": " ".join(formula.split()), "family": family, "effects": described}
    columns = {"exposure": exposure, "trials": trials}
    named = {name: column for name, column in columns.items() if isinstance(column, str)}
    method = Inla(model, draws, _facts(model) | _priors(model) | {"notes": notes, "sizes": named})
    return Job(method, settings, {"draws": draws}, _identity(model), {})


def _table(data: Any) -> pd.DataFrame:
    data = as_pandas(data, "data")
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise InputError(f"data cannot be made a DataFrame: {error}.") from None
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"data must be a DataFrame or a dict of columns, not a {type(data).__name__}. "
            "Read a file with cs.read_table."
        )
    if data.empty:
        raise InputError("data is empty; it needs at least one row.")
    return data


def _likelihood(family: str, response: pd.Series, sizes: pd.Series, omit: bool) -> ResponseFamily:
    def refuse(column: pd.Series, bad: np.ndarray, rule: str) -> None:
        refuse_rows(column, bad, "data", column.name, rule)

    seen = response.notna().to_numpy()
    y, size = np.where(seen, response, 0.0), np.where(seen, sizes, 0.0)
    refuse(response, ~(seen | omit), 'To predict rows without a response, set nan_policy to "omit"')
    refuse(response, np.isinf(y), "The response must be finite")
    refuse(sizes, ~(size >= 0), "It must be a number that is not negative")
    if family == "binomial":
        rule = "A binomial response must be a count: multiply a proportion by its trials"
        refuse(response, (y > 0) & (y < 1), rule)
    if family != "gaussian":
        refuse(response, (y < 0) | (y % 1 != 0), f"A {family} response must be a count")
    if family == "poisson":
        refuse(response, (y > 0) & (size == 0), "A count above 0 needs an exposure above 0")
    if family == "binomial":
        refuse(sizes, size % 1 != 0, "Trials must be whole numbers")
        refuse(response, y > size, "That is more than its trials, which are 1 unless given")
    if not size.any():
        raise InputError("data has no row with an observed response.")
    return FAMILIES[family](y, size)


def _require_variation(response: pd.Series, noise_is_free: bool) -> None:
    if noise_is_free and response.count() > 1 and response.nunique() == 1:
        raise InputError(
            f"data: the response {response.name!r} is {response.max():g} in every row, so its "
            "noise cannot be estimated. Check the column, or give noise_prior a number."
        )


def _require_distinct_names(model: LatentModel) -> None:
    hyper, effects = [one.name for one in model.hyperparameters], [e.name for e in model.effects]
    arrays = [*hyper, *effects, *(f"{name}_level" for name in effects)]
    for names, mend in (
        ([*arrays, "coefficient", "term", "chain", "draw"], "Give the effect another name"),
        ([*model.coefficients.terms, *hyper, "log_evidence"], "Rename the column"),
    ):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"Two results would be called {name!r}. {mend}.")


def _facts(model: LatentModel) -> dict[str, Any]:
    """What the summary and the warnings need to know of the model."""
    fixed = model.coefficients
    flat = [term for term, sd in zip(fixed.terms, fixed.sds, strict=True) if sd == np.inf]
    return {
        "terms": fixed.terms,
        "hyperparameters": [one.name for one in model.free],
        "improper": flat + [one.name for one in model.free if not one.proper],
        "default_sds": np.where(fixed.defaulted, fixed.sds, np.nan).tolist(),
    }


def _priors(model: LatentModel) -> dict[str, dict[str, str]]:
    """In words: those given for terms, those of hyperparameters, and the values of known ones."""
    terms, priors = model.coefficients, {}
    means, proper = np.zeros(len(terms.sds)), np.isfinite(terms.sds)
    means[proper] = terms.target * terms.sds[proper]
    for j in np.flatnonzero(~terms.defaulted):
        priors[terms.terms[j]] = f"Normal({means[j]:g}, {terms.sds[j]:g})" if proper[j] else "Flat"
    if free := {f"p{j}": one for j, one in enumerate(model.free)}:  # by names that a Model allows
        words = describe_model(Model({key: one.prior for key, one in free.items()}))
        priors |= {free[key].name: text for key, text in words.get("priors", {}).items()}
    known = {one.name: f"{one.known:g}" for one in model.hyperparameters if one.known is not None}
    return {"priors": priors, "fixed": known}


def _identity(model: LatentModel) -> dict[str, Any]:
    """The numbers that make the job, so that columns which it does not use may change."""

    def entries(matrix: Any) -> tuple[Any, ...]:
        return matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)

    fixed, likelihood = model.coefficients, model.likelihood
    given = ~fixed.defaulted
    return {
        "data": (likelihood.y, likelihood.size, fixed.terms, entries(model.design)),
        "priors": (given, fixed.sds[given], fixed.target[given[np.isfinite(fixed.sds)]]),
        "effects": [
            (e.levels, entries(e.field.root), entries(e.field.constraints)) for e in model.effects
        ],
    } | {f"the prior of {one.name}": (one.identity,) for one in model.hyperparameters}
