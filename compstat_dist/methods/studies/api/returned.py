"""What the user's function returned, as an `Outcome`: a `Run`, or numbers."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.inference.simulation.outputs import UNNAMED
from compstat_dist.methods.studies.labels import statistic_tested_by
from compstat_dist.methods.studies.outcomes import (
    ATTRIBUTES,
    LEVEL,
    NUMBERS,
    OUTPUTS,
    STATUS,
    SUMMARY,
    WARNINGS,
    Column,
    Outcome,
    UnusableResult,
)
from compstat_dist.models.labels import as_coordinate, as_label, is_name, require_name
from compstat_dist.models.numbers import numbers
from compstat_dist.results.families import is_study, summary_module
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.results.table import as_columns
from compstat_dist.store.layout import dtype_name

_KEPT = ("method", "algorithm_version", "settings", "seed", "result", "notes", "model")
_SCALAR, _BY_QUANTITY = Column((), "float64"), Column(("quantity",), "float64")
_METHOD = "method"
_FLOATS = (float, int, np.float64, np.int64)


class Call:
    """`function(item, rng)`, with its result as an `Outcome`."""

    def __init__(self, function: Callable[[Any, np.random.Generator], Any]) -> None:
        self.func = function  # as on a partial, by which a recorded call is named

    def __call__(self, item: Any, rng: np.random.Generator) -> Outcome:
        result = self.func(item, rng)
        try:
            return outcome_of_run(result) if isinstance(result, Run) else _Numbers(result).outcome()
        except InputError as error:
            raise UnusableResult(error) from None


def outcome_of_run(run: Run) -> Outcome:
    snapshot = snapshot_of(run)
    attributes = snapshot.attributes
    if is_study(snapshot):
        raise InputError(
            f"a run of {attributes['method']} cannot be an item's. Return its summary."
        )
    with snapshot.reading():
        arrays = {path: snapshot.read(path) for path in snapshot.specs}
        labels, statistics, table = as_columns(summary_module(snapshot).summary(snapshot, LEVEL))
    columns = {path: Column(spec.dims, spec.dtype) for path, spec in snapshot.specs.items()}
    arrays[f"{SUMMARY}/quantity"] = np.array(labels, object)
    columns[f"{SUMMARY}/quantity"] = Column(("quantity",), "string")
    for name, values in zip(statistics, table, strict=True):
        arrays[f"{SUMMARY}/{name}"], columns[f"{SUMMARY}/{name}"] = values, _BY_QUANTITY
    kept = {name: attributes[name] for name in _KEPT if name in attributes}
    kept["progress"] = {name: attributes["progress"][name] for name in ("done", "total", "unit")}
    if "model" in attributes:
        kept["model"] = attributes["model"]
    if "v1" in attributes.get("fingerprints", ()):  # another method may take it as input
        kept["fingerprints"] = attributes["fingerprints"]
    texts = texts_of(run) | {ATTRIBUTES: json.dumps(kept)}
    names = tuple(sorted({label.partition("[")[0] for label in labels}))
    return Outcome(attributes["method"], names, arrays, columns, texts)


def texts_of(run: Run) -> dict[str, str]:
    return {
        STATUS: "complete" if run.status == "complete" else "partial",
        WARNINGS: "\n".join(" ".join(sentence.split()) for sentence in run.warnings),
    }


class _Numbers:
    """Any other result, as named arrays of floats and the coordinates of their axes."""

    def __init__(self, result: Any) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self._columns: dict[str, Column] = {}
        self._names: list[str] = []
        self._flags: list[str] = []
        self._warnings: list[str] = []
        for name, value in self._parts(result):
            self._add(name, value)
        if not self._names:
            raise InputError("there are no outputs in it.")

    def outcome(self) -> Outcome:
        texts = {WARNINGS: "\n".join(self._warnings)} if self._warnings else {}
        names, flags = tuple(sorted(self._names)), tuple(sorted(self._flags))
        return Outcome(NUMBERS, names, self._arrays, self._columns, texts, flags)

    def _parts(self, result: Any) -> Any:
        if hasattr(result, "_asdict"):
            result = result._asdict()
        if isinstance(result, Mapping):  # a Dataset too
            nested = [isinstance(one, dict | Run) for one in result.values()]
            return self._by_method(result) if nested and all(nested) else result.items()
        if isinstance(result, pd.DataFrame):
            return ((str(as_label(name)), column) for name, column in _indexed(result).items())
        if isinstance(result, pd.Series) and result.index.inferred_type == "string":
            if all(map(is_name, result.index)):
                return result.items()
            self._names += result.index.tolist()
        if result is None:
            raise InputError("it is None. Return a Run, a number, an array or a dict of them.")
        return [(result.name if hasattr(result, "dims") and result.name else UNNAMED, result)]

    def _by_method(self, results: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
        """An axis `method`, with a place for each inner dict, and each row of a run's summary."""
        rows: dict[str, Any] = {}
        for method, result in results.items():
            if not isinstance(result, Run):
                rows[str(method)] = result
                continue
            self._warnings += texts_of(result)[WARNINGS].splitlines()
            rows |= _rows_of(str(method), result)
        self._names += list(rows)
        self._add_labels(_METHOD, np.array(list(rows), object))
        for name in {name: None for row in rows.values() for name in row}:
            yield name, _ByMethod(row.get(name, np.nan) for row in rows.values())

    def _add(self, name: Any, value: Any) -> None:
        path = _path_of(name)
        if path in self._arrays:
            raise InputError(f"the name {name!r} is used twice.")
        self._names.append(name)
        if type(value) in _FLOATS:
            self._arrays[path], self._columns[path] = np.array(float(value)), _SCALAR
            return
        if any(map(_is_flag, value)) if isinstance(value, _ByMethod) else _is_flag(value):
            self._flags.append(name)
        if (array := _floats(value)) is None:
            raise InputError(f"{name!r} must be numbers, not {repr(value)[:80]}.")
        self._arrays[path] = array.copy()
        axes = _axes(name, value, array.ndim)
        self._columns[path] = Column(tuple(axes), "float64")
        for dim, index in axes.items():
            if (axis := self._columns.get(_path_of(dim))) and (axis.dims != (dim,) or dim == name):
                raise InputError(f"{dim!r} names both an output and an axis. Rename one.")
            if index is not None:
                self._add_labels(dim, _coordinate(index))

    def _add_labels(self, dim: str, labels: np.ndarray) -> None:
        known = self._arrays.setdefault(path := _path_of(dim), labels)
        if known is not labels and not np.array_equal(known, labels):
            raise InputError(f"two outputs have different labels on the axis {dim!r}. Rename one.")
        self._columns[path] = Column((dim,), dtype_name(labels.dtype))


class _ByMethod(list[Any]):
    """One output of each method."""


def _rows_of(method: str, run: Run) -> dict[str, dict[str, float]]:
    """Its summary. A test's p-value joins its statistic."""
    if is_study(snapshot := snapshot_of(run)):
        raise InputError(f"{method!r} is a study of its own. Return its summary.")
    with snapshot.reading():
        labels, names, values = as_columns(summary_module(snapshot).summary(snapshot, LEVEL))
    rows = {x: dict(zip(names, own, strict=True)) for x, own in zip(labels, values.T, strict=True)}
    for label in labels:
        if (statistic := statistic_tested_by(label)) in rows:
            rows[statistic]["pvalue"] = rows.pop(label)["estimate"]
    return {f"{method}[{label}]" if len(rows) > 1 else method: row for label, row in rows.items()}


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool) or getattr(getattr(value, "dtype", None), "kind", "") == "b"


@lru_cache(maxsize=4096)
def _path_of(name: Any) -> str:
    return f"{OUTPUTS}/{require_name('an output or an axis', name)}"


def _indexed(frame: pd.DataFrame) -> pd.DataFrame:
    """With its columns of text, such as the method of each row, as its index."""
    text = [
        n for n, one in frame.items() if pd.api.types.infer_dtype(one) in ("string", "categorical")
    ]
    numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    return frame.set_index(text, append=not numbered) if text else frame


def _floats(value: Any) -> np.ndarray | None:
    if value is None or value is pd.NA:
        return np.array(np.nan)
    if isinstance(value, pd.Series) and value.hasnans:
        value = value.astype(object).where(value.notna(), np.nan)
    return numbers(value)


def _axes(name: str, value: Any, count: int) -> dict[str, Any]:
    """The name of each axis, and its pandas index if it has one."""
    if isinstance(value, _ByMethod):
        return dict.fromkeys([_METHOD, *(f"{name}_dim_{axis}" for axis in range(count - 1))])
    if hasattr(value, "dims"):
        return {str(dim): value.indexes.get(dim) for dim in value.dims}
    if isinstance(value, pd.Series):
        return {value.index.name if is_name(value.index.name) else "index": value.index}
    indexes = value.axes if isinstance(value, pd.DataFrame) else [None] * count
    return {f"{name}_dim_{axis}": index for axis, index in enumerate(indexes)}


def _coordinate(index: pd.Index) -> np.ndarray:
    if index.dtype.kind in "if":
        return index.to_numpy(np.int64 if index.dtype.kind == "i" else float)
    return as_coordinate(list(map(as_label, index)))
