"""The summary and warnings of `simulate`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.results.table import Row, label_of
from compstat_dist.stats.proportions import proportion
from compstat_dist.store.reader import Snapshot

PLOTS = ("simulations", "forest")
_ROWS = "simulation_stats/row"
_VALUES = 2**22  # of an output, in memory at once
_BATCHES = 50


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    given, rows = snapshot.settings["given"], {}
    sources = snapshot.read(_ROWS) if _ROWS in snapshot else None
    groups: dict[str, np.ndarray | slice] = {"": slice(None)}
    if given == "settings" and sources is not None:
        ends = np.cumsum(np.bincount(sources, minlength=snapshot.result["rows"]))
        members = np.split(np.argsort(sources, kind="stable"), ends[:-1])
        groups = dict(zip(_setting_labels(snapshot), members, strict=True))
    for name in snapshot.result["outputs"]:
        for labels, values in _slabs(snapshot, name):
            found = {}
            for setting, member in groups.items():
                found[setting] = columns = _describe(values[:, member], level)
                if given == "posterior" and sources is not None and columns:
                    error = _batch_error(values, sources, snapshot.result["rows"])
                    columns["mcse"] = np.fmax(columns["mcse"], error)
            for index, label in enumerate(labels):
                for setting, columns in found.items():
                    rows[label + setting] = {key: v[index] for key, v in columns.items()}
    return rows


def _setting_labels(snapshot: Snapshot) -> list[str]:
    columns = [
        [f"{name}={value}" for value in snapshot.read(f"settings/{name}").tolist()]
        for name in snapshot.names("settings")
    ]
    labels = [", ".join(cells) for cells in zip(*columns, strict=True)]
    if len(set(labels)) < len(labels):
        labels = [f"{row}: {label}" for row, label in enumerate(labels)]
    return [f"[{label}]" for label in labels]


def _slabs(snapshot: Snapshot, name: str) -> Iterator[tuple[list[str], np.ndarray]]:
    """An output's elements, as many at a time as memory should hold: `(element, simulation)`."""
    path = f"simulations/{name}"
    count, *shape = snapshot.specs[path].shape
    labels = [label_of(name, index) for index in np.ndindex(*shape)]
    step = max(1, _VALUES // count)
    for start in range(0, len(labels), step):
        part = slice(start, start + step)
        pieces = [chunk.reshape(len(chunk), -1)[:, part].T.copy() for chunk in snapshot.scan(path)]
        yield labels[part], np.concatenate(pieces, axis=1)


def _describe(values: np.ndarray, level: float) -> dict[str, np.ndarray]:
    count, tail = values.shape[1], (1 - level) / 2
    if not count:
        return {}
    x = values.astype(float, copy=False)
    with np.errstate(all="ignore"):  # an output may be infinite
        mean = x.mean(axis=1)
        unit = np.ptp(x, axis=1).clip(np.finfo(float).tiny)
        squares = np.square((x - mean[:, None]) / unit[:, None]).sum(axis=1)
        sd = unit * np.sqrt(squares / (count - 1 or math.nan))
        lower, upper = np.quantile(x, [tail, 1 - tail], axis=1)
    error = sd / math.sqrt(count)
    if values.dtype == bool:
        error, lower, upper = proportion(values.sum(axis=1), count, level)
    columns = {"estimate": mean, "sd": sd, "lower": lower, "upper": upper, "mcse": error}
    return columns | {"simulations": np.full(len(x), count)}


def _batch_error(values: np.ndarray, sources: np.ndarray, draws: int) -> np.ndarray:
    """The error of means over stretches of the posterior's draws, which repeat and correlate."""
    batches = sources * min(_BATCHES, draws) // draws
    used = len(np.unique(batches))
    if used < 2:
        return np.full(len(values), np.nan)
    with np.errstate(all="ignore"):
        sums = np.array([np.bincount(batches, row - row.mean()) for row in values.astype(float)])
    return np.hypot.reduce(sums, axis=1) * math.sqrt(used / (used - 1)) / values.shape[1]


def warnings(snapshot: Snapshot) -> list[str]:
    rows, found = snapshot.result["rows"], []
    if snapshot.settings["given"] == "posterior" and rows < 2 * _BATCHES:
        found.append(
            f"The posterior has only {rows} draws, so the predictions and their errors are rough. "
            "Fit it with more."
        )
    if snapshot.settings["given"] == "settings" and snapshot.attributes["status"] == "complete":
        counts = sum(np.bincount(chunk, minlength=rows) for chunk in snapshot.scan(_ROWS))
        if np.min(counts) < snapshot.settings["draws"] / 2:
            found.append(
                f"Only {np.min(counts)} of the simulations at the setting "
                f"{_setting_labels(snapshot)[np.argmin(counts)]} succeeded, so its rows mislead."
            )
    return found
