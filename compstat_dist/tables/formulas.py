"""From a formula and a table to the responses and the design matrix."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError
from compstat_dist.tables.columns import refuse_rows, require_column

SHAPE = 'formula must be text such as "y ~ x1 + x2", with one response on the left'


class Design(NamedTuple):
    matrix: sparse.csr_array
    columns: list[str]
    terms: dict[str, list[int]]  # the columns of each
    coding: Any  # formulaic's, by which other rows get the same columns


class Formula:
    """Its text is code, which sees the table's `columns`, NumPy and formulaic's transforms.

    An error ends with `mend` if the text is at fault, and with `gap_rule` for a missing value.
    """

    def __init__(self, text: Any, columns: Iterable[Any], mend: str, gap_rule: str) -> None:
        import formulaic

        if not isinstance(text, str) or text.count("~") != 1:
            raise InputError(f"{SHAPE}, not {text!r}.")
        self._mend, self._gap_rule, names = mend, gap_rule, list(map(str, columns))
        if "1" in names and re.search(r"`1`|[~+(]\s*\.(?!\d)", text):
            raise InputError("formula: a column named 1 would be read as the intercept. Rename it.")
        try:
            known = {"__formulaic_variables_available__": names}
            parsed: Any = formulaic.Formula(text, _context=known)
        except Exception as error:
            odd = [name for name in names if name in text and not name.isidentifier()]
            if odd := [name for name in odd if f"`{name}`" not in text and not name.isdigit()]:
                mend = f"Put such a name in backticks, as `{odd[0]}`."
            raise InputError(f"formula cannot be read: {_first_line(error)} {mend}") from None
        sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
            raise InputError(f"{SHAPE}, and no | on either side. {mend}")
        self._left, self._right = parsed.lhs, parsed.rhs
        for term in self._left:
            if str(term) in map(str, self._right):
                raise InputError(
                    f"formula: the response {str(term)!r} is also a term, and would fit itself. "
                    "Drop it from the right."
                )
        self._factors = [str(one.expr) for side in sides for one in _factors(side)]
        if re.search(r"[-*/^:]", _outside_calls(left := text.partition("~")[0].strip())):
            raise InputError(
                f"formula: on the left, {left!r} is no arithmetic. For that, write I({left}). "
                "Put a name with such signs in backticks."
            )
        for factor in self._factors:
            if re.search(r"\^\s*[\d.]", re.sub("`.*?`", "", factor)) and factor not in names:
                raise InputError(f"formula: in {factor}, ^ is no power. Write ** for that.")

    def bare_names(self) -> set[str]:
        """The columns that it names outside any expression."""
        factors = _factors(self._left) + _factors(self._right)
        return {one.expr for one in factors if one.eval_method.value == "lookup"}

    def variables(self, columns: Iterable[Any], with_responses: bool = True) -> list[Any]:
        """Those of a table's columns that it reads."""
        factors = _factors(self._left) * with_responses + _factors(self._right)
        read = {one.expr for one in factors if one.eval_method.value == "lookup"}
        for code in (one.expr for one in factors if one.eval_method.value == "python"):
            read |= _names_in(code)
        return [name for name in columns if str(name) in read]

    def expressions(self) -> list[str]:
        """The code on its right."""
        return [one.expr for one in _factors(self._right) if one.eval_method.value == "python"]

    def names_levels(self, name: Any) -> bool:
        """Whether that column's values are themselves the levels of a `C(…)`."""
        own = rf"C\(\s*`?{re.escape(str(name))}`?\s*[,)]"
        return any(re.match(own, factor) for factor in self._factors)

    def _may_be_labels(self, name: Any) -> bool:
        return any(_is_word_of(name, one) for one in self._factors if re.search(r"\bC\(|[&|]", one))

    def responses(self, data: pd.DataFrame) -> pd.DataFrame:
        """A column for each term on the left. NaN stands for a missing value."""
        self._check_columns(self._left, data := data.rename(columns=str))
        left = self._evaluated(self._left, data)
        if left.shape[0] != len(data) or left.model_spec.factor_contrasts:
            raise InputError(
                f"{SHAPE}. It must be numeric: for labels, write a test such as I(y == 'yes')."
            )
        return pd.DataFrame(left.toarray(), data.index, left.model_spec.column_names, float)

    def design(self, data: pd.DataFrame, like: Design | None = None) -> Design:
        data = data.rename(columns=str)
        if like is None:
            self._check_columns(self._right, data)
        right = self._evaluated(self._right if like is None else like.coding, data)
        coding, matrix = right.model_spec, sparse.csc_array(right.__wrapped__, dtype=float)
        columns = list(coding.column_names)
        for place in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            j = int(np.searchsorted(matrix.indptr, place, "right")) - 1
            column = pd.Series(matrix[:, [j]].toarray()[:, 0], data.index)
            refuse_rows(column, ~np.isfinite(column.values), "formula", columns[j], self._gap_rule)
        terms = {str(term): list(places) for term, places in coding.term_indices.items()}
        return Design(sparse.csr_array(matrix), columns, terms, coding)

    def _evaluated(self, side: Any, data: pd.DataFrame) -> Any:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.filterwarnings("error", module="formulaic")  # such as levels that it drops
                options = {"context": {}, "na_action": "ignore", "output": "sparse"}
                return side.get_model_matrix(self._widened(data), **options)
        except Exception as error:
            reason = _first_line(error)
            raise InputError(f"formula cannot be evaluated: {reason} {self._mend}") from None

    def _widened(self, data: pd.DataFrame) -> pd.DataFrame:
        """The columns in NumPy's widest types: products of integers would wrap round unseen.

        Integers that name the levels of a `C(…)` stay integers, so that its terms keep their names.
        """
        data, text = data.reset_index(drop=True), " ".join(self._factors)
        for name in data.columns[~data.columns.duplicated(keep=False)]:
            if str(name) not in text or isinstance(
                (column := data[name]).dtype, pd.CategoricalDtype
            ):
                continue
            if column.dtype.kind in "iu" and self._may_be_labels(name) and not column.hasnans:
                data[name] = column.to_numpy(np.uint64 if column.max() >= 2**63 else np.int64)
            elif column.dtype.kind == "b" and not column.hasnans:
                data[name] = column.to_numpy(bool)
            elif column.dtype.kind in "biuf" and column.dtype not in (np.float32, np.float64):
                data[name] = column.to_numpy(float, na_value=np.nan)
            elif pd.api.types.is_string_dtype(column.dtype):
                data[name] = column.astype(object)
        return data

    def _check_columns(self, side: Any, data: pd.DataFrame) -> None:
        """Refuse what formulaic would take without a word: gaps, and numbers held as text."""
        bare = [one.expr for one in _factors(side) if one.eval_method.value == "lookup"]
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
            if side is self._right:
                refuse_rows(column, column.isna().to_numpy(), "data", name, self._gap_rule)
            elif column.dtype.kind in "OU" or name not in bare:  # a test would make it a zero
                rule = "To leave a response missing, compute it as a numeric column"
                refuse_rows(column, column.isna().to_numpy(), "data", name, rule)


def _factors(side: Any) -> list[Any]:
    return [factor for term in side for factor in term.factors]


def _outside_calls(text: str) -> str:
    """Without what is in backticks, in braces, or in the brackets of a call.

    >>> _outside_calls("np.log(a / (b - 1)) + (`c-d` - e)")
    'np.log + ( - e)'
    """
    kept, depth = "", 0
    for sign in re.sub(r"`.*?`|\{.*?\}", "", text):
        if depth or (sign == "(" and re.search(r"\w$", kept)):
            depth += (sign == "(") - (sign == ")")
        else:
            kept += sign
    return kept


def _names_in(code: str) -> set[str]:
    """
    >>> sorted(_names_in("poly(`wt(kg)` + Q('a b') + x, degree=2)"))
    ['_', 'a b', 'wt(kg)', 'x']
    """
    names, nodes = set(re.findall("`(.*?)`", code)), []
    with suppress(SyntaxError):  # which evaluating it reports
        nodes = list(ast.walk(ast.parse(re.sub("`.*?`", "_", code).strip())))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    for call in calls:
        if ast.unparse(call.func) == "Q":
            names |= {str(one.value) for one in call.args if isinstance(one, ast.Constant)}
    functions = [call.func for call in calls]
    return names | {one.id for one in nodes if isinstance(one, ast.Name) and one not in functions}


def _is_word_of(name: Any, text: str) -> bool:
    return str(name) in text and bool(re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", text))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
