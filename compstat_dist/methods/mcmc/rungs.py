"""The walkers of one ladder: who moves which rungs, and how their points are swapped."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Step, Tuning
from compstat_dist.methods.mcmc.target import Point, join, take
from compstat_dist.methods.mcmc.walker import Course, Leg, Walker, resting
from compstat_dist.methods.protocol import State, Work
from compstat_dist.models.model import sample_prior
from compstat_dist.models.space import Space


class _Fresh(Step):
    """An exact draw from the prior, at the iterations that may swap it upwards."""

    kernel = "prior"

    def __init__(self, space: Space) -> None:
        super().__init__([])
        self._space = space

    def move(self, setting: Setting) -> Move:
        return self

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        if number % 2:
            return point, False
        theta = sample_prior(self._space.model, 1, rng)
        fresh = target(self._space.locate(theta, rng).reshape(point.position.shape))
        if not len(fresh.values):  # a draw so far out that its density underflows
            fresh = fresh._replace(values=self._space.flatten(theta)[0].tolist())
        return fresh, True

    def memory(self) -> Memory:
        return {}


class Crew:
    """A scalar model has a walker a rung; a vectorised one, one for all those above the prior."""

    def __init__(self, course: Course, rungs: int) -> None:
        self._course, self.rungs = course, rungs
        cuts = [0, 1, rungs] if course.space.model.vectorized else range(rungs + 1)
        self.spans = [slice(*pair) for pair in pairwise(cuts)]

    def resting(self, points: Point) -> list[State]:
        counts = [1, *[len(self._course.steps)] * (len(self.spans) - 1)]
        return [resting(take(points, s), n) for s, n in zip(self.spans, counts, strict=True)]

    def walker(
        self, member: int, kept: State, shared: State, leg: Leg, work: Work, ladder: int
    ) -> Walker:
        course, span = self._course, self.spans[member]
        first = ladder * self.rungs + span.start
        if not member:
            return Walker(course, leg, kept, [{}], work, first, 1.0, None, [_Fresh(course.space)])
        tunings, beta = shared["tunings"][member - 1], float(shared["betas"][member])
        if course.space.model.vectorized:
            tunings, beta = list(map(_stacked, *shared["tunings"])), shared["betas"][span]
        shown = slice(-1, None) if span.stop == self.rungs else None
        return Walker(course, leg, kept, tunings, work, first, beta, shown)

    def memory(self, members: Sequence[State], rung: int) -> list[Memory]:
        """That of one rung above the prior, by step."""
        member = min(rung, len(self.spans) - 1)
        row = rung - self.spans[member].start
        return [{n: v[row : row + 1] for n, v in one.items()} for one in members[member]["memory"]]

    def reorder(self, points: Sequence[Point], order: np.ndarray) -> list[Point]:
        if len(points) == self.rungs:
            return [points[rung] for rung in order.tolist()]
        whole = join(points)
        return [take(whole, order[span]) for span in self.spans]


def _stacked(*tunings: Tuning) -> Tuning:
    common = (name for name in tunings[0] if all(name in one for one in tunings))
    return {name: np.array([one[name] for one in tunings]) for name in common}
