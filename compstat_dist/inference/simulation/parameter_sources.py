"""Where `simulate` gets its parameters: the prior, or the rows of a table in turn."""

import math
from dataclasses import dataclass
from itertools import count as count_from

import numpy as np

from compstat_dist.models.calls import Draws
from compstat_dist.models.model import Model
from compstat_dist.models.prior_draws import sample_prior


@dataclass
class FromPrior:
    model: Model

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> tuple[Draws, Draws]:
        return sample_prior(self.model, count, rng), {}


@dataclass
class FromTable:
    """Simulation `i` takes row `i × stride`, cyclically. The prior gives what the table lacks."""

    model: Model | None
    columns: Draws
    stride: int = 1

    @property
    def length(self) -> int:
        return len(next(iter(self.columns.values())))

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> tuple[Draws, Draws]:
        rows = (first + np.arange(count)) % self.length * self.stride % self.length
        given = {name: values[rows] for name, values in self.columns.items()}
        drawn = {} if self.model is None else sample_prior(self.model, count, rng, given)
        return given | drawn, {"row": rows}


def even_stride(length: int) -> int:
    """A step that visits each of `length` rows once a cycle, evenly spread wherever it stops.

    >>> [i * even_stride(8) % 8 for i in range(8)]
    [0, 5, 2, 7, 4, 1, 6, 3]
    """
    golden = round(length * (math.sqrt(5) - 1) / 2)
    return next(step for step in count_from(golden) if math.gcd(step, length) == 1)
