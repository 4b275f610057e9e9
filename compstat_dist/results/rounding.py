"""A summary as text, with no more digits than its Monte Carlo error supports."""

import math
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING

from compstat_dist.errors import printable
from compstat_dist.results.rows import variable_of

if TYPE_CHECKING:
    import pandas as pd

_IN_UNITS = ("estimate", "sd", "lower", "upper", "bias")  # the columns that `mcse` speaks of
_EXACT_DIGITS, _MOST_DIGITS = 6, 15
_PLAIN = -6, 9  # the powers of ten that are written out
_PVALUES = ("pvalue", "fwer", "fdr")  # columns
_LEAST_COMPUTED = 1e-10  # a p-value from a formula, which has no Monte Carlo error
# With k extreme replicates, a sampled p-value's error is about itself over √(k + 1). That share is
# over 0.9 for k = 0 and under 0.71 for any other k, whatever the number of replicates and tails.
_FLOOR_ERROR = 0.8


def rounded(summary: "pd.DataFrame", is_test: bool = False) -> "pd.DataFrame":
    """Strings. A value ends at the first digit of its `mcse`; an exact one has six digits.

    If the summary `is_test`, its `pvalue` rows have p-values as their estimates.
    """
    import pandas as pd

    rows = []
    for label, row in zip(
        summary.index.get_level_values(-1), summary.to_dict("records"), strict=True
    ):
        cells = {column: _cell(column, row) for column in row}
        if is_test and variable_of(label) == "pvalue":
            cells["estimate"] = pvalue_bound(row["estimate"], row["mcse"]) or cells["estimate"]
        rows.append(list(cells.values()))
    table = pd.DataFrame(rows, summary.index, summary.columns, object)
    return table.rename(index=_shown_label).rename_axis(list(map(_shown_label, table.index.names)))


def _shown_label(label: object) -> object:
    return printable(label, one_line=True) if isinstance(label, str) else label


def pvalue_bound(pvalue: float, mcse: float) -> str | None:
    """A sampled p-value as a bound, rounded up, if no replicate was as extreme as the data.

    An adjusted p-value has the error of the one that it is a multiple of, and so is judged alike.

    >>> pvalue_bound(1 / 10_000, 1e-4), pvalue_bound(2 / 65, 0.031), pvalue_bound(0.002, 0.0014)
    ('< 0.0001', '< 0.031', None)
    """
    if not (0 < pvalue < 1 and mcse > _FLOOR_ERROR * pvalue):
        return None
    bound = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{pvalue:.12g}")
    return f"< {bound.normalize():f}"


def _cell(column: str, row: dict[str, float]) -> str:
    value, error = row[column], row.get(f"mcse_{column}", math.nan)
    error = error if math.isfinite(error) else row["mcse"]
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if column in _PVALUES and f"mcse_{column}" in row:
        return pvalue_bound(value, row[f"mcse_{column}"]) or f"{value:.3g}"
    if column in _PVALUES and value < _LEAST_COMPUTED:
        return f"< {_LEAST_COMPUTED:g}"
    if column == "r_hat":
        return f"{value:.3f}"
    if column.startswith("mcse") or (column == "sd" and value == error):
        return f"{value:.2g}"
    if column not in _IN_UNITS:
        return f"{value:,.0f}" if value.is_integer() or abs(value) >= 100 else f"{value:.3g}"
    of_data = column == "estimate" and "bias" in row  # a bootstrap's `mcse` is that of `sd`
    if error == 0 or of_data:
        return _exact(value, row["sd"])
    if math.isnan(error):
        error = row["sd"] / 10
    return to_place(value, _power(error)) if 0 < error < math.inf else f"{value:.4g}"


def _exact(value: float, sd: float) -> str:
    """With more digits if six would not show a hundredth of the `sd`."""
    needed = _power(value) - _power(sd) + 3 if value and 0 < sd < math.inf else 0
    return f"{value:.{min(_MOST_DIGITS, max(_EXACT_DIGITS, needed))}g}"


def to_place(value: float, place: int) -> str:
    """`value` rounded to a multiple of 10^`place`.

    >>> to_place(0.74962, -3), to_place(18349.0, 2), to_place(3.14159e-9, -11)
    ('0.750', '18300', '3.14e-09')
    """
    value = round(value, -place) + 0.0
    top = _power(value) if value else place
    if _PLAIN[0] <= top <= _PLAIN[1]:
        return f"{value:.{min(max(0, -place), _MOST_DIGITS - top)}f}"
    return f"{value:.{min(top - place, _MOST_DIGITS)}e}" if value else "0"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value)))
