"""The summary and warnings of `mcmc`."""

from compstat_dist.methods.mcmc.summary.chains import chain_warnings, parameter_rows
from compstat_dist.results.table import Block
from compstat_dist.store.reader import Snapshot

PLOTS = ("trace", "rank", "autocorrelation", "pairs", "prior_posterior", "posterior", "forest")
SLOW_WARNINGS = True  # they take a millisecond or more for each element


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    return parameter_rows(snapshot, level)


def warnings(snapshot: Snapshot) -> list[str]:
    return chain_warnings(snapshot, modes="use parallel_tempering", longer="Raise draws or thin")
