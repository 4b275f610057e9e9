"""Bringing in a chain that is far out, where the energy has too few digits to guide NUTS."""

from typing import NamedTuple

import numpy as np

from compstat_dist.inference.kernels.student import Student
from compstat_dist.models.imported.program import VectorFunction

_PROPOSALS = 8
_MOST_STRIDES = 200
_GROW, _SHRINK = 1.5, 0.4


class Placed(NamedTuple):
    """Chains' positions, and by row the log density and then the gradient that were `found`."""

    positions: np.ndarray
    found: np.ndarray

    def or_else(self, wanted: np.ndarray, other: "Placed") -> tuple["Placed", np.ndarray]:
        """These in the `wanted` rows where all is finite, and which rows those are."""
        taken = (wanted & np.isfinite(self.found).all(axis=1))[:, None]
        return Placed(*(np.where(taken, *pair) for pair in zip(self, other, strict=True))), taken


def propose_independently(
    rng: np.random.Generator, here: Placed, density: VectorFunction, proposal: Student
) -> Placed:
    """Metropolis-Hastings steps. Heavy tails make them sure to fetch a chain from a light one."""
    for _ in range(_PROPOSALS):
        there = Placed(positions := proposal.draw(rng, here.positions.shape), density(positions))
        before, after = (
            one.found[:, 0] - proposal.log_density(one.positions) for one in (here, there)
        )
        here, _ = there.or_else(after - before > -rng.standard_exponential(len(positions)), here)
    return here


def climb(here: Placed, density: VectorFunction, scales: np.ndarray) -> Placed:
    """Go uphill by the gradient's signs alone (Rprop; Riedmiller and Braun, 1993).

    A chain stops once a stride promises less than the depth at which the posterior's mass lies
    below its mode. So it does not go on into the neck of a funnel.
    """
    strides = np.broadcast_to(scales / 2, here.positions.shape)
    for _ in range(_MOST_STRIDES):
        slopes = here.found[:, 1:]
        if not (far := np.vecdot(abs(slopes), strides) > 10 + 2 * strides.shape[1]).any():
            break
        positions = np.where(far[:, None], here.positions + np.sign(slopes) * strides, np.nan)
        there = Placed(positions, density(positions))
        here, taken = there.or_else(there.found[:, 0] > here.found[:, 0], here)
        strides = strides * np.where(taken & (here.found[:, 1:] * slopes > 0), _GROW, _SHRINK)
    return here
