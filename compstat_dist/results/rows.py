"""Which rows of a summary `var_names` asks for, and the order in which rows are shown.

A label is a variable's name, or that name and then `[…]`. What stands in the brackets may be any
text of the user's, so it is never taken apart.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

_SHORT = 10  # rows of an array that is shown before the longer ones
_AT_A_GLANCE = 20  # rows that are shown in the summary's own order


def variable_of(label: str) -> str:
    return label.partition("[")[0]


def is_named(label: str, name: str) -> bool:
    """Whether `name` is the label, or the array that it belongs to.

    >>> is_named("a[St. Louis]", "a"), is_named("alpha", "a")
    (True, False)
    """
    return label == name or label.startswith(f"{name}[")


def checked_names(var_names: Any) -> list[str]:
    many = isinstance(var_names, Iterable) and not isinstance(var_names, str | set | frozenset)
    names = list(var_names) if many else [var_names]
    if not (names and all(isinstance(name, str) for name in names)):
        raise InputError(f"var_names must be a name or a list of names, not {var_names!r:.80}.")
    return list(map(str, names))


class Selection(Snapshot):
    """A run of which only the `wanted` variables and elements need be summarised.

    A method may summarise more. `passed_over` gathers the labels that it did not, for suggestions.
    """

    def __init__(self, whole: Snapshot, wanted: Sequence[str]) -> None:
        vars(self).update(vars(whole))
        self.wanted, self.passed_over = wanted, list[str]()

    def places(self, labels: Sequence[str]) -> np.ndarray:
        """Of the wanted `labels`. An element is wanted if any of its several rows is."""
        exact = {*self.wanted, *(name[:end] for name in self.wanted for end in _brackets(name))}
        arrays = tuple(f"{name}[" for name in self.wanted)
        chosen = np.array([one in exact or one.startswith(arrays) for one in labels], bool)
        self.passed_over += compress(labels, ~chosen)
        return np.flatnonzero(chosen)

    def rows_of(
        self, summary: "pd.DataFrame", by_output: bool, awaited: Collection[str]
    ) -> "pd.DataFrame":
        """The wanted rows, in the order asked; those of a study within each item.

        `by_output` lets `gene` name a test's `statistic[gene]` and `pvalue[gene]`. The `awaited`
        variables have no rows yet, which is no fault of the name.
        """
        codes, found = summary.index.get_level_values(-1).factorize()
        labels = found.tolist()
        outputs = [label.partition("[")[2][:-1] for label in labels] if by_output else []
        turns = np.full(len(labels), len(self.wanted))
        for turn, name in enumerate(self.wanted):
            own = _places_of(name, labels) or _places_of(name, outputs)
            if not own and variable_of(name) not in awaited:
                raise _unknown(name, [*labels, *filter(None, outputs), *self.passed_over])
            turns[own] = np.minimum(turns[own], turn)
        kept = turns[codes] < len(self.wanted)
        return _sorted(summary[kept], turns[codes][kept])


def _brackets(name: str) -> list[int]:
    return [place for place, letter in enumerate(name) if letter == "["]


def _places_of(name: str, labels: Sequence[str]) -> list[int]:
    return [place for place, label in enumerate(labels) if label and is_named(label, name)]


def _unknown(name: str, labels: list[str]) -> InputError:
    if not labels:
        return InputError(f"var_names: there is no {name!r}, since the run has no results yet.")
    siblings = [label for label in labels if variable_of(label) == variable_of(name)]
    known = siblings or dict.fromkeys(map(variable_of, labels))
    return InputError(f"var_names: there is no {name!r}. {suggestion(name, known)}")


def bulk(rows: int) -> int:
    """By this, scalars come before short arrays, and those before long ones."""
    return (rows > 1) + (rows > _SHORT)


def bulks_of(labels: Sequence[str], sizes: Mapping[str, int]) -> np.ndarray:
    """The `bulk` of each label's variable. `sizes` has the rows of those that are not all here."""
    variables = list(map(variable_of, labels))
    counts = {**Counter(variables), **sizes}
    return np.array([bulk(counts[name]) for name in variables], int)


def scalars_first(summary: "pd.DataFrame", sizes: Mapping[str, int] = {}) -> "pd.DataFrame":
    """The rows in the order for showing them, so that none is lost behind a long array."""
    codes, labels = summary.index.get_level_values(-1).factorize()
    if len(labels) <= _AT_A_GLANCE:
        return summary
    return _sorted(summary, bulks_of(labels.tolist(), sizes)[codes])


def _sorted(summary: "pd.DataFrame", keys: np.ndarray) -> "pd.DataFrame":
    """Stably, and with a study's items kept together."""
    index = summary.index
    items = index.get_level_values(0).factorize()[0] if index.nlevels > 1 else 0 * keys
    return summary.iloc[np.lexsort([keys, items])]
