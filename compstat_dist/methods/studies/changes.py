"""Comparing a call's items with those from which a store's results came."""

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.studies.entries import Entry, Items
from compstat_dist.methods.studies.files import are_unchanged, describe_files, paths_in
from compstat_dist.methods.studies.labels import name_of
from compstat_dist.methods.studies.outcomes import FILES
from compstat_dist.methods.studies.stored import StoredStudy

_NAMED = 4  # items, in the error


def cells_to_retry(stored: StoredStudy, items: Items, places: np.ndarray) -> np.ndarray:
    """The failed cells of items that have changed. One that has a result must not have.

    `places` are those of the stored items in the call, or -1.
    """
    width = stored.grid.width
    answered = set((stored.answered // width).tolist())
    files = {
        cell // width: text
        for stack in stored.texts(FILES)
        for cell, text in zip(stack.cells.tolist(), stack.values, strict=True)
    }
    changed = [
        item
        for item in np.unique(stored.finished // width).tolist()
        if places[item] >= 0
        and _differs(stored.entries[item], files.get(item), item in answered, items, places[item])
    ]
    if refused := [stored.labels[item] for item in changed if item in answered]:
        names = ", ".join(name_of(items.dimension, label) for label in refused[:_NAMED])
        more = f" and {len(refused) - _NAMED:,} more" if len(refused) > _NAMED else ""
        raise InputError(
            f"store: the data of {names}{more} differ from those that the stored results came "
            "from. Give such an item a new label, name another store, or replace this one with "
            "overwrite."
        )
    return stored.finished[np.isin(stored.finished // width, changed)]


def _differs(then: Entry, files: str | None, answered: bool, items: Items, place: int) -> bool:
    now = items.entries[place]
    moved = then.folders != now.folders
    if then.digest != now.digest or (answered and not files):
        return then.digest != now.digest or moved
    value = items.part(np.array([place])).get(0, items.code)
    if files:
        return not are_unchanged(value, files, moved)
    return moved or bool(describe_files(dict(paths_in(value))))  # a file that was missing
