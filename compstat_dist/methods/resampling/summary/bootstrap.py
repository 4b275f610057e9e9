"""The summary and warnings of `bootstrap`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.resampling.jackknife_values import acceleration
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.methods.resampling.summary import bands, bootstrap_wording, wild_tests
from compstat_dist.methods.resampling.summary.designs import design_doubts
from compstat_dist.methods.resampling.summary.replicates import (
    data_warnings,
    replicates_of,
    subject,
    successes,
)
from compstat_dist.results.elements import wanted_labels
from compstat_dist.results.general_warnings import precision_warnings
from compstat_dist.results.table import Block
from compstat_dist.stats import intervals
from compstat_dist.stats.tails import FEW_DRAWS
from compstat_dist.store.columns import slabs
from compstat_dist.store.reader import Snapshot

PLOTS = ("bootstrap", "forest")
INTERVALS = ("bca", "percentile", "basic", "normal", "studentized", "inverted")
HAS_BANDS = True
_OWN_COLUMNS = dict.fromkeys(("bias", "mcse_lower", "mcse_upper"), math.nan)
_FEW_BEYOND = 10  # replicates beyond an end of the 95% interval
_MOST_CHECKED = 100  # outputs, for which the methods say whether BCa applied
_MANY = 500  # replicates, among which an sd that rests on a few shows a heavy tail


class _Corrections:
    """The two constants of BCa for each output, and where they cannot be had.

    Only the outputs at `places` get an acceleration.
    """

    def __init__(
        self, snapshot: Snapshot, replicates: Replicates, places: np.ndarray | None
    ) -> None:
        self.count, (at_least, at_most) = replicates.tails("two-sided")
        self.counts = own = replicates.spread.successes  # by output, where there are gaps
        below = (own - at_least + at_most) / np.maximum(1, 2 * own)  # a tie is half
        below[np.isnan(replicates.observed) | (own == 0)] = np.nan
        self.one_sided = (below == 0) | (below == 1)
        self.constant = replicates.spread.sd <= replicates.tolerance
        self.acceleration = np.full(len(below), np.nan)
        has_jackknife = not (_is_parametric(snapshot) or _is_wild(snapshot))
        self.applies = ~self.constant & ~self.one_sided & ~np.isnan(below) & has_jackknife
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


def _is_wild(snapshot: Snapshot) -> bool:
    return bool(snapshot.settings.get("wild"))


def _checked_interval(snapshot: Snapshot, given: str | None) -> str:
    wild = _is_wild(snapshot)
    if given is None:
        return "percentile" if _is_parametric(snapshot) else "inverted" if wild else "bca"
    interval = str(given).lower().replace("ised", "ized")
    if interval not in INTERVALS:
        raise InputError(f"interval cannot be {given!r}. {suggestion(given, INTERVALS)}")
    if interval == "bca" and (wild or _is_parametric(snapshot)):
        kind = "wild" if wild else "parametric"
        raise InputError(f"interval: BCa needs a jackknife, which a {kind} bootstrap lacks.")
    if interval == "inverted" and not wild:
        raise InputError("interval: only a wild bootstrap has a test to invert.")
    if interval == "studentized" and snapshot.settings["standard_error"] is None and not wild:
        raise InputError(
            "interval: the studentised interval needs each replicate's standard error. Run the "
            'bootstrap with standard_error="jackknife", or with a function that gives it.'
        )
    return interval


def summary(
    snapshot: Snapshot, level: float, interval: str | None = None, simultaneous: bool = False
) -> list[Block]:
    if simultaneous and interval is not None:
        raise InputError("interval: a simultaneous band is of one kind. Leave it out.")
    interval, replicates = _checked_interval(snapshot, interval), replicates_of(snapshot)
    if not replicates.labels:
        return [Block(["statistic"], dict(_OWN_COLUMNS))]
    places, spread = wanted_labels(snapshot, replicates.labels), replicates.spread
    found = {"estimate": replicates.observed, "sd": spread.sd, "mcse": spread.mcse}
    columns = _OWN_COLUMNS | {n: one[places] for n, one in (found | {"bias": spread.bias}).items()}
    if np.max(spread.successes) > 1:
        if simultaneous:
            _, acceleration = _corrections(snapshot, replicates, None).constants(slice(None))
            ends = np.array(bands.simultaneous(snapshot, replicates, level, acceleration))
            ends = ends[..., places]
        else:
            ends = _ends(snapshot, replicates, places, level, interval)
        names = "lower", "upper", "mcse_lower", "mcse_upper"
        columns |= dict(zip(names, ends.reshape(4, -1), strict=True))
    if _is_wild(snapshot):
        columns |= wild_tests.pvalue_columns(snapshot, replicates, places)
    return [Block([replicates.labels[place] for place in places], columns)]


def methods_text(
    snapshot: Snapshot, level: float, interval: str | None = None, simultaneous: bool = False
) -> Iterator[str]:
    kind = None if simultaneous else _checked_interval(snapshot, interval)
    exceptions = _bca_exceptions(snapshot) if kind == "bca" else ""
    yield from bootstrap_wording.design_sentences(snapshot)
    yield from bootstrap_wording.interval_sentences(snapshot, level, kind, exceptions)


def _bca_exceptions(snapshot: Snapshot) -> str:
    replicates = replicates_of(snapshot)
    if len(replicates.labels) > _MOST_CHECKED:
        return ", without either correction where it is undefined"
    if replicates.stored < 2:
        return ""
    bca, found = _corrections(snapshot, replicates, None), ""
    if (plain := bca.one_sided & ~bca.constant).any():
        found += f"; for {subject(replicates, plain)} BCa is undefined, and percentiles are used"
    if (flat := np.isnan(bca.acceleration) & bca.applies).any():
        found += f"; the acceleration is taken as 0 for {subject(replicates, flat)}"
    return found


def _ends(
    snapshot: Snapshot, replicates: Replicates, places: np.ndarray, level: float, interval: str
) -> np.ndarray:
    """The `Ends` of the outputs at `places`."""
    (counts, _, sd, mcse), estimate = replicates.spread, replicates.observed
    if interval == "normal":
        return np.array(intervals.normal(estimate[places], sd[places], mcse[places], level))
    if interval == "inverted":
        return wild_tests.inverted(snapshot, estimate, places, level)
    found, counts = np.full((2, 2, len(estimate)), np.nan), np.broadcast_to(counts, len(estimate))
    bca = _corrections(snapshot, replicates, places) if interval == "bca" else None
    names = ["statistic", *["standard_error"] * (interval == "studentized")]
    for whole in zip(*(slabs(snapshot, f"replicates/{n}", places) for n in names), strict=True):
        for rows in _alike(counts[whole[0].places], replicates):
            own, scans = whole[0].places[rows], [partial(successes, one, rows) for one in whole]
            if (count := int(counts[own[0]])) < 2:
                continue
            if bca is not None:
                ends = intervals.bca(scans[0], count, level, *bca.constants(own))
            elif interval == "studentized":
                error = snapshot.read("original/standard_error")[own]
                ends = intervals.studentized(scans[0], scans[1], count, estimate[own], error, level)
            else:
                ends = intervals.percentile(scans[0], count, level)
                ends = ends.reflected(2 * estimate[own]) if interval == "basic" else ends
            found[..., own] = ends
    return found[..., places]


def _alike(counts: np.ndarray, replicates: Replicates) -> list[Any]:
    """Indices of outputs that have the same replicates: those without gaps, and each other one."""
    if not replicates.has_gaps or (whole := counts == replicates.stored).all():
        return [slice(None)]
    return [*[whole] * bool(whole.any()), *np.flatnonzero(~whole)[:, None]]


def _gaps(replicates: Replicates) -> Iterator[str]:
    missing = (replicates.stored - replicates.spread.successes) * ~np.isnan(replicates.observed)
    if replicates.has_gaps and missing.any():
        yield (
            f"In up to {missing.max():,} of the {replicates.stored:,} resamples there is no value "
            f"of {subject(replicates, missing > 0)}, as when a rare level or group is not drawn. "
            "Those outputs rest on the other resamples, and may be too precise; the rest lose "
            "nothing."
        )


def warnings(snapshot: Snapshot) -> list[str]:
    replicates = replicates_of(snapshot)
    found = [*data_warnings(snapshot, replicates), *design_doubts(snapshot), *_gaps(replicates)]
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
    return [*found, *precision_warnings(snapshot, np.fmax.reduce(spread.mcse), "n_resamples")]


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
    beyond = bca.counts * np.minimum(low, 1 - high)
    if (chosen := (beyond < _FEW_BEYOND) & ~bca.constant & (bca.counts > 0)).any():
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
