"""Stopping once every effective size is reached and the chains agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from compstat_dist.methods.protocol import State, Tables
from compstat_dist.methods.stopping import check_lengths
from compstat_dist.stats.convergence import R_HAT, is_unanimous, mixing

_FIRST_CHECK = 200  # draws a chain


@dataclass(frozen=True)
class EffectiveGoal:
    """`cap` draws a chain, or fewer if they are worth `ess`.

    A *verdict* has the `draws` that were judged, the least effective `size` among the quantities
    looked at, whether it `holds` for all of them, and the variable that was `worst`.
    """

    cap: int
    ess: float | None

    def is_met(self, verdict: State | None, draws: int) -> bool:
        if self.ess is None or verdict is None:
            return False
        timely = verdict["draws"] == draws and self.is_due(draws)
        return timely and verdict["holds"] and verdict["size"] >= self.ess

    def next_stop(self, draws: int) -> int:
        if self.ess is None:
            return self.cap
        return min(self.cap, next(n for n in check_lengths(_FIRST_CHECK) if n > draws))

    def is_due(self, draws: int) -> bool:
        """At the cap too, where the verdict changes no draw."""
        return self.ess is not None and draws > 0 and self.next_stop(draws - 1) == draws

    def expected(self, verdict: State | None, draws: int) -> int:
        """The draws that the run will take, as far as can be told."""
        if self.is_met(verdict, draws):
            return draws
        if self.ess is None or verdict is None or not verdict["size"] > 0:
            return self.cap
        needed = math.ceil(min(self.cap, verdict["draws"] * self.ess / verdict["size"]))
        return max(needed, self.next_stop(draws))

    def judge(
        self, tables: Tables, parameters: Iterable[str], derived: Iterable[str], last: State | None
    ) -> State:
        """It ends at the first that falls short. An integer or a derived one may be constant."""
        assert self.ess is not None
        names = {**dict.fromkeys(derived, False), **dict.fromkeys(parameters, True)}
        verdict: State = {"draws": tables.length("sample_stats/lp"), "size": math.inf}
        for name in sorted(names, key=lambda name: last is None or name != last["worst"]):
            values = tables.read(f"posterior/{name}")
            for draws in np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0):
                if is_unanimous(draws) or not (names[name] or 0 < np.ptp(draws) < np.inf):
                    continue
                row = mixing(draws)
                size = float(np.minimum(row["ess_bulk"], row["ess_tail"]))
                if not (size >= self.ess and row["r_hat"] <= R_HAT):
                    return verdict | {"size": size, "holds": False, "worst": name}
                if size < verdict["size"]:
                    verdict |= {"size": size, "worst": name}
        if verdict["size"] == math.inf:  # nothing moved
            return verdict | {"size": math.nan, "holds": False, "worst": ""}
        return verdict | {"holds": True}
