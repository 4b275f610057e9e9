"""The summary and the warnings that `smc` and `smc2` share."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.smc.lineages import mean_error
from compstat_dist.results.extremes import extreme_warnings
from compstat_dist.results.particles import LOG_WEIGHT, particle_elements, particle_rows
from compstat_dist.results.table import Row, describe_estimate, listed
from compstat_dist.store.reader import Snapshot

_STUCK = 0.7  # a persistence at which a chain is worth little more than its start
_FEW_SURVIVORS, _FEW_DRAWS = 30, 100  # effective particles: of a generation, and at the end
_VAGUE = 0.5  # an error of the log evidence, beyond which its long tail makes it an understatement


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    """A run that has not reached the posterior has no estimates."""
    if not snapshot.length(f"particles/{LOG_WEIGHT}"):
        return {"log_evidence": {}}
    groupings = _groupings(snapshot)
    with np.errstate(all="ignore"):
        rows = particle_rows(snapshot, level, errors=lambda values, _: _errors(values, groupings))
    estimate, error = (snapshot.read(f"generations/{n}")[-1] for n in ("log_evidence", "mcse"))
    return rows | {"log_evidence": describe_estimate(estimate, error, level)}


def _groupings(snapshot: Snapshot) -> list[np.ndarray]:
    return [snapshot.read(f"particle_stats/{name}") for name in ("strand", "family")]


def _errors(values: np.ndarray, groupings: list[np.ndarray]) -> Row:
    with np.errstate(all="ignore"):
        error = mean_error(values, *groupings)
        return {"mcse": error, "ess": np.minimum((values.std() / error) ** 2, len(values))}


def smc_warnings(snapshot: Snapshot, mend: str) -> Iterator[str]:
    """`mend` says what to do about chains that hardly move."""
    if not (count := snapshot.length("generations/beta")):
        return
    found = {n: snapshot.read(f"generations/{n}") for n in ("ess", "persistence", "mcse")}
    if (least := found["ess"].min()) < min(_FEW_SURVIVORS, snapshot.settings["draws"] / 4):
        yield (
            f"Generation {found['ess'].argmin()} descends from only {least:.0f} effective "
            "particles, as the others have a likelihood of zero. A mode may be lost and the errors "
            "understated. Narrow the prior to where the data are possible, or raise draws."
        )
    stuck = found["persistence"] > _STUCK
    if stuck.sum() > 1 or stuck[-1]:
        yield (
            f"The chains hardly moved in {stuck.sum()} of {count} generations, so the estimates "
            f"may be off by more than their errors. {mend}."
        )
    if not snapshot.length(f"particles/{LOG_WEIGHT}"):
        return
    groupings = _groupings(snapshot)
    rows = {
        label: _errors(circle.around(values, circle.mean(values)) if circle else values, groupings)
        for label, values, circle in particle_elements(snapshot)
    }
    if low := sorted(
        (n for n in rows if rows[n]["ess"] < _FEW_DRAWS), key=lambda n: rows[n]["ess"]
    ):
        yield (
            f"The effective sample size is below {_FEW_DRAWS} for {listed(low)} (down to "
            f"{rows[low[0]]['ess']:.0f}), so the intervals are rough. Raise draws."
        )
    else:
        sizes = {label: row["ess"] for label, row in rows.items()}
        yield from extreme_warnings(snapshot, sizes, "Raise draws")
    if undefined := [label for label, row in rows.items() if np.isnan(row["mcse"])]:
        yield f"Some draws of {listed(undefined)} are NaN or infinite. Check `derived`."
    if (error := found["mcse"][-1]) > _VAGUE:
        yield (
            f"log_evidence has an error of {error:.2g}, at which it is probably too low and the "
            "error understated. Raise draws."
        )
