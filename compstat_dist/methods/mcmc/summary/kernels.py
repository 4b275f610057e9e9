"""Warnings about the kernels of a Markov chain run, from what they reported."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from compstat_dist.results.table import listed
from compstat_dist.stats.convergence import bfmi
from compstat_dist.store.reader import Snapshot

_ACCEPTANCE = 0.05, 0.8  # a random walk outside these has lost most of its efficiency
_LEAST_FIXED = 0.1  # the lower end for a proposal that the user can mend
_ENOUGH_WALKS = 100  # to judge an acceptance rate by
_DIVERGENT = 1e-3  # of the transitions
_CUT_SHORT = 0.1  # a share of the trajectories that slows the chains noticeably
_LEAST_BFMI = 0.3  # as Betancourt (2016) advises
_ENOUGH_ENERGIES = 100  # in a chain; with fewer, noise alone takes sound chains below that
_MOST_ENERGIES = 2**20  # over all chains; of a longer run the last are read, as they must adjoin
_NON_CENTRED = (
    "make a hierarchy non-centred, as x = mu + sigma * z with a standard normal z (in a cs.Model, "
    "dependent priors do that)"
)


def kernel_warnings(snapshot: Snapshot) -> Iterator[str]:
    for facts in snapshot.result["kernels"]:
        if "walk_acceptance" in facts and facts["walks"][0] >= _ENOUGH_WALKS:
            yield from _steps(facts)
        if "divergence" in facts:
            yield from _trajectories(facts)
    yield from _energy(snapshot)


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
            f"kernel=[{kernel}(target_accept=0.99)], or reparametrise: {_NON_CENTRED}."
        )
    if (rate := facts.get("undefined", [0, 0])[1]) >= _DIVERGENT:
        yield (
            f"In {rate:.1%} of the trajectories the model rejected a point or gave NaN, so the "
            "posterior is cut off there. If that is not meant, look for a missing constraint or a "
            "solver that gives up."
        )
    if (rate := facts["cut_short"][1]) >= _CUT_SHORT:
        yield (
            f"{rate:.0%} of the trajectories of {names} were cut short at the most steps allowed, "
            f"so the chains move slowly. Check the gradient, or raise max_depth in {kernel}."
        )


def _energy(snapshot: Snapshot) -> Iterator[str]:
    """Other kernels and swaps also change the energy, so this is only for a lone Hamiltonian one.

    Thinning raises E-BFMI, so it can hide a low value but cannot cause one.
    """
    path, kernels = "sample_stats/energy", snapshot.result["kernels"]
    if snapshot.attributes["method"] != "mcmc" or len(kernels) != 1 or path not in snapshot:
        return
    chains, draws = snapshot.specs[path].shape
    start = max(0, draws - max(_MOST_ENERGIES // chains, _ENOUGH_ENERGIES))
    energy = snapshot.rows(path, start, draws)
    fractions = bfmi(energy[np.isfinite(energy).sum(axis=1) >= _ENOUGH_ENERGIES])
    if len(low := fractions[fractions < _LEAST_BFMI]):
        yield (
            f"E-BFMI is below {_LEAST_BFMI} in {len(low)} of {chains} chains (down to "
            f"{low.min():.2g}): the energy changes too little between trajectories, so the tails "
            f"of the posterior may be missed. Reparametrise: {_NON_CENTRED}, or use priors with "
            "lighter tails."
        )
