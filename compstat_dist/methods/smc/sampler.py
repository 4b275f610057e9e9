"""Waste-free sequential Monte Carlo (Dau and Chopin, 2022).

A generation is a round: a few chains start from resampled particles, and the states that they pass
are the next particles. A lane has some of the chains, and a block is one step. The last generation
moves at the posterior itself, so its particles have equal weights.
"""

import math
from dataclasses import field, replace
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import append_row, append_sample
from compstat_dist.inference.kernels import mixed
from compstat_dist.inference.levels import Level, next_levels
from compstat_dist.inference.likelihood import EVERYWHERE, NOWHERE, Likelihood, box_around
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    Round,
    Rows,
    Tables,
    Work,
)
from compstat_dist.inference.rows import map_arrays, take
from compstat_dist.inference.starts import prior_draws
from compstat_dist.methods.smc import lineages
from compstat_dist.methods.smc.lane import Lane, LaneCarry, LaneRows
from compstat_dist.methods.smc.population import Generation, Particles, gathered, publish
from compstat_dist.models.space import Space
from compstat_dist.records import record
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import effective_size, normalise

_MOST_LEVELS = 2000  # within one part of the data; more means an unbounded likelihood


@record
class SmcState:
    generation: Generation
    carries: list[LaneCarry]
    left: int  # a guess at the generations to come
    ess: float  # of the weights by which this generation's starts were resampled
    done: int = 0  # steps
    pieces: list[Particles] = field(default_factory=list)  # that those steps gave
    tally: np.ndarray = field(default_factory=lambda: np.zeros((2, 2), np.int64))
    log_evidence: float = 0.0
    variances: np.ndarray = field(default_factory=lambda: np.zeros(2))  # as in `lineages`
    history: list[Any] = field(default_factory=list)  # a `lineages.History`
    levels: int = 0  # so far in this part of the data
    ended: bool = False
    noise: float = 0.0  # for SMC²: the sd of the log-likelihood's estimate
    blind_to_gaps: list[str] = field(default_factory=list)


class Smc(Method[SmcState]):
    """Move particles from the prior to the posterior, through powers of the likelihood."""

    name = "smc"
    version = 4
    excuses_failures = True  # far from the posterior, where a NaN is then a rejection
    parts = 1  # of the data
    most_thin = 32

    def __init__(self, space: Space, draws: int, batch: int, hamiltonian: bool) -> None:
        self.space, self.draws, self.hamiltonian = space, draws, hamiltonian
        self.length = max(4, round(math.sqrt(draws) / 2))
        self.chains = -(-draws // self.length)
        self.size = self.chains * self.length
        self.lanes = np.array_split(np.arange(self.chains), -(-self.chains // batch))

    def start(self) -> SmcState:
        tuning, prior = mixed.first_tuning(self.space.size, self.hamiltonian), Level(0, 0.0)
        first = Generation(0, prior, tuning, NOWHERE if self.excuses_failures else EVERYWHERE)
        carries = [LaneCarry(len(chains)) for chains in self.lanes]
        return SmcState(first, carries, self.left(prior, prior), float(self.size))

    def _steps(self, generation: Generation) -> int:
        return generation.burn + self.length * generation.thin

    def plan(self, state: SmcState) -> Round | None:
        generation, blocks = state.generation, range(state.done, self._steps(state.generation))
        return None if state.ended else Round(generation.number, blocks, generation, state.carries)

    def lane(self, generation: Generation, carry: LaneCarry, work: Work) -> Lane:
        names = list(self.space.model.prior) if self.hamiltonian else []
        likelihood = Likelihood(self.space, work, differentiated=names)
        return Lane(self.space, likelihood, generation.level.beta, generation, carry, work)

    def advance(self, shared: Generation, carry: LaneCarry, work: Work) -> tuple[Any, LaneRows]:
        lane, particles = self.lane(shared, carry, work), []
        first = shared.attempts + int(self.lanes[work.lane][0])
        for number, rng in work:
            lane.likelihood.attempt = first + number * self.chains
            if not number:
                lane.begin(rng)
            if not (number or work.lane or shared.number):
                lane.rows.prior = prior_draws(self.space, rng)
            lane.step(number, rng)
            if (taken := number + 1 - shared.burn) > 0 and taken % shared.thin == 0:
                particles.append(take(lane.particles(rng), np.s_[:, None]))
        lane.rows.particles = gathered(particles, axis=1) if particles else None
        return lane.carry, lane.rows

    def merge(self, state: SmcState, results: BlockResults, tables: Tables) -> None:
        lanes, state.done, state.carries = results.rows, results.blocks.stop, results.carries
        store_failures(tables, results.failures)
        if not state.generation.number:
            require_success(tables, state.done * self.chains, state.done == self.length)
        append_sample(tables, "prior", lanes[0].prior)
        state.tally += sum(lane.tally for lane in lanes)
        if lanes[0].particles:
            state.pieces.append(gathered([lane.particles for lane in lanes], axis=0))
        if state.done == self._steps(state.generation):
            self._end_generation(state, tables, results.stream())

    def _end_generation(self, state: SmcState, tables: Tables, rng: np.random.Generator) -> None:
        generation, found = state.generation, gathered(state.pieces, axis=1)
        columns = np.dstack([found.point.position, found.point.log_likelihood])
        persistence = mixed.persistence(columns) if generation.number else math.nan
        found = map_arrays(lambda values: values.reshape(self.size, *values.shape[2:]), found)
        facts = self.described(state) | {
            "log_evidence": state.log_evidence,
            "mcse": lineages.evidence_error(state.variances),
            "ess": state.ess,
            "steps": self._steps(generation),
            "acceptance": state.tally[1].sum() / (state.tally[0].sum() or math.nan),
            "persistence": persistence,
        }
        append_row(tables, "generations", "generation", facts)
        if generation.final:
            families, _ = lineages.families(state.history, self.chains)
            publish(tables, self.space, found, families, self.draws)
            state.ended, state.pieces, state.carries = True, [], []
            return
        level, weights = self._reweight(state, found, tables)
        picks = resample(weights, self.chains, rng)
        state.history.append((lineages.excess(weights, self.chains), picks // self.length))
        state.history, state.ess = state.history[-lineages.LAG :], effective_size(weights)
        state.generation = new = self.following(state, level, persistence)
        new.tuning = mixed.fitted(new.tuning, found.point.position, weights)
        if new.final and self.excuses_failures:
            new.bulk = box_around(found.point.position[picks])
        state.left = 0 if new.final else max(1, self.left(generation.level, level))
        state.carries = [self.carry(new, take(found, picks[chains])) for chains in self.lanes]
        state.done, state.pieces, state.tally = 0, [], np.zeros_like(state.tally)

    def _reweight(
        self, state: SmcState, found: Particles, tables: Tables
    ) -> tuple[Level, np.ndarray]:
        """Choose the next level, add its step to the evidence, and return the weights there."""
        old = state.generation.level
        for level, log_weights in next_levels(old, found.ahead):
            weights, log_total = normalise(log_weights)
            if log_total == -math.inf:
                raise self.impossible(level.part)
            shares = lineages.excess(weights, self.chains)
            variances = state.variances + lineages.added_variance(state.history, shares)
            log_evidence = state.log_evidence + log_total - math.log(self.size)
            if level.beta == 1:
                self.passed(level.part, log_evidence, lineages.evidence_error(variances), tables)
        state.log_evidence, state.variances = log_evidence, variances
        state.levels = state.levels + 1 if level.part == old.part else 0
        if state.levels > _MOST_LEVELS:
            raise InputError(
                f"After {_MOST_LEVELS:,} generations the likelihood's power is only "
                f"{level.beta:.3g}. Check that it is bounded, and narrow the prior."
            )
        return level, weights

    def following(self, state: SmcState, level: Level, persistence: float) -> Generation:
        """The next generation, with its moves' lengths learnt from this one."""
        old, final = state.generation, level == (self.parts - 1, 1)
        attempts = old.attempts + self._steps(old) * self.chains
        new = replace(old, number=old.number + 1, level=level, final=final, attempts=attempts)
        if old.number:
            new.tuning = mixed.adapted(old.tuning, state.tally, self.ceiling(state))
            new.thin = self._thinning(old.thin, persistence)
        return new

    def _thinning(self, thin: int, persistence: float) -> int:
        """Long enough that each chain is worth several independent particles."""
        enough = float(np.clip(5 / self.length, 0.15, 0.45))
        if persistence > enough:
            return min(self.most_thin, thin * (4 if persistence > (1 + enough) / 2 else 2))
        return max(1, thin // 2) if persistence < enough / 2.5 else thin

    def carry(self, generation: Generation, starts: Particles) -> LaneCarry:
        return LaneCarry(len(starts.ahead), starts.point)

    def ceiling(self, state: SmcState) -> float:
        """The acceptance of a step of length zero."""
        return 1.0

    def described(self, state: SmcState) -> Rows:
        """The target, as columns of `generations`."""
        return {"beta": state.generation.level.beta}

    def passed(self, part: int, log_evidence: float, error: float, tables: Tables) -> None:
        """The evidence of the data up to the end of a `part`."""

    def impossible(self, part: int) -> InputError:
        return InputError(
            f"model: log_likelihood was -inf, or overflowed, at all of {self.size:,} draws from "
            "the prior. Check it, narrow the prior to where the data are possible, or raise draws."
        )

    def left(self, before: Level, now: Level) -> int:
        """A guess at the generations to come: powers tend to grow by a constant factor."""
        if not before.beta:
            return 3
        growth = math.log(now.beta) - math.log(before.beta)
        return math.ceil(min(100, -math.log(now.beta) / max(growth, 1e-9)))

    def progress(self, state: SmcState) -> Progress:
        number = state.generation.number
        done = self.size * number + self.size * state.done // self._steps(state.generation)
        return Progress(done, self.size * (number + 1 + state.left), "particles")

    def report(self, state: SmcState) -> dict[str, Any]:
        return {"parameters": list(self.space.model.prior), "chains": self.chains}
