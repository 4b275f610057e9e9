"""Choosing the points of a batch."""

import math

import numpy as np

from compstat_dist.methods.optimisation.basins import Basin
from compstat_dist.methods.optimisation.batch import LISTED, Batch
from compstat_dist.methods.optimisation.box import Box
from compstat_dist.methods.optimisation.history import History
from compstat_dist.methods.optimisation.surrogate import fit_successes

_BASINS = 4  # the most that are searched
_TURNS = 4  # one evaluation in so many stays with the whole box, however settled it is


def first_batch(box: Box, count: int, rng: np.random.Generator) -> np.ndarray:
    """A scrambled Sobol sequence, with other points in place of those that rounding repeats."""
    from scipy.stats import qmc

    places = qmc.Sobol(box.dimensions, rng=rng).random_base2(math.ceil(math.log2(count)))
    batch = Batch(box, np.empty((0, box.dimensions)), count, rng)
    for point in box.points(places[:count]):
        batch.add(batch.allowed(point[None]))
    return batch.spread(batch.points)


def next_batch(box: Box, history: History, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each point is the best given those before it. There are fewer if the box runs out."""
    batch = Batch(box, history.closed, count, rng)
    if not history.varies:
        return batch.spread(history.points)
    usable = history.usable
    successes = None if usable.all() else fit_successes(box.places(history.points), usable)
    whole = Basin(box, history, usable, successes)
    if whole.rough and history.noisy is None:  # only a repeat tells noise from fine detail
        batch.add(whole.leaders[0])
    basins: list[Basin] = [whole]
    while not batch.full:
        point, settled = whole.propose(batch)
        turn = (len(usable) + len(batch.points)) % _TURNS
        if settled and turn and not whole.rough and box.size > LISTED:
            point = _elsewhere(basins, batch, point)
        batch.add(point)
        for basin in basins:
            basin.expect(point)
    return batch.points


def _elsewhere(basins: list[Basin], batch: Batch, otherwise: np.ndarray) -> np.ndarray:
    """The proposal of the best rival that is not settled. `basins` grows as they are needed."""
    for number in range(1, _BASINS):
        if number == len(basins):
            if (rival := basins[0].rival(basins)) is None:
                break
            basins.append(rival)
        point, settled = basins[number].propose(batch)
        if not settled:
            return point
    return otherwise
