"""Some chains of one generation, on a worker. In generation 0 a step is a draw from the prior."""

from dataclasses import field
from typing import Any

import numpy as np

from compstat_dist.inference.density import ModelDensity, Point
from compstat_dist.inference.filtering.particles import SavedCloud
from compstat_dist.inference.gradient_check import check_gradient
from compstat_dist.inference.kernels.mixed import MixedKernel
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.methods.smc.population import Generation, Particles
from compstat_dist.models.calls import Draws
from compstat_dist.models.derived import derive
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import UNSET, record


@record
class LaneCarry:
    count: int  # of chains
    point: Point = UNSET
    keys: list[int] | None = None  # for SMC²: the seeds of the chain's filter, and that filter
    cloud: SavedCloud | None = None


@record
class LaneRows:
    particles: Particles | None = None
    tally: Any = 0  # the kernel's
    prior: Draws = field(default_factory=dict)  # for the group of that name, in the first task
    gap: float | None = None  # for SMC²: between two estimates of the start's log-likelihood
    blind_to_gaps: list[str] = field(default_factory=list)


class Lane:
    """The target is the prior times `likelihood` to the `power`."""

    def __init__(
        self,
        space: Space,
        likelihood: Likelihood,
        power: float,
        generation: Generation,
        carry: LaneCarry,
        work: Work,
    ) -> None:
        self.space, self.likelihood, self.generation = space, likelihood, generation
        self.work = work
        self.target = ModelDensity(space, likelihood, power)
        self.kernel = MixedKernel(generation.tuning) if generation.number else None
        self.carry, self.rows = carry, LaneRows(tally=self.kernel.tally if self.kernel else 0)
        likelihood.searching, likelihood.proven = not generation.final, bool(generation.number)
        likelihood.bulk = generation.bulk

    def begin(self, rng: np.random.Generator) -> None:
        """Called before the generation's first step."""
        generation = self.generation
        if generation.number == 1 and generation.tuning.hamiltonian and not self.work.lane:
            self.likelihood.lenient = True
            whole = ModelDensity(self.space, self.likelihood)
            check_gradient(whole, self.carry.point, list(self.space.model.prior), rng)
            self.likelihood.lenient = False

    def step(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """Move each chain once, and say which have a new point."""
        carry = self.carry
        if self.kernel:
            carry.point, accepted = self.kernel(rng, carry.point, self.target)
            return accepted
        positions = self.space.locate(sample_prior(self.space.model, carry.count, rng), rng)
        carry.point = self.target.attempt(positions, first_alone=not number)
        return np.ones(carry.count, bool)

    def particles(self, rng: np.random.Generator) -> Particles:
        """The chains as they stand."""
        if not self.generation.final:
            return self.look_ahead(rng)
        theta = self.space.name(self.carry.point.values)
        return Particles(self.carry.point, derive(self.space.model, theta, self.work))

    def look_ahead(self, rng: np.random.Generator) -> Particles:
        return Particles(self.carry.point, {}, self.carry.point.log_likelihood[:, None])
