"""The summary and warnings of `mcmc`."""

from compstat_dist.methods.mcmc.summary import wording
from compstat_dist.methods.mcmc.summary.chains import CHAIN_PLOTS, chain_warnings, parameter_rows
from compstat_dist.store.reader import Snapshot

PLOTS = ("trace", *CHAIN_PLOTS)
methods_text = wording.mcmc
SLOW_WARNINGS = True  # they take up to a millisecond for each element


summary = parameter_rows


def warnings(snapshot: Snapshot) -> list[str]:
    return chain_warnings(snapshot, modes="use parallel_tempering", longer="Raise draws or thin")
