"""From a formula and a table to the response, the design and the coefficients' priors."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.errors import InputError
from compstat_dist.methods.inla.api.priors import GivenPriors
from compstat_dist.methods.inla.likelihood import Likelihood
from compstat_dist.methods.inla.model import Coefficients
from compstat_dist.models.priors import Flat, Parameter
from compstat_dist.tables.columns import refuse_rows, require_column
from compstat_dist.tables.formulas import SHAPE, Formula
from compstat_dist.tables.frames import as_pandas

INTERCEPT = "Intercept"
WIDTH = 10  # of a default prior, in the predictor's scale
COMPLETE = "Only the response may be missing: drop this row, or fill it in"


def table_of(data: Any) -> pd.DataFrame:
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


def numbers(
    data: pd.DataFrame, argument: str, given: Any, rule: str = "It must be a finite number"
) -> pd.Series:
    """The column that `given` names, or its own values: one number, or one a row."""
    if pd.api.types.is_list_like(given) or (np.isreal(given) and given not in data.columns):
        if isinstance(given, pd.Series) and not given.index.equals(data.index):
            raise InputError(f"{argument} has another index than data. Give a column's name.")
        if np.shape(given) not in ((), (len(data),)):
            raise InputError(f"{argument} must name a column, or have {len(data):,} values.")
        column = pd.Series(given, data.index, name=argument)
    else:
        column = data[require_column(data, argument, given)]
    values = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    wrong = ~np.isfinite(values) & column.notna()
    refuse_rows(column, wrong.to_numpy(), "data", column.name, rule)
    return values


def complete_numbers(data: pd.DataFrame, argument: str, given: Any) -> np.ndarray:
    values = numbers(data, argument, given)
    refuse_rows(values, values.isna().to_numpy(), "data", values.name, COMPLETE)
    return values.to_numpy()


def parsed(formula: Any, data: pd.DataFrame) -> Formula:
    """A formula that has no bars."""
    mend = (
        "A group's effect is written in brackets, as (1 | group), and an offset goes in exposure."
    )
    return Formula(formula, data.columns, mend, COMPLETE)


def evaluate(formula: Any, data: pd.DataFrame) -> tuple[pd.Series, list[str], sparse.csr_array]:
    """The response, the terms' names and their columns."""
    whole = parsed(formula, data)
    responses, design = whole.responses(data), whole.design(data)
    if responses.shape[1] != 1:
        raise InputError(f"{SHAPE}.")
    return responses.iloc[:, 0], design.columns, design.matrix


def coefficients_of(
    terms: list[str], design: sparse.csr_array, priors: GivenPriors, likelihood: Likelihood
) -> Coefficients:
    """A default prior is normal, and `WIDTH` times as wide as the scales of the data suggest.

    The intercept's is for the predictor at the columns' means.
    """
    count, seen = len(terms), design[likelihood.observed].tocsc()
    centres, spreads = np.zeros(count), np.ones(count)
    for j in range(count):
        column = seen[:, [j]].toarray()
        centres[j] = column.mean()
        spreads[j] = column.std() if np.ptp(column) else abs(centres[j]) or 1.0
    scale, means, root = likelihood.scale, np.zeros(count), sparse.eye_array(count, format="lil")
    if INTERCEPT not in terms:  # the other terms must reach the response's level
        scale = math.hypot(scale, likelihood.centre)
    sds, start = WIDTH * scale / spreads, np.zeros(count)
    given = _normals(priors.of_terms(terms))
    if INTERCEPT in terms:
        first = terms.index(INTERCEPT)
        start[first] = means[first] = likelihood.centre
        if INTERCEPT not in given:
            root[[first]] = centres
    for name, (mean, sd) in given.items():
        means[terms.index(name)], sds[terms.index(name)] = mean, sd
    flat, proper = np.flatnonzero(np.isinf(sds)), np.flatnonzero(np.isfinite(sds))
    scaled = seen[:, flat].toarray() / np.hypot(centres, spreads)[flat]
    if len(flat) and np.linalg.matrix_rank(scaled) < len(flat):
        raise InputError(
            "priors: the terms with flat priors are collinear, so the posterior is improper. "
            "Drop one from the formula, or give them normal priors."
        )
    rows = sparse.csr_array(sparse.diags_array(1 / sds[proper]) @ root.tocsr()[proper])
    defaulted = np.array([term not in given for term in terms], bool)
    return Coefficients(terms, design, rows, (means / sds)[proper], sds, defaulted, start)


def _normals(priors: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    """The mean and the sd of each."""
    found = {}
    for name, prior in priors.items():
        try:
            part = Parameter(name, prior)
        except InputError:
            part = None
        if part is None or part.shape or np.isfinite([part.lower, part.upper]).any():
            pass
        elif isinstance(prior, Flat):
            found[name] = 0.0, math.inf
        elif part.family == "norm":
            found[name] = float(part.loc), float(part.scale)
        elif isinstance(prior, stats.Normal):
            found[name] = float(prior.mean()), float(prior.standard_deviation())
        if name not in found:
            raise InputError(
                f"priors: that of {name!r} must be a normal distribution of one number, such as "
                "stats.norm(0, 10), or cs.Flat(), because the latent field is Gaussian."
            )
    return found
