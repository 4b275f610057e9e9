"""The weights and errors of nested sampling (Skilling, 2006), from its points in order of death.

`live` is the number of points that were alive as each one died. It falls through a batch of deaths,
and so through a plateau (Fowlie, Handley and Su, 2021).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma


def log_shells(live: np.ndarray, log_volume: float) -> tuple[np.ndarray, float]:
    """The log prior mass that each death takes from `log_volume`, and the log mass left.

    A death shrinks the log mass by 1 / live on average. The last point of all takes what is left.

    >>> float(np.exp(log_shells(np.array([3, 2, 1]), 0.0)[0]).sum().round(12))
    1.0
    """
    volumes = log_volume - np.append(0.0, np.cumsum(1 / live))
    shares = np.where(live > 1, -np.expm1(-1 / live), 1.0)
    return volumes[:-1] + np.log(shares), float(volumes[-1])


def log_share(hits: int, draws: int) -> tuple[float, float]:
    """The log mass that is left once all `draws` but `hits` have died, and its variance."""
    variance = polygamma(1, hits + 1) - polygamma(1, draws + 1)
    return float(digamma(hits + 1) - digamma(draws + 1)), float(variance)


class Lives(NamedTuple):
    live: np.ndarray
    born: np.ndarray  # the deaths before each point's birth
    family: np.ndarray  # shared by points with a recent common ancestor

    def errors(self, terms: np.ndarray) -> tuple[float, float]:
        """The standard error of Σ terms if new points are independent, and that by family.

        The terms are the normalised weights for log Z, and weight × (x − mean) for a mean. To
        first order, a death adds its own term and shrinks all later ones by 1 / live. Each point
        is charged the effect of its own death, less its share of all the deaths that it risked.
        Those charges are uncorrelated unless a new point remembers its parent, and then their
        sums over families still are.
        """
        later = np.append(np.cumsum(terms[:0:-1])[::-1], 0.0)
        effects = terms - later / (self.live - 1).clip(1)
        effects[self.live == 1] = 0.0  # the last death is certain
        risked = np.append(0.0, np.cumsum(effects / self.live))
        charges = effects - (risked[1:] - risked[self.born])
        sums = np.bincount(self.family, charges)
        return math.sqrt(np.square(effects).sum()), math.sqrt(np.square(sums).sum())
