"""The rounds of a fit: a climb from each start, the summit, and a side of a profile a block."""

from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.methods.failures import HOPELESS, store_failures
from compstat_dist.methods.fitting.ascent import Spot, climb
from compstat_dist.methods.fitting.profile import trace
from compstat_dist.methods.fitting.summit import KINDS, Summit, errors, examine, rivals
from compstat_dist.methods.fitting.surface import Surface
from compstat_dist.methods.mcmc.gradient_check import check_gradient
from compstat_dist.methods.mcmc.starts import TRIES, dispersed
from compstat_dist.methods.mcmc.target import join, take
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.models.labels import element_labels
from compstat_dist.models.space import Space

NAMES = ("log_likelihood", "aic", "bic", "start", "converged", "calls", "optimum")
_DERIVED_GROUPS = ("fit", "optima", "profile")
_CANDIDATES = 16  # draws from the prior, for one start
_KEPT_ENDS = 200  # the highest, among which other optima are sought


class MaximumLikelihood(Method):
    """`fit` is None until the summit has been examined, and again when more starts are wanted."""

    name = "maximum_likelihood"
    version = 2

    def __init__(self, space: Space, starts: int, profile: bool) -> None:
        self.space, self.starts, self.profile = space, starts, profile

    def start(self) -> State:
        return {"started": 0, "ends": [], "fit": None, "sides": 0, "late_failures": 0}

    def reopen(self, state: State, tables: Tables) -> State:
        if state["started"] >= self.starts:
            return state
        for group in _DERIVED_GROUPS:
            tables.drop(group)
        return self.start() | {"started": state["started"], "ends": state["ends"]}

    def plan(self, state: State) -> Round | None:
        started = state["started"]
        if started < self.starts:
            return Round(0, range(started, self.starts), {}, phase="climbing")
        if state["fit"] is None:
            return Round(2 * started, range(1), {"ends": state["ends"]}, phase="curvature")
        sides = range(state["sides"], self._sides(state))
        return Round(2 * started + 1, sides, state["fit"], phase="profiles") if sides else None

    def _sides(self, state: State) -> int:
        fit = state["fit"]
        return 2 * self.profile * (self.space.width if fit is None else len(fit["scale"]))

    def advance(self, shared: State, carry: None, work: Work) -> tuple[None, Rows]:
        found = []
        with np.errstate(all="ignore"):
            for block, rng in work:
                surface = Surface(self.space, work, block)
                if "ends" in shared:
                    found.append(self._examine(surface, shared["ends"]))
                elif shared:
                    found.append(self._profile(surface, shared, block))
                else:
                    found.append(self._climb(surface, block, rng))
        return None, {"found": found}

    def _climb(self, surface: Surface, block: int, rng: np.random.Generator) -> Rows:
        if (spot := self._first_spot(surface, block, rng)) is None:
            return {}
        surface.likelihood.lenient = True  # a line search may overshoot to anywhere
        spot, converged = climb(surface, spot, np.eye(self.space.size))
        values = self.space.evaluate(spot.position[None])[0][0]
        return {"end": (*spot, converged), "values": values, "calls": surface.likelihood.calls}

    def _first_spot(self, surface: Surface, block: int, rng: np.random.Generator) -> Spot | None:
        """Even starts take the best of some prior draws, and odd ones any. None if all failed."""
        likelihood, tried, spent = surface.likelihood, 0, 0.0
        while spent < TRIES:
            theta = dispersed(self.space, _CANDIDATES, rng, 1 + 10 * spent / TRIES)
            positions = self.space.locate(theta, rng)
            likelihood.seek_start(found=False)
            # One row goes alone: a batch as long as the data would hide a mistaken axis.
            points = join([surface.points(positions[:1]), surface.points(positions[1:])])
            if len(rows := np.flatnonzero(points.log_likelihood > -np.inf)):
                if surface.moved and not block:
                    likelihood.lenient = True
                    check_gradient(surface.target, take(points, rows), surface.moved, rng)
                row = rows[0] if block % 2 else points.log_likelihood.argmax()
                return Spot(positions[row], float(points.log_likelihood[row]))
            if likelihood.failures == likelihood.calls >= HOPELESS:
                return None
            tried += _CANDIDATES
            spent = likelihood.calls + tried / 20
        cause = "log_likelihood was -inf" if likelihood.calls else "the constraint was false"
        raise InputError(
            f"model: {cause} at all of {tried:,} draws from the prior, so there is nowhere to "
            "start. Check it, or narrow the prior to where the data are possible."
        )

    def _examine(self, surface: Surface, ends: list[Any]) -> Rows:
        summit = examine(surface, Spot(*ends[0][:2]))
        found = errors(surface, summit)
        surface.likelihood.lenient = True  # the way between two optima may lead anywhere
        others = rivals(surface, summit, [Spot(*end[:2]) for end in ends[1:] if end[2]])
        positions, heights = map(np.array, zip(summit.spot, *others, strict=True))
        optima = self.space.name(self.space.evaluate(positions)[0])
        best = {name: values[:1] for name, values in optima.items()}
        values = self.space.flatten(best)
        derived = surface.derived(values)
        if taken := [name for name in derived if name in NAMES[:3]]:
            raise InputError(f"derived: the name {taken[0]!r} is taken; rename that quantity.")
        try:
            terms = surface.likelihood.count_terms(values)
        except InputError:  # it returns their sum
            terms = None
        shapes = {name: one.shape[1:] for name, one in (best | derived).items()}
        plain = (tuple(summit.spot), *summit[1:])
        return {
            "fit": {"summit": plain, "scale": found.scale, "terms": terms, "noise": surface.noise},
            "labels": element_labels(shapes),
            "columns": {"estimate": found.estimate, "sd": found.sd},
            "kind": found.kind,
            "covariance": found.factor.T @ found.factor[:, : self.space.width],
            "optima": optima | {"log_likelihood": heights},
        }

    def _profile(self, surface: Surface, fit: State, block: int) -> Rows:
        (quantity, upper), (spot, *shape) = divmod(block, 2), fit["summit"]
        surface.noise = fit["noise"]
        scale = float(fit["scale"][quantity]) * (1 if upper else -1)
        knots = trace(surface, Summit(Spot(*spot), *shape), quantity, scale)
        count = len(knots["value"])
        return {"quantity": np.full(count, quantity), "upper": np.full(count, bool(upper))} | knots

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        found = stretch.rows[0]["found"]
        if not stretch.round.number:
            return self._merge_climbs(state, stretch, tables)
        # These calls are made anew when the run is extended, so `failures` cannot hold them.
        failures = sum(len(failure["attempts"]) for failure in stretch.failures)
        state = state | {"late_failures": state["late_failures"] + failures}
        if state["fit"] is not None:
            for knots in found:
                tables.append("profile", knots, ["knot"])
            return state | {"sides": stretch.blocks.stop}
        (rows,) = found
        text = {"quantity": rows["labels"], "kind": [KINDS[kind] for kind in rows["kind"]]}
        tables.put("fit", {name: np.array(v, object) for name, v in text.items()}, ["quantity"])
        tables.put("fit", rows["columns"], ["quantity"])
        tables.put("fit", {"covariance": rows["covariance"]}, ["quantity", "parameter"])
        tables.put("optima", rows["optima"], ["optimum"])
        return state | {"fit": rows["fit"]}

    def _merge_climbs(self, state: State, stretch: Stretch, tables: Tables) -> State:
        store_failures(tables, stretch.failures)
        found = stretch.rows[0]["found"]
        if not all(found):
            raise UserCodeError(
                f"{HOPELESS} calls in a row failed, so there is nowhere to start. The first: "
                f'{stretch.failures[0]["message"]}. Run with on_error="raise" to see its inputs '
                "and traceback."
            )
        ends = [rows["end"] for rows in found]
        _, heights, converged = map(list, zip(*ends, strict=True))
        columns = {"log_likelihood": heights, "converged": converged}
        columns["calls"] = [rows["calls"] for rows in found]
        named = self.space.name(np.array([rows["values"] for rows in found]))
        tables.append("starts", {**named, **columns}, ["start"])
        ends = sorted([*state["ends"], *ends], key=lambda end: -end[1])[:_KEPT_ENDS]
        return state | {"started": stretch.blocks.stop, "ends": ends}

    def progress(self, state: State) -> Progress:
        done = state["started"] + (state["fit"] is not None) + state["sides"]
        total = max(self.starts, state["started"]) + 1 + self._sides(state)
        return Progress(done, total, "searches")

    def report(self, state: State) -> dict[str, Any]:
        fit = state["fit"]
        return {
            "parameters": element_labels({p.name: p.shape for p in self.space.parameters}),
            "free_parameters": self.space.size,
            "terms": fit and fit["terms"],
            "converged": fit and fit["summit"][1],
            "profiled": state["sides"] // 2,
            "late_failures": state["late_failures"],
        }
