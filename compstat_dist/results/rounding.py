"""A summary as text, with no more digits than its Monte Carlo error supports."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_IN_UNITS = ("estimate", "sd", "lower", "upper", "bias")  # the columns that `mcse` speaks of
_EXACT_DIGITS, _MOST_DIGITS = 6, 15
_PLAIN = -6, 9  # the powers of ten that are written out


def rounded(summary: "pd.DataFrame") -> "pd.DataFrame":
    """Strings. A value ends at the first digit of its `mcse`; an exact one has six digits."""
    import pandas as pd

    rows = [[_cell(column, row) for column in row] for row in summary.to_dict("records")]
    return pd.DataFrame(rows, summary.index, summary.columns, object)


def _cell(column: str, row: dict[str, float]) -> str:
    value, error = row[column], row.get(f"mcse_{column}", math.nan)
    error = error if math.isfinite(error) else row["mcse"]
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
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
