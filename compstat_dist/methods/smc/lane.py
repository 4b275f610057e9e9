"""Some chains of one generation, on a worker. In generation 0 a step is a draw from the prior."""

from typing import Any

import numpy as np

from compstat_dist.methods.mcmc.gradient_check import check_gradient
from compstat_dist.methods.mcmc.likelihood import Likelihood
from compstat_dist.methods.mcmc.target import BatchTarget, Point, join
from compstat_dist.methods.protocol import Rows, State, Work
from compstat_dist.methods.smc.moves import Kernel
from compstat_dist.models.model import derive, sample_prior
from compstat_dist.models.space import Space


class Lane:
    """`stage` is the round's shared input. The first carry has only a `count` and a `point`."""

    def __init__(
        self, space: Space, likelihood: Likelihood, stage: State, carry: State, work: Work
    ) -> None:
        self.space, self.likelihood, self.stage, self.work = space, likelihood, stage, work
        self.target = BatchTarget(space, likelihood, self.power())
        self.kernel = Kernel(stage["tuning"]) if stage["generation"] else None
        self.count, self.point = carry["count"], carry["point"] and Point(*carry["point"])
        likelihood.searching, likelihood.proven = not stage["final"], bool(stage["generation"])
        likelihood.bulk = stage["bulk"]

    def power(self) -> float:
        """Of what the likelihood returns."""
        return self.stage["level"][1]

    def begin(self, rng: np.random.Generator) -> None:
        """Before the first step."""
        if self.stage["generation"] == 1 and self.stage["moved"] and not self.work.lane:
            self.likelihood.lenient = True
            whole = BatchTarget(self.space, self.likelihood)
            check_gradient(whole, self.point, self.stage["moved"], rng)
            self.likelihood.lenient = False

    def step(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """Which chains have a new point."""
        if self.kernel:
            self.point, accepted = self.kernel(rng, self.point, self.target)
            return accepted
        positions = self.space.locate(sample_prior(self.space.model, self.count, rng), rng)
        # At first one row goes alone: a batch as long as the data would hide a mistaken axis.
        pieces = []
        for piece in filter(len, np.split(positions, [0 if number else 1])):
            pieces.append(self.target(piece))
            self.likelihood.attempt += len(piece)
        self.point = join(pieces)
        return np.ones(self.count, bool)

    def particles(self, rng: np.random.Generator) -> Rows:
        """The chains as they stand. `ahead` is as `levels.ascent` takes it."""
        rows: dict[str, Any] = self.point._asdict()
        if self.stage["final"]:
            found = derive(self.space.model, self.space.name(rows["values"]), self.work.watch)
            return rows | {f"derived/{name}": values for name, values in found.items()}
        return rows | self.look_ahead(rng)

    def look_ahead(self, rng: np.random.Generator) -> Rows:
        return {"ahead": self.point.log_likelihood[:, None]}

    def facts(self) -> Rows:
        """What the driver should know beside the particles."""
        return {"tally": self.kernel.tally} if self.kernel else {}

    def kept(self) -> State:
        return {"count": self.count, "point": tuple(self.point)}
