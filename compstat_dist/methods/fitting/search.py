"""The stages of a fit: a search from each start, the curvature at the best, and the profiles."""

from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.inference.failures import HOPELESS, store_failures
from compstat_dist.inference.gradient_check import check_gradient
from compstat_dist.inference.groups import store_own_data
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    Round,
    Rows,
    Tables,
    Work,
)
from compstat_dist.inference.rows import take
from compstat_dist.inference.starts import START_TRIES, dispersed
from compstat_dist.methods.fitting.ascent import FitPoint, maximise
from compstat_dist.methods.fitting.optimum import KINDS, Optimum, errors, examine, other_optima
from compstat_dist.methods.fitting.profile import trace
from compstat_dist.methods.fitting.surface import LikelihoodSurface
from compstat_dist.models.imported.program import width_of
from compstat_dist.models.model import labelling_of
from compstat_dist.models.space import Space
from compstat_dist.records import record

NAMES = ("log_likelihood", "aic", "bic", "start", "converged", "calls", "optimum")
_CANDIDATES = 16  # draws from the prior, for one start
_KEPT_ENDS = 200  # the highest, among which other optima are sought


_CURVATURE, _PROFILES = 1, 2  # the stages after that of the starts


@record
class LocalMaximum:
    """Where the search from one start ended."""

    point: FitPoint
    converged: bool
    values: np.ndarray
    calls: int


@record
class BestFit:
    """What the profiles start from."""

    optimum: Optimum
    scale: np.ndarray  # by quantity, of a profile's first stride
    terms: int | None  # of the log-likelihood
    noise: float


@record
class FitState:
    started: int = 0
    ends: list[LocalMaximum] = field(default_factory=list)  # the best first
    fit: BestFit | None = None
    sides: int = 0  # of profiles, traced
    late_failures: int = 0  # after the starts; made anew on extension, so not in `failures`


class MaximumLikelihood(Method[FitState]):
    name = "maximum_likelihood"
    version = 3
    final_groups = ("fit", "optima", "profile")

    def __init__(self, space: Space, starts: int, profile: bool) -> None:
        self.space, self.starts, self.profile = space, starts, profile

    def start(self) -> FitState:
        return FitState()

    def reopen(self, state: FitState, tables: Tables) -> None:
        if state.started < self.starts:
            super().reopen(state, tables)
            state.fit, state.sides, state.late_failures = None, 0, 0

    def describe(self, tables: Tables) -> None:
        store_own_data(tables, self.space.model)

    def plan(self, state: FitState) -> Round | None:
        if state.started < self.starts:
            return Round(0, range(state.started, self.starts), phase="climbing")
        if state.fit is None:
            return Round(state.started, range(1), state.ends, phase="curvature", stage=_CURVATURE)
        if sides := range(state.sides, self._sides(state)):
            return Round(state.started, sides, state.fit, phase="profiles", stage=_PROFILES)
        return None

    def _sides(self, state: FitState) -> int:
        return 2 * self.profile * (len(state.fit.scale) if state.fit else self.space.width)

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, list[Any]]:
        found: list[Any] = []
        with np.errstate(all="ignore"):
            for block, rng in work:
                surface = LikelihoodSurface(self.space, work, block)
                if shared is None:
                    found.append(self._maximise(surface, block, rng))
                elif isinstance(shared, BestFit):
                    found.append(self._profile(surface, shared, block))
                else:
                    found.append(self._examine(surface, shared))
        return None, found

    def _maximise(self, surface: LikelihoodSurface, block: int, rng: Any) -> LocalMaximum | None:
        if (point := self._first_point(surface, block, rng)) is None:
            return None
        surface.likelihood.lenient = True  # a line search may overshoot to anywhere
        point, converged = maximise(surface, point, np.eye(self.space.size))
        point = point._replace(position=surface.angles.nearest(point.position))
        values = self.space.evaluate(point.position[None])[0][0]
        return LocalMaximum(point, converged, values, surface.likelihood.calls)

    def _first_point(
        self, surface: LikelihoodSurface, block: int, rng: np.random.Generator
    ) -> FitPoint | None:
        """Even starts take the best of some prior draws, and odd ones any. None if all failed."""
        likelihood, tried, spent = surface.likelihood, 0, 0.0
        while spent < START_TRIES:
            theta = dispersed(self.space, _CANDIDATES, rng, 1 + 10 * spent / START_TRIES)
            positions = self.space.locate(theta, rng)
            likelihood.seek_start(found=False)
            points = surface.target.attempt(positions, first_alone=True)
            if len(rows := np.flatnonzero(points.log_likelihood > -np.inf)):
                if surface.differentiated and not block:
                    likelihood.lenient = True
                    check_gradient(surface.target, take(points, rows), surface.differentiated, rng)
                row = rows[0] if block % 2 else points.log_likelihood.argmax()
                return FitPoint(positions[row], float(points.log_likelihood[row]))
            if likelihood.failures == likelihood.calls >= HOPELESS:
                return None
            tried += _CANDIDATES
            spent = likelihood.calls + tried / 20
        cause = "log_likelihood was -inf" if likelihood.calls else "the constraint was false"
        raise InputError(
            f"model: {cause} at all of {tried:,} draws from the prior, so there is nowhere to "
            "start. Check it, or narrow the prior to where the data are possible."
        )

    def _examine(self, surface: LikelihoodSurface, ends: list[LocalMaximum]) -> tuple[Any, ...]:
        optimum = examine(surface, ends[0].point)
        found = errors(surface, optimum)
        surface.likelihood.lenient = True  # the way between two optima may lead anywhere
        others = other_optima(surface, optimum, [end.point for end in ends[1:] if end.converged])
        positions, log_likelihoods = map(np.array, zip(optimum.point, *others, strict=True))
        optima = self.space.name(self.space.evaluate(positions)[0])
        best = {name: values[:1] for name, values in optima.items()}
        values = self.space.flatten(best)
        derived = surface.derived(values)
        if taken := [name for name in derived if name in NAMES[:3]]:
            raise InputError(f"derived: the name {taken[0]!r} is taken; rename that quantity.")
        try:
            terms = width_of(surface.likelihood.term_shapes(values))
        except InputError:  # it returns their sum
            terms = None
        shapes = {name: one.shape[1:] for name, one in (best | derived).items()}
        covariance = found.factor.T @ found.factor[:, : self.space.width]
        columns = {"estimate": found.estimate, "sd": found.sd}
        labels = labelling_of(self.space.model).seeing(surface.work.remarks.axes).element_labels
        text = {"quantity": labels(shapes), "kind": [KINDS[kind] for kind in found.kind]}
        fit = BestFit(optimum, found.scale, terms, surface.noise)
        return fit, text, columns, covariance, optima | {"log_likelihood": log_likelihoods}

    def _profile(self, surface: LikelihoodSurface, fit: BestFit, block: int) -> Rows:
        (quantity, upper), surface.noise = divmod(block, 2), fit.noise
        scale = float(fit.scale[quantity]) * (1 if upper else -1)
        knots = trace(surface, fit.optimum, quantity, scale)
        count = len(knots["value"])
        return {"quantity": np.full(count, quantity), "upper": np.full(count, bool(upper))} | knots

    def merge(self, state: FitState, results: BlockResults, tables: Tables) -> None:
        if not results.round.stage:
            return self._merge_starts(state, results, tables)
        state.late_failures += sum(len(failure.attempts) for failure in results.failures)
        if results.round.stage == _PROFILES:
            for knots in results.rows[0]:
                tables.append("profile", knots, ["knot"])
            state.sides = results.blocks.stop
            return
        state.fit, text, columns, covariance, optima = results.rows[0][0]
        tables.put("fit", {n: np.array(v, object) for n, v in text.items()} | columns, ["quantity"])
        tables.put("fit", {"covariance": covariance}, ["quantity", "parameter"])
        tables.put("optima", optima, ["optimum"])

    def _merge_starts(self, state: FitState, results: BlockResults, tables: Tables) -> None:
        store_failures(tables, results.failures)
        if not all(ends := results.rows[0]):
            raise UserCodeError(
                f"{HOPELESS} calls in a row failed, so there is nowhere to start. The first: "
                f'{results.failures[0].message}. Run with on_error="raise" to see its inputs '
                "and traceback."
            )
        columns: Rows = self.space.name(np.array([end.values for end in ends]))
        columns["log_likelihood"] = [end.point.log_likelihood for end in ends]
        columns |= {name: [getattr(end, name) for end in ends] for name in ("converged", "calls")}
        tables.append("starts", columns, ["start"])
        ends = sorted(state.ends + ends, key=lambda end: -end.point.log_likelihood)
        state.started, state.ends = results.blocks.stop, ends[:_KEPT_ENDS]

    def progress(self, state: FitState) -> Progress:
        done = state.started + (state.fit is not None) + state.sides
        return Progress(done, max(self.starts, state.started) + 1 + self._sides(state), "searches")

    def report(self, state: FitState) -> dict[str, Any]:
        shapes = {p.name: p.shape for p in self.space.parameters}
        return {
            "parameters": labelling_of(self.space.model).element_labels(shapes),
            "free_parameters": self.space.size,
            "terms": state.fit and state.fit.terms,
            "converged": state.fit and state.fit.optimum.converged,
            "profiled": state.sides // 2,
            "late_failures": state.late_failures,
        }
