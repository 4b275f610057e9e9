"""The summary and warnings of `particle_filter`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.filters.summary import wording
from compstat_dist.methods.filters.summary.likelihoods import (
    STATISTIC,
    lone_warnings,
    replicated_row,
)
from compstat_dist.results.series import gap_warnings, label_at
from compstat_dist.results.table import Row
from compstat_dist.stats.evidence import log_mean
from compstat_dist.store.reader import Snapshot

PLOTS = ("states", "ess")
methods_text = wording.particle_filter
_FEW_SHARE, _FEW = 0.05, (2, 20)  # an ESS below that share, within these bounds, is degenerate
_NOISY = 1.5  # sd of the log-likelihood, beyond which one replicate outweighs tens
_FEW_ANCESTORS = 20  # over all replicates


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    if not snapshot.length(STATISTIC):
        return {"log_likelihood": {}}
    logs = snapshot.read(STATISTIC)
    row = replicated_row(logs, *log_mean(logs), level)
    if snapshot.length("filtered/ess"):
        row["least_ess"] = snapshot.read("filtered/ess").min()
    return {"log_likelihood": row}


def warnings(snapshot: Snapshot) -> list[str]:
    found = list(gap_warnings(snapshot))
    if snapshot.length(STATISTIC):
        found += [*_lost(snapshot), *_degeneracy(snapshot), *_noise(snapshot)]
    return [*found, *_ancestors(snapshot), *lone_warnings(snapshot)]


def _lost(snapshot: Snapshot) -> Iterator[str]:
    indices = snapshot.read("replicates/lost_at")
    if len(lost := indices[indices >= 0]):
        yield (
            f"In {len(lost)} of {len(indices)} replicates every weight became zero, most often at "
            f"{label_at(snapshot, int(np.bincount(lost).argmax()))}. They count as a likelihood of "
            "zero, and are left out of the states. Raise particles, or use a guided proposal."
        )


def _degeneracy(snapshot: Snapshot) -> Iterator[str]:
    if not snapshot.length("filtered/ess"):
        return
    ess, particles = snapshot.read("filtered/ess"), snapshot.settings["particles"]
    if count := int((ess < np.clip(_FEW_SHARE * particles, *_FEW)).sum()):
        others = f" ({count - 1} other times are nearly as bad)" if count > 1 else ""
        yield (
            f"The filter degenerates at {label_at(snapshot, int(ess.argmin()))}, where the "
            f"effective sample size is {ess.min():.3g} of {particles:,} particles{others}, so the "
            "states and the likelihood may be off by more than their errors. Check that "
            "observation; raise particles, or use a guided proposal."
        )


def _noise(snapshot: Snapshot) -> Iterator[str]:
    logs = snapshot.read(STATISTIC)
    if len(logs := logs[logs > -np.inf]) > 1 and (sd := logs.std(ddof=1)) > _NOISY:
        wanted = snapshot.settings["particles"] * min(sd, 1e6) ** 2
        yield (
            f"The replicates' log-likelihoods have an sd of {sd:.3g}, so their mean is probably "
            f"too low and its error understated. Raise particles to about {math.ceil(wanted):,}."
        )


def _ancestors(snapshot: Snapshot) -> Iterator[str]:
    if not snapshot.length("smoothed/ess"):
        return
    ess = snapshot.read("smoothed/ess") * (snapshot.read("replicates/lost_at") < 0).sum()
    if len(few := np.flatnonzero(ess < _FEW_ANCESTORS)):
        yield (
            f"Up to {label_at(snapshot, int(few[-1]))}, the trajectories descend from as few as "
            f"{ess.min():.0f} particles, so the smoothed states are rough there. Raise replicates "
            "or particles."
        )
