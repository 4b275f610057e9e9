"""A worker's part: new live points, drawn from the prior or moved from a parent."""

import numpy as np

from compstat_dist.methods.mcmc.likelihood import NOWHERE, Likelihood, box_around
from compstat_dist.methods.nested.moves import Explorer
from compstat_dist.methods.protocol import Rows, State, Work
from compstat_dist.methods.simulation.groups import derived, take
from compstat_dist.models.model import sample_prior
from compstat_dist.models.space import Space

CARRIED = "position", "values", "log_prior", "log_likelihood"


def span_of(block: int, count: int, batch: int) -> slice:
    """A block's share of a round's `count` points. The shares are even, and at most `batch`."""
    blocks = -(-count // batch)
    return slice(block * count // blocks, (block + 1) * count // blocks)


def bear(space: Space, order: State, batch: int, work: Work) -> list[Rows]:
    """By block, the `points` of positive likelihood, and what they cost.

    `order` says how many to try for and, unless they come from the prior, the `kernel`, their
    `starts` and the `threshold`.
    """
    likelihood, kernel = Likelihood(space, work), order["kernel"]
    likelihood.searching, likelihood.proven = order["searching"], bool(kernel)
    if likelihood.searching:
        likelihood.bulk = NOWHERE
    elif kernel:
        likelihood.bulk = box_around(order["starts"]["position"])
    explore = kernel and Explorer(space, likelihood, kernel)
    blocks = []
    for block, rng in work:
        span, likelihood.calls = span_of(block, order["count"], batch), 0
        likelihood.attempt = order["attempts"] + span.start * (kernel["steps"] if kernel else 1)
        if explore:
            points, tally = explore(take(order["starts"], span), order["threshold"], rng)
            rows: Rows = {"tally": tally}
        else:
            points = _from_prior(space, likelihood, span.stop - span.start, rng)
            rows = {} if order["attempts"] else {"prior": points["values"]}
            rows["entropy"] = int(rng.integers(2**62))  # the driver has no stream of its own
            points = take(points, points["log_likelihood"] > -np.inf)
        points["derived"] = derived(space.model, space.name(points["values"]), work)
        blocks.append(rows | {"points": points, "calls": likelihood.calls})
    return blocks


def _from_prior(space: Space, likelihood: Likelihood, count: int, rng: np.random.Generator) -> Rows:
    theta = sample_prior(space.model, count, rng)
    position = space.locate(theta, rng)
    values, log_prior, _ = space.evaluate(position)
    inside, alone = log_prior > -np.inf, np.arange(count) == 0
    # One row goes alone: a batch as long as the data would hide a mistaken axis.
    totals = np.maximum(*(likelihood.batch(values, inside & rows)[0] for rows in (alone, ~alone)))
    values[~inside] = space.flatten(theta)[~inside]
    return dict(zip(CARRIED, (position, values, log_prior, totals), strict=True))
