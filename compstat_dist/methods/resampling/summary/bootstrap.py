"""The summary and warnings of `bootstrap`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.jackknife_values import acceleration
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.resampling.summary.replicates import (
    data_warnings,
    replicates_of,
    subject,
    successes,
)
from compstat_dist.results.elements import wanted_places
from compstat_dist.results.general_warnings import precision_warnings
from compstat_dist.results.table import Block
from compstat_dist.stats import intervals
from compstat_dist.stats.tails import FEW_DRAWS
from compstat_dist.store.columns import slabs
from compstat_dist.store.reader import Snapshot

PLOTS = ("bootstrap", "forest")
INTERVALS = ("bca", "percentile", "basic", "normal", "studentized")
_OWN_COLUMNS = dict.fromkeys(("bias", "mcse_lower", "mcse_upper"), math.nan)
_FEW_BEYOND = 10  # replicates beyond an end of the 95% interval
_FEW_UNITS = 10  # in a stratum, on average
_MANY = 500  # replicates, among which an sd that rests on a few shows a heavy tail


class _Corrections:
    """The two constants of BCa for each output, and where they cannot be had.

    Only the outputs at `places` get an acceleration.
    """

    def __init__(
        self, snapshot: Snapshot, replicates: Replicates, places: np.ndarray | None
    ) -> None:
        self.count, (at_least, at_most) = replicates.tails("two-sided")
        below = (self.count - at_least + at_most) / max(1, 2 * self.count)  # a tie is half
        self.one_sided = (below == 0) | (below == 1)
        self.constant = replicates.spread.sd <= replicates.tolerance
        self.acceleration = np.full(len(below), np.nan)
        self.applies = ~self.constant & ~self.one_sided & (not _is_parametric(snapshot))
        self._below = np.where(self.applies, below, np.nan)
        if self.count and "jackknife/statistic" in snapshot:
            stratum, kept = (snapshot.read(f"jackknife/{name}") for name in ("stratum", "kept"))
            share = snapshot.result["jackknife_share"]
            for slab in slabs(snapshot, "jackknife/statistic", places):
                values = np.hstack(list(slab.pooled()))
                self.acceleration[slab.places] = acceleration(values, stratum, kept, share)

    def constants(self, outputs: Any) -> tuple[np.ndarray, np.ndarray]:
        """The first is NaN where BCa does not apply."""
        return self._below[outputs], intervals.finite_or_zero(self.acceleration[outputs])


def _corrections(
    snapshot: Snapshot, replicates: Replicates, places: np.ndarray | None
) -> _Corrections:
    return snapshot.remembered(_Corrections, lambda _: _Corrections(snapshot, replicates, places))


def _is_parametric(snapshot: Snapshot) -> bool:
    return snapshot.settings["simulator"] is not None


def _checked_interval(snapshot: Snapshot, given: str | None) -> str:
    if given is None:
        return "percentile" if _is_parametric(snapshot) else "bca"
    interval = str(given).lower().replace("ised", "ized")
    if interval not in INTERVALS:
        raise InputError(f"interval cannot be {given!r}. {suggestion(given, INTERVALS)}")
    if interval == "bca" and _is_parametric(snapshot):
        raise InputError("interval: BCa needs a jackknife, which a parametric bootstrap lacks.")
    if interval == "studentized" and snapshot.settings["standard_error"] is None:
        raise InputError(
            "interval: the studentised interval needs each replicate's standard error. Run the "
            'bootstrap with standard_error="jackknife", or with a function that gives it.'
        )
    return interval


def summary(snapshot: Snapshot, level: float, interval: str | None = None) -> list[Block]:
    interval, replicates = _checked_interval(snapshot, interval), replicates_of(snapshot)
    if not replicates.labels:
        return [Block(["statistic"], dict(_OWN_COLUMNS))]
    (places,), spread = wanted_places(snapshot, [len(replicates.labels)]), replicates.spread
    found = {"estimate": replicates.observed, "sd": spread.sd, "mcse": spread.mcse}
    columns = _OWN_COLUMNS | {n: one[places] for n, one in (found | {"bias": spread.bias}).items()}
    if spread.successes > 1:
        ends = np.concatenate(list(_ends(snapshot, replicates, places, level, interval)), axis=-1)
        names = "lower", "upper", "mcse_lower", "mcse_upper"
        columns |= dict(zip(names, ends.reshape(4, -1), strict=True))
    return [Block([replicates.labels[place] for place in places], columns)]


def _ends(
    snapshot: Snapshot, replicates: Replicates, places: np.ndarray, level: float, interval: str
) -> Iterator[intervals.Ends]:
    """Of the outputs at `places`, a few at a time."""
    (count, _, sd, mcse), estimate = replicates.spread, replicates.observed
    if interval == "normal":
        yield intervals.normal(estimate[places], sd[places], mcse[places], level)
        return
    bca = _corrections(snapshot, replicates, places) if interval == "bca" else None
    errors = slabs(snapshot, "replicates/standard_error", places)
    for slab in slabs(snapshot, "replicates/statistic", places):
        scan, own = partial(successes, slab), slab.places
        if bca is not None:
            yield intervals.bca(scan, count, level, *bca.constants(own))
        elif interval == "studentized":
            original = estimate[own], snapshot.read("original/standard_error")[own]
            yield intervals.studentized(
                scan, partial(successes, next(errors)), count, *original, level
            )
        else:
            ends = intervals.percentile(scan, count, level)
            yield ends.reflected(2 * estimate[own]) if interval == "basic" else ends


def warnings(snapshot: Snapshot) -> list[str]:
    replicates = replicates_of(snapshot)
    found = [*data_warnings(snapshot, replicates), *_design_doubts(snapshot)]
    bca = _corrections(snapshot, replicates, None)
    if bca.count < 2:
        lone = "One replicate gives no standard error and no interval. Raise n_resamples."
        return [*found, lone] if bca.count else found
    found += _interval_doubts(snapshot, replicates, bca)
    spread = replicates.spread
    # The sd rests on (Σd²)² / Σd⁴ replicates, which is about (sd / 2 mcse)².
    wild = (spread.sd < 2 * math.sqrt(FEW_DRAWS) * spread.mcse) & ~bca.constant
    if bca.count >= _MANY and wild.any():
        found.append(
            f"A few extreme replicates of {subject(replicates, wild)} make up its standard error, "
            "as when a denominator comes near zero, so `sd`, `bias` and the normal interval "
            "cannot be trusted. Use an interval from quantiles, or transform the statistic."
        )
    return [*found, *precision_warnings(snapshot, spread.mcse.max(), "n_resamples")]


def _design_doubts(snapshot: Snapshot) -> Iterator[str]:
    if _is_parametric(snapshot):
        return
    unit, units, strata = (snapshot.result[key] for key in ("unit", "units", "strata"))
    stratified = snapshot.settings["strata"] is not None
    if snapshot.result["lone"]:
        yield (
            f"A {'stratum' if stratified else 'sample'} of one {unit} is the same in every "
            "resample, so the standard error and the interval leave out its uncertainty."
        )
    elif (stratified or unit != "row") and units <= _FEW_UNITS * strata:
        where, what = f" in {strata:,} strata" if stratified else "", "a standard error"
        if snapshot.result["samples"] > 1:
            where, what = f"{where} in one sample", "that sample's standard error"
        yield (
            f"With only {units:,} {unit}s{where}, the bootstrap understates {what} by about "
            f"{1 - (1 - strata / units) ** 0.5:.0%} or more, and its intervals are too narrow."
        )
    elif unit == "cluster" and (worth := snapshot.result["effective_clusters"]) <= _FEW_UNITS:
        yield (
            f"The clusters differ so much in size that they count as about {worth:.0f} equal ones. "
            "Unless the statistic weights them equally, its intervals may be far too narrow."
        )


def _interval_doubts(
    snapshot: Snapshot, replicates: Replicates, bca: _Corrections
) -> Iterator[str]:
    if bca.constant.any():
        yield (
            f"Every replicate of {subject(replicates, bca.constant)} has the same value, so the "
            "bootstrap is degenerate: the interval is that one point, which does not mean that "
            "the value is certain. Check that the data and the statistic vary."
        )
    if (chosen := bca.one_sided & ~bca.constant).any():
        outcome = "BCa is undefined and falls back to the percentile interval"
        yield (
            f"Every replicate of {subject(replicates, chosen)} lies on one side of the estimate, "
            f"so {'the simulator may not fit the data' if _is_parametric(snapshot) else outcome}. "
            "The bootstrap may not suit this statistic."
        )
    if (chosen := np.isnan(bca.acceleration) & bca.applies).any():
        yield (
            f"The jackknife values of {subject(replicates, chosen)} are all equal or undefined, so "
            "BCa falls back to an acceleration of 0: the bias-corrected percentile interval."
        )
    levels = intervals.bca_levels(0.95, *bca.constants(slice(None)))
    low, high = np.where(bca.applies, levels, intervals.percentile_levels(0.95))
    beyond = bca.count * np.minimum(low, 1 - high)
    if (chosen := (beyond < _FEW_BEYOND) & ~bca.constant).any():
        yield (
            f"Fewer than {_FEW_BEYOND} of the {bca.count:,} replicates of "
            f"{subject(replicates, chosen)} lie beyond an end of the 95% interval, so that end "
            "is rough. Raise n_resamples."
        )
    if snapshot.settings["standard_error"] is not None:
        zeros = sum((piece == 0).sum(axis=0) for piece in replicates.scan("standard_error"))
        if (chosen := (zeros > 0.01 * bca.count) & ~bca.constant).any():
            yield (
                f"The standard error of {subject(replicates, chosen)} is 0 in over 1% of the "
                "resamples, so the studentised interval may be far too wide, or unbounded."
            )
