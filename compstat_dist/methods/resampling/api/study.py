"""The design of a study: its samples, and which rows belong together."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.arguments import choice, is_number
from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api.samples import (
    MISSING,
    checked_sample,
    parts_of,
    rounding_facts,
    select,
)
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import Sample
from compstat_dist.methods.resampling.schemes import spans_of
from compstat_dist.models.labels import require_same_order
from compstat_dist.tables.columns import refuse_rows, require_column

_LISTED_GROUPS = 20


@dataclass(frozen=True)
class Study:
    """Checked samples, by the names that errors use.

    `labels` has a row for each of theirs, end to end, and the columns `by`, `clusters`, `strata`,
    `weights` and `pairs` where they apply. `dropped` counts the rows left out for missing values.
    `names` are those of the columns, if a named statistic applies to each of several.
    """

    parts: dict[str, Sample]
    labels: pd.DataFrame
    dropped: int
    names: list[str] | None = None

    @property
    def samples(self) -> list[Sample]:
        return list(self.parts.values())

    def codes(self, label: str) -> np.ndarray | None:
        """Each row's number for that label: in order of appearance, but for `by` sorted."""
        if label not in self.labels:
            return None
        try:
            return pd.factorize(self.labels[label], sort=label == "by")[0]
        except TypeError:
            raise InputError(f"{label}: the labels cannot be sorted. Make them text.") from None

    @property
    def weights(self) -> np.ndarray | None:
        return self.labels["weights"].to_numpy() if "weights" in self.labels else None

    def sample_codes(self) -> np.ndarray:
        return np.arange(len(self.parts)).repeat(list(map(len, self.samples)))

    def groups(self) -> list[str]:
        """The names of the groups of `by`, of which there are at least two."""
        self.codes("by")
        names = [str(group) for group in pd.factorize(self.labels["by"], sort=True)[1]]
        if len(names) < 2:
            raise InputError(f"by: the column has one group ({names[0]!r}); it needs two or more.")
        return names

    def split(self) -> "Study":
        """A sample for each group of `by`, in which pairs, or else strata, are in one order."""
        names = self.groups()
        keys = [self.codes(label) for label in ("strata", "pairs", "by") if label in self.labels]
        order = np.lexsort(np.array(keys))
        edges = np.bincount(np.array(keys[-1])).cumsum()[:-1]
        pieces = np.split(np.asarray(self.samples[0])[order], edges)
        if len(set(names)) < len(names):
            raise InputError(f"by: different groups are written alike, among {names[:10]}.")
        parts = {f"group {name!r}": piece for name, piece in zip(names, pieces, strict=True)}
        return replace(self, parts=parts, labels=self.labels.take(order))

    def clusters(self, groups: np.ndarray | None = None, mend: str = "") -> Clusters | None:
        """The clusters, each of which must lie within one stratum and one of `groups`."""
        if (codes := self.codes("clusters")) is None:
            return None
        clusters = Clusters(codes)
        for values, where, advice in (
            (groups, "samples", mend),
            (self.codes("strata"), "strata", "Otherwise leave out strata"),
        ):
            if values is not None and (row := clusters.straddling(values)) is not None:
                raise InputError(
                    f"clusters: {str(self.labels['clusters'].iloc[row])!r} has rows in two "
                    f"{where}. If those are two clusters, give them two labels. {advice}."
                )
        return clusters

    def facts(self, labels: Sequence[Hashable] = ()) -> dict[str, Any]:
        """What every resampling method reports. The columns in `labels` hold no measurements."""
        measured = [
            sample.drop(columns=list(labels), errors="ignore")
            if hasattr(sample, "columns")
            else sample
            for sample in self.samples
        ]
        facts = rounding_facts(measured) | {"dropped": self.dropped}
        if len(self.parts) <= _LISTED_GROUPS:
            facts["sizes"] = list(map(len, self.samples))
        if "by" in self.labels and len(groups := self.groups()) <= _LISTED_GROUPS:
            facts["groups"] = groups
        if names := _two_names(measured):
            facts["names"] = names
        counted = (name for name in ("by", "clusters", "strata", "pairs") if name in self.labels)
        facts["levels"] = {name: int(self.labels[name].nunique()) for name in counted}
        return facts | {"rows": sum(map(len, self.samples)), "sample_count": len(self.parts)}

    def identity(self) -> dict[str, Any]:
        """The study in the form of a job's `data`."""
        samples = list(map(np.asarray, self.samples)) if self.names else self.samples  # quicker
        found = {"data": samples} | {label: self.codes(label) for label in self.labels}
        others = {"weights": self.weights, "names": self.names and "\n".join(self.names)}
        return found | {name: one for name, one in others.items() if one is not None}


def _two_names(samples: list[Sample]) -> list[str] | None:
    """Those of two samples, or of one sample's two columns, if they tell them apart."""
    names: Any = [sample.name if isinstance(sample, pd.Series) else None for sample in samples]
    if len(samples) == 1:
        names = getattr(samples[0], "columns", ())
    usable = len(names) == 2 and all(isinstance(name, str) for name in names)
    return list(names) if usable and names[0] != names[1] else None


def column_names(*labels: Any) -> list[Hashable]:
    """The given labels that name a column, and are not arrays."""
    return [x for x in labels if x is not None and not pd.api.types.is_list_like(x)]


def gather(
    data: Any,
    *,
    numeric: bool,
    columns: Any,
    nan_policy: str,
    labels: Mapping[str, Any],
    paired: bool = False,
    fits: Any = None,
    argument: str = "columns",
) -> Study:
    """Check `data` and the `labels` of its rows, each of which is a column's name or an array.

    With `numeric`, the statistic gets numbers only, and so no column of labels. With `paired`,
    rows of the samples or groups correspond, and a missing value takes its whole pair with it.
    `fits(sample, name)` may refuse a shape first, so that a column too many is not blamed for text.
    `argument` is the one that gave the `columns`.
    """
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    parts = parts_of(data)
    table = _unlabelled(sum(map(len, parts.values())))
    for label, given in labels.items():
        if given is not None:
            if _is_constant(label, given, data):
                given = np.full(len(table), given)
            table = table.assign(**{label: _label_values(label, given, parts, omit and not paired)})
    labels = {
        label: given for label, given in labels.items() if not _is_constant(label, given, data)
    }
    named = column_names(*labels.values())
    for name, part in parts.items():
        if columns is not None:
            parts[name] = select(part, name, columns, argument)
        elif numeric and named:
            parts[name] = part.drop(columns=named)
        if fits is not None:
            fits(parts[name], name)
    if paired:
        table = table.assign(pairs=_pairs(table, parts))
    missing = np.zeros(len(table), bool)
    if omit:
        missing = np.concatenate(list(map(_gaps, parts.values()))) | _gaps(table)
        if paired:
            missing = table["pairs"].isin(table["pairs"][missing]).to_numpy()
    pieces = [missing[span] for span in spans_of(list(map(len, parts.values())))]
    for (name, part), gaps in zip(list(parts.items()), pieces, strict=True):
        title = f"{name}, without the rows that have missing values" if gaps.any() else name
        exempt = () if numeric else named
        parts[name] = checked_sample(part[~gaps] if gaps.any() else part, title, numeric, exempt)
    dropped = int(missing.sum())
    return Study(parts, table[~missing] if dropped else table, dropped)


def _is_constant(label: str, given: Any, data: Any) -> bool:
    return label == "weights" and is_number(given) and given not in getattr(data, "columns", ())


@lru_cache(maxsize=256)
def _unlabelled(rows: int) -> pd.DataFrame:
    """It is shared, since pandas takes as long to make it as a small bootstrap does to run."""
    return pd.DataFrame(index=pd.RangeIndex(rows))


def _gaps(sample: Sample) -> np.ndarray:
    return np.asarray(np.asarray(pd.isna(sample)).any(axis=tuple(range(1, sample.ndim))))


def _label_values(argument: str, given: Any, parts: dict[str, Sample], omit: bool) -> pd.Series:
    """The label of every row of the samples, end to end."""
    samples = list(parts.values())
    if column_names(given):
        for name, part in parts.items():
            if not isinstance(part, pd.DataFrame):
                raise InputError(
                    f"{argument} names a column of a DataFrame, but {name} is not one. "
                    + ("Leave it out." if argument == "by" else "Give an array of labels.")
                )
        pieces = [part[require_column(part, argument, given)] for part in samples]
    elif argument == "by":
        raise InputError(f"by must name a column, not be a {type(given).__name__}.")
    else:
        pieces = _label_arrays(argument, given, samples)
    for piece in () if omit else pieces:
        rule = f"Every row needs a {'weight' if argument == 'weights' else 'label'}. {MISSING}"
        refuse_rows(piece, piece.isna().to_numpy(), argument, piece.name, rule)
    pieces = list(map(_checked_weights, pieces)) if argument == "weights" else pieces
    return pd.concat(pieces, ignore_index=True)


def _checked_weights(given: pd.Series) -> pd.Series:
    weights = pd.to_numeric(given, errors="coerce").astype(float)
    wrong = given.notna() & ~(np.isfinite(weights) & (weights >= 0))
    rule = "A weight must be a finite number, and not negative"
    refuse_rows(given, wrong.to_numpy(), "weights", given.name, rule)
    return weights


def _label_arrays(argument: str, given: Any, samples: list[Sample]) -> list[pd.Series]:
    """From an array for each sample, one that serves each, or one for all of them."""
    each = isinstance(given, tuple | list) and all(map(pd.api.types.is_list_like, given))
    try:
        pieces = [pd.Series(piece) for piece in (given if each else [given])]
    except (TypeError, ValueError):
        raise InputError(f"{argument} must be a column's name or a flat array of labels.") from None
    lengths, wanted = list(map(len, pieces)), list(map(len, samples))
    if lengths * len(wanted) == wanted:
        pieces *= len(wanted)
    elif lengths == [sum(wanted)]:
        return pieces
    elif lengths != wanted:
        raise InputError(
            f"{argument} has {' and '.join(map(str, lengths)) or 'no'} labels, but data has "
            f"{' and '.join(map(str, wanted))} rows. Give a label for each row."
        )
    for sample, own in zip(samples, given if each else [given], strict=False):
        require_same_order(argument, own, "data", sample)
    return pieces


def _pairs(table: pd.DataFrame, parts: dict[str, Sample]) -> np.ndarray:
    """Each row's pair. In a long table, rows pair off in order within each cluster and stratum."""
    if "by" not in table:
        lengths = list(map(len, parts.values()))
        if len(set(lengths)) > 1:
            raise InputError(
                f"data: the samples have {' and '.join(map(str, lengths))} rows, but this kind of "
                "test matches them row by row."
            )
        for first, second in pairwise(parts.items()):
            require_same_order(*second, *first)
        return np.tile(np.arange(lengths[0]), len(lengths))
    keys = [label for label in ("clusters", "strata") if label in table]
    turns = table.assign(turn=table.groupby([*keys, "by"], observed=True, sort=False).cumcount())
    pairs = turns.groupby([*keys, "turn"], observed=True, sort=False).ngroup().to_numpy()
    if (short := np.bincount(pairs)[pairs] < table["by"].nunique()).any():
        row = table.iloc[short.argmax()]
        where = "".join(f", in {str(row[key])!r}" for key in keys)
        raise InputError(
            f"data: row {short.argmax() + 1}, of group {str(row['by'])!r}{where}, has no partner "
            'in some other group. kind="paired" needs as many rows of each group; drop the rest.'
        )
    return pairs
