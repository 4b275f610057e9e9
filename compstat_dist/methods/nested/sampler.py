"""Nested sampling (Skilling, 2006) in batches.

In a round, the lowest third of the live points die, with any that tie with them, and as many are
born above their level, side by side. Where a plateau would leave too few, a round kills none and
doubles the live points instead. The dead are appended to `particles`, with their final weights.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.groups import append_row, append_sample
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    Round,
    Tables,
    Work,
)
from compstat_dist.inference.rows import join, map_arrays, take
from compstat_dist.methods.nested.births import BirthOrder, Births, new_points, span_of
from compstat_dist.methods.nested.mixture_fit import MixtureFit
from compstat_dist.methods.nested.moves import LivePoints
from compstat_dist.methods.nested.parents import plan_chains
from compstat_dist.methods.nested.shells import insertion_score, log_share, log_shells
from compstat_dist.methods.nested.tuning import ChainTuning, first_tuning, retune
from compstat_dist.models.derived import layout_of, require_layout
from compstat_dist.models.space import Space
from compstat_dist.records import UNSET, record
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.weights import effective_size, normalise

_MOST_DRAWS = 256  # from the prior for each live point, in search of a positive likelihood
_FEWEST_FOUND = 10  # from which chains can breed the rest
_MOST_GROWTH = 16  # of the live points, on a plateau
_BULK = math.log(100)  # the evidence left over that gathered, where the posterior's bulk begins


@record
class NestedState:
    tuning: ChainTuning
    order: BirthOrder  # of the round in hand
    arrived: list[Births] = field(default_factory=list)  # its finished blocks
    live: LivePoints = UNSET
    fits: list[MixtureFit | None] = field(default_factory=lambda: [None, None])  # by side
    round: int = 0
    calls: int = 0
    draws: int = 0  # from the prior
    found: int = 0  # among those, of positive likelihood
    births: int = 0
    dead: int = 0
    threshold: float = -math.inf  # the last dead point's log-likelihood
    log_volume: float = 0.0  # of the prior above it
    log_evidence: float = -math.inf  # of the dead
    stop: str | None = None  # why the run has ended

    @property
    def remaining(self) -> float:
        """What log Z would gain if all the prior mass that is left had the best likelihood."""
        most = self.live.log_likelihood.max() + self.log_volume
        return float(np.logaddexp(0.0, most - self.log_evidence))


@dataclass(frozen=True)
class Nested(Method[NestedState]):
    space: Space
    live_points: int
    dlogz: float
    steps: int | None
    batch: int

    name = "nested_sampling"
    version = 7

    def start(self) -> NestedState:
        return NestedState(first_tuning(self.space.size), BirthOrder(self.live_points, 0, True))

    def plan(self, state: NestedState) -> Round | None:
        if state.stop:
            return None
        blocks = range(len(state.arrived), -(-state.order.count // self.batch))
        phase = "climbing" if state.order.kernel else "prior"
        return Round(state.round, blocks, state.order, phase=phase)

    def advance(self, shared: BirthOrder, carry: None, work: Work) -> tuple[None, list[Births]]:
        return None, list(new_points(self.space, shared, self.batch, work))

    def merge(self, state: NestedState, results: BlockResults, tables: Tables) -> None:
        store_failures(tables, results.failures)
        state.arrived += results.rows[0]
        done = span_of(len(state.arrived) - 1, state.order.count, self.batch).stop
        if not state.round:
            require_success(tables, done, final=done == state.order.count)
        if done == state.order.count:
            state.calls += sum(block.calls for block in state.arrived)
            (self._after_chains if state.order.kernel else self._after_prior)(state, tables)
            state.round, state.arrived = state.round + 1, []
            self._next_round(state, tables, results.stream())

    def _after_prior(self, state: NestedState, tables: Tables) -> None:
        if not state.round:
            values = np.concatenate([block.prior for block in state.arrived])
            append_sample(tables, "prior", self.space.name(values))
        numbers = state.found + np.arange(sum(len(block.points) for block in state.arrived))
        _add_births(state, np.full(len(numbers), -1), numbers % 2)
        state.draws, state.found = state.draws + state.order.count, state.found + len(numbers)
        state.log_volume, _ = log_share(state.found, state.draws)

    def _after_chains(self, state: NestedState, tables: Tables) -> None:
        starts, kernel = state.order.starts, state.order.kernel
        survivors = state.live.log_likelihood
        _add_births(state, starts.number, starts.side)
        tally = map_arrays(lambda *each: np.sum(each, 0), *(block.tally for block in state.arrived))
        ends = take(state.live, slice(-len(starts), None))
        score = insertion_score(ends.log_likelihood, survivors)
        before, after = (kernel.features(p.position, p.log_likelihood) for p in (starts, ends))
        state.tuning = retune(state.tuning, before, after, tally, score)
        facts = {n: getattr(state, n) for n in ("threshold", "log_volume", "log_evidence", "calls")}
        facts |= {
            "steps": kernel.steps,
            "correlation": state.tuning.correlation,
            "insertion": score,
        }
        append_row(
            tables, "rounds", "round", facts | {"acceptance": tally.taken.sum() / tally.tried.sum()}
        )

    def _next_round(self, state: NestedState, tables: Tables, rng: np.random.Generator) -> None:
        """With every point of a round in: draw more, kill the lowest, or finish."""
        wanted, draws = self.live_points, state.draws
        fresh = state.order.kernel is None and draws < _MOST_DRAWS * wanted
        if fresh and (lacking := wanted - state.found) > 0:
            likely = math.ceil((lacking + 3 * lacking**0.5) * draws / (state.found + 1))
            return self._order_draws(state, min(draws, likely))
        if state.found < _FEWEST_FOUND:
            raise _no_start(state, tables)
        state.live = live = take(state.live, np.argsort(state.live.log_likelihood, kind="stable"))
        levels, count, nobody = live.log_likelihood, len(live), take(live, slice(0))
        if count < wanted:
            return self._order_chains(state, wanted - count, nobody, rng)
        dying = int(levels.searchsorted(levels[count - wanted + wanted // 3 - 1], "right"))
        if count - dying < wanted // 4 and count < _MOST_GROWTH * wanted:  # a plateau
            if fresh:
                return self._order_draws(state, draws)
            if dying < count:
                return self._order_chains(state, count, nobody, rng)
        if dying < count and not state.remaining < self.dlogz:
            dead = self._kill(state, dying, tables)
            return self._order_chains(state, wanted - count + dying, dead, rng)
        flat = not state.dead and levels[0] == levels[-1]
        state.stop = "dlogz" if dying < count else "flat" if flat else "plateau"
        self._kill(state, count, tables)
        state.order = state.live = UNSET
        _store_posterior(tables, rng)

    def _kill(self, state: NestedState, count: int, tables: Tables) -> LivePoints:
        """Store the lowest `count` points, each weighted by its shell of the prior; return them."""
        alive, dead = len(state.live) - np.arange(count), take(state.live, slice(count))
        shells, state.log_volume = log_shells(alive, state.log_volume)
        log_weight = dead.log_likelihood + shells
        columns = self.space.name(dead.values) | dead.derived | {"log_weight": log_weight}
        tables.append("particles", columns, ["particle"])
        stats = {n: getattr(dead, n) for n in ("log_likelihood", "born", "number", "parent")}
        tables.append("particle_stats", stats | {"live": alive}, ["particle"])
        state.live, state.dead = take(state.live, slice(count, None)), state.dead + count
        state.threshold = float(dead.log_likelihood[-1])
        state.log_evidence = float(np.logaddexp(state.log_evidence, normalise(log_weight)[1]))
        return dead

    def _order_draws(self, state: NestedState, count: int) -> None:
        """Breakdowns stop being excused once they may be why no point at all is found."""
        searching = state.found > 0 or state.draws < 4 * self.live_points
        state.order = BirthOrder(count, _attempts(state.order), searching)

    def _order_chains(self, state: NestedState, count: int, dead: LivePoints, rng: Any) -> None:
        starts, kernel = plan_chains(state.live, dead, state.fits, state.tuning, count, rng)
        kernel.steps, searching = self.steps or kernel.steps, state.remaining > _BULK
        attempts = _attempts(state.order)
        state.order = BirthOrder(count, attempts, searching, starts, kernel, state.threshold)

    def progress(self, state: NestedState) -> Progress:
        """The total is a guess: the rounds that it would take if no better point were found."""
        done = state.round
        if state.stop or state.live is None:
            return Progress(done, done if state.stop else done + 10, "rounds")
        left = state.live.log_likelihood.max() + state.log_volume - state.log_evidence
        guess = min(left, 5 + 3 * self.space.size) - math.log(math.expm1(self.dlogz))
        return Progress(done, done + 1 + max(0, math.ceil(guess / math.log(1.5))), "rounds")

    def report(self, state: NestedState) -> dict[str, Any]:
        facts = {n: getattr(state, n) for n in ("stop", "calls", "draws", "found", "log_evidence")}
        return facts | {"parameters": list(self.space.model.prior), "coordinates": self.space.size}


def _attempts(order: BirthOrder) -> int:
    return order.attempts + order.count * order.steps


def _add_births(state: NestedState, parent: np.ndarray, side: np.ndarray) -> None:
    """Put the round's new points after the live ones."""
    if not (parts := [block.points for block in state.arrived if len(block.points)]):
        return
    for part in parts:
        require_layout(layout_of(part.derived, 1), layout_of((state.live or parts[0]).derived, 1))
    number, born = state.births + np.arange(len(side)), np.full(len(side), state.dead)
    new = replace(join(parts), number=number, born=born, parent=parent, side=side)
    state.live = join([state.live, new]) if state.live else new
    state.births = state.births + len(new)


def _store_posterior(tables: Tables, rng: np.random.Generator) -> None:
    """Resample as many draws as the particles are worth, in random order."""
    weights, _ = normalise(tables.read("particles/log_weight"))
    picks = rng.permutation(resample(weights, round(effective_size(weights)), rng))
    for name in tables.names("particles"):
        if name != "log_weight":
            append_sample(tables, "posterior", {name: tables.read(f"particles/{name}")[picks]})


def _no_start(state: NestedState, tables: Tables) -> Exception:
    extent = f"at all but {state.found} of {state.draws:,} draws from the prior"
    if tables.length("failures/message"):
        return UserCodeError(
            f"The log_likelihood failed or was -inf {extent}, which leaves too few to start from. "
            f"The first failure: {next(tables.scan('failures/message'))[0]}."
        )
    return InputError(
        f"model: log_likelihood was -inf {extent}, which leaves too few to start from. Check it, "
        "narrow the prior to where the data are possible, or raise live_points."
    )
