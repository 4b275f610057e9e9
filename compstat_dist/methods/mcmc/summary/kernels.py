"""Warnings about the kernels of a Markov chain run, from what they reported."""

from collections.abc import Iterator
from typing import Any

from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_ACCEPTANCE = 0.05, 0.8  # a random walk outside these has lost most of its efficiency
_LEAST_FIXED = 0.1  # the lower end for a proposal that the user can mend
_ENOUGH_WALKS = 100  # to judge an acceptance rate by
_DIVERGENT = 1e-3  # of the transitions
_CUT_SHORT = 0.1  # a share of the trajectories that slows the chains noticeably


def kernel_warnings(snapshot: Snapshot) -> Iterator[str]:
    for facts in snapshot.result["kernels"]:
        if "walk_acceptance" in facts and facts["walks"][0] >= _ENOUGH_WALKS:
            yield from _steps(facts)
        if "divergence" in facts:
            yield from _trajectories(facts)


def _steps(facts: dict[str, Any]) -> Iterator[str]:
    (least, _, most), (low, high) = facts["walk_acceptance"], _ACCEPTANCE
    names, kernel = listed(facts["names"]), facts["kernel"]
    if kernel == "metropolis":
        larger = "Raise warmup, and check that the data constrain every parameter with a flat prior"
        smaller = "Raise warmup, or reparametrise so that the posterior is about as wide everywhere"
    elif "scale" in kernel:
        low = _LEAST_FIXED
        larger, smaller = (
            f"{v} scale, or leave it out to have it tuned" for v in ("Raise", "Lower")
        )
    else:  # a proposal near the conditional is rightly always accepted
        high, larger, smaller = 1.0, "", "Propose nearer values, and check the proposal's log ratio"
    if least < low:
        yield (
            f"The acceptance is too low for {names}, down to {least:.1%}: the steps are too large. "
            f"{smaller}."
        )
    if most > high:
        yield f"The steps are too small for {names}, with acceptance up to {most:.1%}. {larger}."


def _trajectories(facts: dict[str, Any]) -> Iterator[str]:
    names, kernel = listed(facts["names"]), f"cs.kernels.{facts['kernel'].upper()}"
    if (rate := facts["divergence"][1]) >= _DIVERGENT:
        yield (
            f"There were divergences in {rate:.1%} of the trajectories of {names}, so a narrow "
            "part of the posterior may be missed; sample_stats.diverging marks them. Use "
            f"kernel=[{kernel}(target_accept=0.99)], or reparametrise: write a hierarchy as "
            "dependent priors, which are non-centred."
        )
    if (rate := facts["cut_short"][1]) >= _CUT_SHORT:
        yield (
            f"{rate:.0%} of the trajectories of {names} were cut short at the most steps allowed, "
            f"so the chains move slowly. Check the gradient, or raise max_depth in {kernel}."
        )
