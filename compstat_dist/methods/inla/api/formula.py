"""From a formula and a table to the response, the design and the coefficients' priors."""

import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.inla.likelihoods import ResponseFamily
from compstat_dist.methods.inla.model import Coefficients
from compstat_dist.models.priors import Flat, Parameter
from compstat_dist.tables.columns import refuse_rows, require_column

INTERCEPT = "Intercept"
WIDTH = 10  # of a default prior, in the predictor's scale
COMPLETE = "Only the response may be missing: drop this row, or fill it in"


def numbers(data: pd.DataFrame, argument: str, given: Any) -> pd.Series:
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
    refuse_rows(column, wrong.to_numpy(), "data", column.name, "It must be a finite number")
    return values


def evaluate(formula: Any, data: pd.DataFrame) -> tuple[pd.Series, list[str], sparse.csr_array]:
    """The response, the terms' names and their columns.

    The formula's text is code, which sees the table's columns, NumPy and formulaic's transforms.
    """
    from formulaic import Formula, SimpleFormula

    shape = 'formula must be text such as "y ~ x1 + x2", with one response on the left'
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise InputError(f"{shape}, not {formula!r}.")
    mend = "Effects such as (1 | group) go in effects, and an offset in exposure."
    try:
        known = {"__formulaic_variables_available__": list(map(str, data.columns))}
        parsed: Any = Formula(formula, _context=known)
    except Exception as error:
        odd = [c for c in map(str, data.columns) if c in formula and not c.isidentifier()]
        if odd := [name for name in odd if f"`{name}`" not in formula and not name.isdigit()]:
            mend = f"Put such a name in backticks, as `{odd[0]}`."
        raise InputError(f"formula cannot be read: {_first_line(error)} {mend}") from None
    if not all(isinstance(getattr(parsed, side, None), SimpleFormula) for side in ("lhs", "rhs")):
        raise InputError(f"{shape}, and no | on either side. {mend}")
    _check_columns(parsed, data)
    data = _widened(parsed, data)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("error", module="formulaic")  # such as levels that it drops
            options = {"context": {}, "na_action": "ignore", "output": "sparse"}
            left, right = parsed.get_model_matrix(data.reset_index(drop=True), **options)
    except Exception as error:
        raise InputError(f"formula cannot be evaluated: {_first_line(error)} {mend}") from None
    if left.shape != (len(data), 1) or left.model_spec.factor_contrasts:
        raise InputError(
            f"{shape}. It must be numeric: for labels, write a test such as I(y == 'yes')."
        )
    name, terms = left.model_spec.column_names[0], list(right.model_spec.column_names)
    response = pd.Series(left.toarray()[:, 0], data.index, float, name)
    design = sparse.csc_array(right.__wrapped__, dtype=float)
    for place in np.flatnonzero(~np.isfinite(design.data))[:1]:
        j = int(np.searchsorted(design.indptr, place, "right")) - 1
        column = pd.Series(design[:, [j]].toarray()[:, 0], data.index)
        refuse_rows(column, ~np.isfinite(column.to_numpy()), "formula", terms[j], COMPLETE)
    return response, terms, sparse.csr_array(design)


def _widened(parsed: Any, data: pd.DataFrame) -> pd.DataFrame:
    """The columns in NumPy's widest types: products of integers would wrap round unseen.

    Integers that name the levels of a `C(…)` stay integers, so that its terms keep their names.
    """
    factors = [str(f.expr) for side in (parsed.lhs, parsed.rhs) for t in side for f in t.factors]
    text, levels = " ".join(factors), " ".join(f for f in factors if re.search(r"\bC\(|[&|]", f))
    data = data.copy(deep=False)
    for name in data.columns[~data.columns.duplicated(keep=False)]:
        column = data[name]
        if str(name) not in text or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        labels = re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", levels) and not column.hasnans
        if column.dtype.kind in "iu" and labels:
            data[name] = column.to_numpy(np.uint64 if column.max() >= 2**63 else np.int64)
        elif column.dtype.kind == "b" and not column.hasnans:
            data[name] = column.to_numpy(bool)
        elif column.dtype.kind in "biuf" and column.dtype not in (np.float32, np.float64):
            data[name] = column.to_numpy(float, na_value=np.nan)
        elif pd.api.types.is_string_dtype(column.dtype):
            data[name] = column.astype(object)
    return data


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."


def _check_columns(parsed: Any, data: pd.DataFrame) -> None:
    """Refuse what formulaic would take without a word: gaps, and numbers that are held as text."""
    for term in parsed.lhs:
        if str(term) in map(str, parsed.rhs):
            raise InputError(
                f"formula: the response {str(term)!r} is also a term, and would fit itself. "
                "Drop it from the right."
            )
    for side in (parsed.lhs, parsed.rhs):
        factors = [factor for term in side for factor in term.factors]
        bare = [factor.expr for factor in factors if factor.eval_method.value == "lookup"]
        for name in bare:
            column = data[require_column(data, "formula", name)]
            if column.dtype.kind in "mM":
                raise InputError(f"formula: {name!r} holds times. Turn them into numbers.")
            if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype):
                numeric = pd.to_numeric(column.astype(object), errors="coerce").notna()
                if numeric.mean() > 0.5:
                    odd = column.notna() & ~numeric
                    rule = f"The column is text: make it numeric, or write C({name}) for labels"
                    refuse_rows(
                        column, (odd if odd.any() else numeric).to_numpy(), "data", name, rule
                    )
        for name in sorted({*bare, *map(str, side.required_variables)} & {*data.columns}):
            column = data[require_column(data, "formula", name)]
            if side is parsed.rhs:
                refuse_rows(column, column.isna().to_numpy(), "data", name, COMPLETE)
            elif column.dtype.kind in "OU" or name not in bare:  # a test would make it a zero
                rule = "To leave a response missing, compute it as a numeric column"
                refuse_rows(column, column.isna().to_numpy(), "data", name, rule)


def coefficients_of(
    terms: list[str], design: sparse.csr_array, priors: Any, likelihood: ResponseFamily
) -> Coefficients:
    """A default prior is normal, and `WIDTH` times as wide as the scales of the data suggest.

    The intercept's is for the predictor at the columns' means.
    """
    count, seen = len(terms), design[np.flatnonzero(likelihood.size)].tocsc()
    centres, spreads = np.zeros(count), np.ones(count)
    for j in range(count):
        column = seen[:, [j]].toarray()
        centres[j] = column.mean()
        spreads[j] = column.std() if np.ptp(column) else abs(centres[j]) or 1.0
    scale, means, root = likelihood.scale, np.zeros(count), sparse.eye_array(count, format="lil")
    if INTERCEPT not in terms:  # the other terms must reach the response's level
        scale = math.hypot(scale, likelihood.centre)
    sds, start = WIDTH * scale / spreads, np.zeros(count)
    given = _given_priors(priors, terms)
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


def _given_priors(priors: Any, terms: list[str]) -> dict[str, tuple[float, float]]:
    if priors is None:
        return {}
    found = {}
    for name, prior in (
        priors if isinstance(priors, Mapping) else dict.fromkeys(terms, priors)
    ).items():
        if name not in terms:
            raise InputError(f"priors: the formula has no term {name!r}. {suggestion(name, terms)}")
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
