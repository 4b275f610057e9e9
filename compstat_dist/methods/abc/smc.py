"""ABC-SMC: generations of importance sampling, at falling tolerances.

A generation simulates until twice `draws` of all simulations so far beat its tolerance. The
nearest `draws` of those set the next tolerance and fit the next proposal, as in Lenormand, Jabot
and Deffuant (2013). So a population is at hand after any simulation, and a budget is used whole.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.abc import pacing
from compstat_dist.methods.abc.extent import Extent, counted
from compstat_dist.methods.abc.metric import measure, rescaled
from compstat_dist.methods.abc.population import (
    Population,
    ample_size,
    evidence_of,
    is_ample,
    kth_distance,
    pooled,
    record,
    within,
)
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.proposal import Proposer, enter, evaluate, fit_proposal, survey
from compstat_dist.methods.abc.sampler import FRUITLESS, PER_DRAW, Sampler
from compstat_dist.methods.abc.simulation import Request, Simulated
from compstat_dist.methods.protocol import Progress, Round, Rows, State, Stretch, Tables, Work
from compstat_dist.methods.simulation.groups import between, join, read_group, take
from compstat_dist.models.calls import Draws
from compstat_dist.models.space import Space
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import normalise

_SURVEY_ROUND = 2**32 + 1
_SCALE_SIMULATIONS = 1000  # from which an adaptive distance is scaled again
_FINITE = float(np.finfo(float).max)


class _Survey(NamedTuple):
    """The round that frames the prior, and places the first population in that frame."""

    draws: Draws


class Sequential(Sampler):
    """`largest` is the most simulations in a block; a generation's batch grows towards it."""

    name = "abc_smc"
    version = 3
    published = ("posterior", "sample_stats", "particles", "particle_stats")

    def __init__(
        self,
        problem: Problem,
        epsilon: float | None,
        simulations: int | None,
        min_acceptance: float | None,
        largest: int,
    ) -> None:
        super().__init__(problem)
        self.epsilon, self.min_acceptance, self.largest = epsilon, min_acceptance, largest
        self.limit = simulations or max(FRUITLESS, PER_DRAW * self.draws)
        self._goal = epsilon or 0.0  # exact matches end a run that has budget left, too
        self._adaptive = problem.distance == "adaptive"

    def start(self) -> State:
        state = super().start() | {"frame": None, "proposal": None, "entropy": None, "stop": None}
        state |= {"survivors": None, "efforts": [], "reach": _FINITE, "inside": 0, "hits": 0}
        state["size"] = self.draws  # that a population is expected to need
        first = max(int(pacing.WANTED * self.draws), self.problem.pilot)
        return pacing.begin(state, first, self.comparison.batch)

    def reopen(self, state: State, tables: Tables) -> State:
        self.withdraw(tables)
        return state

    def sample(self, state: State) -> Round | None:
        if state["stop"] or state["simulations"] >= self.limit:
            return None
        if state["efforts"] and state["frame"] is None:
            shared = _Survey(state["survivors"]["draws"])
            return Round(_SURVEY_ROUND, range(1), shared, phase="framing the prior")
        request = Request(state["reach"], state["metric"], state["batch"], state["first"])
        request = request._replace(gaps=self.problem.adjust or self._adaptive)
        if state["proposal"] is not None:
            request = request._replace(propose=(state["frame"], state["proposal"]))
        blocks = request.blocks(state["simulations"], min(self.limit, state["checkpoint"]))
        return Round(len(state["efforts"]), blocks, request)

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        model = self.comparison.origin.model
        assert model is not None
        if isinstance(shared, _Survey):
            rng, space = work.stream(0), Space(model)
            frame = survey(model, self.draws, rng)
            z = enter(frame, space.locate(shared.draws, rng))
            return None, {"frame": frame, "z": z, "log_prior": evaluate(frame, space, z)[1]}
        if shared.propose is not None:
            shared = shared._replace(propose=Proposer(Space(model), *shared.propose))
        _, rows = super().advance(shared, carry, work)
        if shared.propose is None:  # the driver has no stream, and needs one to resample
            rows["entropy"] = int(work.stream(0, 0).integers(2**62))
        return None, rows

    def gather(
        self,
        groups: Iterable[Simulated],
        request: Request,
        extent: Extent,
        derive: Callable[[Draws], Draws],
    ) -> Rows:
        """Also every simulation's `tries`, and for an adaptive distance the first ones' gaps."""
        tries, early = [], []

        def noted() -> Iterator[Simulated]:
            for one in groups:
                tries.append(one.notes.pop("tries", np.ones(len(one.distances), np.int32)))
                if self._adaptive and one.gaps is not None:
                    early.append(
                        one.gaps[: max(0, request.offset + _SCALE_SIMULATIONS - one.first)]
                    )
                yield one

        rows = super().gather(noted(), request, extent, derive)
        return rows | {"tries": np.concatenate(tries), "early": early and np.concatenate(early)}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        (rows,) = stretch.rows
        if stretch.round.number == _SURVEY_ROUND:
            survivors = state["survivors"] | {key: rows[key] for key in ("z", "log_prior")}
            return self._aim(state | {"frame": rows["frame"], "survivors": survivors})
        entropy = rows.pop("entropy", None)
        if state["entropy"] is None:
            state = state | {"entropy": entropy}
        return super().merge(state, stretch, tables)

    def absorb(self, state: State, rows: Rows, stop: int, tables: Tables) -> State:
        start, end = state["simulations"], min(stop, self.limit)
        base = stop - len(rows["tries"])
        near = between(rows["near"], start, end)
        del near["number"]
        count, hits = len(near["distance"]), int(self._hits(state, near).sum())
        state = counted(state, rows, end) | {
            "arrivals": [join([*state["arrivals"], near])] if count else state["arrivals"],
            "tries": state["tries"] + int(rows["tries"][start - base : end - base].sum()),
            "inside": state["inside"] + count,
            "hits": state["hits"] + hits,
            "gained": (state["gained"][0] + count, state["gained"][1] + hits),
        }
        if len(rows["early"]):
            early = rows["early"][start - base : end - base]
            state["early"] = [np.concatenate([*state["early"], early])]
        return self._review(state, tables) if end == state["checkpoint"] else state

    def _hits(self, state: State, rows: Rows) -> np.ndarray:
        """Which are within the final tolerance."""
        return rows["distance"] <= self._goal + self.slack(state, self._goal)

    def _review(self, state: State, tables: Tables) -> State:
        """At a checkpoint: stop, begin the next generation, or plan the next step."""
        done = state["simulations"] - state["first"]
        if (found := pooled(state)) is not None:
            pool = take(found[0], found[0]["distance"] <= state["reach"])
            if is_ample(pool["log_weight"][self._hits(state, pool)], self.draws):
                return state | {"stop": "epsilon"}
            state = state | {"size": ample_size(pool, self.draws)}
        full, least = state["inside"] >= pacing.ENOUGH * state["size"], self.min_acceptance or 0
        if state["gained"][0] < least * done and (full or least * done >= 20):
            return state | {"stop": "acceptance"}
        if full and found is not None:
            return self._next_generation(state, pool, found[1], tables)
        return state | {"checkpoint": pacing.next_checkpoint(state, self.draws)}

    def _next_generation(
        self, state: State, pool: Rows, efforts: list[Any], tables: Tables
    ) -> State:
        done = state["simulations"] - state["first"]
        if self._adaptive and state["efforts"]:
            metric = rescaled(state["metric"], np.concatenate(state["early"]), state["reach"])
            state, pool["distance"] = state | {"metric": metric}, measure(metric, pool["gaps"])
        epsilon = kth_distance(pool, state["size"])
        if epsilon <= self._goal + self.slack(state, self._goal):
            return state | {"stop": "epsilon"}
        slack = self.slack(state, epsilon)
        population = within(pool, efforts, epsilon, slack, math.inf)
        record(population, state, tables)
        survivors, reach = population.members, math.nextafter(epsilon - slack, -1)
        state = state | {"survivors": survivors, "efforts": efforts, "reach": reach}
        state["inside"] = int((survivors["distance"] <= reach).sum())
        step = pacing.first_step(state, self.draws)
        state = pacing.begin(state, step, min(self.largest, max(self.comparison.batch, done // 16)))
        return state if state["frame"] is None else self._aim(state)

    def _aim(self, state: State) -> State:
        """Fit the proposal to the survivors, and tune it to those that will survive again."""
        survivors = state["survivors"]
        survivors = take(survivors, np.isfinite(survivors["log_prior"]))
        distances = survivors["distance"]
        aim = np.flatnonzero(distances <= max(np.median(distances), self._goal))
        weights, _ = normalise(survivors["log_weight"])
        return state | {"proposal": fit_proposal(state["frame"], survivors, weights, aim)}

    def _population(self, state: State) -> Population | None:
        """The best that the simulations so far give."""
        if (found := pooled(state)) is None:
            return None
        pool, efforts = found
        epsilon = kth_distance(pool, ample_size(pool, self.draws))
        if state["hits"] >= self.draws:
            epsilon = self._goal
        return within(pool, efforts, epsilon, self.slack(state, epsilon), state["reach"])

    def close(self, state: State, tables: Tables) -> None:
        if (population := self._population(state)) is None:
            return
        members = take(population.members, population.weights > 0)
        logs = np.log(population.weights[population.weights > 0])
        self.store(tables, members | {"draws": members["draws"] | {"log_weight": logs}})
        tables.put("evidence", evidence_of(population, state), ["final"])
        if not self.problem.adjust:
            self.seal(state, tables)

    def withdraw(self, tables: Tables) -> None:
        super().withdraw(tables)
        tables.drop("evidence")

    def publish(self, tables: Tables, draws: Draws, distances: np.ndarray) -> None:
        tables.append("particles", draws, ["particle"])
        tables.append("particle_stats", {"distance": distances}, ["particle"])

    def seal(self, state: State, tables: Tables) -> None:
        particles = read_group(tables, "particles")
        rng = np.random.default_rng(state["entropy"])
        picks = resample(normalise(particles.pop("log_weight"))[0], self.draws, rng)
        super().publish(
            tables, take(particles, picks), tables.read("particle_stats/distance")[picks]
        )

    def progress(self, state: State) -> Progress:
        if self.epsilon is not None:
            size = state["size"] if self.plan(state) else self.draws
            return Progress(
                min(state["hits"] * self.draws // size, self.draws), self.draws, "draws"
            )
        done = max(state["simulations"], state["piloted"])
        return Progress(done, done if state["stop"] else self.limit, "simulations")

    def report(self, state: State) -> dict[str, Any]:
        ended = self.plan(state) is None
        return super().report(state) | {
            "generations": len(state["efforts"]),
            "stop": state["stop"] or ("simulations" if ended else None),
            "capped": ended and self.epsilon is not None and state["hits"] < self.draws,
        }

    def alarm(self, state: State) -> str | None:
        done, gained = state["simulations"] - state["first"], state["gained"][0]
        if self.epsilon is None or done < 1000 or not state["efforts"]:
            return None
        hope = (gained + 3 * math.sqrt(gained) + 3) * (self.limit - state["simulations"]) / done
        if state["hits"] + hope >= self.draws:
            return None
        return (
            f"Only {gained:,} of the last {done:,} simulations beat the tolerance of "
            f"{state['reach']:.4g}, too few to reach epsilon={self.epsilon:g} by the cap of "
            f"{self.limit:,}. Raise epsilon or simulations, or set min_acceptance to stop sooner."
        )
