"""Stopping once every effective size is reached and the chains agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from compstat_dist.inference.method import Tables
from compstat_dist.inference.stopping import check_lengths
from compstat_dist.models.angles import circle_of
from compstat_dist.models.joint import is_correlation
from compstat_dist.models.prior_draws import Prior
from compstat_dist.records import record
from compstat_dist.stats.convergence import R_HAT, is_unanimous, mixing

_FIRST_CHECK = 200  # draws a chain


@record
class EssVerdict:
    draws: int  # that were judged
    size: float = math.inf  # the least effective size among the quantities looked at
    holds: bool = False  # whether all of them reach the goal
    worst: str = ""  # the variable of that size, which is judged first next time


@dataclass(frozen=True)
class EffectiveGoal:
    """`cap` draws a chain, or fewer if they are worth `ess`."""

    cap: int
    ess: float | None

    def is_met(self, verdict: EssVerdict | None, draws: int) -> bool:
        if self.ess is None or verdict is None:
            return False
        timely = verdict.draws == draws and self.is_due(draws)
        return timely and verdict.holds and verdict.size >= self.ess

    def next_stop(self, draws: int) -> int:
        if self.ess is None:
            return self.cap
        return min(self.cap, next(n for n in check_lengths(_FIRST_CHECK) if n > draws))

    def is_due(self, draws: int) -> bool:
        """Whether a verdict is due. One is at the cap too, where it changes no draw."""
        return self.ess is not None and draws > 0 and self.next_stop(draws - 1) == draws

    def expected(self, verdict: EssVerdict | None, draws: int) -> int:
        """The draws that the run will take, as far as can be told."""
        if self.is_met(verdict, draws):
            return draws
        if self.ess is None or verdict is None or not verdict.size > 0:
            return self.cap
        needed = math.ceil(min(self.cap, verdict.draws * self.ess / verdict.size))
        return max(needed, self.next_stop(draws))

    def judge(
        self,
        tables: Tables,
        parameters: Iterable[Prior],
        derived: Iterable[str],
        last: EssVerdict | None,
    ) -> EssVerdict:
        """Judge the stored draws, and stop at the first quantity that falls short.

        An integer, a derived quantity or the diagonal of a correlation matrix may be constant.
        """
        assert self.ess is not None
        priors = {prior.name: prior for prior in parameters}
        names = dict.fromkeys(derived, False) | {
            n: not is_correlation(p) for n, p in priors.items()
        }
        verdict = EssVerdict(tables.length("sample_stats/lp"))
        for name in sorted(names, key=lambda name: last is None or name != last.worst):
            values = tables.read(f"posterior/{name}")
            if circle := circle_of(priors.get(name)):
                values = circle.around(values, circle.mean(np.concatenate(values)))
            for draws in np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0):
                if is_unanimous(draws) or not (names[name] or 0 < np.ptp(draws) < np.inf):
                    continue
                row = mixing(draws)
                size = float(np.minimum(row["ess_bulk"], row["ess_tail"]))
                if not (size >= self.ess and row["r_hat"] <= R_HAT):
                    return replace(verdict, size=size, worst=name)
                if size < verdict.size:
                    verdict.size, verdict.worst = size, name
        if verdict.size == math.inf:  # nothing moved
            return replace(verdict, size=math.nan)
        return replace(verdict, holds=True)
