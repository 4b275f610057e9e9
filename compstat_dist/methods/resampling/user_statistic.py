"""The user's own statistic: every call of it, and what becomes of one that fails."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, without_warnings
from compstat_dist.methods.resampling.data import Arguments, Data
from compstat_dist.methods.resampling.outputs import (
    SCALAR,
    MissingOutputError,
    OutputLayout,
    flatten,
    keys_of,
    layout_of,
)
from compstat_dist.methods.resampling.schemes import Picks, Scheme
from compstat_dist.methods.resampling.statistic import Context, Statistic

_PAGE_VALUES = 2**16  # in the resamples that are picked at once
_LONGEST_PAGE = 512  # resamples that are drawn at once
_PIECE_VALUES = 2**20  # of results, held at once where they are only counted
_PLAIN = (float, np.float64)
# A call's number, its arguments, and the picks and line from which they came, if any.
Case = tuple[int, Arguments, Picks | None, int]


class UserStatistic(Statistic):
    """A block is one call: one replicate, or a batch of them if `function` takes `axis`.

    `role` is the argument that gave the function. With `singly`, it never gets a batch.
    """

    symmetric = False

    def __init__(
        self, function: Callable[..., Any], data: Data, role: str, singly: bool = False
    ) -> None:
        self.function, self.data, self.role = function, data, role
        self.takes_axis = data.flat and _takes_axis(function)
        self._batched = self.takes_axis and not (singly or data.clusters)
        self._page = max(1, min(_LONGEST_PAGE, _PAGE_VALUES // data.values))
        self.batch = self._page if self._batched else 1

    def observe(self, context: Context) -> tuple[OutputLayout, np.ndarray]:
        try:
            result = self._watched(context)(*self.data.observed())
        except Exception as error:
            context.fail(self.role, error, 0, {})
        layout = layout_of(result, self.role)
        for name, keys in keys_of(result).items():  # the statistic's come before its error's
            context.keys.setdefault(name, keys)
        context = context.expecting(layout)
        values = self._row(result, context)
        if cause := _complaint(values, context):
            context.fail(self.role, cause, 0, {})
        if self._batched:
            self._require_axis_honoured(context)
        return layout, values

    def probe(self, samples: Arguments, context: Context) -> np.ndarray:
        try:
            with without_warnings():
                return self._row(self._watched(context)(*samples), context)[0]
        except Exception:
            return np.full(context.width, np.nan)

    def _row(self, result: Any, context: Context) -> np.ndarray:
        return flatten(result, context.layout, self.role, keys=context.keys)

    def _require_axis_honoured(self, context: Context) -> None:
        """Compare a batch with single calls: on resamples, or if they fail, on the original."""
        shapes = context.layout.values()
        taken = {*self.data.sizes, *(length for shape in shapes for length in shape)}
        count = min(set(range(3, len(taken) + 4)) - taken)  # no other axis can pass for the batch's
        original, spans = self.data.original()
        rng, call = np.random.default_rng(0), self._watched(context)
        varied = np.hstack([rng.choice(original[0, s], (count, s.stop - s.start)) for s in spans])
        for table in (original.repeat(count, axis=0), varied):
            picks = Picks(table, spans)
            try:
                together = call(*self.data.batch(picks))
                singles = [call(*arguments) for arguments in self.data.arguments(picks)]
            except Exception as error:
                if table is not varied:
                    context.fail(f"{self.role}, in a batch", error, 0, {})
                return
            with suppress(MissingOutputError):
                alone = np.vstack([self._row(one, context) for one in singles])
                self._compare(flatten(together, context.layout, self.role, count), alone)

    def _compare(self, together: np.ndarray, alone: np.ndarray) -> None:
        sources = [x for x in map(np.asarray, self.data.sources) if x.dtype.kind in "iuf"]
        size = max((float(np.abs(x).max()) for x in sources), default=1)
        precision = np.finfo("f4" if any(x.dtype in ("f2", "f4") for x in sources) else "f8").eps
        with np.errstate(invalid="ignore"):
            blur = 1e-3 * np.ptp(alone, axis=0) + 1000 * precision * (size + np.abs(alone))
            differs = np.abs(together - alone) > blur
        if differs.any():
            raise InputError(
                f"{self.role} gives {alone[differs][0]:g} for a sample, but "
                f"{together[differs][0]:g} for the same sample in a batch. One with an `axis` "
                "argument must pass it to every reduction, and use x.shape[axis], not len(x). "
                "Without that argument it gets one sample at a time."
            )

    def replicate(self, scheme: Scheme, context: Context) -> Iterator[np.ndarray]:
        if self._batched:
            return super().replicate(scheme, context)
        return self.in_pieces(self._paged(scheme, context), context)

    def in_pieces(self, cases: Iterator[Case], context: Context) -> Iterator[np.ndarray]:
        length = max(1, _PIECE_VALUES // context.width)
        while len(piece := self.one_by_one(islice(cases, length), context)):
            yield piece

    def _paged(self, scheme: Scheme, context: Context) -> Iterator[Case]:
        """A case for each block. Neighbours share a page of picks, with a stream of its own."""
        first = end = 0
        for block, _ in context.work:
            if block >= end:
                page = block // self._page
                first, end = page * self._page, (page + 1) * self._page
                picks = scheme.pick(first, self._page, context.work.stream(page))
                arguments = self.data.arguments(picks, skip=block - first)
            yield block, next(arguments), picks, block - first

    def compute(self, picks: Picks, first: int, context: Context) -> np.ndarray:
        if self._batched and (values := self._together(picks, context)) is not None:
            for line in context.unusable(values).any(axis=1).nonzero()[0].tolist():
                cause = str(_complaint(values[line : line + 1], context))
                context.fail(self.role, cause, first + line, self.data.shown(picks.line(line)))
                values[line] = np.nan
            return values
        # This serves a batch that failed too, so that only the resamples at fault are lost.
        cases = (
            (first + line, arguments, picks, line)
            for line, arguments in enumerate(self.data.arguments(picks))
        )
        values = np.full((len(picks.table), context.width), np.nan)
        wanted = context.count - first
        values[:wanted] = self.one_by_one(islice(cases, wanted), context)
        return values

    def _together(self, picks: Picks, context: Context) -> np.ndarray | None:
        arguments = self.data.batch(picks)
        try:
            result = self._watched(context)(*arguments)
        except Exception:
            return None
        with suppress(MissingOutputError):
            return flatten(result, context.layout, self.role, len(picks.table))
        return None

    def one_by_one(self, cases: Iterable[Case], context: Context) -> np.ndarray:
        call, scalar = self._watched(context), context.layout == SCALAR
        values: list[Any] = []  # numbers if `scalar`, and else rows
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
                    row = self._row(result, context)
                    cause = _complaint(row, context)
                except MissingOutputError as missing:
                    cause = str(missing)
            if cause is None:
                values.append(row.item() if scalar else row[0].copy())
            else:
                shown = self.data.shown(picks.line(line)) if picks else {}
                context.fail(self.role, cause, attempt, shown)
                values.append(math.nan if scalar else np.full(context.width, np.nan))
        return np.array(values).reshape(-1, context.width)

    def _watched(self, context: Context) -> Callable[..., Any]:
        call = context.work.watch(self.function)
        return partial(_along_last_axis, call) if self.takes_axis else call


def _along_last_axis(function: Callable[..., Any], *samples: Any) -> Any:
    return function(*map(np.asarray, samples), axis=-1)


def _complaint(values: np.ndarray, context: Context) -> str | None:
    """What is wrong with one replicate's values, if anything."""
    unusable = context.unusable(values[0])
    if not unusable.any():
        return None
    output = int(unusable.argmax())
    value = "NaN" if np.isnan(values[0, output]) else values[0, output]
    return f"returned {value}" + (f" for {context.labels[output]!r}" if values.size > 1 else "")


def _takes_axis(function: Callable[..., Any]) -> bool:
    module = str(getattr(function, "__module__", ""))
    if module.startswith("pandas"):  # `Series.mean` needs a Series
        return False
    try:
        parameter = inspect.signature(function).parameters.get("axis")
    except (TypeError, ValueError):
        return False
    return parameter is not None and parameter.kind is not parameter.POSITIONAL_ONLY
