"""The summary and warnings of `predict`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from compstat_dist.results.angles import describe_slab
from compstat_dist.results.elements import labelled_slabs
from compstat_dist.results.supports import described
from compstat_dist.results.table import Block, Columns, describe_draws, listed
from compstat_dist.results.wording import counted, joined, percent
from compstat_dist.stats.convergence import LEAST_DRAWS
from compstat_dist.stats.elementwise import mean_error_of_each
from compstat_dist.store.columns import Slab
from compstat_dist.store.reader import Snapshot

PLOTS = ("predictive", "forest")


def summary(snapshot: Snapshot, level: float) -> Iterator[Block]:
    """The posterior's elements, and then the predictions, with the `observed` values if stored."""
    for labels, slab in labelled_slabs(snapshot, "posterior"):
        yield Block(labels, _describe(snapshot, slab, level))
    for labels, slab in labelled_slabs(snapshot, "posterior_predictive"):
        columns = _describe(snapshot, slab, level)
        if (path := f"observed_data/{labels[0].partition('[')[0]}") in snapshot:
            columns["observed"] = snapshot.read(path).ravel()[slab.places]
        yield Block(labels, columns)


def _describe(snapshot: Snapshot, slab: Slab, level: float) -> Columns:
    count = sum(piece.shape[1] for piece in _successes(slab))
    if count == slab.chains * slab.rows:
        slab, columns, factor = describe_slab(snapshot, slab, level)
    else:
        columns, factor = describe_draws(partial(_successes, slab), count, level), 1.0
    if columns:
        floor = columns["sd"] / np.sqrt(snapshot.result["effective_draws"] or np.inf)
        columns["mcse"] = np.maximum(factor * _chain_error(slab, columns), floor)
    return columns


def _successes(slab: Slab) -> Iterator[np.ndarray]:
    """A failed call leaves NaN in every element."""
    for piece in slab.pooled():
        failed = np.isnan(piece).all(axis=0)
        if not failed.all():
            yield piece[:, ~failed] if failed.any() else piece


def _chain_error(slab: Slab, described: Columns) -> np.ndarray:
    """That of each mean, allowing for correlation along the chains."""
    variance = np.zeros(len(slab.places))
    for piece in slab.scan():
        filled = np.where(np.isnan(piece), described["estimate"][:, None, None], piece)
        error = described["sd"] / np.sqrt(piece[0].size)
        usable = np.isfinite(error) & (np.ptp(filled, axis=(1, 2)) > 0)
        if piece.shape[2] >= LEAST_DRAWS and usable.any():
            error[usable] = mean_error_of_each(filled[usable])
        variance += (error * piece.shape[2] / slab.rows) ** 2
    return np.sqrt(variance)


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    result, thin = snapshot.result, snapshot.settings["thin"]
    sizes = (
        math.prod(snapshot.specs[f"observed_data/{n}"].shape)
        for n in snapshot.names("observed_data")
    )
    if count := sum(sizes):
        yield f"The data were {counted(count, 'observed value')}."
    yield from result["fit_text"]
    draws = counted(snapshot.attributes["progress"]["done"], "posterior draw")
    made = {
        "simulate new data": set(snapshot.names("posterior_predictive")) - set(result["drawn"]),
        f"draw {joined(result['drawn'])} from the prior": result["drawn"],
        "compute each observation's log-likelihood": snapshot.names("log_likelihood"),
        f"derive {joined(result['derived'])}": result["derived"],
    }
    if steps := [step for step, names in made.items() if names]:
        thinned = f", one in every {thin:,}," * (thin > 1)
        yield f"The model was evaluated at {draws}{thinned} to {joined(steps)}."
    fixed = described(snapshot.attributes, "fixed")
    if values := [f"{name} at {value}" for name, value in fixed.items()]:
        yield f"That evaluation fixed {joined(values)}."
    yield f"Estimates are means over those draws, with equal-tailed {percent(level)} intervals."


def warnings(snapshot: Snapshot) -> list[str]:
    result = snapshot.result
    found = [f"Of the fit: {one.removeprefix('Of the fit: ')}" for one in result["fit_warnings"]]
    found += result.get("notes", ())
    if names := result["unconditional"]:
        found.append(
            f"The posterior has no {listed(names)}, so that was drawn from its prior, whatever the "
            "data say. If it was fitted under another name, use that name."
        )
    fitted = set(snapshot.names("posterior")) - set(result["derived"])
    if names := [name for name in described(snapshot.attributes, "fixed") if name in fitted]:
        found.append(
            f"The model fixes {listed(names)}, so the posterior's draws of that were not used. To "
            "use them, give the model the prior with which it was fitted."
        )
    if unmatched := result["unmatched"]:
        found.append(
            f"In {unmatched:,} simulations the labels could not be matched with those of the "
            "first, so the values are stored by position. Give every result the same labels."
        )
    return found
