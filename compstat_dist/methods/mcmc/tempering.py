"""Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).

An iteration moves every rung, and then swaps the even or the odd pairs. A ladder is a lane. For a
costly scalar likelihood the engine asks to `subdivide`: each iteration is then a round whose blocks
are the rungs of all ladders, and the driver makes the swaps. A rung draws from the same stream
either way, so the draws are the same.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.inference.density import Point
from compstat_dist.inference.failures import store_failures
from compstat_dist.inference.method import BlockResults, Round, Tables, Work
from compstat_dist.inference.rows import join, take
from compstat_dist.methods.mcmc import ladder
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.ladder import SwapTally
from compstat_dist.methods.mcmc.replicas import Ladder, LadderCarry, Replicas
from compstat_dist.methods.mcmc.runner import ChainCarry, ChainRows
from compstat_dist.methods.mcmc.sampler import ChainSampler, ChainSettings, ChainState
from compstat_dist.records import record

_LADDER = "ladder/log_likelihood"
_BY_RUNG = 1  # the stage of the subdivided rounds


@record
class RungMove:
    """One rung's part in a subdivided iteration."""

    uniforms: Any  # for the swaps, from the prior's rung
    carry: ChainCarry
    rows: ChainRows


class Tempering(ChainSampler):
    name = "parallel_tempering"
    version = 7

    def __init__(self, config: ChainConfig, settings: ChainSettings, rungs: int) -> None:
        super().__init__(config, settings, {}, settings.chains * rungs)
        self.rungs, self.replicas = rungs, Replicas(config, rungs)

    def begin(self, starts: Point, tunings: list[Any]) -> tuple[Ladder, list[LadderCarry]]:
        knee = ladder.knee_of(starts.log_likelihood)
        first = Ladder(ladder.first_ladder(self.rungs, knee), knee, [tunings] * (self.rungs - 1))
        ladders = np.arange(self.width).reshape(-1, self.rungs)
        return first, [self._fresh_carry(take(starts, rows)) for rows in ladders]

    def _fresh_carry(self, points: Point) -> LadderCarry:
        tally = SwapTally(np.zeros(self.rungs - 1), np.zeros(self.rungs, np.int8))
        return LadderCarry([ChainCarry(take(points, span)) for span in self.replicas.spans], tally)

    def plan(self, state: ChainState) -> Round | None:
        return self.subdivide(state) if state.pending else super().plan(state)

    def subdivide(self, state: ChainState) -> Round | None:
        whole = super().plan(state)
        if whole is None or not whole.carries or self.model.vectorized:
            return None
        shared = replace(whole.shared, carries=state.carries)
        blocks = range(len(state.pending), self.width)
        return Round(state.done, blocks, shared, phase=f"{whole.phase}, by rung", stage=_BY_RUNG)

    def run(self, shared: ChainState, carry: LadderCarry | None, work: Work) -> tuple[Any, Any]:
        if carry is None:
            return None, [self._move_rung(shared, block, work) for block, _ in work]
        window, betas = self.window_config(shared), shared.tuning.betas
        runners = [
            self.replicas.runner(index, own, shared.tuning, window, work, work.lane)
            for index, own in enumerate(carry.runners)
        ]
        log_likelihoods, streams = [], None
        for number, _ in work:
            streams = streams or work.streams(shared.round, work.lane, number * len(runners))
            runners[0].step(number, rng := next(streams))
            uniforms = rng.random(self.rungs - 1)
            for runner in runners[1:]:
                runner.step(number, next(streams))
            points = [runner.point for runner in runners]
            log_likelihoods.append(_log_likelihoods(points))
            order = ladder.communicate(carry.tally, betas, log_likelihoods[-1], uniforms, number)
            for runner, point in zip(runners, self.replicas.reorder(points, order), strict=True):
                runner.point = point
        rows = self._ladder_rows([runner.rows() for runner in runners], log_likelihoods, shared)
        return LadderCarry([runner.carry() for runner in runners], carry.tally), rows

    def _move_rung(self, shared: ChainState, block: int, work: Work) -> RungMove:
        (lane, rung), window = divmod(block, self.rungs), self.window_config(shared)
        carry = deepcopy(shared.carries[lane].runners[rung])
        runner = self.replicas.runner(rung, carry, shared.tuning, window, work, lane)
        rng = next(work.streams(shared.round, lane, shared.done * self.rungs + rung))
        runner.step(shared.done, rng)
        return RungMove(None if rung else rng.random(self.rungs - 1), runner.carry(), runner.rows())

    def _ladder_rows(
        self, parts: list[ChainRows], log_likelihoods: list[Any], state: ChainState
    ) -> ChainRows:
        """The posterior's draws, and a trace with an axis of rungs, as those of one chain."""
        draws = dict(parts[-1].draws)
        if self.window(state).kind == "sample":
            draws[_LADDER] = np.array(log_likelihoods)[:, None]
        return ChainRows(
            draws, take(join([one.trace for one in parts[1:]], axis=1), np.s_[:, None])
        )

    def merge(self, state: ChainState, results: BlockResults, tables: Tables) -> None:
        if state.round and self.window(state).kind == "sample" and "ladder/beta" not in tables:
            tables.put("ladder", {"beta": state.tuning.betas}, ["rung"])
        if results.round.stage != _BY_RUNG:
            return super().merge(state, results, tables)
        store_failures(tables, results.failures)
        state.pending += results.rows[0]
        if len(state.pending) == self.width:
            lanes = [self._swap(state, lane) for lane in range(self.settings.chains)]
            state.done, state.pending = state.done + 1, []
            self.absorb(state, join(lanes, axis=1), tables)

    def _swap(self, state: ChainState, lane: int) -> ChainRows:
        """End one ladder's subdivided iteration: update its carry, and return its rows."""
        moves = state.pending[lane * self.rungs : (lane + 1) * self.rungs]
        points, tally = [move.carry.point for move in moves], deepcopy(state.carries[lane].tally)
        found, betas = _log_likelihoods(points), state.tuning.betas
        order = ladder.communicate(tally, betas, found, moves[0].uniforms, state.done)
        pairs = zip(moves, self.replicas.reorder(points, order), strict=True)
        state.carries[lane] = LadderCarry([replace(m.carry, point=p) for m, p in pairs], tally)
        return self._ladder_rows([move.rows for move in moves], [found], state)

    def adapt(self, state: ChainState, kind: str, after: str) -> tuple[Ladder, list[LadderCarry]]:
        old, carries, tunings = state.tuning, state.carries, []
        for index, own in enumerate(old.tunings):
            trace = take(state.trace, np.s_[:, :, index])
            memory = self.replicas.memory(carries, index + 1)
            tunings.append(self.retuned(own, kind, after, trace, memory))
        betas, knee = old.betas, old.knee
        if after != "sample":  # the last window tunes step sizes for the final ladder
            betas = ladder.respace(betas, ladder.rejection([one.tally for one in carries]), knee)
            before, now = (ladder.heights(each[1:], knee) for each in (old.betas, betas))
            tunings = [tunings[np.abs(before - height).argmin()] for height in now]
        points = (join([runner.point for runner in carry.runners]) for carry in carries)
        return Ladder(betas, knee, tunings), list(map(self._fresh_carry, points))

    def posterior_memory(self, state: ChainState) -> list[Any]:
        return self.replicas.memory(state.carries, self.rungs - 1)

    def report(self, state: ChainState) -> dict[str, Any]:
        tallies = [carry.tally for carry in state.carries]
        return super().report(state) | (ladder.report(tallies) if self.sampling(state) else {})


def _log_likelihoods(points: list[Point]) -> np.ndarray:
    found = [point.log_likelihood for point in points]
    return np.concatenate(found) if np.ndim(found[0]) else np.array(found)
