"""The weights and errors of nested sampling (Skilling, 2006), from its points in order of death.

`live` is the number of points that were alive as each one died. It falls through a batch of deaths,
and so through a plateau (Fowlie, Handley and Su, 2021).
"""

import math
from itertools import pairwise

import numpy as np
from scipy.special import digamma, ndtr, polygamma

_POINTS_A_NAT = 30  # live ones for each nat of an epoch, which leaves some 15 families at its end
_SHORTEST_EPOCH = 6.0  # nats, since kinship that outlasts an epoch is missed
_LEAST_ROUNDS = 3  # whose sum of insertion scores is taken for normal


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


def insertion_score(new: np.ndarray, live: np.ndarray) -> float:
    """How far the ranks of `new` log-likelihoods among the `live` ones are from uniform, as a z.

    This is the test of Fowlie, Handley and Su (2020), for points that are born together. Ranks get
    Savage's scores, which are the log volumes that nested sampling takes them to enclose.
    """
    levels, total = np.concatenate([new, live]), len(new) + len(live)
    _, places, ties = np.unique(levels, return_inverse=True, return_counts=True)
    depths = np.cumsum(1 / np.arange(total, 0, -1)) - 1
    scores = (np.add.reduceat(depths, ties.cumsum() - ties) / ties)[places]
    variance = len(new) * len(live) / max(1, total - 1) * np.square(scores).mean()
    return float(scores[: len(new)].sum() / math.sqrt(variance)) if variance > 1e-12 else 0.0


def insertion_scores(levels: np.ndarray, born: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """The `insertion_score` of each round of births. The arguments are as for `Families`."""
    alive, bred = np.flatnonzero(parent < 0), np.flatnonzero(parent >= 0)
    bred, scores = bred[np.argsort(born[bred], kind="stable")], []
    for new in filter(len, np.split(bred, np.flatnonzero(np.diff(born[bred])) + 1)):
        alive = alive[alive >= born[new[0]]]
        scores.append(insertion_score(levels[new], levels[alive]))
        alive = np.concatenate([alive, new])
    return np.array(scores)


def insertion_pvalue(scores: np.ndarray) -> float:
    """A p-value from the sums of `scores` over the run, and its halves, quarters and eighths.

    Each of those four lengths gets an equal share of the level, by Bonferroni's rule.
    """
    found = [1.0]
    for parts in (1, 2, 4, 8):
        if len(scores) >= _LEAST_ROUNDS * parts:
            z = max(abs(own.sum()) / math.sqrt(len(own)) for own in np.array_split(scores, parts))
            found.append(4 * parts * 2 * float(ndtr(-z)))
    return min(found)


class Families:
    """`born` counts the deaths before a point's birth. `parent` is a `number`, or else -1.

    In the end all points descend from a few, which would leave nothing to measure a variance by. So
    the run is cut into epochs, and each point that is alive as one begins founds a family.
    """

    def __init__(
        self, live: np.ndarray, born: np.ndarray, number: np.ndarray, parent: np.ndarray
    ) -> None:
        self._live, points = live, np.arange(len(live))
        parents = np.where(parent < 0, points, np.argsort(number)[parent])
        depth, nats = np.cumsum(1 / live), max(_SHORTEST_EPOCH, np.median(live) / _POINTS_A_NAT)
        cuts = np.unique([0, *depth.searchsorted(np.arange(nats, depth[-1], nats)), len(live)])
        spells = []
        for epoch, (start, stop) in enumerate(pairwise(cuts)):
            founders = np.where(born < start, points, parents)
            while ((earlier := founders[founders]) != founders).any():
                founders = earlier
            own = np.flatnonzero((born < stop) & (points >= start))
            ends = np.maximum(born[own], start), np.minimum(own + 1, stop)
            spells.append([*ends, own < stop, epoch * len(live) + founders[own]])
        self._starts, self._stops, self._dies, labels = np.concatenate(spells, axis=1)
        labels, self._families = np.unique(labels, return_inverse=True)
        # An epoch's charges sum to zero, which takes Σ share² from their expected squares.
        epochs = labels // len(live)
        exposures = np.bincount(self._families, self._stops - self._starts)
        shares = exposures / np.bincount(epochs, exposures)[epochs]
        self._freedom = (1 - np.bincount(epochs, shares**2)).clip(0.5)[epochs]

    def errors(self, terms: np.ndarray) -> tuple[float, float]:
        """The standard error of Σ terms if new points are independent, and that by family.

        The terms are the normalised weights for log Z, and weight × (x − mean) for a mean. To
        first order, a death adds its own term and shrinks all later ones by 1 / live. Each point
        is charged the effect of its own death, less its share of all the deaths that it risked.
        Those charges are uncorrelated unless a new point remembers its parent, and then their
        sums over families still are.
        """
        later = np.append(np.cumsum(terms[:0:-1])[::-1], 0.0)
        effects = np.where(self._live > 1, terms - later / (self._live - 1).clip(1), 0.0)
        risked = np.append(0.0, np.cumsum(effects / self._live))
        charges = self._dies * effects[self._stops - 1] - risked[self._stops] + risked[self._starts]
        sums = np.bincount(self._families, charges)
        return math.sqrt(np.square(effects).sum()), math.sqrt((sums**2 / self._freedom).sum())
