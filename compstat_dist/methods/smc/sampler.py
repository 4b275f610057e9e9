"""Waste-free sequential Monte Carlo (Dau and Chopin, 2022).

A generation is a round: a few chains start from resampled particles, and the states that they pass
are the next particles. A lane has some of the chains, and a block is one step. The last generation
moves at the posterior itself, so its particles have equal weights.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.failures import require_success, store_failures
from compstat_dist.methods.mcmc.likelihood import EVERYWHERE, NOWHERE, Likelihood, box_around
from compstat_dist.methods.mcmc.sampler import DRAW_DIMS
from compstat_dist.methods.mcmc.starts import prior_draws
from compstat_dist.methods.mcmc.target import Point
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
from compstat_dist.methods.smc import moves
from compstat_dist.methods.smc.lane import Lane
from compstat_dist.methods.smc.levels import Level, ascent
from compstat_dist.methods.smc.population import gathered, publish, stacked
from compstat_dist.models.space import Space
from compstat_dist.stats import lineages
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import effective_size, normalise

_MOST_LEVELS = 2000  # within one part of the data


class Smc(Method):
    """From the prior to the posterior by powers of the likelihood. `moved` need a gradient.

    The state's `stage` is what the lanes share: the `generation`, its `level` and `tuning`, and
    that it keeps every `thin`-th step after the first `burn`.
    """

    name = "smc"
    version = 3
    excuses_failures = True  # far from the posterior, where a NaN is then a rejection
    parts = 1  # of the data
    most_thin = 32

    def __init__(self, space: Space, draws: int, batch: int, moved: list[str]) -> None:
        self.space, self.draws, self.moved = space, draws, moved
        self.length = max(4, round(math.sqrt(draws) / 2))
        self.chains = -(-draws // self.length)
        self.size = self.chains * self.length
        self.lanes = np.array_split(np.arange(self.chains), -(-self.chains // batch))

    def start(self) -> State:
        stage = {"generation": 0, "level": (0, 0.0), "final": False, "thin": 1, "burn": 0}
        stage |= {
            "attempts": 0,
            "moved": self.moved,
            "bulk": NOWHERE if self.excuses_failures else EVERYWHERE,
        }
        stage["tuning"] = moves.first_tuning(self.space.size, bool(self.moved))
        carries = [{"count": len(chains), "point": None} for chains in self.lanes]
        totals = {"log_evidence": 0.0, "variances": np.zeros(2), "history": [], "levels": 0}
        return _begun(totals | {"left": 3, "ended": False}, stage, carries)

    def _steps(self, stage: State) -> int:
        return stage["burn"] + self.length * stage["thin"]

    def plan(self, state: State) -> Round | None:
        stage = state["stage"]
        if state["ended"]:
            return None
        blocks = range(state["done"], self._steps(stage))
        return Round(stage["generation"], blocks, stage, state["carries"])

    def lane(self, stage: State, carry: State, work: Work) -> Lane:
        return Lane(self.space, Likelihood(self.space, work, moved=self.moved), stage, carry, work)

    def advance(self, shared: State, carry: State, work: Work) -> tuple[State, Rows]:
        lane, particles = self.lane(shared, carry, work), []
        rows: Rows = {}
        first = shared["attempts"] + int(self.lanes[work.lane][0])
        for number, rng in work:
            lane.likelihood.attempt = first + number * self.chains
            if not number:
                lane.begin(rng)
            if not (number or work.lane):  # draws for the driver, which has no stream
                rows["lot"] = int(rng.integers(2**62))
                rows["prior"] = {} if shared["generation"] else prior_draws(self.space, rng)
            lane.step(number, rng)
            if (taken := number + 1 - shared["burn"]) > 0 and taken % shared["thin"] == 0:
                particles.append(lane.particles(rng))
        return lane.kept(), rows | lane.facts() | {"particles": stacked(particles)}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        stage, done = state["stage"], stretch.blocks.stop
        store_failures(tables, stretch.failures)
        if not stage["generation"]:
            require_success(tables, done * self.chains, done == self.length)
        if prior := stretch.rows[0].get("prior"):
            tables.put("prior", {"chain": np.arange(1)}, ["chain"])
            tables.append("prior", {name: v[None] for name, v in prior.items()}, DRAW_DIMS)
        state = state | {"done": done, "carries": stretch.carries}
        state["lot"] = stretch.rows[0].get("lot", state.get("lot"))
        state["tally"] = state["tally"] + sum(rows.get("tally", 0) for rows in stretch.rows)
        if stretch.rows[0]["particles"]:
            state["pieces"] = [
                *state["pieces"],
                gathered([r["particles"] for r in stretch.rows], 0),
            ]
        state = self.absorb(state, stretch.rows)
        return state if done < self._steps(stage) else self._conclude(state, tables)

    def absorb(self, state: State, lanes: list[Rows]) -> State:
        """Take in the lanes' further `facts`."""
        return state

    def _conclude(self, state: State, tables: Tables) -> State:
        stage, found = state["stage"], gathered(state["pieces"], 1)
        columns = np.dstack([found["position"], found["log_likelihood"]])
        found = {name: v.reshape(self.size, *v.shape[2:]) for name, v in found.items()}
        record = {
            **self.described(state),
            "log_evidence": state["log_evidence"],
            "mcse": lineages.evidence_error(state["variances"]),
            "ess": state.get("ess", float(self.size)),
            "steps": self._steps(stage),
            "acceptance": state["tally"][1].sum() / (state["tally"][0].sum() or math.nan),
            "persistence": moves.persistence(columns) if stage["generation"] else math.nan,
        }
        tables.append("generations", {name: [v] for name, v in record.items()}, ["generation"])
        if not stage["final"]:
            return self._next(state, found, record["persistence"], tables)
        families, _ = lineages.families(state["history"], self.chains)
        publish(tables, self.space, found, families, self.draws)
        return state | {"ended": True, "pieces": [], "carries": []}

    def _next(self, state: State, found: Rows, persistence: float, tables: Tables) -> State:
        """Weigh the particles for the next level, and start its chains from some of them."""
        old = state["stage"]
        for level, log_weights in ascent(Level(*old["level"]), found["ahead"]):
            weights, log_total = normalise(log_weights)
            if log_total == -math.inf:
                raise self.impossible(level.part)
            shares = lineages.excess(weights, self.chains)
            variances = state["variances"] + lineages.added_variance(state["history"], shares)
            log_evidence = state["log_evidence"] + log_total - math.log(self.size)
            if level.beta == 1:
                self.passed(level.part, log_evidence, lineages.evidence_error(variances), tables)
        if (levels := state["levels"] + 1 if level.part == old["level"][0] else 0) > _MOST_LEVELS:
            raise InputError(
                f"After {_MOST_LEVELS:,} generations the likelihood's power is only "
                f"{level.beta:.3g}. Check that it is bounded, and narrow the prior."
            )
        picks = resample(weights, self.chains, np.random.default_rng(state["lot"]))
        tuning, thin = old["tuning"], old["thin"]
        if old["generation"]:
            tuning = moves.adapted(tuning, state["tally"], self.ceiling(state))
            thin = self._thinning(thin, persistence)
        stage = old | {
            "generation": old["generation"] + 1,
            "level": tuple(level),
            "final": level == (self.parts - 1, 1),
            "attempts": old["attempts"] + self._steps(old) * self.chains,
            "tuning": tuning | moves.fitted(found["position"], weights),
            "thin": thin,
        }
        if stage["final"] and self.excuses_failures:
            stage["bulk"] = box_around(found["position"][picks])
        totals = {
            "log_evidence": log_evidence,
            "variances": variances,
            "history": [*state["history"], (shares, picks // self.length)][-lineages.LAG :],
            "ess": effective_size(weights),
            "levels": levels,
            "left": 0 if stage["final"] else max(1, self.left(Level(*old["level"]), level)),
        }
        stage = self.staged(state, stage)
        carries = [self.carry(stage, found, picks[chains]) for chains in self.lanes]
        return _begun(state | totals, stage, carries)

    def _thinning(self, thin: int, persistence: float) -> int:
        """Long enough that each chain is worth several independent particles."""
        enough = float(np.clip(5 / self.length, 0.15, 0.45))
        if persistence > enough:
            return min(self.most_thin, thin * (4 if persistence > (1 + enough) / 2 else 2))
        return max(1, thin // 2) if persistence < enough / 2.5 else thin

    def carry(self, stage: State, found: Rows, picks: np.ndarray) -> State:
        return {"count": len(picks), "point": tuple(found[name][picks] for name in Point._fields)}

    def staged(self, state: State, stage: State) -> State:
        """The `stage` that follows `state`, with whatever else the lanes need."""
        return stage

    def ceiling(self, state: State) -> float:
        """The acceptance of a step of length zero."""
        return 1.0

    def described(self, state: State) -> Rows:
        """The target, as columns of `generations`."""
        return {"beta": state["stage"]["level"][1]}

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

    def progress(self, state: State) -> Progress:
        stage = state["stage"]
        done = self.size * stage["generation"] + self.size * state["done"] // self._steps(stage)
        return Progress(done, self.size * (stage["generation"] + 1 + state["left"]), "particles")

    def report(self, state: State) -> dict[str, Any]:
        return {"parameters": list(self.space.model.prior), "chains": self.chains}


def _begun(state: State, stage: State, carries: list[State]) -> State:
    fresh = {"done": 0, "pieces": [], "tally": np.zeros((2, 2), np.int64)}
    return state | fresh | {"stage": stage, "carries": carries}
