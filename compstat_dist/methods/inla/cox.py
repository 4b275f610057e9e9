"""Proportional hazards, with a baseline hazard that is constant within intervals of time.

The time of a row is cut into its stretches in those intervals, and each stretch is a further row
of the design (Holford, 1980; Martino, Akerkar and Rue, 2011). The log baseline hazard is the
model's last effect.
"""

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.families.base import Responses
from compstat_dist.methods.inla.families.survival import PiecewiseExponential
from compstat_dist.methods.inla.likelihood import Likelihood

BASELINE = "baseline"  # the name of that effect
_MOST_INTERVALS, _FEWEST_EVENTS = 20, 5  # the latter in an interval, unless there are only two


class CoxLikelihood(Likelihood):
    """The intervals begin at `starts`, hold equally many events, and include their upper ends.

    `stretches` has the time that each observed row spent in each, and `last` the one it ended in.
    """

    def __init__(self, data: Responses) -> None:
        super().__init__(PiecewiseExponential, data, [])
        times, event = self.fitted.y, self.fitted.event
        count = int(np.clip(event.sum() // _FEWEST_EVENTS, 2, _MOST_INTERVALS))
        cuts = np.quantile(times[event], np.arange(1, count) / count, method="inverted_cdf")
        cuts = np.unique(cuts[cuts < times.max()])
        self.starts = np.concatenate([[0], cuts if len(cuts) else [times.max() / 2]])
        self.stretches = (times[:, None] - self.starts).clip(0, _lengths(self.starts))
        self.last = np.searchsorted(self.starts, times) - 1

        self.owners, self._intervals = owners, intervals = np.nonzero(self.stretches)
        ends = event[owners] & (intervals == self.last[owners])
        self.fitted = Responses(self.stretches[owners, intervals], np.ones(len(owners)), ends)
        self.seen, self.length = slice(self.length, None), self.length + len(owners)

    def extended(self, design: sparse.csr_array) -> sparse.csr_array:
        nodes = design.shape[1] - len(self.starts) + self._intervals
        baseline = sparse.eye_array(design.shape[1], format="csr")[nodes]
        return sparse.vstack([design, design[self.observed[self.owners]] + baseline], format="csr")


def _lengths(starts: np.ndarray) -> np.ndarray:
    return np.diff(starts, append=np.inf)


class SurvivalCurves:
    """Those of the predictors `eta`. The last interval's hazard goes on for ever."""

    def __init__(self, starts: np.ndarray, log_baseline: np.ndarray) -> None:
        self.starts, self.rates = starts, np.exp(log_baseline)
        self.cumulative = np.concatenate([[0], (self.rates[:-1] * np.diff(starts)).cumsum()])

    def mean(self, eta: np.ndarray) -> np.ndarray:
        risk = np.exp(eta)[:, None]
        within = -np.expm1(-risk * self.rates * _lengths(self.starts)) / (risk * self.rates)
        return (np.exp(-risk * self.cumulative) * within).sum(axis=1)

    def sample(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        reached = rng.exponential(np.exp(-eta))  # the baseline's cumulative hazard at the event
        k = np.searchsorted(self.cumulative, reached, "right") - 1
        return self.starts[k] + (reached - self.cumulative[k]) / self.rates[k]
