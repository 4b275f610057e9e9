"""Checks on a run whose draws are given to another model."""

from collections.abc import Collection

from compstat_dist.errors import InputError
from compstat_dist.models.axes import Axis, is_reordered
from compstat_dist.models.labels import Label
from compstat_dist.models.model import Model, labelling_of, parameters
from compstat_dist.store.reader import Snapshot


def require_same_labels(
    argument: str, snapshot: Snapshot, group: str, model: Model, names: Collection[str]
) -> None:
    """Those parameters go by position, so where both sides label them, the labels must agree."""
    stored, labelling = snapshot.labelled_axes(group), labelling_of(model)
    for own in (one for one in parameters(model) if one.name in names and one.name in stored):
        for ours, theirs in zip(labelling.axes(own.name, own.shape), stored[own.name], strict=True):
            pairs = zip(ours.labels or (), _labels(theirs, ours), strict=False)
            for new, old in ((a, b) for a, b in pairs if str(a) != str(b) and a != b):
                raise InputError(
                    f"{argument}: the run has {own.name}[{old}] where the model has "
                    f"{own.name}[{new}]. Give both the same labels in the same order."
                )


def _labels(stored: Axis, given: Axis) -> list[Label]:
    """A store cannot tell 0, 1, 2, … from positions, but the same dimension reordered can."""
    positions: list[Label] = list(range(len(given.labels or ())))
    numbered = stored.dim and stored.dim == given.dim and is_reordered(positions, given.labels)
    return stored.labels or (positions if numbered else [])
