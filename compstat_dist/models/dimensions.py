"""A model's `Labelling`, from its `dims` and `coords`, and from labelled arguments of priors."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.axes import BARE, Axes, Labelling, axes_in, is_distinct, is_reordered
from compstat_dist.models.labels import Label, as_labels, require_name


def checked_labelling(
    dims: Any, coords: Any, priors: Sequence[Any], taken: Collection[str]
) -> Labelling:
    """`taken` are the names that no dimension may have."""
    declared = {name: _dims(name, own, taken) for name, own in _entries("dims", dims)}
    labels = {dim: _labels(dim, own) for dim, own in _entries("coords", coords)}
    seen = {prior.name: axes for prior in priors if (axes := _axes_of_arguments(prior))}
    used = {dim for own in declared.values() for dim in own if dim}
    used |= {axis.dim for axes in seen.values() for axis in axes if axis.dim}
    for spare in sorted(labels.keys() - used):  # which is harmless, unless it is misspelt
        if used - labels.keys() and (hint := get_close_matches(spare, used - labels.keys(), 1)):
            raise InputError(f"coords: no variable has {spare!r}. Did you mean {hint[0]!r}?")
    labelling, sizes = Labelling(declared, labels, seen), dict[str, tuple[str, int]]()
    for prior in priors:
        labelling.require_fit(prior.name, prior.shape, seen.get(prior.name, ()))
        for dim, size in zip(declared.get(prior.name, ()), prior.shape, strict=False):
            if dim and (first := sizes.setdefault(dim, (prior.name, size)))[1] != size:
                raise InputError(
                    f"dims: along {dim!r}, {first[0]!r} has {first[1]} elements and "
                    f"{prior.name!r} has {size}."
                )
    shared = {  # a Series that labels a declared dimension does so for every variable
        dim: axis.labels
        for name, axes in reversed(seen.items())
        for dim, axis in zip(declared.get(name, ()), axes, strict=False)
        if dim and axis.labels
    }
    labelling = Labelling(declared, shared | labels, seen)
    for prior in priors if shared else ():
        labelling.require_fit(prior.name, prior.shape, seen.get(prior.name, ()))
    return labelling


def _entries(argument: str, given: Any) -> list[tuple[str, Any]]:
    if not isinstance(given, Mapping | None):
        example = '{"a": "county"}' if argument == "dims" else '{"county": names}'
        raise InputError(f"{argument} must be a dict, such as {example}, not {repr(given)[:80]}.")
    return [(require_name(argument, name), one) for name, one in (given or {}).items()]


def _dims(name: str, given: Any, taken: Collection[str]) -> tuple[str | None, ...]:
    dims = tuple(given) if isinstance(given, list | tuple) else (given,)
    for dim in dims:
        if dim is not None and require_name(f"dims of {name!r}", dim) in taken:
            raise InputError(f"dims: the results use the name {dim!r}; rename that dimension.")
    return dims


def _labels(dim: str, given: Any) -> list[Label]:
    ordered = hasattr(given, "__len__") and not isinstance(given, str | bytes | set | frozenset)
    if not ordered or getattr(given, "ndim", 1) != 1:
        raise InputError(f"coords: {dim!r} must be a list of labels, not {repr(given)[:80]}.")
    labels = as_labels(given)
    if not is_distinct(labels):
        texts, counts = np.unique(list(map(str, labels)), return_counts=True)
        fault = f"has {str(texts[counts.argmax()])!r} twice" if counts.max() > 1 else "has a NaN"
        raise InputError(f"coords: {dim!r} {fault}. Give each element a label of its own.")
    return labels


def _axes_of_arguments(prior: Any) -> Axes:
    """Arguments broadcast along their last axes, and by position."""
    given = getattr(getattr(prior, "example", prior), "distribution", None)
    arguments = [*getattr(given, "args", ()), *getattr(given, "kwds", {}).values()]
    found = [BARE] * len(prior.shape)
    arguments += [getattr(given, bound, None) for bound in ("lower", "upper")]
    for argument in arguments:
        for back, axis in zip(range(1, len(found) + 1), axes_in(argument)[::-1], strict=False):
            ours, theirs = found[-back].labels, axis.labels
            if is_reordered(ours, theirs):
                raise InputError(
                    f"prior: the arguments of {prior.name!r} have the same labels in different "
                    "orders, and SciPy matches them by position. Reindex one like the other."
                )
            if not ours and np.shape(argument)[-back] == prior.shape[-back]:
                found[-back] = axis._replace(dim=axis.dim or found[-back].dim)
    return tuple(found) if any(axis != BARE for axis in found) else ()
