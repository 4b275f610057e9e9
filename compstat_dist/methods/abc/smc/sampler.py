"""The rounds of ABC-SMC. The package's docstring lists the steps of the algorithm.

A generation simulates until nearly twice a population, of all simulations so far, meet its
tolerance. The nearest population of those sets the next tolerance and fits the next proposal. An
unfinished generation's particles count too, so a budget is used whole.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.groups import read_group
from compstat_dist.inference.method import BlockResults, Progress, Round, Tables, Work
from compstat_dist.inference.rows import between, join, take
from compstat_dist.inference.stopping import plausible_hits, rejection_cap
from compstat_dist.methods.abc.extent import Extent, TaskRows
from compstat_dist.methods.abc.metric import DistanceMetric, measure, rescaled
from compstat_dist.methods.abc.pilot import PREPARING
from compstat_dist.methods.abc.problem import Problem
from compstat_dist.methods.abc.sampler import UNADJUSTED, AbcSampler
from compstat_dist.methods.abc.simulation import Request, Simulated
from compstat_dist.methods.abc.smc import pacing
from compstat_dist.methods.abc.smc.frame import fit_frame
from compstat_dist.methods.abc.smc.population import (
    ample_size,
    evidence_of,
    is_ample,
    kth_distance,
    pool_generations,
    population_within,
    store_generation,
)
from compstat_dist.methods.abc.smc.proposal import Proposer, fit_proposal
from compstat_dist.methods.abc.smc.state import AbcSmcState
from compstat_dist.methods.abc.state import Accepted
from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.space import space_of
from compstat_dist.records import UNSET
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import normalise

_SCALE_SIMULATIONS = 1000  # from which an adaptive distance is scaled again
_JUDGED = 20  # acceptances that `min_acceptance` must have promised, before a lack of them counts
_BLOCKS = 16  # that a generation as long as the last would have, for the workers to share


class AbcSmc(AbcSampler[AbcSmcState]):
    """`largest` is the most simulations in a block; a generation's batch grows towards it."""

    name = "abc_smc"
    version = 4
    published = ("posterior", "sample_stats", "particles", "particle_stats")
    final_groups = (*published, *UNADJUSTED, "evidence")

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
        self.limit = rejection_cap(simulations, self.draws, accepted=1)
        self._goal = epsilon or 0.0  # exact matches end a run that has budget left, too
        self._adaptive = problem.distance == "adaptive"

    def start(self) -> AbcSmcState:
        step = max(int(pacing.WANTED * self.draws), self.problem.pilot)
        first = pacing.new_generation(0, step, self.comparison.batch)
        metric = DistanceMetric(self.comparison.target.flat)
        return AbcSmcState(metric, generation=first, size=self.draws)

    def sample(self, state: AbcSmcState) -> Round | None:
        """Simulate up to the next review; or, once after generation 0, fit the frame."""
        if state.stop or state.simulations >= self.limit:
            return None
        if state.pooling_terms and state.frame is None:
            return Round(1, range(1), state.survivors, phase="framing the prior", stage=PREPARING)
        generation, gaps = state.generation, self.problem.adjust or self._adaptive
        propose = state.proposal and (state.frame, state.proposal)
        request = Request(
            state.tolerance, state.metric, generation.batch, generation.first, propose, gaps
        )
        blocks = request.blocks(state.simulations, min(self.limit, generation.review_at))
        return Round(len(state.pooling_terms), blocks, request)

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Any]:
        """The frame is fitted on a worker, since the prior may call the user's code."""
        model = self.comparison.source.model
        assert model is not None
        if isinstance(shared, Accepted):
            rng, space = work.stream(0), space_of(model)
            frame = fit_frame(model, self.draws, rng)
            z = frame.enter(space.locate(shared.draws, rng))
            return None, (frame, replace(shared, z=z, log_prior=frame.evaluate(space, z)[1]))
        if shared.propose is not None:
            shared = shared._replace(propose=Proposer(space_of(model), *shared.propose))
        return super().advance(shared, carry, work)

    def gather(
        self,
        groups: Iterable[Simulated],
        request: Request,
        extent: Extent,
        derive: Callable[[Draws], Draws],
    ) -> TaskRows:
        """Adds the `tries` and `early_gaps`, which are of rejected simulations too."""
        tries, early, end = [], [], request.offset + _SCALE_SIMULATIONS

        def noted() -> Iterator[Simulated]:
            for one in groups:
                tries.append(one.notes.pop("tries", np.ones(len(one.distances), np.int32)))
                if self._adaptive and one.gaps is not None:
                    early.append(one.gaps[: max(0, end - one.first)])
                yield one

        rows = super().gather(noted(), request, extent, derive)
        return replace(rows, tries=join(tries), early_gaps=join(early) if early else None)

    def merge(self, state: AbcSmcState, results: BlockResults, tables: Tables) -> None:
        if isinstance(results.round.shared, Accepted):
            state.frame, state.survivors = results.rows[0]
            return self._fit_proposal(state)
        if state.resampling_seed is None:
            state.resampling_seed = int(results.stream(0, 0).integers(2**62))
        super().merge(state, results, tables)

    def notes(self, state: AbcSmcState) -> dict[str, int]:
        return {"generation": len(state.pooling_terms)}

    def absorb(self, state: AbcSmcState, rows: TaskRows, stop: int, tables: Tables) -> None:
        """Add a task's accepted simulations to the generation, and review that if it is due."""
        generation, start, end = state.generation, state.simulations, min(stop, self.limit)
        own = slice(start - stop + len(rows.tries), end - stop + len(rows.tries))
        near = replace(between(rows.near, rows.near.number, start, end), number=UNSET)
        within_epsilon = int(self._is_final(state, near.distance).sum())
        rows.count_into(state, end)
        if near:
            generation.particles = join(list(filter(None, [generation.particles, near])))
        if rows.early_gaps is not None:
            earlier = [] if generation.early_gaps is None else [generation.early_gaps]
            generation.early_gaps = join([*earlier, rows.early_gaps[own]])
        generation.proposals += int(rows.tries[own].sum())
        generation.accepted += len(near)
        generation.within_epsilon += within_epsilon
        state.within_tolerance += len(near)
        state.within_epsilon += within_epsilon
        if end == generation.review_at:
            self._review(state, tables)

    def _is_final(self, state: AbcSmcState, distance: Any) -> Any:
        """Whether a distance is within the final tolerance."""
        return distance <= self._goal + self.slack(state, self._goal)

    def _review(self, state: AbcSmcState, tables: Tables) -> None:
        """Stop, begin the next generation, or plan this one's next step."""
        if (pooled := pool_generations(state)) is not None:
            pool = take(pooled[0], pooled[0].distance <= state.tolerance)
            if is_ample(pool.log_weight[self._is_final(state, pool.distance)], self.draws):
                state.stop = "epsilon"
                return
            state.size = ample_size(pool, self.draws)
        full = state.within_tolerance >= pacing.ENOUGH * state.size
        promised = (self.min_acceptance or 0) * state.generation_simulations
        if state.generation.accepted < promised and (full or promised >= _JUDGED):
            state.stop = "acceptance"
        elif full and pooled is not None:
            self._next_generation(state, pool, pooled[1], tables)
        else:
            state.generation.review_at = pacing.next_review(state, self.draws)

    def _next_generation(
        self, state: AbcSmcState, pool: Accepted, pooling_terms: list[Any], tables: Tables
    ) -> None:
        """Lower the tolerance to the distance of the pool's `size`-th nearest, which survive."""
        if self._adaptive and state.pooling_terms:
            state.metric = rescaled(state.metric, state.generation.early_gaps, state.tolerance)
            pool.distance = measure(state.metric, pool.gaps)
        if self._is_final(state, epsilon := kth_distance(pool, state.size)):
            state.stop = "epsilon"
            return
        slack = self.slack(state, epsilon)
        population = population_within(pool, pooling_terms, epsilon, slack, math.inf)
        store_generation(population, state, tables)
        state.survivors, state.pooling_terms = population.members, pooling_terms
        state.tolerance = math.nextafter(epsilon - slack, -1)  # below any ties, so that it falls
        state.within_tolerance = int((state.survivors.distance <= state.tolerance).sum())
        batch = max(self.comparison.batch, state.generation_simulations // _BLOCKS)
        step = pacing.first_step(state, self.draws)
        state.generation = pacing.new_generation(state.simulations, step, min(self.largest, batch))
        self._fit_proposal(state)

    def _fit_proposal(self, state: AbcSmcState) -> None:
        """Fit it to the survivors, and tune it to those that will survive again."""
        if state.frame is not None:
            known = take(state.survivors, np.isfinite(state.survivors.log_prior))
            aim = np.flatnonzero(known.distance <= max(np.median(known.distance), self._goal))
            state.proposal = fit_proposal(state.frame, known, normalise(known.log_weight)[0], aim)

    def close(self, state: AbcSmcState, tables: Tables) -> None:
        """Store the best population that the simulations so far give.

        At the end of the budget, `draws` particles within epsilon suffice, however uneven their
        weights.
        """
        if (pooled := pool_generations(state)) is None:
            return
        pool, pooling_terms = pooled
        reached = state.within_epsilon >= self.draws
        epsilon = self._goal if reached else kth_distance(pool, ample_size(pool, self.draws))
        population = population_within(
            pool, pooling_terms, epsilon, self.slack(state, epsilon), state.tolerance
        )
        members = take(population.members, population.weights > 0)
        members.draws["log_weight"] = np.log(population.weights[population.weights > 0])
        self.store(tables, members)
        tables.put("evidence", evidence_of(population, state), ["final"])
        if not self.problem.adjust:
            self.finish_result(state, tables)
            self.predict(state, tables)

    def publish(self, tables: Tables, sample: Accepted) -> None:
        tables.append("particles", sample.draws, ["particle"])
        tables.append("particle_stats", sample.stats(), ["particle"])

    def finish_result(self, state: AbcSmcState, tables: Tables) -> None:
        """Resample the weighted particles into the equally weighted `posterior`."""
        particles = read_group(tables, "particles")
        rng = np.random.default_rng(state.resampling_seed)
        picks = resample(normalise(particles.pop("log_weight"))[0], self.draws, rng)
        population = Accepted(particles, **read_group(tables, "particle_stats"))
        super().publish(tables, take(population, picks))

    def progress(self, state: AbcSmcState) -> Progress:
        if self.epsilon is not None:
            wanted = state.size if self.plan(state) else self.draws
            done = state.within_epsilon * self.draws // wanted
            return Progress(min(done, self.draws), self.draws, "draws")
        done = max(state.simulations, state.piloted)
        return Progress(done, done if state.stop else self.limit, "simulations")

    def report(self, state: AbcSmcState) -> dict[str, Any]:
        ended = self.plan(state) is None
        return super().report(state) | {
            "generations": len(state.pooling_terms),  # without the last
            "stop": state.stop or ("simulations" if ended else None),
            "capped": ended and self.epsilon is not None and state.within_epsilon < self.draws,
        }

    def early_warning(self, state: AbcSmcState) -> str | None:
        done, accepted = state.generation_simulations, state.generation.accepted
        if self.epsilon is None or done < 1000 or not state.pooling_terms:
            return None
        to_come = plausible_hits(accepted) * (self.limit - state.simulations) / done
        if state.within_epsilon + to_come >= self.draws:
            return None
        return (
            f"Only {accepted:,} of the last {done:,} simulations beat the tolerance of "
            f"{state.tolerance:.4g}, too few to reach epsilon={self.epsilon:g} by the cap of "
            f"{self.limit:,}. Raise epsilon or simulations, or set min_acceptance to stop sooner."
        )
