"""A worker's part: new live points, drawn from the prior or moved from a parent."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from compstat_dist.inference.density import ModelDensity
from compstat_dist.inference.likelihood import NOWHERE, Likelihood, box_around
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation.groups import derived
from compstat_dist.methods.nested.moves import ConstrainedChains, LivePoints, MoveTally, Proposals
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import UNSET, record


@record
class BirthOrder:
    """A round's task: `count` draws from the prior, or as many chains of `kernel`."""

    count: int
    attempts: int  # the calls that earlier rounds numbered
    searching: bool  # whether a breakdown of floating point counts as a likelihood of zero
    starts: LivePoints = UNSET
    kernel: Proposals = UNSET
    threshold: float = -math.inf

    @property
    def steps(self) -> int:
        return self.kernel.steps if self.kernel else 1


@record
class Births:
    """One block's new points of positive likelihood, and what they cost."""

    points: LivePoints
    calls: int
    tally: MoveTally | None
    prior: Any  # the values of all its draws, in the first round


def span_of(block: int, count: int, batch: int) -> slice:
    """A block's share of a round's `count` points. The shares are even, and at most `batch`."""
    blocks = -(-count // batch)
    return slice(block * count // blocks, (block + 1) * count // blocks)


def new_points(space: Space, order: BirthOrder, batch: int, work: Work) -> Iterator[Births]:
    likelihood = Likelihood(space, work)
    likelihood.searching, likelihood.proven = order.searching, bool(order.kernel)
    if order.searching or order.kernel:
        likelihood.bulk = NOWHERE if order.searching else box_around(order.starts.position)
    chains = order.kernel and ConstrainedChains(space, likelihood, order.kernel)
    for block, rng in work:
        span, likelihood.calls = span_of(block, order.count, batch), 0
        likelihood.attempt, tally, prior = order.attempts + span.start * order.steps, None, None
        if chains:
            points, tally = chains(take(order.starts, span), order.threshold, rng)
        else:
            points = _from_prior(ModelDensity(space, likelihood), span.stop - span.start, rng)
            prior = None if order.attempts else points.values
            points = take(points, points.log_likelihood > -np.inf)
        points.derived = derived(space.model, space.name(points.values), work)
        yield Births(points, likelihood.calls, tally, prior)


def _from_prior(target: ModelDensity, count: int, rng: np.random.Generator) -> LivePoints:
    theta = sample_prior(target.space.model, count, rng)
    point = target.attempt(target.space.locate(theta, rng), first_alone=True)
    # A draw whose density underflows still belongs in the group `prior`.
    values = np.where(point.log_prior[:, None] > -np.inf, point.values, target.space.flatten(theta))
    return LivePoints(point.position, values, point.log_prior, point.log_likelihood)
