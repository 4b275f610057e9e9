"""What the ABC samplers share: the pilot, sorting out near simulations, and storing a sample.

A distance that needs scales, or learned summaries, is fitted to a *pilot* of prior simulations.
Those then count as the run's first simulations, so none is wasted.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from compstat_dist.methods.abc.extent import Extent, outside
from compstat_dist.methods.abc.metric import digest_of, measure, plain_metric, size_of
from compstat_dist.methods.abc.origins import element_names
from compstat_dist.methods.abc.pilot import (
    PILOT_ROUND,
    fit_to_pilot,
    plan_pilot,
    run_pilot,
    store_pilot,
)
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.simulation import Request, Simulated
from compstat_dist.methods.failures import require_success, store_failures
from compstat_dist.methods.protocol import (
    Method,
    Readable,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.methods.simulation.groups import join, read_group, take
from compstat_dist.models.calls import Draws
from compstat_dist.stats.ties import distance_slack

# The default cap: FRUITLESS simulations if none is accepted, else PER_DRAW for each draw wanted.
FRUITLESS, PER_DRAW = 10**6, 10**4
UNADJUSTED = ("unadjusted", "unadjusted_stats")
_UNTELLING = 0.02  # the R² below which learned summaries say nothing of a parameter


class Sampler(Method):
    """A subclass plans and absorbs the rounds after the pilot, and publishes its sample."""

    published: ClassVar[tuple[str, ...]] = ("posterior", "sample_stats")

    def __init__(self, problem: Problem) -> None:
        self.problem, self.comparison, self.draws = problem, problem.comparison, problem.draws

    @abstractmethod
    def sample(self, state: State) -> Round | None:
        """As `plan`, once the pilot is done. Its `shared` is a `Request`."""

    @abstractmethod
    def absorb(self, state: State, rows: Rows, stop: int, tables: Tables) -> State:
        """Take in simulations up to `stop`, or as many as are needed, through `counted`."""

    def start(self) -> State:
        metric = plain_metric(self.comparison.target.flat)
        return {
            "simulations": 0,
            "piloted": 0,
            "nearest": math.inf,
            "sides": False,
            "metric": metric,
        }

    def describe(self, tables: Tables) -> None:
        tables.put("observed_data", self.problem.observed)

    def reopen(self, state: State, tables: Tables) -> State:
        return self._replay(state, tables)

    def plan(self, state: State) -> Round | None:
        if state["piloted"] >= self.problem.pilot:
            return self.sample(state)
        return plan_pilot(self.comparison, state["piloted"], self.problem.pilot)

    def request(self, state: State, tolerance: float) -> Request:
        reach = tolerance + self.slack(state, tolerance)
        return Request(reach, state["metric"], self.comparison.batch, gaps=self.problem.adjust)

    def size(self, state: State) -> float:
        """Of the numbers whose rounding blurs a distance. The user's has a unit of its own."""
        return size_of(state["metric"]) if self.comparison.distance is None else 0.0

    def slack(self, state: State, distance: float) -> float:
        return distance_slack(distance, self.size(state))

    def feed(self, round_: Round, blocks: range, tables: Readable) -> Any:
        shared = round_.shared
        return self.comparison.feed(shared, blocks) if isinstance(shared, Request) else None

    def advance(self, shared: Request, carry: None, work: Work) -> tuple[None, Rows]:
        origin, extent = self.comparison.origin, Extent(self.comparison.target)
        if shared.pilot:
            rows = run_pilot(self.comparison, shared, work)
        else:
            groups = self.comparison.run(shared, work, extent.is_open)
            rows = self.gather(groups, shared, extent, lambda draws: origin.derive(draws, work))
        opening = shared.pilot or not (self.problem.pilot or shared.offset)
        return None, rows | {"prior": origin.fresh_prior(work) if opening else {}}

    def gather(
        self,
        groups: Iterable[Simulated],
        request: Request,
        extent: Extent,
        derive: Callable[[Draws], Draws],
    ) -> Rows:
        """The simulations within reach, as `near`, and the extent of all."""
        pieces: list[Rows] = []
        for one in groups:
            extent.add(one)
            near = np.flatnonzero(one.distances <= request.reach)
            if pieces and not len(near):
                continue
            draws = take(one.draws, near)
            piece = {"number": one.first + near, "distance": one.distances[near]}
            if request.gaps:
                assert one.gaps is not None
                piece["gaps"] = one.gaps[near]
            pieces.append(piece | take(one.notes, near) | {"draws": draws | derive(draws)})
        return extent.rows() | {"near": join([p for p in pieces if len(p["number"])] or pieces)}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        self._store_prior(stretch.rows[0].pop("prior", {}), tables)
        if stretch.round.number == PILOT_ROUND:
            start = state["piloted"]
            end = store_pilot(stretch, start, self.problem.pilot, tables)
            state = state | {"piloted": end}
        else:
            request, start = stretch.round.shared, state["simulations"]
            stop = request.offset + stretch.blocks.stop * request.batch
            state = self.absorb(state, stretch.rows[0], stop, tables)
            end = state["simulations"]
        store_failures(tables, stretch.failures, range(start, end))
        require_success(tables, end, final=end == self.problem.pilot or self.plan(state) is None)
        if stretch.round.number == PILOT_ROUND and end == self.problem.pilot:
            return self._replay(self._fit(state, tables), tables)
        return state

    def _store_prior(self, fresh: Draws, tables: Tables) -> None:
        """A first batch may be run twice, and stored simulations may have grown meanwhile."""
        origin = self.comparison.origin
        count = tables.length(f"prior/{origin.unknowns[0].name}")
        if draws := fresh if fresh and not count else origin.stored_prior(count):
            if not count:
                tables.put("prior", {"chain": np.arange(1)}, ["chain"])
            tables.append("prior", take(draws, None), ["chain", "draw"])

    def _fit(self, state: State, tables: Tables) -> State:
        metric, gaps = fit_to_pilot(self.problem, tables)
        tables.append("pilot_stats", {"gaps": gaps}, ["simulation"])
        if metric["scale"] is not None:
            tables.put("distance", {"scale": metric["scale"]}, ["summary"])
        return state | {"metric": metric}

    def _replay(self, state: State, tables: Tables) -> State:
        """Hand the finished pilot's simulations to the sampler, as far as it wants them."""
        while state["simulations"] < state["piloted"] == self.problem.pilot:
            if (round_ := self.sample(state)) is None:
                break
            request, start = round_.shared, state["simulations"]
            stop = min(self.problem.pilot, round_.blocks.stop * request.batch)
            stats = read_group(tables, "pilot_stats", start, stop)
            draws, gaps = read_group(tables, "pilot", start, stop), stats["gaps"]
            distances = measure(state["metric"], gaps)
            one = Simulated(start, draws, {}, distances, stats["summaries"], gaps)
            rows = self.gather([one], request, Extent(self.comparison.target), lambda draws: {})
            state = self.absorb(state, rows, stop, tables)
        return state

    def store(self, tables: Tables, sample: Rows) -> None:
        """Add `draws` with their `distance` to the result, or to what awaits adjustment."""
        if not self.problem.adjust:
            self.publish(tables, sample["draws"], sample["distance"])
            return
        tables.append("unadjusted", sample["draws"], ["sample"])
        tables.append(
            "unadjusted_stats", {key: sample[key] for key in ("distance", "gaps")}, ["sample"]
        )

    def publish(self, tables: Tables, draws: Draws, distances: np.ndarray) -> None:
        """Add rows to the result."""
        if "posterior/chain" not in tables:
            for group in ("posterior", "sample_stats"):
                tables.put(group, {"chain": np.arange(1)}, ["chain"])
        tables.append("posterior", take(draws, None), ["chain", "draw"])
        tables.append("sample_stats", {"distance": distances[None]}, ["chain", "draw"])

    def seal(self, state: State, tables: Tables) -> None:
        """Called once the whole result is published."""

    def withdraw(self, tables: Tables) -> None:
        for group in (*self.published, *UNADJUSTED):
            tables.drop(group)

    def report(self, state: State) -> dict[str, Any]:
        problem, origin, metric = self.problem, self.comparison.origin, state["metric"]
        found = {key: state[key] for key in ("simulations", "nearest")} | {
            "size": self.size(state),
            "dimensions": None if self.comparison.distance else len(metric["observed"]),
            "outside": outside(state, self.comparison.target),
            "basis": problem.basis | {"scales": digest_of(metric)},
        }
        if metric["learned"] is not None:
            shares = zip(
                element_names(origin.unknowns), metric["learned"]["explained"], strict=True
            )
            found["untold"] = [name for name, share in shares if share < _UNTELLING]
        return found | origin.facts(state["simulations"])
