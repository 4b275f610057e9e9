"""The methods of a run of Markov chains, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from compstat_dist.results.wording import (
    counted,
    joined,
    model_sentences,
    observed_size,
    posterior_intervals,
    series_sentence,
)
from compstat_dist.stats.convergence import R_HAT
from compstat_dist.store.columns import width_of
from compstat_dist.store.reader import Snapshot

_KERNELS = {
    "nuts": "the no-U-turn sampler (NUTS)",
    "hmc": "Hamiltonian Monte Carlo",
    "slice": "slice sampling",
    "gibbs": "Gibbs draws supplied by the analyst",
    "metropolis": "random-walk Metropolis",
    "metropolis with a fixed scale": "random-walk Metropolis with a fixed scale",
    "metropolis with your proposal": "Metropolis–Hastings with a proposal supplied by the analyst",
}
_DIAGNOSTICS = (
    "Convergence was assessed by rank-normalised split R-hat and by bulk and tail effective sample "
    "sizes."
)


def mcmc(snapshot: Snapshot, level: float) -> Iterator[str]:
    paths = [f"log_likelihood/{name}" for name in snapshot.names("log_likelihood")]
    if terms := sum(width_of(snapshot, path) for path in paths):
        yield f"The log-likelihood had {counted(terms, 'pointwise term')}."
    yield from model_sentences(snapshot)
    yield f"The posterior was sampled by Markov chain Monte Carlo{_kernels(snapshot)}."
    yield from _lengths(snapshot, "chain")
    yield posterior_intervals(level)


def parallel_tempering(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield from model_sentences(snapshot)
    yield (
        "The posterior was sampled by non-reversible parallel tempering over "
        f"{snapshot.settings['temperatures']:,} temperatures from the prior to the posterior"
        f"{_kernels(snapshot)}."
    )
    yield from _lengths(snapshot, "independent ladder")
    if snapshot.length("ladder/log_likelihood"):
        yield "The log evidence was estimated by stepping stones, and checked by path sampling."
    yield posterior_intervals(level, evidence=True)


def pmmh(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings = snapshot.settings
    proposal = "" if settings["proposal"] == "auto" else f"{settings['proposal']} "
    yield series_sentence(snapshot)
    yield from model_sentences(snapshot)
    yield (
        "The posterior of the state-space model was sampled by particle marginal "
        f"Metropolis–Hastings, with a {proposal}filter of "
        f"{counted(settings['particles'], 'particle')} for each proposal."
    )
    yield from _lengths(snapshot, "chain")
    yield posterior_intervals(level)


def exchange(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield observed_size(snapshot)
    yield from model_sentences(snapshot)
    yield (
        "The likelihood's normalising constant was unknown, so the posterior was sampled by the "
        "exchange algorithm, with a data set simulated at each proposal"
        f"{_kernels(snapshot)}."
    )
    yield from _lengths(snapshot, "chain")
    if pairs := snapshot.result["pairs"]:
        yield (
            "The simulator was taken to be exact, and was tested against the unnormalised density "
            f"on {counted(pairs, 'pair')} of simulations."
        )
    yield posterior_intervals(level)


def _kernel(facts: Mapping[str, Any]) -> str:
    mixed = " mixed with a fitted Student-t independence proposal" * ("jump_acceptance" in facts)
    return _KERNELS.get(facts["kernel"], facts["kernel"]) + mixed


def _kernels(snapshot: Snapshot) -> str:
    """A store names them once warm-up is over."""
    moved: dict[str, dict[str, None]] = {}
    for facts in snapshot.result["kernels"]:
        moved.setdefault(_kernel(facts), {}).update(dict.fromkeys(facts["names"]))
    if len(moved) < 2:
        return "".join(f", using {kernel}" for kernel in moved)
    each = (f"{kernel} for {joined(list(names), 3)}" for kernel, names in moved.items())
    return f", using {'; '.join(each)}"


def _lengths(snapshot: Snapshot, noun: str) -> Iterator[str]:
    settings, draws = snapshot.settings, snapshot.length("sample_stats/lp")
    count, warmup, thin = settings["chains"], snapshot.result["warmup"], settings.get("thin", 1)
    each = f"Each of {counted(count, noun)}" if count > 1 else f"One {noun}"
    if not draws:
        yield f"{each} has yet to give a draw after warm-up."
        return
    yield (
        f"{each} made {counted(warmup, 'warm-up iteration') if warmup else 'no warm-up'} and then "
        f"kept {counted(draws, 'draw')}{f', one in every {thin:,} iterations' * (thin > 1)}"
        f"{f' ({count * draws:,} in all)' * (count > 1)}."
    )
    if snapshot.result.get("inherited_tuning"):
        yield "The chains started from the draws of an earlier run, and were tuned to those."
    if settings["ess"]:
        yield (
            f"Sampling was set to stop once every effective sample size reached "
            f"{settings['ess']:g} with R-hat at most {R_HAT}, or at {settings['draws']:,} draws."
        )
    yield _DIAGNOSTICS
