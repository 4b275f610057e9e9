"""A chain of SMC², with the particle filter that belongs to its point.

Filters never leave a lane. A particle has `keys` instead: the seed of the stream that its filter
drew from in each generation. From those, the few particles that are resampled get their filters
back. Each particle's filter also runs some observations ahead, so that the driver can choose how
far the next level lies without a round for every observation.
"""

import math
from typing import Any

import numpy as np

from compstat_dist.inference.calls import CallError
from compstat_dist.inference.density import Point
from compstat_dist.inference.filtering.estimates import Filtering, FilterLikelihood
from compstat_dist.inference.filtering.particles import Cloud
from compstat_dist.inference.method import Work
from compstat_dist.methods.smc.lane import Lane, LaneCarry
from compstat_dist.methods.smc.population import Generation, Particles
from compstat_dist.models.calls import Theta
from compstat_dist.models.space import Space


def _stream(key: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(key))


def _key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


class _LevelLikelihood(FilterLikelihood):
    """Up to a level. The one term is the last observation's, untempered.

    `marks` counts the observations that each generation's filters had taken in. A filter follows
    the `replayed` keys, or else a new one; `last` is the latest filter, with its keys.
    """

    def __init__(
        self, space: Space, work: Work, filtering: Filtering, generation: Generation
    ) -> None:
        super().__init__(space, work, filtering, {"term": (1,)})
        self._marks, self._beta = generation.marks, generation.level.beta
        self.replayed: list[int] | None = None
        self.last: tuple[Cloud, list[int]]

    def estimate(self, theta: Theta) -> tuple[float, np.ndarray]:
        keys = self.replayed or [_key(self.rng)] * len(self._marks)
        cloud = Cloud(self.model(theta), self.design)
        gains: list[float] = []
        for key, mark, following in zip(keys, self._marks, [*keys[1:], None], strict=True):
            if key != following:
                gains += self.gains(cloud, range(len(gains), mark), _stream(key))
            if not cloud.ess:
                return self.nothing
        self.last = cloud, keys
        return sum(gains[:-1]) + self._beta * gains[-1], np.array(gains[-1:])


class FilterLane(Lane):
    """One chain. Its first carry has the `keys` of its start, unless that needs a new filter."""

    likelihood: _LevelLikelihood

    def __init__(
        self,
        space: Space,
        filtering: Filtering,
        generation: Generation,
        carry: LaneCarry,
        work: Work,
    ) -> None:
        likelihood = _LevelLikelihood(space, work, filtering, generation)
        super().__init__(space, likelihood, 1.0, generation, carry, work)
        self._model: Any = None

    def begin(self, rng: np.random.Generator) -> None:
        """Recover the start's filter. A second estimate there measures the noise."""
        if not self.generation.number:
            return
        self.likelihood.rng = rng
        other = self.target.add_likelihood(self.carry.point).log_likelihood.item()
        self.likelihood.replayed = self.carry.keys
        self._adopt(self.target.add_likelihood(self.carry.point))
        self.likelihood.replayed = None
        gap = abs(self.carry.point.log_likelihood.item() - other)
        self.rows.gap = math.inf if math.isnan(gap) else gap

    def _adopt(self, point: Point) -> None:
        """Make `point`, and the filter that has just been run there, the chain's own."""
        self.carry.point, self.carry.cloud, self._model = point, None, None
        if point.log_likelihood.item() > -math.inf:
            cloud, self.carry.keys = self.likelihood.last
            self.carry.cloud, self._model = cloud.saved(), cloud.model

    def step(self, number: int, rng: np.random.Generator) -> np.ndarray:
        self.likelihood.rng = rng
        with np.errstate(invalid="ignore"):  # a new filter at the start may have had no weight
            accepted = super().step(number, rng)
        if accepted[0]:
            self._adopt(self.carry.point)
        self.rows.blind_to_gaps = self.likelihood.blind_to_gaps
        return accepted

    def look_ahead(self, rng: np.random.Generator) -> Particles:
        likelihood, carry, marks = self.likelihood, self.carry, self.generation.marks
        indices, key = range(marks[-1], marks[-1] + self.generation.horizon), _key(rng)
        (values,), ahead = carry.point.values, np.full(1 + len(indices), -np.inf)
        if carry.cloud is None or carry.keys is None:
            return Particles(carry.point, {}, ahead[None], np.full((1, len(marks) + 1), key))
        ahead[0] = carry.point.terms.item()
        try:
            self._model = self._model or likelihood.model(likelihood.theta(values))
            cloud, stream = Cloud(self._model, likelihood.design, carry.cloud), _stream(key)
            for column, index in enumerate(indices, 1):
                ahead[column] = gain = likelihood.gains(cloud, range(index, index + 1), stream)[0]
                if gain == -math.inf:
                    break
        except CallError as error:
            likelihood.failed(error, values)
        return Particles(carry.point, {}, ahead[None], np.array([[*carry.keys, key]]))
