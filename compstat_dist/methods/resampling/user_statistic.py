"""The user's own statistic: every call of it, and what becomes of one that fails."""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.data import Data
from compstat_dist.methods.resampling.outputs import (
    SCALAR,
    Layout,
    MissingOutputError,
    flatten,
    labels,
    layout_of,
)
from compstat_dist.methods.resampling.schemes import Deletions, Picks, Scheme
from compstat_dist.methods.resampling.statistic import Context, Statistic

JACKKNIFE_GROUPS = 200  # a sample; grouping then moves the acceleration by about 0.002
_PAGE_VALUES = 2**16  # in the resamples that are picked at once
_LONGEST_PAGE = 512
_PLAIN = (float, np.float64)
# A call's number, its arguments, and the picks and line from which they came.
_Case = tuple[int, tuple[Any, ...], Picks, int]


class UserStatistic(Statistic):
    """A block is one call: one replicate, or a batch of them if `function` takes `axis`."""

    symmetric = False

    def __init__(self, function: Callable[..., Any], data: Data) -> None:
        self.function, self.data = function, data
        self.batched = data.flat and _takes_axis(function)
        self._page = max(1, min(_LONGEST_PAGE, _PAGE_VALUES // data.values))
        self.batch = self._page if self.batched else 1
        self.deletions = Deletions(data.sizes, JACKKNIFE_GROUPS)

    def warm_up(self, scheme: Scheme) -> None:
        scheme.pick(0, 1, np.random.default_rng(0))

    def observe(self, context: Context) -> tuple[Layout, np.ndarray]:
        call, role = self._watched(context), "statistic, on the original data,"
        arguments = self._single(self.data.original())
        try:
            result = call(*arguments)
        except Exception as error:
            context.work.fail(role, error, 0, {}, fatal=True)
        layout = layout_of(result)
        values = flatten(result, layout)
        if cause := _complaint(values, layout, context):
            context.work.fail(role, cause, 0, {}, fatal=True)
        if self.batched:
            self._try_batch(layout, values, context)
        return layout, values[0]

    def _try_batch(self, layout: Layout, values: np.ndarray, context: Context) -> None:
        """Check on copies of the original data that the function honours `axis`."""
        taken = {*self.data.sizes, *(length for shape in layout.values() for length in shape)}
        count = min(set(range(2, len(taken) + 3)) - taken)  # no other axis can pass for the batch's
        original = self.data.original()
        arguments = self.data.batch(Picks(original.table.repeat(count, axis=0), original.spans))
        scale = max((np.abs(a[0]).max() for a in arguments if a.dtype.kind in "iuf"), default=1)
        try:
            result = self._watched(context)(*arguments)
        except Exception as error:
            context.work.fail(
                "statistic, on a batch of the original data,", error, 0, {}, fatal=True
            )
        try:
            together = flatten(result, layout, count)
        except MissingOutputError as missing:
            raise InputError(f"statistic {missing} when it was given a batch.") from None
        differs = ~np.isclose(together, values, rtol=1e-4, atol=1e-6 * float(scale))
        if differs.any():
            row, output = np.argwhere(differs)[0]
            raise InputError(
                f"statistic gives {values[0, output]:g} for the data, but "
                f"{together[row, output]:g} for the same data in a batch. One with an `axis` "
                "argument must work along that axis alone: use x.shape[axis], not len(x). Without "
                "that argument it gets one sample at a time."
            )

    def replicate(self, scheme: Scheme, layout: Layout, context: Context) -> np.ndarray:
        if not self.batched:
            return self._one_by_one(self._paged(scheme, context), layout, context)
        blocks = []
        for block, rng in context.work:
            first = block * self.batch
            blocks.append(
                self._together(first, scheme.pick(first, self.batch, rng), layout, context)
            )
        return np.concatenate(blocks)

    def jackknife_blocks(self) -> int:
        return self.deletions.total

    def jackknife(self, layout: Layout, context: Context) -> np.ndarray:
        def cases() -> Iterator[_Case]:
            dealt = self.deletions.deal(context.work.stream(0))
            for block, _ in context.work:
                picks = self.deletions.pick(block, dealt)
                yield block - self.deletions.total, self._single(picks), picks, 0

        return self._one_by_one(cases(), layout, context)

    def _paged(self, scheme: Scheme, context: Context) -> Iterator[_Case]:
        """A case for each block. Neighbours share a page of picks, with a stream of its own."""
        first = end = 0
        for block, _ in context.work:
            if block >= end:
                page = block // self._page
                first, end = page * self._page, (page + 1) * self._page
                picks = scheme.pick(first, self._page, context.work.stream(page))
                arguments = self.data.arguments(picks, skip=block - first)
            yield block, next(arguments), picks, block - first

    def _one_by_one(self, cases: Iterator[_Case], layout: Layout, context: Context) -> np.ndarray:
        call, scalar, width = self._watched(context), layout == SCALAR, len(labels(layout))
        values: list[float] = []
        for attempt, arguments, picks, line in cases:
            cause: Exception | str | None
            try:
                result = call(*arguments)
            except Exception as error:
                cause = error
            else:
                if scalar and type(result) in _PLAIN and math.isfinite(result):
                    values.append(result)
                    continue
                try:
                    row = flatten(result, layout)
                    cause = _complaint(row, layout, context)
                except MissingOutputError as missing:
                    cause = str(missing)
            if cause is None:
                values += row[0].tolist()
            else:
                self.fail(context, cause, attempt, picks.line(line))
                values += [math.nan] * width
        return np.array(values).reshape(-1, width)

    def _together(self, first: int, picks: Picks, layout: Layout, context: Context) -> np.ndarray:
        count, arguments = len(picks.table), self.data.batch(picks)
        try:
            result = self._watched(context)(*arguments)
        except Exception:
            return self._apart(first, picks, layout, context)
        try:
            values = flatten(result, layout, count)
        except MissingOutputError:
            return self._apart(first, picks, layout, context)
        unusable = context.unusable(values)
        if unusable.any():
            for line in np.flatnonzero(unusable.any(axis=1)).tolist():
                cause = str(_complaint(values[line : line + 1], layout, context))
                self.fail(context, cause, first + line, picks.line(line))
                values[line] = np.nan
        return values

    def _apart(self, first: int, picks: Picks, layout: Layout, context: Context) -> np.ndarray:
        """Go through a batch that failed, so that only the resamples at fault are lost."""
        cases = (
            (first + line, self._single(picks.line(line)), picks, line)
            for line in range(len(picks.table))
        )
        return self._one_by_one(islice(cases, context.count - first), layout, context)

    def _single(self, picks: Picks) -> tuple[Any, ...]:
        if self.batched:
            return tuple(samples[0] for samples in self.data.batch(picks))
        return next(self.data.arguments(picks))

    def _watched(self, context: Context) -> Callable[..., Any]:
        call = context.work.watch(self.function)
        return partial(call, axis=-1) if self.batched else call


def _complaint(values: np.ndarray, layout: Layout, context: Context) -> str | None:
    """What is wrong with one replicate's values, if anything."""
    unusable = context.unusable(values[0])
    if not unusable.any():
        return None
    output = int(unusable.argmax())
    value = "NaN" if np.isnan(values[0, output]) else values[0, output]
    return f"returned {value}" + (f" for {labels(layout)[output]!r}" if values.size > 1 else "")


def _takes_axis(function: Callable[..., Any]) -> bool:
    if str(getattr(function, "__module__", "")).startswith(
        "pandas"
    ):  # `Series.mean` needs a Series
        return False
    try:
        parameter = inspect.signature(function).parameters.get("axis")
    except (TypeError, ValueError):
        return False
    return parameter is not None and parameter.kind is not parameter.POSITIONAL_ONLY
