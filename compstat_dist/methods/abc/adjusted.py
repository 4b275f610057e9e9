"""`adjust="linear"`: rounds that follow a sampler's own, and move its draws.

The sampler leaves its draws in the group `unadjusted`. One block fits the regressions to the
first of them, and further blocks move them all, a slab each.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, take
from compstat_dist.inference.simulation.sources import SimulationSource, as_table, element_names
from compstat_dist.methods.abc import regression
from compstat_dist.methods.abc.keeping import PREDICTIVE
from compstat_dist.methods.abc.regression import Adjustment
from compstat_dist.methods.abc.sampler import AbcSampler
from compstat_dist.methods.abc.state import AbcState, Accepted, Adjusting
from compstat_dist.models.calls import Draws
from compstat_dist.models.dependent import is_dependent
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.space import Space, log_prior
from compstat_dist.stats.circular import Circle
from compstat_dist.stats.weights import normalise

_ADJUSTING = 2  # the stage of these rounds
_FIT_DRAWS = 20_000  # after which the regression's error is negligible
_SLAB_VALUES = 2**16  # in one block
_HALVINGS = 5  # of a move that leaves the support, before the draw stays where it was


class Adjuster:
    """Moves parameters by name. It calls the user's code if the prior has any."""

    def __init__(self, source: SimulationSource) -> None:
        self._model = model = source.model
        self._held = [one for one in source.unknowns if one.discrete]
        self._moved = [one for one in source.unknowns if not one.discrete]
        self.names = element_names(self._moved)
        self._bounds = np.hstack([one.bounds.reshape(2, -1) for one in self._moved])
        self._angles = np.concatenate([np.full(u.bounds[0].size, u.circular) for u in self._moved])
        self._circle = Circle(*self._bounds[:, self._angles])
        self._bounds[:, self._angles] = [[-np.inf], [np.inf]]
        self._space: Space | None = None
        self._free = np.empty(0, int)
        # The elements of a simplex or a covariance matrix move together, as their coordinates. So
        # do those of an imported model, whose bounds are not known.
        if model is not None and (space := space_of(model, unrolled=True)).is_tied:
            parts = [part for part in space.parts if not part.parameter.discrete]
            self._space = space
            self._free = np.concatenate([np.arange(space.size)[p.coordinates] for p in parts])
            self._bounds = np.full((2, len(self._free)), [[-np.inf], [np.inf]])
            self.names = [p.parameter.name for p in parts for _ in range(space.size)[p.coordinates]]
            self._angles = np.isin(self.names, [one.name for one in self._moved if one.circular])
            self._circle = Circle(-math.pi, math.pi)

    def fit(self, sample: Accepted, weights: np.ndarray, total: int) -> Adjustment:
        draws, distances, means = self._regression(sample), sample.distance, None
        if self._angles.any():
            means = self._circle.mean(draws.x[:, self._angles], weights)
            draws = self._regression(sample, means)
        fit = regression.fit_adjustment(draws, weights, distances, self._bounds, total)
        return replace(fit, worst=self.names[fit.misfit[0]], means=means)

    def move(self, fit: Adjustment, sample: Accepted) -> tuple[Draws, np.ndarray]:
        """The moved parameters, and which rows were held back to stay in the support."""
        draws = self._regression(sample, fit.means)
        moved = regression.adjust(fit, draws)
        theta, model = self._named(moved, sample.draws), self._model
        held_back = np.zeros(len(moved), bool)
        if model is None or not (model.constraint or any(map(is_dependent, model.prior.values()))):
            return theta, held_back
        rows = np.arange(len(moved))
        for halvings in range(1, _HALVINGS + 2):
            if not len(rows := rows[log_prior(model, take(theta, rows)) == -np.inf]):
                break
            held_back[rows], before = True, take(sample.draws, rows)
            nearer = draws.x[rows] + (moved[rows] - draws.x[rows]) / 2**halvings
            again = before if halvings > _HALVINGS else self._named(nearer, before)
            for name, values in theta.items():
                values[rows] = again[name]
        return theta, held_back

    def _positions(self, draws: Draws) -> np.ndarray:
        assert self._space is not None
        return self._space.locate(draws, np.random.default_rng(0))  # only integers are jittered

    def _regression(self, sample: Accepted, means: Any = None) -> regression.Regressands:
        """Angles are taken within half a turn of their `means`."""
        draws = sample.draws
        x = self._positions(draws)[:, self._free] if self._space else as_table(self._moved, draws)
        if means is not None:
            x[:, self._angles] = self._circle.around(x[:, self._angles], means)
        return regression.Regressands(x, sample.gaps, as_table(self._held, draws))

    def _named(self, x: np.ndarray, draws: Draws) -> Draws:
        if self._space is not None:
            positions = self._positions(draws)
            positions[:, self._free] = x
            return self._space.name(self._space.evaluate(positions)[0])
        theta = {name: values.copy() for name, values in draws.items()}
        x, start = x.copy(), 0
        x[:, self._angles] = self._circle.wrap(x[:, self._angles])
        for one in self._moved:
            stop = start + one.bounds[0].size
            theta[one.name], start = x[:, start:stop].reshape(draws[one.name].shape).copy(), stop
        unknown = {one.name for one in (*self._held, *self._moved)}
        return {name: values for name, values in theta.items() if name in unknown}


class _Phase(NamedTuple):
    kind: str  # "gather", "fit" or "move"
    total: int = 0
    fit: Any = None


_PHASES = ("gather", "fit", "move")


class Adjusted(Method[AbcState]):
    """A sampler, followed by the adjustment of its draws."""

    def __init__(self, sampler: AbcSampler) -> None:
        self.sampler, self._source = sampler, sampler.comparison.source
        self.name, self.version = sampler.name, sampler.version  # type: ignore[misc]
        width = sum(one.bounds[0].size for one in self._source.unknowns)
        self._slab = max(16, _SLAB_VALUES // (width + sampler.comparison.target.flat.size))

    def start(self) -> AbcState:
        return self.sampler.start()

    def describe(self, tables: Tables) -> None:
        self.sampler.describe(tables)

    def reopen(self, state: AbcState, tables: Tables) -> None:
        tables.drop(PREDICTIVE)
        if state.adjusting is None or self.sampler.plan(state) is not None:
            for group in self.sampler.published:
                tables.drop(group)
            self.sampler.reopen(state, tables)
            state.adjusting = None

    def plan(self, state: AbcState) -> Round | None:
        if (now := state.adjusting) is None:
            if round_ := self.sampler.plan(state):
                return round_
            step, blocks = _Phase("gather"), range(1)
        elif now.done >= now.count:
            return None
        elif now.fit is None:
            step, blocks = _Phase("fit", now.count), range(1)
        else:
            step = _Phase("move", now.count, now.fit)
            blocks = range(now.done // self._slab, -(-now.count // self._slab))
        # An extended run must not take up what was spooled for the shorter one.
        number = len(_PHASES) * state.simulations + _PHASES.index(step.kind)
        return Round(number, blocks, step, phase=f"adjusting: {step.kind}", stage=_ADJUSTING)

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Any:
        if not isinstance(step := round_.shared, _Phase):
            return self.sampler.feed(round_, blocks, tables)
        if step.kind == "gather":
            return None
        span = blocks.start * self._slab, blocks.stop * self._slab
        if step.kind == "fit" and "unadjusted/log_weight" in tables:
            span = 0, step.total  # a population is in memory anyway, and its order matters
        elif step.kind == "fit":
            span = 0, _FIT_DRAWS
        draws = read_group(tables, "unadjusted", *span)
        return Accepted(draws, **read_group(tables, "unadjusted_stats", *span))

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Any]:
        if not isinstance(shared, _Phase):
            return self.sampler.advance(shared, carry, work)
        if shared.kind == "gather":
            return None, None
        adjuster, fed = Adjuster(self._source), work.fed
        if shared.kind == "fit":
            weights, _ = normalise(fed.draws.get("log_weight", np.zeros(len(fed))))
            return None, adjuster.fit(fed, weights, shared.total)
        pieces, held_back = [], 0
        for index, _ in enumerate(work):
            slab = take(fed, slice(index * self._slab, (index + 1) * self._slab))
            draws, held = adjuster.move(shared.fit, slab)
            draws |= self._source.derive(draws, work)
            if "log_weight" in slab.draws:
                draws["log_weight"] = slab.draws["log_weight"]
            pieces.append(Accepted(draws, slab.distance, simulation=slab.simulation))
            held_back += int(held.sum())
        return None, (join(pieces), held_back)

    def merge(self, state: AbcState, results: BlockResults, tables: Tables) -> None:
        if results.round.stage != _ADJUSTING:
            self.sampler.merge(state, results, tables)
        elif (now := state.adjusting) is None:
            self.sampler.close(state, tables)
            state.adjusting = Adjusting(tables.length("unadjusted_stats/distance"))
        elif now.fit is None:
            now.fit = results.rows[0]
        else:
            moved, held_back = results.rows[0]
            self.sampler.publish(tables, moved)
            now.done, now.held_back = now.done + len(moved), now.held_back + held_back
            if now.done == now.count:
                self.sampler.finish_result(state, tables)

    def close(self, state: AbcState, tables: Tables) -> None:
        if state.adjusting is None:
            self.sampler.close(state, tables)
        else:
            self.sampler.predict(state, tables)

    def progress(self, state: AbcState) -> Progress:
        return self.sampler.progress(state)

    def report(self, state: AbcState) -> dict[str, Any]:
        now, facts = state.adjusting, None
        if now and (fit := now.fit) and now.done == now.count:
            facts = {key: getattr(fit, key) for key in ("inflation", "unmoved", "worst")} | {
                "modes": len(fit.modes),
                "misfit": fit.misfit[1],
                "pvalue": fit.misfit[2],
                "held_back": now.held_back / now.count,
                "discrete": [one.name for one in self._source.unknowns if one.discrete],
            }
        return self.sampler.report(state) | {"adjustment": facts}

    def early_warning(self, state: AbcState) -> str | None:
        return self.sampler.early_warning(state)
