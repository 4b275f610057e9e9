"""The methods of sequential Monte Carlo, in words."""

from collections.abc import Iterator

from compstat_dist.results.wording import (
    counted,
    model_sentences,
    posterior_intervals,
    series_sentence,
)
from compstat_dist.store.reader import Snapshot


def smc(snapshot: Snapshot, level: float) -> Iterator[str]:
    yield from model_sentences(snapshot)
    yield (
        "The posterior and the evidence were computed by waste-free sequential Monte Carlo with "
        f"adaptive tempering, using {_population(snapshot, 'particle')}."
    )
    yield from _generations(snapshot, level)


def smc2(snapshot: Snapshot, level: float) -> Iterator[str]:
    first, grown = snapshot.settings["particles"], ""
    if snapshot.length("generations/particles"):
        last = int(snapshot.read("generations/particles")[-1])
        grown = f" at first and {last:,} at last" * (last != first)
    yield series_sentence(snapshot)
    yield from model_sentences(snapshot)
    yield (
        "The posterior and the evidence of the state-space model were computed by SMC², using "
        f"{_population(snapshot, 'parameter particle')}, each with a filter of "
        f"{counted(first, 'state particle')}{grown}."
    )
    yield from _generations(snapshot, level)


def _population(snapshot: Snapshot, noun: str) -> str:
    """`draws` is rounded up to whole chains."""
    if count := snapshot.length("particles/log_weight"):
        return counted(count, noun)
    return f"at least {counted(snapshot.settings['draws'], noun)}"


def _generations(snapshot: Snapshot, level: float) -> Iterator[str]:
    if not snapshot.length("particles/log_weight"):
        yield "The particles have not reached the posterior, so there are no estimates."
        return
    generations = counted(snapshot.length("generations/beta") - 1, "generation")
    yield (
        f"The run took {generations} beyond the prior, each made by "
        f"{counted(snapshot.result['chains'], 'Markov chain')} from resampled particles."
    )
    yield posterior_intervals(level, evidence=True)
