"""A hyperparameter: a known number, or a prior seen from the real line."""

import math
from numbers import Real
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.densities import density_of
from compstat_dist.models.priors import Parameter

_RANGES = {
    "sd": (0, math.inf, "stats.expon(scale=1)"),
    "rho": (-1, 1, "stats.uniform(-1, 2)"),
    "phi": (0, 1, "stats.beta(1, 1)"),
}


class Hyperparameter:
    """`kind` is "sd", "rho" or "phi". `guesses` are values from which to look for the mode.

    `known` is its value if the prior is a number; only otherwise has it a coordinate `u`.
    """

    def __init__(
        self, kind: str, owner: str, argument: str, prior: Any, guesses: tuple[float, ...]
    ) -> None:
        self.name, self.prior, self.guesses = f"{kind}_{owner}", prior, guesses
        lower, upper, example = _RANGES[kind]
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

    def starts(self) -> np.ndarray:
        """The coordinates of the guesses, and last one where the prior itself is high."""
        line = np.linspace(-20, 20, 81)
        likely = line[np.nanargmax(self.at(line)[1])] if self.proper else 0.0
        with np.errstate(all="ignore"):
            u = self._chart.locate(np.array(self.guesses)[:, None])[:, 0]
        usable = np.isfinite(self.at(u)[1]) & (self.unbounded | (abs(u) < 20))
        return np.append(np.where(usable, u, likely), likely if self.proper else u[0])
