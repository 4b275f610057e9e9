"""The summary and warnings of `smc`."""

from compstat_dist.methods.smc.summary import wording
from compstat_dist.methods.smc.summary.population import smc_warnings, summary
from compstat_dist.store.reader import Snapshot

__all__ = ["PLOTS", "summary", "warnings"]
PLOTS = ("posterior", "generations", "pairs", "prior_posterior", "forest")
methods_text = wording.smc


def warnings(snapshot: Snapshot) -> list[str]:
    mend = "Raise draws, give the model a gradient, or reparametrise to straighten the posterior"
    return list(smc_warnings(snapshot, mend))
