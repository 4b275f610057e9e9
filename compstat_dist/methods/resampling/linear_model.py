"""From a formula and a table to the arrays of a regression."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.tables.columns import refuse_rows
from compstat_dist.tables.formulas import Design, Formula

_GROUPS = "Groups whose rows go together are given as `clusters`."
_FACTORS = "A factor is written C(x), and arithmetic I(x * y)."
_GAP = "Every value must be a finite number: correct or drop such rows"
_STAND_IN = "__response__"
_MOST_VALUES, _MOST_COLUMNS = 2**28, 2000  # of a design matrix


class LinearModel:
    """`value` may list the responses, in place of the formula's left side.

    A dot stands for the table's `columns`, but for those and for the `labels` of its design.
    """

    def __init__(self, text: str, columns: Sequence[Any], value: Any, labels: Collection[Any]):
        left, _, right = (side.strip() for side in text.partition("~"))
        known, plain = set(columns), [name.strip().strip("`") for name in left.split("+")]
        if value is None and not left:
            raise InputError(
                "formula has no response. Write one on the left, or list them as value."
            )
        if value is not None and known & {*plain}:
            raise InputError(f"formula has the response {left!r}, and value lists more. Keep one.")
        if value is None and len(plain) > 1 and known >= {*plain}:  # which formulaic reads slowly
            value = plain
        self.listed = None
        if value is not None:
            self.listed = list(value) if pd.api.types.is_list_like(value) else [value]
            text = f"{_STAND_IN} ~ {right}"
        taken = {*labels, *(self.listed or ())}
        mend = _GROUPS if "|" in text else _FACTORS
        self.formula = Formula(text, (one for one in columns if one not in taken), mend, _GAP)
        for name in sorted(self.formula.bare_names() - {*map(str, known), _STAND_IN}):
            raise InputError(f"formula: data has no column {name!r}. {suggestion(name, columns)}")
        self.variables = self.formula.variables(columns)
        for name in set(self.variables).intersection(self.listed or ()):
            raise InputError(f"formula: the response {name!r} is also a term. Drop it from one.")

    def label_columns(self) -> list[Any]:
        return list(filter(self.formula.names_levels, self.variables))

    def _doubles(self, table: pd.DataFrame) -> pd.DataFrame:
        own = table[self.variables]
        return own.astype(dict.fromkeys(own.select_dtypes("float32").columns, float))

    def design(self, table: pd.DataFrame, like: Design | None = None) -> Design:
        return self.formula.design(self._doubles(table), like)

    def responses(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.listed is not None:
            listed = table[self.listed]
            return pd.DataFrame(listed.to_numpy(float), columns=listed.columns, copy=False)
        found = self.formula.responses(self._doubles(table))
        for name, column in found.items():
            refuse_rows(column, ~np.isfinite(column.to_numpy()), "formula", name, _GAP)
        return found

    def arrays(self, table: pd.DataFrame, design: Design, term: Any) -> Regression:
        """`term` picks the chosen columns; None picks all."""
        _require_size(*design.matrix.shape)
        responses = self.responses(table)
        values, names = responses.to_numpy().T.copy(), list(map(str, responses.columns.tolist()))
        matrix = design.matrix.toarray()
        return Regression(matrix, values, design.columns, names, _columns_of(term, design))


def _require_size(rows: int, columns: int) -> None:
    if not columns:
        raise InputError('formula has no terms. Add one, or write "y ~ 1" for a mean.')
    if columns > _MOST_COLUMNS or rows * columns > _MOST_VALUES:
        raise InputError(
            f"formula: its design has {rows:,} rows and {columns:,} columns; the most is "
            f"{_MOST_COLUMNS:,} columns and {_MOST_VALUES:,} values. Is a term a column of names?"
        )


def _columns_of(term: Any, design: Design) -> list[int]:
    if term is None:
        return list(range(len(design.columns)))
    known = {name: own for name, own in design.terms.items() if own and name != "1"}
    known = {name: [place] for place, name in enumerate(design.columns)} | known
    for spelling in (term, f"C({term})") if isinstance(term, str) else ():
        for name, own in known.items():
            if _factors_of(name) == _factors_of(spelling):
                return own
    raise InputError(f"term: the formula has no term {term!r}. {suggestion(term, known)}")


def _factors_of(term: str) -> list[str]:
    return sorted(term.replace(" ", "").replace("`", "").split(":"))
