"""Rejection ABC: keep the prior draws whose simulations fall near the observed data.

Draws are kept in the order of their simulations' numbers, never in the order of finishing, which
would favour parameters that simulate quickly.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.methods.abc.simulation import Comparison, Draws
from compstat_dist.methods.failures import require_success, store_failures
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
from compstat_dist.models.model import parameters, sample_prior
from compstat_dist.stats.selection import kth_smallest
from compstat_dist.stats.ties import distance_slack

# The default cap: FRUITLESS simulations if none is accepted, else PER_DRAW for each draw wanted.
FRUITLESS, PER_DRAW = 10**6, 10**4
_FIRST_ROUND = 2**16  # simulations that are all candidates for the nearest


class _Rejection(Method):
    """What both rules share: a round's `shared` is the largest distance worth sending back."""

    name = "abc_rejection"
    version = 1

    def __init__(self, comparison: Comparison, observed: Draws, draws: int) -> None:
        self.comparison, self.observed, self.draws = comparison, observed, draws
        self._size = comparison.size

    def describe(self, tables: Tables) -> None:
        tables.put("observed_data", self.observed)

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        model = self.comparison.model
        width = sum(parameter.size for parameter in parameters(model))
        kept: list[Rows] = []
        records: list[tuple[int, float]] = []  # each new least distance, and its simulation
        least, reach = math.inf, shared + distance_slack(shared, self._size)
        for first, draws, distances in self.comparison.run(
            partial(sample_prior, model), width, work
        ):
            near = np.flatnonzero(distances <= reach)
            columns = {name: values[near] for name, values in draws.items()}
            within = np.minimum(distances[near], shared)  # rounding must not split a tie
            kept.append({"number": first + near, "distance": within, "draws": columns})
            if np.fmin.reduce(distances) < least:
                running = np.fmin.accumulate(np.append(least, distances))
                falls = np.flatnonzero(running[1:] < running[:-1])
                records += zip((first + falls).tolist(), distances[falls].tolist(), strict=True)
                least = running[-1]
        return None, {
            "number": np.concatenate([rows["number"] for rows in kept]),
            "distance": np.concatenate([rows["distance"] for rows in kept]),
            "draws": {n: np.concatenate([rows["draws"][n] for rows in kept]) for n in model.prior},
            "records": records,
        }

    def _blocks(self, done: int, limit: int) -> range:
        batch = self.comparison.batch
        return range(done // batch, -(-limit // batch))

    def _account(self, state: State, stretch: Stretch, end: int, tables: Tables) -> State:
        """The state once the simulations before `end` are counted."""
        store_failures(tables, stretch.failures, range(state["simulations"], end))
        seen = [distance for number, distance in stretch.rows[0]["records"] if number < end]
        state = state | {"simulations": end, "nearest": min([state["nearest"], *seen])}
        require_success(tables, end, final=self.plan(state) is None)
        return state


def _between(rows: Rows, start: int, stop: int) -> tuple[Draws, np.ndarray]:
    part = slice(*np.searchsorted(rows["number"], [start, stop]))
    return {name: values[part] for name, values in rows["draws"].items()}, rows["distance"][part]


def _append_posterior(tables: Tables, draws: Draws, distances: np.ndarray) -> None:
    if "posterior/chain" not in tables:
        for group in ("posterior", "sample_stats"):
            tables.put(group, {"chain": np.arange(1)}, ["chain"])
    tables.append("posterior", {n: values[None] for n, values in draws.items()}, ["chain", "draw"])
    tables.append("sample_stats", {"distance": distances[None]}, ["chain", "draw"])


class WithinTolerance(_Rejection):
    """Simulates until `draws` lie within `epsilon`, or until the cap."""

    def __init__(
        self, comparison: Comparison, observed: Draws, draws: int, epsilon: float, cap: int | None
    ) -> None:
        super().__init__(comparison, observed, draws)
        self.epsilon, self.cap = epsilon, cap

    def start(self) -> State:
        return {"simulations": 0, "accepted": 0, "nearest": math.inf}

    def _limit(self, state: State) -> int:
        return self.cap or max(FRUITLESS, PER_DRAW * self.draws if state["accepted"] else 0)

    def plan(self, state: State) -> Round | None:
        done, limit = state["simulations"], self._limit(state)
        if state["accepted"] >= self.draws or done >= limit:
            return None
        return Round(0, self._blocks(done, limit), shared=self.epsilon)

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        (rows,) = stretch.rows
        start = state["simulations"]
        end = min(stretch.blocks.stop * self.comparison.batch, self._limit(state))
        last = np.searchsorted(rows["number"], start) + self.draws - state["accepted"] - 1
        if last < len(rows["number"]):
            end = min(end, int(rows["number"][last]) + 1)
        draws, distances = _between(rows, start, end)
        _append_posterior(tables, draws, distances)
        state = state | {"accepted": state["accepted"] + len(distances)}
        return self._account(state, stretch, end, tables)

    def progress(self, state: State) -> Progress:
        return Progress(state["accepted"], self.draws, "draws")

    def report(self, state: State) -> dict[str, Any]:
        return {
            "simulations": state["simulations"],
            "within": state["accepted"],
            "epsilon": self.epsilon,
            "nearest": state["nearest"],
            "capped": state["accepted"] < self.draws and self.plan(state) is None,
        }

    def alarm(self, state: State) -> str | None:
        done, accepted, limit = state["simulations"], state["accepted"], self._limit(state)
        if not accepted and done >= min(1000, limit / 10):
            return (
                f"None of the first {done:,} simulations is within epsilon={self.epsilon:g}; the "
                f"nearest distance is {state['nearest']:.4g}. The run stops at {limit:,} "
                "simulations. Raise epsilon, or leave it out to keep the nearest draws."
            )
        if done and (accepted + 3 * math.sqrt(accepted) + 3) * limit / done < self.draws:
            return (
                f"Only {accepted:,} of {done:,} simulations are within epsilon={self.epsilon:g}, "
                f"too few to reach {self.draws:,} draws by the cap of {limit:,}. "
                "Raise epsilon or simulations."
            )
        return None


class Nearest(_Rejection):
    """Spends `simulations` and keeps the nearest `draws`; among ties, the earliest.

    Each round doubles the simulations, and stores as candidates only those that beat the
    `draws`-th distance at its start. The posterior is picked from them when the run stops.
    """

    def __init__(
        self, comparison: Comparison, observed: Draws, draws: int, simulations: int
    ) -> None:
        super().__init__(comparison, observed, draws)
        self.simulations = simulations

    def start(self) -> State:
        return {"simulations": 0, "nearest": math.inf, "round": 0, "threshold": math.inf}

    def reopen(self, state: State, tables: Tables) -> State:
        tables.drop("posterior")
        tables.drop("sample_stats")
        return state

    def _round_end(self, number: int) -> int:
        batch = self.comparison.batch
        return -(-max(_FIRST_ROUND, self.draws) // batch) * batch * 2**number

    def plan(self, state: State) -> Round | None:
        if state["simulations"] >= self.simulations:
            return None
        limit = min(self.simulations, self._round_end(state["round"]))
        return Round(state["round"], self._blocks(state["simulations"], limit), state["threshold"])

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        end = min(stretch.blocks.stop * self.comparison.batch, self.simulations)
        draws, distances = _between(stretch.rows[0], state["simulations"], end)
        tables.append("candidates", draws, ["candidate"])
        tables.append("candidate_stats", {"distance": distances}, ["candidate"])
        state = self._account(state, stretch, end, tables)
        if end == self._round_end(state["round"]):
            state |= {"round": state["round"] + 1, "threshold": self._cut(tables)}
        return state

    def _cut(self, tables: Tables) -> float:
        """The `draws`-th smallest distance."""
        if tables.length("candidate_stats/distance") < self.draws:
            return math.inf
        return kth_smallest(partial(tables.scan, "candidate_stats/distance"), self.draws)

    def close(self, state: State, tables: Tables) -> None:
        if "candidate_stats/distance" not in tables:
            return
        threshold = self._cut(tables)
        slack = distance_slack(threshold, self._size)
        picks = [chunk < threshold - slack for chunk in tables.scan("candidate_stats/distance")]
        ties_left = self.draws - sum(map(np.count_nonzero, picks))
        for nearer, distances in zip(picks, tables.scan("candidate_stats/distance"), strict=True):
            ties = np.flatnonzero(~nearer & (distances <= threshold + slack))[:ties_left]
            ties_left -= len(ties)
            nearer[ties] = True
        if not picks:
            return
        chosen = np.concatenate(picks)
        sources = {f"posterior/{n}": f"candidates/{n}" for n in self.comparison.model.prior}
        _append_posterior(tables, {}, np.empty(0))
        for path, source in (
            sources | {"sample_stats/distance": "candidate_stats/distance"}
        ).items():
            group, _, name = path.partition("/")
            start = 0
            for values in tables.scan(source):
                kept = values[chosen[start : start + len(values)]]
                tables.append(group, {name: kept[None]}, ["chain", "draw"])
                start += len(values)

    def progress(self, state: State) -> Progress:
        return Progress(state["simulations"], self.simulations, "simulations")

    def report(self, state: State) -> dict[str, Any]:
        return {"size": self._size} | {key: state[key] for key in ("simulations", "nearest")}
