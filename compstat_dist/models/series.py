"""Observations in time, some of which may be missing."""

import math
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.labels import axes_of, require_same_order
from compstat_dist.models.numbers import as_array, numbers

_REMEMBERED = 10_000  # steps, for the many filters that pass over one series
_EVEN = 1e-6  # steps that differ by less than this share are of one length


class TimeStep(NamedTuple):
    """The way from `start` to the observation `y`. Only the first step can have a `dt` of 0."""

    y: Any  # a number or a read-only row, as the user's array has it
    time: float
    start: float
    dt: float
    present: int  # how many columns are not missing


class Series:
    """`observed` has a row for each of the `times`, and the state starts at `t0`."""

    def __init__(self, observed: Any, times: Any = None, t0: Any = None) -> None:
        self.values = _checked_values(observed)
        self.labels = axes_of(observed)[1:]  # those of the columns, if they have any
        require_same_order("times", times, "observed", observed)
        self.times = _checked_times(times, len(self.values))
        first = self.times.item(0)
        given = numbers(first if t0 is None else t0)
        if given is None or given.ndim or not -math.inf < given <= first:
            raise InputError(
                f"t0 must be a number no later than the first of the times, {first:g}, not {t0!r}."
            )
        self.t0 = float(given)
        self.seen = ~np.isnan(self.values).reshape(len(self.values), -1)
        if not self.seen.any():
            raise InputError("observed: every value is missing, so there is nothing to filter.")
        self.columns, self._present = self.seen.shape[1], self.seen.sum(axis=1)
        gaps = np.diff(self.times, prepend=self.t0)[int(self.t0 == first) :]
        self.uneven = bool(len(gaps) and np.ptp(gaps) > _EVEN * gaps.max())
        self._steps: dict[int, TimeStep] = {}

    def __len__(self) -> int:
        return len(self.times)

    def step(self, index: int) -> TimeStep:
        if known := self._steps.get(index):
            return known
        y, time = self.values[index], self.times.item(index)
        if y.ndim:
            y.flags.writeable = False
        start = self.times.item(index - 1) if index else self.t0
        step = TimeStep(y, time, start, time - start, self._present.item(index))
        if index < _REMEMBERED:
            self._steps[index] = step
        return step

    def known(self, index: int) -> np.ndarray:
        """The values of one row that are not missing."""
        return self.values[index : index + 1].reshape(-1)[self.seen[index]]

    def label(self, index: int) -> str:
        return observation_label(index, self.times.item(index))

    @property
    def identity(self) -> dict[str, Any]:
        """The observations and their times, as a job's `data`."""
        return {"observed": self.values.astype(float), "times": self.times, "t0": self.t0}


def observation_label(index: int, time: float) -> str:
    return f"observation {index} (time {time:.10g})"


def _checked_values(observed: Any) -> np.ndarray:
    """Floats; or integers, if the user's are."""
    if hasattr(observed, "isna") and np.any(observed.isna().to_numpy()):  # perhaps pandas.NA
        observed = observed.astype(object).where(observed.notna(), math.nan)
    values = numbers(observed)
    if values is None:
        raise InputError(
            f"observed must be an array of numbers, with NaN for a missing one, not "
            f"{repr(observed)[:80]}."
        )
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(
            f"observed has shape {values.shape}. It must have a number, or a row of them, for "
            "each of one or more times."
        )
    if len(infinite := np.argwhere(np.isinf(values))):
        raise InputError(f"observed: row {infinite[0, 0]} is infinite. Use NaN if it is missing.")
    whole = not np.isnan(values).any() and as_array(observed).dtype.kind in "biu"
    return np.array(values, np.int64 if whole else float, order="C")


def _checked_times(given: Any, count: int) -> np.ndarray:
    times = numbers(range(count) if given is None else given)
    if times is None:
        raise InputError(
            f"times must be numbers, not {repr(given)[:80]}. Turn dates into the model's unit of "
            'time, as in (dates - dates[0]) / np.timedelta64(1, "D").'
        )
    if times.shape != (count,):
        raise InputError(
            f"times has shape {times.shape}, but observed has {count} rows. Give a time for each."
        )
    if len(bad := np.flatnonzero(~np.isfinite(times))):
        raise InputError(f"times[{bad[0]}] is {times[bad[0]]}; every time must be finite.")
    if len(bad := np.flatnonzero(np.diff(times) <= 0) + 1):
        raise InputError(
            f"times must increase, but times[{bad[0]}] = {times[bad[0]]:.10g} follows "
            f"{times[bad[0] - 1]:.10g}. Sort the observations by time, and put simultaneous ones "
            "in one row."
        )
    return np.array(times)
