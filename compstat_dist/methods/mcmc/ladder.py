"""A ladder of inverse temperatures: its swaps, its round trips and its spacing.

The scheme is that of Syed, Bouchard-Côté, Deligiannidis and Doucet (2022). Rung 0 is the prior.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from compstat_dist.records import record

_RISING, _FALLING = 1, 2  # a replica last touched the prior; or the posterior, after the prior
_LEAST_REJECTION = 1e-3  # keeps the rungs apart where no swap is ever rejected


def swap(
    uniforms: np.ndarray, betas: np.ndarray, log_likelihood: np.ndarray, parity: int
) -> tuple[np.ndarray, np.ndarray]:
    """Propose swaps to the pairs `(k, k + 1)` whose `k` has this parity, with a uniform a pair.

    Returns the rung that each rung takes its state from, and every pair's chance of acceptance.
    """
    log_ratios = (betas[1:] - betas[:-1]) * (log_likelihood[:-1] - log_likelihood[1:])
    chances = np.exp(np.minimum(log_ratios, 0.0))
    lower = parity + 2 * (uniforms < chances)[parity::2].nonzero()[0]
    order = np.arange(len(betas))
    order[lower] += 1
    order[lower + 1] -= 1
    return order, chances


def follow(headings: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each replica's heading after a swap, and whether one has just ended a round trip."""
    headings = headings[order]
    returned = bool(headings[0] == _FALLING)
    headings[0] = _RISING
    if headings[-1] == _RISING:
        headings[-1] = _FALLING
    return headings, returned


@record
class SwapTally:
    """One ladder's swaps in a window."""

    chances: np.ndarray  # of each pair's swap, summed
    headings: np.ndarray  # by rung, which end its replica last touched
    iterations: int = 0
    possible: int = 0  # iterations at which the prior's rung had a positive likelihood
    round_trips: int = 0


def communicate(
    tally: SwapTally,
    betas: np.ndarray,
    log_likelihood: np.ndarray,
    uniforms: np.ndarray,
    number: int,
) -> np.ndarray:
    """The swaps of iteration `number`, which are added to the `tally`."""
    order, chances = swap(uniforms, betas, log_likelihood, number % 2)
    tally.headings, returned = follow(tally.headings, order)
    tally.iterations += 1
    tally.chances += chances
    tally.possible += bool(log_likelihood[0] > -np.inf)
    tally.round_trips += returned
    return order


def rejection(tallies: Sequence[SwapTally]) -> np.ndarray:
    """Each pair's rate, without the prior draws of zero likelihood, which no spacing would help."""
    facts = report(tallies)
    rates = facts["swap_rates"]
    rates[0] /= facts["possible"] or 1
    return 1 - rates


def report(tallies: Sequence[SwapTally]) -> dict[str, Any]:
    iterations, chances, possible = (
        sum(getattr(tally, name) for tally in tallies)
        for name in ("iterations", "chances", "possible")
    )
    return {
        "swap_rates": chances / iterations,
        "barrier": float(np.sum(1 - chances / iterations)),
        "possible": possible / iterations,
        "round_trips": [tally.round_trips for tally in tallies],
    }


def knee_of(log_likelihood: np.ndarray) -> float:
    """The beta below which the likelihood hardly matters, from its values at prior draws."""
    low, high = np.quantile(log_likelihood, [0.25, 0.75])
    return 1 / float(np.clip(high - low, 1.0, 1e300))


def heights(betas: np.ndarray, knee: float) -> np.ndarray:
    """The scale on which a normal model's best rungs are evenly spaced."""
    return np.log1p(betas / knee)


def first_ladder(rungs: int, knee: float) -> np.ndarray:
    return _at(np.linspace(0, np.log1p(1 / knee), rungs), knee)


def respace(betas: np.ndarray, rejection: np.ndarray, knee: float) -> np.ndarray:
    """The ladder that shares the summed `rejection` rates of these pairs equally."""
    barrier = np.append(0.0, np.cumsum(np.maximum(rejection, _LEAST_REJECTION)))
    even = np.linspace(0, barrier[-1], len(betas))
    return _at(np.interp(even, barrier, heights(betas, knee)), knee)


def _at(levels: np.ndarray, knee: float) -> np.ndarray:
    return np.concatenate([[0.0], knee * np.expm1(levels[1:-1]), [1.0]])
