"""The summary and warnings of `for_each`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.methods.studies.outcomes import NUMBERS, OUTPUTS
from compstat_dist.methods.studies.stored import StoredStudy
from compstat_dist.methods.studies.summary import wording
from compstat_dist.methods.studies.summary.angles import recentre_estimates
from compstat_dist.methods.studies.summary.findings import failures, warnings_by_kind
from compstat_dist.methods.studies.summary.quantities import pages_of_items, quantities_of
from compstat_dist.methods.studies.summary.selection import select, study_of
from compstat_dist.models.labels import as_coordinate
from compstat_dist.results.elements import SHOWN_ROWS, Excerpt
from compstat_dist.results.table import COLUMNS, listed
from compstat_dist.stats.proportions import proportion
from compstat_dist.store.reader import Snapshot

__all__ = ["HAS_BANDS", "INTERVALS", "PLOTS", "select", "summary", "warnings"]

PLOTS = ("items",)
methods_text = wording.for_each
INTERVALS, HAS_BANDS = (), True  # they are the inner method's
_KEYS = ["item", "quantity"]
# Other groups, such as the observed data, are expected to differ in length.
_RESULTS = (OUTPUTS, "posterior", "replicates", "simulations", "filtered", "predictions")


def summary(snapshot: Snapshot, level: float, **choices: Any) -> pd.DataFrame:
    study = study_of(snapshot)
    items = np.unique(study.finished // study.grid.width)
    omitted = max(0, len(items) - SHOWN_ROWS) if isinstance(snapshot, Excerpt) else 0
    items = np.delete(items, slice(SHOWN_ROWS // 2, SHOWN_ROWS // 2 + omitted))
    cells = study.answered[np.isin(study.answered // study.grid.width, items)]
    pieces = [pd.DataFrame({"item": items[:0], "quantity": np.empty(0, object)})]
    for own in pages_of_items(study, cells) if len(cells) else ():
        rows = quantities_of(snapshot, study, own, level, **choices)
        rows["item"] = rows["cell"] // study.grid.width
        replicated = study.grid.replicates
        pieces.append(
            _over_replicates(rows, study, level) if replicated else rows.drop(columns="cell")
        )
    table = _with_failed(pd.concat(pieces[1:] or pieces, ignore_index=True), items)
    if isinstance(snapshot, Excerpt):
        snapshot.omitted = omitted * len(table) // max(1, len(items))
    index = table_index(study, table.pop("item").to_numpy(), table.pop("quantity"))
    table = table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table.columns]))).astype(float)
    if snapshot.result.get("selected"):
        return table.set_axis(index.get_level_values(1).rename(None))
    return table.set_axis(index)


def item_method(snapshot: Snapshot) -> str | None:
    """With replicates, the rows are means over them, and no method's own."""
    return None if snapshot.result["replicates"] else snapshot.result["kind"]


def table_index(study: StoredStudy, items: np.ndarray, names: pd.Series) -> pd.MultiIndex:
    """Its levels keep the store's order, so that pandas finds an item's rows without sorting."""
    codes, level = pd.factorize(names)
    levels = as_coordinate(study.labels).tolist(), list(level)
    return pd.MultiIndex(levels, [items, codes], names=[study.grid.dimension, names.name])


def _with_failed(table: pd.DataFrame, items: np.ndarray) -> pd.DataFrame:
    """An item without a result has the rows of the first that has one, and no values in them."""
    if not len(table) or not len(failed := np.setdiff1d(items, table["item"])):
        return table
    quantities = table["quantity"][table["item"] == table["item"].iloc[0]]
    blanks = pd.MultiIndex.from_product([failed, quantities], names=_KEYS).to_frame(index=False)
    return pd.concat([table, blanks]).sort_values("item", kind="stable", ignore_index=True)


def _over_replicates(rows: pd.DataFrame, study: StoredStudy, level: float) -> pd.DataFrame:
    """The mean and spread of each estimate, without the replicates in which it is missing."""
    groups = recentre_estimates(study, rows).groupby(_KEYS, sort=False)["estimate"]
    table = groups.agg(estimate="mean", sd="std", replicates="count")
    table["lower"], table["upper"] = (groups.quantile((1 + s * level) / 2) for s in (-1, 1))
    table["mcse"] = table["sd"] / np.sqrt(table["replicates"])
    table = table.reset_index()
    flags = np.array([one.partition("[")[0] in study.flags for one in table["quantity"]], bool)
    if len(shares := table[flags & (table["replicates"] > 0)]):
        counts = shares["replicates"].to_numpy()
        found = proportion((shares["estimate"].to_numpy() * counts).round(), counts, level)
        table.loc[shares.index, ["mcse", "lower", "upper"]] = np.column_stack(found)
    return table


def warnings(snapshot: Snapshot) -> list[str]:
    study = study_of(snapshot)
    found = [*failures(study), *warnings_by_kind(study), *_missing(study), *_uneven(snapshot)]
    if unasked := snapshot.result["unasked"]:
        found.append(
            f"The store also holds {unasked:,} of its {study.grid.items:,} items from earlier "
            "calls, which the last did not give. They are among the results."
        )
    return found


def _missing(study: StoredStudy) -> Iterator[str]:
    """An element that is NaN in every cell is taken not to apply."""
    counts = []
    for path in study.paths(OUTPUTS) if study.kind == NUMBERS else ():
        gaps, sizes, always = 0, set[int](), np.array(True)
        for stack in source.pages(study.answered) if (source := study.source(path)) else ():
            missing = np.isnan(stack.values)
            gaps, sizes = gaps + missing.sum(), sizes | set(np.diff(stack.edges).tolist())
            if len(sizes) == 1:
                always = always & missing.reshape(len(stack.cells), *sizes).all(axis=0)
        if gaps := gaps - (len(sizes) == 1) * always.sum() * len(study.answered):
            counts.append(f"{gaps:,} of {path.partition('/')[2]}")
    if counts:
        rest = ", so those outputs' rows rest on the other replicates" * bool(study.grid.replicates)
        yield f"Some values are NaN, and count as missing: {listed(counts)}{rest}."


def _uneven(snapshot: Snapshot) -> Iterator[str]:
    padded, stacked = (
        [path for path in snapshot.result[key] if path.partition("/")[0] in _RESULTS]
        for key in ("padded", "stacked")
    )
    if padded:
        yield (
            f"The results differ in length or labels, so {listed(padded)} "
            f"{'is' if len(padded) == 1 else 'are'} padded with NaN. sel gives an item's own."
        )
    if stacked:
        yield (
            f"The results differ too much in length to be padded, so {listed(stacked)} "
            f"{'is' if len(stacked) == 1 else 'are'} stacked end to end, in the group `stacked`. "
            "sel gives an item's own."
        )
