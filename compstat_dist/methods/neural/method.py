"""Sequential neural likelihood (Papamakarios, Sterratt and Murray, 2019), with an ensemble.

Each round of simulations is aimed by the networks that learnt from those before. A likelihood does
not depend on where its parameters came from, so all rounds are pooled without weights. The rounds
end at counts that do not depend on the total, so that a run can be extended.
"""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import append_draws, append_sample, read_group
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, map_arrays, take
from compstat_dist.inference.simulation.parameter_sources import FromTable
from compstat_dist.inference.simulation.sources import Replayed
from compstat_dist.methods.neural.ensemble import ENSEMBLE_GROUPS, Ensemble
from compstat_dist.methods.neural.examples import MEMBERS, Scalings, Summarised
from compstat_dist.methods.neural.problem import BLOCK, NeuralProblem
from compstat_dist.methods.neural.state import Aimed, Lesson, NeuralState, Sampled
from compstat_dist.models.calls import Draws

SIMULATE, AIM, FINISH, DRAW = range(4)  # the stages
LEAST_SUCCESSES = 40  # from which networks are trained
_FIRST_ROUND, _GROWTH = 200, 1.5  # simulations; and their total after a round, over that before


@dataclass
class Pretrained:
    """What an earlier run learnt from stored simulations."""

    ensemble: Ensemble
    prior: Draws
    facts: dict[str, Any]  # of its report, about those simulations


@dataclass
class NeuralInference(Method[NeuralState]):
    """`facts` go into the report. With `pretrained` networks there are no `simulations`."""

    name = "neural_inference"
    version = 1

    problem: NeuralProblem
    observed_data: dict[str, np.ndarray]
    simulations: int
    draws: int
    facts: dict[str, Any]
    pretrained: Pretrained | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Importing JAX draws from `random`, which within a task would pass for the user's code."""
        import_module("compstat_dist.methods.neural.tasks")
        vars(self).update(state)

    def start(self) -> NeuralState:
        return NeuralState(ensemble=self.pretrained.ensemble if self.pretrained else None)

    def describe(self, tables: Tables) -> None:
        problem = self.problem
        tables.put("observed_data", self.observed_data)
        tables.put("support", {one.name: one.bounds for one in problem.source.unknowns}, ["_bound"])
        summaries = {"label": np.array(problem.labels, object), "value": problem.observed}
        tables.put("observed_summaries", summaries, ["summary"])
        if self.pretrained:
            self.pretrained.ensemble.store(tables)
            append_sample(tables, "prior", self.pretrained.prior)

    def reopen(self, state: NeuralState, tables: Tables) -> None:
        if state.ensemble and state.simulations < self.simulations:
            state.ensemble, state.drawn, state.misfit, state.memory = None, 0, math.inf, 0.0
            for group in (*ENSEMBLE_GROUPS, "posterior", "sample_stats"):
                tables.drop(group)

    def _end_of(self, round_: int) -> int:
        """The simulations after that round. Stored ones cannot be aimed, and are all one round."""
        if self.problem.source.model is None:
            return 2**62
        end, batch = 0, self.problem.batch
        for _ in range(round_ + 1):
            end = math.ceil(max(_FIRST_ROUND, _GROWTH * end) / batch) * batch
        return end

    def plan(self, state: NeuralState) -> Round | None:
        done, end, batch = state.simulations, self._end_of(state.round), self.problem.batch
        lesson = Lesson(done, state.scalings, dict(state.weights), bool(state.proposals))
        if done < self.simulations and state.aimed < MEMBERS:
            members, lesson.wanted = range(state.aimed, MEMBERS), end - done
            return Round(state.round, members, lesson, phase="training", costly=True, stage=AIM)
        if done < self.simulations:
            blocks = range(done // batch, -(-min(end, self.simulations) // batch))
            return Round(state.round, blocks, dict(state.proposals), phase="simulating")
        if (finished := len(state.ensemble.weights) if state.ensemble else 0) < MEMBERS:
            members = range(finished, MEMBERS)
            return Round(done, members, lesson, phase="training", costly=True, stage=FINISH)
        if state.drawn < self.draws:
            blocks = range(state.drawn // BLOCK, -(-self.draws // BLOCK))
            return Round(done, blocks, state.ensemble, phase="sampling", costly=True, stage=DRAW)
        return None

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> Any:
        source, batch = self.problem.source, self.problem.batch
        if round_.stage == SIMULATE:
            return source.feed(blocks.start * batch, blocks.stop * batch)
        if round_.stage == DRAW:
            return None
        found = _stored(tables, 0, count := round_.shared.simulations)
        if isinstance(source, Replayed) and (failed := source.store.failed(count)):
            shape = len(next(iter(failed.values()))), len(self.problem.observed)
            return join([found, Summarised(failed, np.full(shape, np.nan))])
        return found

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Any]:
        problem = self.problem
        if isinstance(shared, dict):
            propose = FromTable(None, _interleaved(shared)) if shared else None
            return None, (problem.simulate(propose, work), problem.source.fresh_prior(work))
        from compstat_dist.methods.neural import tasks  # which needs the extra

        found: list[Any] = []
        for block, rng in work:
            if isinstance(shared, Lesson):
                task = tasks.aim if shared.wanted else tasks.finish
                found.append(task(problem, shared, work.fed, block, rng))
            else:
                found.append(sampled := tasks.draw(problem, shared, rng))
                if problem.source.model is not None:
                    sampled.draws |= problem.source.derive(sampled.draws, work)
        return None, found

    def merge(self, state: NeuralState, results: BlockResults, tables: Tables) -> None:
        stage, (rows,) = results.round.stage, results.rows
        if stage == SIMULATE:
            return self._store_simulations(state, results, tables)
        for one in rows:
            if stage == AIM:
                _take_aim(state, one)
            elif stage == FINISH:
                _add_member(state, one, tables)
            else:
                self._store_draws(state, one, tables)

    def _store_simulations(self, state: NeuralState, results: BlockResults, tables: Tables) -> None:
        (made, prior), source, batch = results.rows[0], self.problem.source, self.problem.batch
        first, start = results.blocks.start * batch, state.simulations
        state.simulations = stop = min(self.simulations, results.blocks.stop * batch)
        made = take(made, slice(start - first, stop - first))
        held = tables.length(f"prior/{source.unknowns[0].name}")
        append_sample(tables, "prior", prior if prior and not held else source.stored_prior(held))
        names = [one.name for one in source.unknowns]
        tables.append("simulations", {name: made.draws[name] for name in names}, ["simulation"])
        tables.append("simulation_stats", {"summaries": made.summaries}, ["simulation", "summary"])
        rounds = np.full(stop - start, state.round)
        tables.append("simulation_stats", {"round": rounds}, ["simulation"])
        store_failures(tables, results.failures, range(start, stop))
        require_success(tables, stop, final=stop == self.simulations)
        state.successes += int(made.succeeded.sum())
        if stop == self.simulations and state.successes < LEAST_SUCCESSES:
            raise UserCodeError(
                f"Only {state.successes} of the {stop:,} simulations gave finite summaries, and "
                f"at least {LEAST_SUCCESSES} must. Raise simulations, or narrow the prior to where "
                "the simulator works."
            )
        if stop == self._end_of(state.round):
            self._end_round(state, tables)

    def _end_round(self, state: NeuralState, tables: Tables) -> None:
        """Until enough simulations have succeeded, the next round is from the prior again."""
        unknowns, old = self.problem.source.unknowns, state.scalings
        start = 0 if old is None else self._end_of(state.round - 1)
        latest = _stored(tables, start, state.simulations)
        if latest.succeeded.sum() >= LEAST_SUCCESSES:
            new = Scalings.of(unknowns, latest) if old is None else old.refocused(unknowns, latest)
            state.scalings, state.weights = new, state.weights if new is old else {}
        state.round, state.aimed = state.round + 1, 0 if state.scalings else MEMBERS

    def _store_draws(self, state: NeuralState, block: Sampled, tables: Tables) -> None:
        start = state.drawn % BLOCK
        rows = slice(start, stop := min(BLOCK, start + self.draws - state.drawn))
        append_sample(tables, "posterior", take(block.draws, rows))
        stats = {"learnt_log_likelihood": block.log_likelihoods[None, rows]}
        if not state.drawn:
            tables.put("sample_stats", {"network": np.arange(MEMBERS)}, ["network"])
        append_draws(tables, "sample_stats", stats, ["network"])
        state.drawn += stop - start
        state.misfit, state.memory = (
            min(state.misfit, block.misfit),
            max(state.memory, block.memory),
        )

    def progress(self, state: NeuralState) -> Progress:
        total = max(state.simulations, self.simulations) + max(state.drawn, self.draws)
        unit = "draws" if self.pretrained else "simulations and draws"
        return Progress(state.simulations + state.drawn, total, unit)

    def report(self, state: NeuralState) -> dict[str, Any]:
        found = self.facts | {"misfit": state.misfit, "memory": state.memory}
        if self.pretrained:
            return found | self.pretrained.facts | {"pretrained": True}
        found |= {"simulations": state.simulations, "successes": state.successes}
        return found | self.problem.source.facts(state.simulations)


def _stored(tables: ReadableTables, start: int, stop: int) -> Summarised:
    summaries = tables.rows("simulation_stats/summaries", start, stop)
    return Summarised(read_group(tables, "simulations", start, stop), summaries)


def _interleaved(proposals: dict[int, Draws]) -> Draws:
    """So that any stretch of a round has as many from each member."""
    each = (proposals[member] for member in range(MEMBERS))
    return map_arrays(lambda *own: np.stack(own, axis=1).reshape(-1, *own[0].shape[1:]), *each)


def _take_aim(state: NeuralState, aimed: Aimed) -> None:
    state.weights[state.aimed], state.proposals[state.aimed] = aimed.weights, aimed.proposals
    state.aimed += 1


def _add_member(state: NeuralState, new: Ensemble, tables: Tables) -> None:
    state.ensemble = new if state.ensemble is None else state.ensemble.joined(new)
    if len(state.ensemble.weights) == MEMBERS:
        state.ensemble.store(tables)
