"""A task's simulations in groups that get their parameters together.

A vectorised block is one group. A scalar block is one call, too small to draw parameters for, so
such blocks share *pages*: each is drawn whole from a stream of its own, wherever a task begins.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.models.calls import Draws, Theta
from compstat_dist.models.dependent import is_dependent
from compstat_dist.models.derived import derive
from compstat_dist.models.model import Model

# From the first simulation's number, a count and a stream: parameters, and notes on each row.
Propose = Callable[[int, int, np.random.Generator], tuple[Draws, Draws]]
_OWN_NAMES = ("simulation", "sample", "particle", "generation", "log_weight")
_PAGE_VALUES = 4096  # enough to dwarf SciPy's cost for each call
_DEPENDENT_PAGE = 32  # a dependent prior calls its function for each draw
_LARGEST_BATCH = 2**14  # beyond which NumPy gains nothing
_BATCH_VALUES = 2**18  # in the parameters or the output of one vectorised call


class Group(NamedTuple):
    first: int  # the number of the first simulation; the rest follow
    draws: Draws  # of a page, perhaps more rows than there are calls
    notes: Draws
    simulator: Callable[[Theta, np.random.Generator], Any]
    calls: Iterable[tuple[int, np.random.Generator]]  # blocks and their streams

    @property
    def size(self) -> int:
        return len(next(iter(self.draws.values())))


def page_size(model: Model | None, width: int) -> int:
    """Scalar simulations that share a page, if each has `width` values."""
    size = max(1, _PAGE_VALUES // width)
    slow = model is not None and any(map(is_dependent, model.prior.values()))
    return min(size, _DEPENDENT_PAGE) if slow else size


def default_batch(width: int, least: int = 16) -> int:
    """Simulations in a vectorised call, if each has `width` values."""
    return min(_LARGEST_BATCH, max(least, _BATCH_VALUES // max(1, width)))


def batches(work: Work, propose: Propose, simulator: Any, size: int) -> Iterator[Group]:
    simulator = work.watch(simulator)
    for block, rng in work:
        yield Group(block * size, *propose(block * size, size, rng), simulator, [(block, rng)])


def pages(work: Work, propose: Propose, simulator: Any, size: int) -> Iterator[Group]:
    """Each group's calls must be used up before the next group is asked for."""
    simulator, blocks = work.watch(simulator), iter(work)
    for block, rng in blocks:
        number, offset = divmod(block, size)
        draws, notes = propose(number * size, size, work.stream(number))
        calls = chain([(block, rng)], islice(blocks, size - offset - 1))
        rest = slice(offset, None)
        yield Group(block, take(draws, rest), take(notes, rest), simulator, calls)


def derived(model: Model, draws: Draws, work: Work) -> Draws:
    """The model's derived quantities, which are stored beside arrays and axes of our own."""
    quantities = derive(model, draws, work)
    for name in quantities.keys() & {*_OWN_NAMES, *draws}:
        raise InputError(f"derived: the name {name!r} is taken; rename that quantity.")
    return quantities
