"""The replicas of one ladder: which runner moves which rungs, and how their points are swapped."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import map_arrays, take
from compstat_dist.methods.mcmc.config import ChainConfig, WindowConfig
from compstat_dist.methods.mcmc.kernels.base import Kernel, Move, MoveConfig
from compstat_dist.methods.mcmc.ladder import SwapTally
from compstat_dist.methods.mcmc.runner import ChainCarry, ChainRunner
from compstat_dist.methods.mcmc.sampler import joint_memory
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import record


class _PriorDraw(Kernel):
    """An exact draw from the prior, at the iterations that may swap it upwards."""

    label = "prior"

    def __init__(self, space: Space) -> None:
        super().__init__([])
        self._space = space

    def move(self, config: MoveConfig) -> Move:
        return self

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        if number % 2:
            return point, False
        theta = sample_prior(self._space.model, 1, rng)
        fresh = target(self._space.locate(theta, rng).reshape(point.position.shape))
        if not len(fresh.values):  # a draw so far out that its density underflows
            fresh = fresh._replace(values=self._space.flatten(theta)[0].tolist())
        return fresh, True

    def memory(self) -> None:
        return None


@record
class Ladder:
    """What warm-up has learnt of a ladder."""

    betas: np.ndarray
    knee: float  # the beta below which the likelihood hardly matters
    tunings: list[list[Any]]  # by rung above the prior, and by kernel


@record
class LadderCarry:
    runners: list[ChainCarry]
    tally: SwapTally


class Replicas:
    """A scalar model has a runner a rung; a vectorised one, one for all those above the prior."""

    def __init__(self, config: ChainConfig, rungs: int) -> None:
        self._config, self.rungs = config, rungs
        cuts = [0, 1, rungs] if config.space.model.vectorized else range(rungs + 1)
        self.spans = [slice(*pair) for pair in pairwise(cuts)]  # each runner's rungs

    def runner(
        self,
        index: int,
        carry: ChainCarry,
        ladder: Ladder,
        window: WindowConfig,
        work: Work,
        lane: int,
    ) -> ChainRunner:
        config, span = self._config, self.spans[index]
        first = lane * self.rungs + span.start
        if not index:
            prior: list[Kernel] = [_PriorDraw(config.space)]
            return ChainRunner(config, window, carry, [None], work, first, 1.0, None, prior)
        tunings, beta = ladder.tunings[index - 1], ladder.betas[index].item()
        if config.space.model.vectorized:
            stack = partial(map_arrays, _stacked)
            tunings, beta = list(map(stack, *ladder.tunings)), ladder.betas[span]
        shown = slice(-1, None) if span.stop == self.rungs else None
        return ChainRunner(config, window, carry, tunings, work, first, beta, shown)

    def memory(self, carries: Sequence[LadderCarry], rung: int) -> list[Any]:
        """By kernel, the memory of one rung above the prior, in all ladders."""
        index = min(rung, len(self.spans) - 1)
        span = self.spans[index]
        rows = slice(rung - span.start, None, span.stop - span.start)
        return [
            take(one, rows) for one in joint_memory([carry.runners[index] for carry in carries])
        ]

    def reorder(self, points: Sequence[Point], order: np.ndarray) -> list[Point]:
        if len(points) == self.rungs:
            return [points[rung] for rung in order.tolist()]
        whole = list(map(np.concatenate, zip(*points, strict=True)))  # as `join`, but quicker
        return [Point(*[field[order[span]] for field in whole]) for span in self.spans]


def _stacked(*values: Any) -> np.ndarray:
    """By rung. A metric with fewer axes than another gets rows of zeros, which stretch nothing."""
    if not np.ndim(values[0]):
        return np.array(values)
    stacked = np.zeros((len(values), *max(map(np.shape, values))), values[0].dtype)
    for row, value in zip(stacked, values, strict=True):
        row[: len(value)] = value
    return stacked
