"""A stored formula's columns for new rows, coded as those of the fit were."""

import ast
import re

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError
from compstat_dist.methods.inla.api.bars import QUOTED
from compstat_dist.methods.inla.api.effects import complete_column
from compstat_dist.methods.inla.api.formula import complete_numbers, parsed
from compstat_dist.methods.inla.api.grouped import level_text
from compstat_dist.results.table import listed
from compstat_dist.tables.columns import refuse_rows

_BUILT_IN = {"abs", "float", "int", "str"}
_OF_NUMPY = {"where", "clip", "round", "pi", "e"}  # besides the ufuncs
_OF_COLUMNS = {"abs", "astype", "between", "clip", "isin"}
_PLAIN = (
    ast.Call,
    ast.keyword,
    ast.Constant,
    ast.List,
    ast.Tuple,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
)
_SIGNS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)


def places_among(levels: np.ndarray, column: pd.Series) -> np.ndarray:
    """Each row's place among the stored `levels`, or -1. The number 7 is the level "7"."""
    codes, found = pd.factorize(column)
    if levels.dtype.kind in "biuf" and found.dtype.kind in "biuf":
        return pd.Index(1 * levels).get_indexer(1 * np.asarray(found.tolist()))[codes]
    known = {level_text(level): place for place, level in enumerate(levels.tolist())}
    return np.array([known.get(level_text(one), known.get(str(one), -1)) for one in found])[codes]


def columns_for(
    text: str, fitted: pd.DataFrame, table: pd.DataFrame
) -> tuple[list[str], sparse.csr_array]:
    """The names and the values of the terms of a formula without bars, for the rows of `table`."""
    formula = parsed(text, fitted)
    for code in formula.expressions():
        if not is_rowwise(code, set(fitted.columns)):
            raise InputError(
                f"The fit's term {code} cannot be computed for new rows, since it may depend on "
                "the other rows, or do more than arithmetic. Write it with NumPy's elementwise "
                "functions and formulaic's transforms, such as center(x), or make it a column; and "
                "fit again."
            )
    like, new = formula.design(fitted), pd.DataFrame(index=table.index)
    for name in formula.variables(fitted.columns, with_responses=False):
        new[name] = _as_fitted(fitted[name], table, formula.names_levels(name))
    return like.columns, formula.design(new, like).matrix


def _as_fitted(old: pd.Series, table: pd.DataFrame, labels: bool) -> pd.Categorical | np.ndarray:
    """The column of `table` with the name of `old`, in its type."""
    column, categorical = complete_column(table, "predict", old.name), old.dtype == "category"
    if categorical or labels or old.dtype == bool:
        levels = np.array(old.cat.categories.tolist()) if categorical else np.unique(old)
        levels = np.array([False, True]) if old.dtype == bool else levels
        places = places_among(levels, column)
        rule = f"The fit has no such level, only {listed(list(map(repr, levels.tolist())))}"
        refuse_rows(column, places < 0, "data", old.name, rule)
        return pd.Categorical.from_codes(places, dtype=old.dtype) if categorical else levels[places]
    values = complete_numbers(table, "predict", old.name)
    return values.astype(np.int64) if old.dtype.kind in "iu" and not (values % 1).any() else values


def is_rowwise(code: str, columns: set[str]) -> bool:
    """Whether a row's value depends on that row alone, or on what formulaic remembers of the fit.

    Nothing else is evaluated, since the text comes from a store.

    >>> [is_rowwise(code, {"x"}) for code in ("bs(np.log(x), df=4)", "I(x - x.mean())", "open(x)")]
    [True, False, False]
    """
    from formulaic.transforms import TRANSFORMS

    if re.search(r"\\|'''|\"\"\"|#", code):
        return False
    try:
        plain = QUOTED.sub(lambda found: "_" if found[0][0] == "`" else found[0], code)
        tree = ast.parse(plain.strip(), mode="eval").body
    except SyntaxError:
        return False
    functions = {*TRANSFORMS, *_BUILT_IN} - {"lag"}

    def allowed(node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            return node.id in functions or node.id in columns or node.id == "_"
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return node.func.id in functions
        if isinstance(node, ast.Attribute):
            if (owner := ast.unparse(node.value)) == "np":
                return node.attr in _OF_NUMPY or isinstance(vars(np).get(node.attr), np.ufunc)
            return node.attr.isalpha() if owner == "contr" else node.attr in _OF_COLUMNS
        return isinstance(node, (*_PLAIN, *_SIGNS))

    return all(map(allowed, ast.walk(tree)))
