"""The summary and warnings of `pmmh`."""

from collections.abc import Iterator

from compstat_dist.methods.mcmc.summary import wording
from compstat_dist.methods.mcmc.summary.chains import CHAIN_PLOTS, chain_warnings, parameter_rows
from compstat_dist.results.series import gap_warnings
from compstat_dist.store.reader import Snapshot

PLOTS = ("trace", *CHAIN_PLOTS, "smoothed")
methods_text = wording.pmmh
SLOW_WARNINGS = True  # they take up to a millisecond for each element
_NOISY = 1.7  # sd of the log-likelihood; the best is 1 to 1.7 (Doucet and others, 2015)
_LOST = 0.5  # a share of filters without weight that wastes most proposals
_STICKY = 0.02  # an acceptance well below the 7% that is best under noise


summary = parameter_rows


def warnings(snapshot: Snapshot) -> list[str]:
    chains = chain_warnings(snapshot, modes="use smc2", longer="Raise draws")
    chains = [sentence.replace("log_likelihood", "the state space") for sentence in chains]
    return [*_noise(snapshot), *chains, *gap_warnings(snapshot)]


def _noise(snapshot: Snapshot) -> Iterator[str]:
    result, particles = snapshot.result, snapshot.settings["particles"]
    if (sd := result.get("log_likelihood_sd", 0)) > _NOISY:
        yield (
            f"With {particles:,} particles the log-likelihood's estimate has an sd of {sd:.3g}, so "
            "the chains stick and their errors may be understated. Raise particles to about "
            f"{result['advised_particles']:,}, for an sd of 1."
        )
    elif (lost := result.get("lost_share", 0)) > _LOST:
        yield (
            f"Even in the posterior, {lost:.0%} of the filters end with every weight zero, so most "
            "proposals are wasted. Raise particles, or use a guided proposal."
        )
    elif (
        "log_likelihood_sd" in result and (rate := result["kernels"][0]["acceptance"][0]) < _STICKY
    ):
        yield (
            f"A chain accepted only {rate:.1%} of its proposals, although there are particles "
            "enough. Raise warmup, or start nearer the posterior with initial."
        )
