"""Nested sampling (Skilling, 2006) in batches.

In a round, the lowest third of the live points die, with any that tie with them, and as many are
born above their level, side by side. Where a plateau would leave too few, a round kills none and
doubles the live points instead. The dead are appended to `particles`, with their final weights.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.methods.failures import require_success, store_failures
from compstat_dist.methods.mcmc.sampler import DRAW_DIMS
from compstat_dist.methods.nested.births import bear, span_of
from compstat_dist.methods.nested.moves import Gauge
from compstat_dist.methods.nested.parents import choose, with_sides
from compstat_dist.methods.nested.record import bury, publish, remaining
from compstat_dist.methods.nested.tuning import first_tuning, retune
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
from compstat_dist.methods.simulation.groups import join, take
from compstat_dist.models.model import layout_of, require_layout
from compstat_dist.models.space import Space
from compstat_dist.stats.shells import insertion_score, log_share

_MOST_DRAWS = 256  # from the prior for each live point, in search of a positive likelihood
_FEWEST_FOUND = 10
_MOST_GROWTH = 16  # of the live points, on a plateau
_BULK = math.log(100)  # the evidence left over that gathered, where the posterior's bulk begins


@dataclass(frozen=True)
class Nested(Method):
    """The state's `order` describes the round in hand, and `arrived` has its finished blocks."""

    space: Space
    live_points: int
    dlogz: float
    steps: int | None
    batch: int

    name = "nested_sampling"
    version = 6

    def start(self) -> State:
        state: State = {"round": 0, "arrived": [], "live": None, "entropy": None, "stop": None}
        state |= {"attempts": 0, "calls": 0, "draws": 0, "found": 0, "dead": 0, "births": 0}
        state |= {"threshold": -math.inf, "log_volume": 0.0, "log_evidence": -math.inf}
        state |= {"tuning": first_tuning(self.space.size), "fits": [None, None]}
        return self._ordered(state, self.live_points)

    def plan(self, state: State) -> Round | None:
        if state["stop"]:
            return None
        order = state["order"]
        blocks = range(len(state["arrived"]), -(-order["count"] // self.batch))
        return Round(
            state["round"], blocks, order, phase="climbing" if order["kernel"] else "prior"
        )

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        return None, {"blocks": bear(self.space, shared, self.batch, work)}

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        store_failures(tables, stretch.failures)
        order, blocks = state["order"], [*state["arrived"], *stretch.rows[0]["blocks"]]
        done = span_of(len(blocks) - 1, order["count"], self.batch).stop
        if not state["round"]:
            require_success(tables, done, final=done == order["count"])
        if done < order["count"]:
            return state | {"arrived": blocks}
        state = state | {"arrived": [], "round": state["round"] + 1}
        state["calls"] += sum(block["calls"] for block in blocks)
        state["attempts"] += order["count"] * (order["kernel"]["steps"] if order["kernel"] else 1)
        welcome = self._after_chains if order["kernel"] else self._after_prior
        return self._review(welcome(state, blocks, tables), tables)

    def _after_prior(self, state: State, blocks: list[Rows], tables: Tables) -> State:
        if state["entropy"] is None:
            state = state | {"entropy": blocks[0]["entropy"]}
            values = np.concatenate([block["prior"] for block in blocks])
            tables.put("prior", {"chain": np.arange(1)}, ["chain"])
            tables.append("prior", self.space.name(values[None]), DRAW_DIMS)
        found = state["found"] + sum(len(block["points"]["values"]) for block in blocks)
        draws = state["draws"] + state["order"]["count"]
        numbers = np.arange(state["found"], found)
        state = _with_born(
            state, blocks, {"parent": np.full(len(numbers), -1), "side": numbers % 2}
        )
        known = {"draws": draws, "found": found}
        return state | known | {"log_volume": log_share(found, draws)[0]}

    def _after_chains(self, state: State, blocks: list[Rows], tables: Tables) -> State:
        order, survivors = state["order"], state["live"]["log_likelihood"]
        state = _with_born(state, blocks, order["inherited"])
        tally = {key: np.sum([b["tally"][key] for b in blocks], 0) for key in blocks[0]["tally"]}
        ends, kernel = take(state["live"], slice(-order["count"], None)), order["kernel"]
        score, gauge = insertion_score(ends["log_likelihood"], survivors), Gauge(*kernel["gauge"])
        tuning = retune(state["tuning"], gauge, order["starts"], ends, tally, score)
        facts = {name: state[name] for name in ("threshold", "log_volume", "log_evidence", "calls")}
        facts |= {"steps": kernel["steps"], "correlation": tuning["memory"], "insertion": score}
        facts["acceptance"] = tally["taken"].sum() / tally["tried"].sum()
        tables.append("rounds", {name: np.array([one]) for name, one in facts.items()}, ["round"])
        return state | {"tuning": tuning}

    def _review(self, state: State, tables: Tables) -> State:
        """With every point of a round in: draw more, kill the lowest, or finish."""
        wanted, draws = self.live_points, state["draws"]
        fresh = state["order"]["kernel"] is None and draws < _MOST_DRAWS * wanted
        if fresh and state["found"] < wanted:
            return self._ordered(state, min(draws, self._draws_lacking(state)))
        if state["found"] < _FEWEST_FOUND:
            raise _no_start(state, tables)
        live = take(state["live"], np.argsort(state["live"]["log_likelihood"], kind="stable"))
        state, levels = state | {"live": live}, live["log_likelihood"]
        count, nobody = len(levels), take(live, slice(0))
        if count < wanted:
            return self._bred(state, wanted - count, nobody)
        dying = int(levels.searchsorted(levels[count - wanted + wanted // 3 - 1], "right"))
        if count - dying < wanted // 4 and count < _MOST_GROWTH * wanted:
            if fresh:
                return self._ordered(state, draws)
            if dying < count:
                return self._bred(state, count, nobody)
        if dying == count or remaining(state) < self.dlogz:
            stop = "dlogz" if dying < count else "plateau" if state["dead"] else "flat"
            stop = "plateau" if stop == "flat" and levels[0] < levels[-1] else stop
            state = bury(state, count, self.space, tables)
            publish(tables, self._rng(state))
            return state | {"stop": stop, "order": None, "live": None}
        state = bury(state, dying, self.space, tables)
        return self._bred(state, wanted - count + dying, take(live, slice(dying)))

    def _draws_lacking(self, state: State) -> int:
        """Enough, most likely, to complete the live points."""
        lacking = self.live_points - state["found"]
        return math.ceil((lacking + 3 * lacking**0.5) * state["draws"] / (state["found"] + 1))

    def _rng(self, state: State) -> np.random.Generator:
        return np.random.default_rng([state["entropy"], state["round"]])

    def _ordered(self, state: State, count: int, **chains: Any) -> State:
        """While `searching`, a breakdown of floating point counts as a likelihood of zero.

        That ends at the posterior's bulk, or once it may be why no point at all is found.
        """
        searching = state["found"] > 0 or state["draws"] < 4 * self.live_points
        order = {"count": count, "attempts": state["attempts"], "searching": searching}
        return state | {"order": order | {"kernel": None} | chains}

    def _bred(self, state: State, count: int, dead: Rows) -> State:
        rng = self._rng(state)
        state = state | {"live": with_sides(state["live"], rng)}
        chains, fits = choose(state, count, dead, rng)
        chains["kernel"]["steps"] = self.steps or chains["kernel"]["steps"]
        chains |= {"threshold": state["threshold"], "searching": remaining(state) > _BULK}
        return self._ordered(state | {"fits": fits}, count, **chains)

    def progress(self, state: State) -> Progress:
        """The total is a guess: the rounds that it would take if no better point were found."""
        done = state["round"]
        if state["stop"] or state["live"] is None:
            return Progress(done, done if state["stop"] else done + 10, "rounds")
        best = state["live"]["log_likelihood"].max()
        left = best + state["log_volume"] - state["log_evidence"]
        guess = min(left, 5 + 3 * self.space.size) - math.log(math.expm1(self.dlogz))
        return Progress(done, done + 1 + max(0, math.ceil(guess / math.log(1.5))), "rounds")

    def report(self, state: State) -> dict[str, Any]:
        facts = {name: state[name] for name in ("stop", "calls", "draws", "found", "log_evidence")}
        return facts | {"parameters": list(self.space.model.prior), "coordinates": self.space.size}


def _no_start(state: State, tables: Tables) -> Exception:
    extent = f"at all but {state['found']} of {state['draws']:,} draws from the prior"
    if tables.length("failures/message"):
        return UserCodeError(
            f"The log_likelihood failed or was -inf {extent}, which leaves too few to start from. "
            f"The first failure: {next(tables.scan('failures/message'))[0]}."
        )
    return InputError(
        f"model: log_likelihood was -inf {extent}, which leaves too few to start from. Check it, "
        "narrow the prior to where the data are possible, or raise live_points."
    )


def _with_born(state: State, blocks: list[Rows], inherited: Rows) -> State:
    """The state with the blocks' points among the live ones, at the end."""
    parts = [block["points"] for block in blocks if len(block["points"]["values"])]
    if not parts:
        return state
    first = state["live"] or parts[0]
    for part in parts:
        require_layout(layout_of(part["derived"], 1), layout_of(first["derived"], 1))
    numbers = state["births"] + np.arange(len(inherited["side"]))
    born = (
        join(parts) | inherited | {"number": numbers, "born": np.full_like(numbers, state["dead"])}
    )
    live = join([state["live"], born]) if state["live"] else born
    return state | {"live": live, "births": state["births"] + len(numbers)}
