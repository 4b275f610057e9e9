"""The summary and warnings of `bootstrap`."""

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.results.replicates import Replicates, rounding_warnings
from compstat_dist.results.table import Row
from compstat_dist.stats import intervals
from compstat_dist.store.reader import Snapshot

INTERVALS = ("bca", "percentile")
_FEW_BEYOND = 10  # replicates beyond an end of the 95% interval


class _Corrections:
    """The two constants of BCa for each output, and where they cannot be had."""

    def __init__(self, snapshot: Snapshot, replicates: Replicates) -> None:
        observed, tolerance = replicates.observed, replicates.tolerance
        self.count = 0
        halves = np.zeros(len(observed), np.int64)  # a tie is half below
        least, most = np.full(len(observed), np.inf), np.full(len(observed), -np.inf)
        for values in filter(len, replicates.scan()):
            self.count += len(values)
            halves += np.count_nonzero(values < observed - tolerance, axis=0)
            halves += np.count_nonzero(values <= observed + tolerance, axis=0)
            least, most = (
                np.minimum(least, values.min(axis=0)),
                np.maximum(most, values.max(axis=0)),
            )
        self.below = halves / max(1, 2 * self.count)
        self.constant = most - least <= tolerance
        self.one_sided = (self.below == 0) | (self.below == 1)
        self.acceleration = np.full(len(observed), np.nan)
        if self.count and "jackknife/statistic" in snapshot:
            values, sample, left_out = (
                snapshot.read(f"jackknife/{name}") for name in ("statistic", "sample", "left_out")
            )
            for output, column in enumerate(values.reshape(len(values), -1).T):
                self.acceleration[output] = intervals.acceleration(column, sample, left_out)

    def levels(self, output: int, level: float) -> np.ndarray:
        if self.constant[output] or self.one_sided[output]:
            return intervals.percentile_levels(level)
        acceleration = float(np.nan_to_num(self.acceleration[output]))
        return intervals.bca_levels(level, self.below[output], acceleration)


def summary(snapshot: Snapshot, level: float, interval: str = "bca") -> dict[str, Row]:
    if not isinstance(interval, str) or interval not in INTERVALS:
        raise InputError(f"interval cannot be {interval!r}. {suggestion(interval, INTERVALS)}")
    replicates = Replicates(snapshot)
    if not replicates.labels:
        return {"statistic": {"bias": np.nan}}
    corrections = _Corrections(snapshot, replicates) if interval == "bca" else None
    rows = {}
    for output, values in enumerate(replicates.read().T):
        estimate = replicates.observed[output]
        rows[replicates.labels[output]] = row = {"estimate": estimate, "bias": np.nan}
        if len(values):
            row["bias"], row["sd"], row["mcse"] = intervals.describe_replicates(values, estimate)
        if len(values) > 1:
            levels = intervals.percentile_levels(level)
            if corrections is not None:
                levels = corrections.levels(output, level)
            row["lower"], row["upper"] = np.quantile(values, levels, overwrite_input=True)
    return rows


def warnings(snapshot: Snapshot) -> list[str]:
    replicates = Replicates(snapshot)
    bca = _Corrections(snapshot, replicates)
    found = rounding_warnings(snapshot)
    if 1 in snapshot.result["sizes"]:
        found.append(
            "A sample of one row is the same in every resample, so the standard error and the "
            "interval leave out its uncertainty."
        )
    if bca.count < 2:
        lone = "One replicate gives no standard error and no interval. Raise n_resamples."
        return [*found, lone] if bca.count else found
    if bca.constant.any():
        found.append(
            f"Every replicate of {replicates.subject(bca.constant)} has the same value, so the "
            "bootstrap is degenerate: the interval is that one point, which does not mean that "
            "the value is certain. Check that the data and the statistic vary."
        )
    if (chosen := bca.one_sided & ~bca.constant).any():
        found.append(
            f"Every replicate of {replicates.subject(chosen)} lies on one side of the estimate, so "
            "BCa is undefined and falls back to the percentile interval. The bootstrap may not "
            "suit this statistic."
        )
    if (chosen := np.isnan(bca.acceleration) & ~bca.one_sided & ~bca.constant).any():
        found.append(
            f"The jackknife values of {replicates.subject(chosen)} are all equal or are undefined, "
            "so BCa falls back to an acceleration of 0: the bias-corrected percentile interval."
        )
    levels = np.array([bca.levels(output, 0.95) for output in range(len(replicates.labels))])
    beyond = bca.count * np.minimum(levels[:, 0], 1 - levels[:, 1])
    if (chosen := (beyond < _FEW_BEYOND) & ~bca.constant).any():
        found.append(
            f"Fewer than {_FEW_BEYOND} of the {bca.count:,} replicates of "
            f"{replicates.subject(chosen)} lie beyond an end of the 95% BCa interval, so that end "
            "is rough. Raise n_resamples."
        )
    return found
