"""The summary and warnings of `simulate`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from compstat_dist.results.elements import labelled_slabs
from compstat_dist.results.table import Block, Columns, describe_draws, listed
from compstat_dist.results.wording import counted, joined, model_sentences, percent
from compstat_dist.stats.proportions import proportion
from compstat_dist.stats.selection import Scan
from compstat_dist.store.columns import SLAB_VALUES, Slab
from compstat_dist.store.reader import Snapshot

PLOTS = ("simulations", "predictive", "forest")
_ROWS = "simulation_stats/row"
_BATCHES = 50  # of simulations, whose means give the error


def summary(snapshot: Snapshot, level: float) -> Iterator[Block]:
    given, outputs = snapshot.settings["given"], snapshot.result["outputs"]
    if given == "settings" and outputs:
        settings, counts = setting_labels(snapshot), _counts(snapshot)
        for labels, slab in labelled_slabs(snapshot, "simulations", outputs, len(settings)):
            columns = _by_setting(snapshot, slab, counts, level)
            yield Block([label + setting for label in labels for setting in settings], columns)
        return
    for labels, slab in labelled_slabs(snapshot, "simulations", outputs):
        columns = _describe(slab.pooled, slab.rows, level)
        if given == "posterior":
            columns["mcse"] = np.fmax(columns["mcse"], _batch_error(snapshot, slab, columns))
        yield Block(labels, columns)


def _counts(snapshot: Snapshot) -> np.ndarray:
    """The simulations that succeeded at each setting."""
    counts = np.zeros(snapshot.result["rows"], np.int64)
    for chunk in snapshot.scan(_ROWS):
        counts += np.bincount(chunk, minlength=len(counts))
    return counts


def _with_sources(snapshot: Snapshot, slab: Slab) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The slab's pieces, and the row of `given` from which each simulation took its parameters."""
    start = 0
    for piece in slab.pooled():
        yield piece, snapshot.rows(_ROWS, start, start + piece.shape[1])
        start += piece.shape[1]


def _by_setting(snapshot: Snapshot, slab: Slab, counts: np.ndarray, level: float) -> Columns:
    """Settings with equally many simulations are described together, as many as memory holds."""
    found: Columns = {}
    for count in np.unique(counts[counts > 0]).tolist():
        alike, step = np.flatnonzero(counts == count), max(1, SLAB_VALUES // count)
        for settings in np.split(alike, range(step, len(alike), step)):
            scan = partial(_at_settings, snapshot, slab, settings, count <= SLAB_VALUES)
            scan = list(scan()).__iter__ if count <= SLAB_VALUES else scan  # type: ignore[assignment]
            for name, values in _describe(scan, count, level).items():
                table = found.setdefault(name, np.full((len(slab.places), len(counts)), np.nan))
                table[:, settings] = np.reshape(values, (-1, len(settings)))
    return {name: table.ravel() for name, table in found.items()}


def _at_settings(
    snapshot: Snapshot, slab: Slab, settings: np.ndarray, at_once: bool
) -> Iterator[np.ndarray]:
    """Pieces of one setting's values; or `at_once`, one with a line an element and setting."""
    chosen = np.isin(np.arange(snapshot.result["rows"]), settings)
    pairs = ((x[:, chosen[s]], s[chosen[s]]) for x, s in _with_sources(snapshot, slab))
    if not at_once:
        yield from (values for values, sources in pairs if len(sources))
        return
    values, sources = map(np.hstack, zip(*pairs, strict=True))
    yield values[:, np.argsort(sources, kind="stable")].reshape(len(values) * len(settings), -1)


def setting_labels(snapshot: Snapshot) -> list[str]:
    columns = [
        [f"{name}={value}" for value in snapshot.read(f"settings/{name}").tolist()]
        for name in snapshot.names("settings")
    ]
    labels = [", ".join(cells) for cells in zip(*columns, strict=True)]
    if len(set(labels)) < len(labels):
        labels = [f"{row}: {label}" for row, label in enumerate(labels)]
    return [f"[{label}]" for label in labels]


def _describe(scan: Scan, count: int, level: float) -> Columns:
    columns = describe_draws(scan, count, level)
    if next(iter(scan())).dtype == bool:
        hits = np.sum([piece.sum(axis=1) for piece in scan()], axis=0)
        columns["mcse"], columns["lower"], columns["upper"] = proportion(hits, count, level)
        columns["estimate"] = hits / count
    return columns | {"simulations": np.full(len(columns["sd"]), count)}


def _batch_error(snapshot: Snapshot, slab: Slab, described: Columns) -> np.ndarray:
    """The error of means over stretches of the posterior's draws, which repeat and correlate."""
    draws = snapshot.result["rows"]
    sums, counts = np.zeros((len(slab.places), _BATCHES)), np.zeros(_BATCHES)
    with np.errstate(all="ignore"):
        for values, sources in _with_sources(snapshot, slab):
            batches = sources * min(_BATCHES, draws) // draws
            counts += np.bincount(batches, minlength=_BATCHES)
            for batch in np.flatnonzero(counts):
                own = values[:, batches == batch] - described["estimate"][:, None]
                sums[:, batch] += own.sum(axis=1)
    if (used := np.count_nonzero(counts)) < 2:
        return np.full(len(sums), np.nan)
    return np.hypot.reduce(sums, axis=1) * math.sqrt(used / (used - 1)) / slab.rows


def warnings(snapshot: Snapshot) -> list[str]:
    rows, found = snapshot.result["rows"], []
    if snapshot.settings["given"] == "posterior" and rows < 2 * _BATCHES:
        found.append(
            f"The posterior has only {rows} draws, so the predictions and their errors are rough. "
            "Fit it with more."
        )
    if snapshot.settings["given"] == "settings" and snapshot.attributes["status"] == "complete":
        counts = _counts(snapshot)
        if np.min(counts) < snapshot.settings["draws"] / 2:
            found.append(
                f"Only {np.min(counts)} of the simulations at the setting "
                f"{setting_labels(snapshot)[np.argmin(counts)]} succeeded, so its rows mislead."
            )
    if snapshot.result["outputs"] and (unread := snapshot.result.get("unread")):
        found.append(
            f"The simulator never read {listed(list(map(repr, unread)))} from theta, so that "
            "column of given only labels the rows. If it should change them, check its name."
        )
    if unmatched := snapshot.result.get("unmatched"):
        found.append(
            f"In {unmatched:,} simulations the rows' labels could not be matched with those of "
            "the first, so the rows are pooled by position. To match them, give every result the "
            "same labels under a named index. To go by position, use reset_index(drop=True)."
        )
    return found


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    given, result = snapshot.settings["given"], snapshot.result
    source = "with parameters drawn from the prior"
    if given == "posterior":
        source = f"with parameters from {counted(result['rows'], 'draw')} of a fitted posterior"
    elif given == "settings":
        source = (
            f"over {counted(result['rows'], 'setting')} of {joined(snapshot.names('settings'))}"
        )
    yield from model_sentences(snapshot, given != "posterior", without=snapshot.names("settings"))
    yield f"The simulator was run {counted(result['simulations'], 'time')}, {source}."
    yield (
        f"Estimates are means over the simulations{' at each setting' * (given == 'settings')}, "
        f"with the central {percent(level)} of the simulations as intervals."
    )
    if uneven := result.get("ragged"):
        yield f"Outputs that varied in length ({joined(uneven)}) were summarised by that length."
    if any(
        snapshot.specs[f"simulations/{name}"].dtype == "bool"
        for name in result["outputs"]
        if f"simulations/{name}" in snapshot
    ):
        yield "An output that is true or false has a share, with a Clopper–Pearson interval."
