"""A family with its data and its hyperparameters, laid over the rows of the design."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.families.base import ResponseFamily, Responses
from compstat_dist.methods.inla.hyperparameters import Hyperparameter


class Likelihood:
    """`data` has every row of the table, and `observed` numbers those with a response.

    Of the design's `length` rows, those that are `seen` have the responses `fitted`, and belong to
    the observed rows `owners`. `centre` and `scale` are roughly the predictor's mean and spread.
    """

    def __init__(
        self, family: type[ResponseFamily], data: Responses, hyperparameters: list[Hyperparameter]
    ) -> None:
        self.family, self.data, self.hyperparameters = family, data, hyperparameters
        self.observed, self.length = np.flatnonzero(data.size), len(data.y)
        self.seen: np.ndarray | slice = slice(None) if data.size.all() else self.observed
        self.fitted, self.owners = data.take(self.observed), np.arange(len(self.observed))
        self.centre, self.scale = family.location(self.fitted)

    def extended(self, design: sparse.csr_array) -> sparse.csr_array:
        """The whole design, from that of the table's rows."""
        return design

    def without(self, row: int) -> "Likelihood":
        """For fits that leave out the observed row of that number."""
        kept, other = np.flatnonzero(self.owners != row), copy(self)
        other.seen, other.fitted = np.arange(self.length)[self.seen][kept], self.fitted.take(kept)
        vars(other).pop("_only", None)
        return other

    def scattered(self, values: np.ndarray) -> np.ndarray:
        """Those of the seen rows, with zeros for the design's others."""
        if len(values) == self.length:
            return values
        whole = np.zeros(self.length)
        whole[self.seen] = values
        return whole

    def at(self, values: Mapping[str, float]) -> ResponseFamily:
        """The distribution of the seen rows, given the hyperparameters by name."""
        if not self.hyperparameters:
            return self._only
        return self.family(self.fitted, *(values[one.name] for one in self.hyperparameters))

    @cached_property
    def _only(self) -> ResponseFamily:
        """It is kept, so that its constants are computed once."""
        return self.family(self.fitted)
