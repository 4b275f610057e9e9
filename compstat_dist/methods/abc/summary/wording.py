"""The methods of approximate Bayesian computation, in words."""

import math
from collections.abc import Iterator

from compstat_dist.results.families import summary_module
from compstat_dist.results.wording import (
    counted,
    coverage_intervals,
    model_sentences,
    observed_size,
    posterior_intervals,
)
from compstat_dist.store.reader import Snapshot

_DISTANCES = {
    "euclidean": "the Euclidean distance",
    "mad": "the Euclidean distance after scaling by median absolute deviations",
    "adaptive": "the Euclidean distance after scaling by median absolute deviations, anew in each "
    "generation",
    "mahalanobis": "the Mahalanobis distance",
    "function": "a distance supplied by the analyst",
}
_ADJUSTED = "adjusted by local-linear regression"


def abc_rejection(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, made = snapshot.settings, _simulations(snapshot)
    kept = snapshot.length(f"{'unadjusted' if settings['adjust'] else 'sample'}_stats/distance")
    yield from _problem(snapshot)
    opening = "Approximate Bayesian computation (ABC) by rejection"
    if (epsilon := settings["epsilon"]) is not None:
        yield f"{opening} kept {kept:,} of {made}, those within a tolerance of {epsilon:g}."
    elif kept:
        yield f"{opening} kept the nearest {kept:,} of {made}{_reached(snapshot)}."
    else:
        yield f"{opening} has made {made}, and is to keep the nearest {settings['draws']:,}."
    yield from _results(snapshot, level)


def abc_smc(snapshot: Snapshot, level: float) -> Iterator[str]:
    particles = snapshot.length("particles/log_weight")
    generations = counted(snapshot.length("generations/epsilon"), "generation")
    yield from _problem(snapshot)
    yield (
        "Approximate Bayesian computation by sequential Monte Carlo (ABC-SMC) made "
        f"{_simulations(snapshot)}, completing {generations}{_reached(snapshot)}."
    )
    if particles:
        yield f"The final population had {counted(particles, 'weighted particle')}."
    yield from _results(snapshot, level)


def abc_coverage(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings = snapshot.settings
    kept = f"the nearest {settings['draws']:,}"
    if settings["epsilon"] is not None:
        kept = f"up to {settings['draws']:,} within a tolerance of {settings['epsilon']:g}"
    yield from _problem(snapshot)
    yield (
        "The coverage of approximate Bayesian computation (ABC) by rejection was checked on the "
        f"{snapshot.length('replicate_stats/draws'):,} of {_simulations(snapshot)} nearest to the "
        f"data. Each stood for the data in turn, and was fitted from {kept} among the others"
        f"{f', {_ADJUSTED}' * bool(settings['adjust'])}."
    )
    yield coverage_intervals(level)


def _simulations(snapshot: Snapshot) -> str:
    stored = "stored " * ("source" in snapshot.result)
    return counted(snapshot.result["simulations"], f"{stored}simulation")


def _reached(snapshot: Snapshot) -> str:
    epsilon = summary_module(snapshot).evidence_basis(snapshot)["epsilon"]
    return f", and reached a tolerance of {epsilon:.4g}" if math.isfinite(epsilon) else ""


def _problem(snapshot: Snapshot) -> Iterator[str]:
    settings = snapshot.settings
    yield observed_size(snapshot)
    yield from model_sentences(snapshot)
    compared = "Simulations were compared with the data"
    if settings["learned"]:
        compared += " through summaries learned by regression,"
    elif snapshot.result.get("summarised"):
        compared += " through summaries supplied by the analyst,"
    dimensions = snapshot.result.get("dimensions")
    space = f" in {counted(dimensions, 'dimension')}" if dimensions else ""
    yield f"{compared}{space} by {_DISTANCES[settings['distance']]}."
    if settings["pilot"]:
        fitted = "summaries were" if settings["learned"] else "distance was"
        yield f"The {fitted} fitted to a pilot of {counted(settings['pilot'], 'simulation')}."


def _results(snapshot: Snapshot, level: float) -> Iterator[str]:
    if (adjustment := snapshot.result.get("adjustment")) and (unmoved := adjustment["unmoved"]) < 1:
        part = f", except in {100 * unmoved:.2g}% of the posterior" * (unmoved > 0)
        yield f"The continuous parameters were {_ADJUSTED}{part}."
    yield posterior_intervals(level, evidence=True)
    yield "That evidence is the prior probability of a distance within the tolerance."
