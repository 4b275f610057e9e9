"""The kinds of `items`: values, a table's groups or rows, and the slices of an xarray object."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compstat_dist.arguments import LIMITS, past_limit
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.code.shipping import GENERATORS, SharedCode
from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.studies.entries import Entry, Items
from compstat_dist.methods.studies.labels import name_of
from compstat_dist.models.labels import Label, as_label, is_name
from compstat_dist.tables.columns import refuse_rows, require_column
from compstat_dist.tables.frames import as_pandas

_MOST_SETTINGS = 50  # fields of an item, beyond which they are data
_TAKEN = ("replicate", "quantity", "method")
_SLICES_A_PAGE = 256
_SCALARS = (str, int, float, np.generic)


def checked_items(items: Any, by: Any) -> Items:
    items = items if hasattr(items, "isel") else as_pandas(items, "items")
    if isinstance(items, pd.DataFrame):
        return Values(_rows(items)) if by is None else Groups(items, by)
    if hasattr(items, "isel"):
        return Slices(items, by)
    if by is not None:
        raise InputError(
            f"by names a column of a DataFrame or a dimension of an xarray object, but items is a "
            f"{type(items).__name__}. Leave it out."
        )
    if isinstance(items, Mapping | pd.Series):
        return Values(items.items())
    if hasattr(items, "ngroups"):
        return Values(iter(items))
    unordered = isinstance(items, set | frozenset)
    if unordered or isinstance(items, str | bytes) or hasattr(items, "columns"):
        hint = "Sort it into a list" if unordered else "Read a table into a pandas DataFrame"
        raise InputError(f"items cannot be a {type(items).__name__}. {hint}.")
    if not isinstance(items, Iterable):
        raise InputError(
            f"items must be a list, a dict, a DataFrame or an xarray object, not {items!r}."
        )
    _require_count(len(items) if isinstance(items, Sequence | np.ndarray) else 1)
    return Values(enumerate(items))


def _rows(frame: pd.DataFrame) -> Iterable[tuple[Hashable, dict[Hashable, Any]]]:
    _require_count(len(frame))
    for name in frame.columns[frame.columns.duplicated()]:
        require_column(frame, "items", name)
    rows = frame.to_dict("records") if len(frame.columns) else [{}] * len(frame)
    return zip(frame.index, rows, strict=True)


def _require_count(count: int) -> None:
    if count > LIMITS["items"]:
        raise past_limit("the number of items", count, LIMITS["items"])
    if not count:
        raise InputError("items is empty, so there is nothing to run.")


def _checked_labels(given: Iterable[Any], dimension: str) -> list[Label]:
    labels = list(map(as_label, given))
    _require_count(len(labels))
    key, count = Counter(map(str, labels)).most_common(1)[0]
    if count > 1:
        label = next(label for label in labels if str(label) == key)
        raise InputError(
            f"items: there are {count} of {name_of(dimension, label)}. Each needs a label of its "
            "own; rows that belong together take `by`."
        )
    return labels


def _dimension(by: Any) -> str:
    return by if is_name(by) and by not in _TAKEN else "item"


def _settings(fields: Any) -> str:
    if not isinstance(fields, Mapping) or len(fields) > _MOST_SETTINGS:
        return ""
    scalars = {str(name): one for name, one in fields.items() if isinstance(one, _SCALARS)}
    plain = {
        name: one.item() if isinstance(one, np.number | np.bool_) else one
        for name, one in scalars.items()
    }
    return json.dumps(plain, default=str) if plain else ""


class _Pickles(list[bytes]):
    def get(self, number: int, code: SharedCode) -> Any:
        return code.loads(self[number])


class Values:
    """Any objects under their labels."""

    def __init__(self, pairs: Iterable[tuple[Any, Any]], dimension: str = "item") -> None:
        pairs = list(islice(pairs, LIMITS["items"] + 1))
        labels = _checked_labels((label for label, _ in pairs), dimension)
        self.dimension, self.code = dimension, SharedCode()
        self._values = [value for _, value in pairs]
        self.entries = list(map(self._entry, labels, self._values))

    def _entry(self, label: Label, value: Any) -> Entry:
        who = name_of(self.dimension, label)
        fields = value.values() if isinstance(value, dict) else [value]
        if any(type(one) in GENERATORS for one in fields):
            raise InputError(f"items: {who} holds a random generator. Draw from `rng` instead.")
        try:
            self.code.dumps(value)
        except Exception as error:
            raise InputError(
                f"items: {who} cannot be sent to workers: {error}. Give a path, and open it in "
                "the function."
            ) from None
        found = Fingerprint({"item": value})
        folders = "".join(forms[0] for forms in found.paths.values())
        return Entry(label, found.whole, folders, _settings(value))

    def part(self, places: np.ndarray) -> _Pickles:
        return _Pickles(self.code.dumps(self._values[place]) for place in places.tolist())


class _Rows(NamedTuple):
    frame: pd.DataFrame
    edges: list[int]

    def get(self, number: int, code: None) -> pd.DataFrame:
        return self.frame.iloc[self.edges[number] : self.edges[number + 1]].copy()


class Groups:
    """The rows of a table that agree in the column `by`, or in each of a list of columns."""

    code = None

    def __init__(self, frame: pd.DataFrame, by: Any) -> None:
        names = [require_column(frame, "by", one) for one in (by if type(by) is list else [by])]
        _require_count(len(names) and min(len(frame), 1))
        self.dimension = _dimension(names[0]) if len(names) == 1 else "item"
        codes = self._codes(frame, names)
        # A worker has no use for the labels of all the other groups.
        listed = {n: object for n in names if isinstance(frame[n].dtype, pd.CategoricalDtype)}
        self._frame = frame = frame.astype(listed) if listed else frame
        self._rows, self._edges = (
            np.argsort(codes, kind="stable"),
            np.r_[0, np.bincount(codes).cumsum()],
        )
        firsts = frame.take(self._rows[self._edges[:-1]])
        keys = firsts[names[0]] if len(names) == 1 else firsts[names].itertuples(False, None)
        labels = _checked_labels(keys, self.dimension)
        hashes, header = _row_hashes(frame)[self._rows], ascii(list(frame.columns)).encode()
        digests = (
            hashlib.sha256(header + own.tobytes()).hexdigest()[:24]
            for own in np.split(hashes, self._edges[1:-1])
        )
        constant = self._constant(codes, firsts, names[:1] if len(names) == 1 else [])
        fields = firsts[constant].to_dict("records") if constant else [{}] * len(labels)
        rows = zip(labels, digests, map(_settings, fields), strict=True)
        self.entries = [Entry(label, digest, "", settings) for label, digest, settings in rows]

    def _codes(self, frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
        for name in names:
            rule = "Every row needs a label: correct or drop such rows"
            refuse_rows(frame[name], frame[name].isna().to_numpy(), "by", name, rule)
        if len(names) == 1 and isinstance((column := frame[names[0]]).dtype, pd.CategoricalDtype):
            for label in column.cat.categories.difference(column.unique(), sort=False)[:1]:
                raise InputError(
                    f"by: {name_of(self.dimension, as_label(label))} has no rows. To leave such "
                    "groups out, use the column's cat.remove_unused_categories()."
                )
        keys = frame[names].reset_index(drop=True)
        return keys.groupby(names, observed=True).ngroup().to_numpy()

    def _constant(self, codes: np.ndarray, firsts: pd.DataFrame, but: list[Hashable]) -> list[Any]:
        """The columns that have one value in each group, such as a scenario's true effect."""
        frame = self._frame
        if frame.shape[1] > _MOST_SETTINGS or not frame.columns.is_unique:
            return []
        others = (name for name in frame.columns if name not in but)
        return [name for name in others if frame[name].array.equals(firsts[name].array.take(codes))]

    def part(self, places: np.ndarray) -> _Rows:
        starts, stops = self._edges[places], self._edges[places + 1]
        rows = np.concatenate([self._rows[a:b] for a, b in zip(starts, stops, strict=True)])
        return _Rows(self._frame.take(rows), np.r_[0, (stops - starts).cumsum()].tolist())


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """They ignore row numbers, and whether whole numbers are floats: added rows change both."""
    columns = [column for _, column in frame.items()]
    if frame.index.dtype.kind not in "iu" or frame.index.name not in (None, "line"):
        columns += [column for _, column in frame.index.to_frame().items()]
    hashes = np.zeros(len(frame), np.uint64)
    for column in columns:
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            column = column.map(lambda cell: Fingerprint({"cell": cell}).exact)
        own = pd.util.hash_pandas_object(column, index=False).to_numpy()
        if column.dtype.kind in "iuf":
            floats = column.to_numpy(float, na_value=np.nan)
            exact = np.where(np.isnan(floats), np.nan, floats)  # NaN has many bit patterns
            own = np.where(abs(floats) >= 2**53, own, pd.util.hash_array(exact))
        hashes = hashes * np.uint64(1_000_003) + own
    return hashes


class _Slab(NamedTuple):
    data: Any
    by: Hashable

    def get(self, number: int, code: None) -> Any:
        return self.data.isel({self.by: number}).copy(deep=True)


class Slices:
    """A DataArray or a Dataset along the dimension `by`. It is loaded a few slices at a time."""

    code = None

    def __init__(self, data: Any, by: Any) -> None:
        if not isinstance(by, Hashable) or by not in data.dims:
            raise InputError(
                f"by must name a dimension of items, not {by!r}. {suggestion(by, data.dims)}"
            )
        self._data, self._by, self.dimension = data, by, _dimension(by)
        labels = _checked_labels(data.get_index(by), self.dimension)
        self.entries: list[Entry] = []
        for first in range(0, len(labels), _SLICES_A_PAGE):
            own = labels[first : first + _SLICES_A_PAGE]
            self.entries += self._entries(own, self.part(np.arange(len(own)) + first).data)

    def _entries(self, labels: list[Label], page: Any) -> Iterable[Entry]:
        whole = page if hasattr(page, "data_vars") else page.to_dataset(name="")
        variables = {name: one for name, one in whole.variables.items() if name != self._by}
        along = {
            name: one.transpose(self._by, ...).values
            for name, one in variables.items()
            if self._by in one.dims
        }
        fixed = {name: one.values for name, one in variables.items() if name not in along}
        shared = Fingerprint({"": [fixed, {n: one.dims for n, one in variables.items()}]}).whole
        for number, label in enumerate(labels):
            own = {name: values[number] for name, values in along.items()}
            yield Entry(label, Fingerprint({"": [shared, own]}).whole, "", _settings(own))

    def part(self, places: np.ndarray) -> _Slab:
        return _Slab(self._data.isel({self._by: places}).compute(), self._by)
