"""What a first reading of the table finds: its size, its labels, and a few typical rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.partitioned.rows import GROUPS, Rows
from compstat_dist.records import tuple_record

_MOST_LEVELS, _KEPT_UNITS = 1000, 1024
_COMPARED = 2  # groups of `by`
GROUP = "__by__"  # the name under which the labels of `by` are kept


@tuple_record
class Levels(NamedTuple):
    values: list[Any]
    order: list[Any]  # of a categorical column, and empty for others; sorted if partitions differ

    def ordered(self) -> list[Any]:
        return [one for one in self.order if one in self.values] or sorted(self.values)


@tuple_record
class Census(NamedTuple):
    """Of one partition, or of several together."""

    sizes: np.ndarray  # the rows in each of the jackknife's groups
    masses: dict[str, np.ndarray]  # likewise their weight, for each of the first labels of `by`
    units: np.ndarray  # the least of their hashes
    unit_kind: str
    levels: dict[str, Levels]  # of the columns of labels
    sample: dict[str, list[Any]]  # some rows by column, with every level
    span: list[float]  # of the first column, if it is numeric

    def plus(self, other: "Census") -> "Census":
        levels, sample = {}, {name: own + other.sample[name] for name, own in self.sample.items()}
        for name in self.levels.keys() ^ other.levels.keys():
            raise InputError(f"data: {name!r} holds numbers in one partition, and text in another.")
        if self.unit_kind != other.unit_kind:
            kinds = f"{self.unit_kind} in one partition, and {other.unit_kind} in another"
            raise InputError(f"clusters: the labels are {kinds}. Give them one type.")
        masses = {name: self.masses.get(name, 0) + own for name, own in other.masses.items()}
        masses = dict(list((self.masses | masses).items())[:_COMPARED])
        for name, (values, order) in self.levels.items():
            joined = _checked(name, list(dict.fromkeys(values + other.levels[name].values)))
            levels[name] = Levels(
                joined, order if order == other.levels[name].order else sorted(joined)
            )
        units, span = np.union1d(self.units, other.units)[:_KEPT_UNITS], self.span + other.span
        ends = span and [min(span), max(span)]
        sizes, sample = self.sizes + other.sizes, _thinned(sample, levels)
        return Census(sizes, masses, units, self.unit_kind, levels, sample, ends)

    def unit_count(self) -> int:
        """Exact if they are few, and else within about 3% (Bar-Yossef and others, 2002)."""
        if len(self.units) < _KEPT_UNITS:
            return len(self.units)
        return round((_KEPT_UNITS - 1) * 2.0**64 / float(self.units[-1]))

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.sample)
        for name, levels in self.levels.items():
            if name in table and levels.order:
                table[name] = pd.Categorical(table[name], levels.ordered())
        return table


def census_of(rows: Rows, labels: Collection[str] | None) -> Census:
    """A sample is kept if there are `labels`: the numeric columns that may name levels."""
    table, levels = rows.table, {}
    if rows.groups is not None:
        levels[GROUP] = _levels("by", rows.groups)
    sample, span = {}, []
    if labels is None:
        span = [float(table.iloc[:, 0].min()), float(table.iloc[:, 0].max())]
    else:
        places = [np.linspace(0, len(table) - 1, min(len(table), _KEPT_UNITS)).astype(int)]
        for name, column in table.items():
            if column.dtype.kind not in "iuf" or name in labels:
                levels[str(name)] = _levels(str(name), column)
                places.append(np.flatnonzero(~column.duplicated()))
        sample = {
            str(n): one.tolist() for n, one in table.take(np.unique(np.hstack(places))).items()
        }
    groups, weights = (rows.units % GROUPS).astype(int)[rows.codes], rows.all_weights()
    masses = {"": np.bincount(groups, weights, GROUPS)} if rows.groups is None else {}
    for label in levels[GROUP].values[:_COMPARED] if rows.groups is not None else ():
        own = np.asarray(rows.groups == label, bool)
        masses[str(label if isinstance(label, str) else float(label))] = np.bincount(
            groups, weights * own, GROUPS
        )
    sizes = np.bincount(groups, minlength=GROUPS)
    least = np.partition(rows.units, min(_KEPT_UNITS, len(rows.units) - 1))[:_KEPT_UNITS]
    return Census(sizes, masses, np.unique(least), rows.unit_kind, levels, sample, span)


def _levels(name: str, column: pd.Series) -> Levels:
    if column.dtype.kind in "mM":
        raise InputError(f"{name!r} holds times. Turn them into numbers or text.")
    listed = column.cat.categories[:_MOST_LEVELS] if hasattr(column, "cat") else pd.Index([])
    return Levels(_checked(name, column.drop_duplicates().tolist()), listed.tolist())


def _checked(name: str, values: list[Any]) -> list[Any]:
    name = "by" if name == GROUP else name
    if len(values) > _MOST_LEVELS:
        raise InputError(f"{name!r} has over {_MOST_LEVELS:,} levels, which is the most.")
    if not any(all(isinstance(one, kind) for one in values) for kind in (str, int | float)):
        raise InputError(f"The labels of {name!r} must be all text, or all numbers.")
    return values


def _thinned(sample: dict[str, list[Any]], levels: dict[str, Levels]) -> dict[str, list[Any]]:
    table = pd.DataFrame(sample, dtype=object)
    if len(table) <= 2 * _KEPT_UNITS:
        return sample
    kept = np.arange(len(table)) % 2 == 0
    for name in levels.keys() & sample.keys():
        kept |= ~table[name].duplicated().to_numpy()
    return {name: table[name][kept].tolist() for name in sample}
