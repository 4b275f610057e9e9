"""lme4's bar notation: reading `(1 + x | subject)` out of a formula."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from compstat_dist.errors import InputError

QUOTED = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*\"""")
_NAME = r"\s*(?:`[^`]+`|[^\W\d][\w.]*)\s*"
_GROUP = re.compile(rf"{_NAME}(?:[:/]{_NAME})*")


class Bar(NamedTuple):
    terms: str  # the right side of a formula
    columns: tuple[str, ...]  # whose values, together, are a row's level
    correlated: bool  # false for `||`


def split_bars(formula: Any) -> tuple[Any, list[Bar]]:
    """The formula without its bars, and those. A nested `a/b` makes one for `a`, and one for `a:b`.

    >>> fixed, bars = split_bars("y ~ (1 + x || a/b) + x")
    >>> fixed, [bar.columns for bar in bars]
    ('y ~ 1 + x', [('a',), ('a', 'b')])
    """
    if not isinstance(formula, str) or formula.count("~") != 1:
        return formula, []
    masked = QUOTED.sub(lambda found: "_" * len(found[0]), formula)
    fixed, done, bars = "", 0, list[Bar]()
    for start, middle, end in _bracketed_bars(masked):
        before = masked[:start].rstrip()
        if re.search(r"\w$", before):  # an argument of a call
            continue
        text, after = formula[start : end + 1], masked[end + 1 :].lstrip()
        if "~" not in before or before[-1] not in "~+" or after[:1] not in ("", "+", "-"):
            raise InputError(f"formula: {text} must be added to the terms on the right, with +.")
        double = masked[middle + 1] == "|"
        terms, group = formula[start + 1 : middle].strip(), formula[middle + 1 + double : end]
        if not (terms and _GROUP.fullmatch(group)):
            raise InputError(
                f"formula: {text} must have terms before its bar and a column after it, as in "
                "(1 + x | subject). Join columns with : for their combinations, or / to nest them."
            )
        bars += [Bar(terms, columns, not double) for columns in _groupings(group)]
        fixed += formula[done:start] + "1" if before[-1] == "~" else formula[done : len(before) - 1]
        done = end + 1
    return fixed + formula[done:], bars


def _bracketed_bars(text: str) -> Iterator[tuple[int, int, int]]:
    """The places of each outermost round bracket that holds a bar, of that bar, and of its end."""
    depth, start, middle = 0, 0, 0
    for place, sign in enumerate(text):
        if sign in "([{":
            depth += 1
            start, middle = (place, 0) if depth == 1 else (start, middle)
        elif sign in ")]}":
            depth -= 1
            if not depth and middle and sign == ")":
                yield start, middle, place
        elif sign == "|" and depth == 1:
            middle = middle or place


def _groupings(group: str) -> Iterator[tuple[str, ...]]:
    columns: tuple[str, ...] = ()
    for name, joint in re.findall(rf"({_NAME})([:/]?)", group):
        columns = (*columns, name.strip().strip("`"))
        if joint != ":":
            yield columns
