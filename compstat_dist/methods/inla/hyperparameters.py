"""A hyperparameter: a known number, or a prior seen from the real line."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from compstat_dist.errors import InputError
from compstat_dist.models.densities import density_of
from compstat_dist.models.priors import Parameter


class Support(NamedTuple):
    lower: float
    upper: float
    example: str  # of a prior, for an error's message


POSITIVE = Support(0, math.inf, "stats.expon(scale=1)")
CORRELATION = Support(-1, 1, "stats.uniform(-1, 2)")
SHARE = Support(0, 1, "stats.beta(1, 1)")


def default_sd_prior(scale: float) -> Any:
    """It has the mean `scale`, and a heavy tail in case that is far too small."""
    return stats.lomax(3, scale=2 * scale)


class Hyperparameter:
    """`name` is its row of the summary. `guesses` are three values from which to seek the mode.

    `known` is its value if the prior is a number; only otherwise has it a coordinate `u`. An error
    about the prior names the user's `argument`.
    """

    words: str | None = None  # for the prior, where its distribution's own name would not tell

    def __init__(
        self, name: str, support: Support, argument: str, prior: Any, guesses: tuple[float, ...]
    ) -> None:
        self.name, self.prior, self.guesses = name, prior, guesses
        lower, upper, example = support
        refusal = InputError(
            f"{argument} must be a continuous distribution of one number between {lower} and "
            f"{upper}, such as {example}, or a known value strictly between them."
        )
        self.known: float | None = None
        self.proper = True
        if isinstance(prior, Real) and not isinstance(prior, bool):
            self.identity = self.known = float(prior)
            if not lower < self.known < upper:
                raise refusal
            return
        try:
            self._prior = given = Parameter(self.name, prior)
        except InputError:
            raise refusal from None
        if given.shape or given.discrete or given.lower < lower or given.upper > upper:
            raise refusal
        self._chart, self.identity, self.proper = density_of(given), given.identity, given.proper
        self.unbounded = bool(given.upper == math.inf)  # and then u is a logarithm

    def at(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, the log prior densities of `u`, and log |d value / du|."""
        with np.errstate(all="ignore"):
            values, log_density, log_jacobian = self._chart.many(u[:, None])
        return values[:, 0], log_density, log_jacobian

    def locate(self, values: np.ndarray) -> np.ndarray:
        """The coordinates `u` of those values."""
        with np.errstate(all="ignore"):
            return self._chart.locate(values[:, None])[:, 0]

    def starts(self) -> np.ndarray:
        """The coordinates of the guesses, and last one where the prior itself is high."""
        line = np.linspace(-20, 20, 81)
        likely = line[np.nanargmax(self.at(line)[1])] if self.proper else 0.0
        u = self.locate(np.array(self.guesses, float))
        usable = np.isfinite(self.at(u)[1]) & (self.unbounded | (abs(u) < 20))
        return np.append(np.where(usable, u, likely), likely if self.proper else u[0])
