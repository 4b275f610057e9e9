"""The summary and warnings of `nested_sampling`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.nested.shells import (
    Families,
    insertion_pvalue,
    insertion_scores,
    log_share,
)
from compstat_dist.results.extremes import extreme_warnings
from compstat_dist.results.particles import particle_rows
from compstat_dist.results.table import Row, describe_estimate
from compstat_dist.results.wording import counted, model_sentences, posterior_intervals
from compstat_dist.stats.weights import normalise
from compstat_dist.store.reader import Snapshot

PLOTS = ("posterior", "prior_posterior", "pairs", "forest")
_STICKY = 0.4  # a correlation between the ends of a round's chains
_STICKY_ROUNDS = 4  # since one or two are soon forgotten
_INFLATION = 1.5  # of the error by families, over that of independent points
_ROUGH = 1.0  # an error of log_evidence
_POINTS_A_COORDINATE = 25  # live ones, for a proposal to be fitted well
_FEW_FOUND = 100  # among which a mode with a few percent of the mass may be absent
_UNEVEN = 0.005  # a p-value of the insertion ranks


def _families(snapshot: Snapshot) -> Families:
    names = "live", "born", "number", "parent"
    return Families(*(snapshot.read(f"particle_stats/{name}") for name in names))


def _evidence_errors(
    snapshot: Snapshot, families: Families, weights: np.ndarray
) -> tuple[float, float]:
    """If new points were independent, and as it is."""
    _, variance = log_share(snapshot.result["found"], snapshot.result["draws"])
    alone, related = families.errors(weights)
    return math.sqrt(variance + alone**2), math.sqrt(variance + max(alone, related) ** 2)


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    """An unfinished run has not seen the top of the likelihood, and so has no estimates."""
    result = snapshot.result
    if not result["stop"]:
        return {"log_evidence": {}}
    families = _families(snapshot)
    weights, log_evidence = normalise(snapshot.read("particles/log_weight"))

    def errors(values: np.ndarray, row: Row) -> Row:
        if not 0 < row["sd"] < math.inf:
            return {}
        terms = weights * np.where(weights > 0, values - row["estimate"], 0) / row["sd"]
        return {"mcse": row["sd"] * max(families.errors(terms))}

    rows = particle_rows(snapshot, level, errors=errors)
    levels = snapshot.read("particle_stats/log_likelihood")
    information = max(0.0, float((weights * (levels - log_evidence)).sum()))
    evidence = describe_estimate(
        log_evidence, _evidence_errors(snapshot, families, weights)[1], level
    )
    return rows | {
        "log_evidence": evidence | {"information": information, "calls": result["calls"]}
    }


def warnings(snapshot: Snapshot) -> list[str]:
    result = snapshot.result
    if result["stop"]:
        draws = snapshot.length(f"posterior/{result['parameters'][0]}")
        extremes = extreme_warnings(snapshot, draws, "Raise live_points")
        return [*_start(snapshot), *_chains(snapshot), *extremes]
    if result["log_evidence"] is None:
        return []
    return [
        "Nested sampling reaches the posterior last, so there are no estimates yet. The points so "
        f"far put log_evidence above about {result['log_evidence']:.6g}."
    ]


def _start(snapshot: Snapshot) -> Iterator[str]:
    result, live_points = snapshot.result, snapshot.settings["live_points"]
    if result["stop"] == "flat":
        yield (
            f"The likelihood had one value at all {result['found']:,} draws from the prior where "
            "it was positive. If it is higher in some small region, that was missed: narrow the "
            "prior, or raise live_points."
        )
    if result["found"] < min(_FEW_FOUND, live_points):
        yield (
            f"Only {result['found']} of {result['draws']:,} draws from the prior had a positive "
            "likelihood, so a mode may be missed. Narrow the prior to where the data are possible, "
            "or raise live_points."
        )
    if live_points < (least := _POINTS_A_COORDINATE * result["coordinates"]):
        yield (
            f"{live_points} live points are too few to outline {result['coordinates']} dimensions, "
            f"so the errors may be understated. Raise live_points to {least} or more."
        )


def _insertion_pvalue(snapshot: Snapshot) -> float:
    names = "log_likelihood", "born", "parent"
    return insertion_pvalue(
        insertion_scores(*(snapshot.read(f"particle_stats/{n}") for n in names))
    )


def _chains(snapshot: Snapshot) -> Iterator[str]:
    weights, _ = normalise(snapshot.read("particles/log_weight"))
    alone, error = _evidence_errors(snapshot, _families(snapshot), weights)
    if snapshot.length("rounds/steps"):
        steps, correlation = (snapshot.read(f"rounds/{name}") for name in ("steps", "correlation"))
        sticky = correlation > _STICKY
        mend = f"Raise live_points, or set steps to {4 * int(np.quantile(steps, 0.9))} or more"
        if sticky.sum() >= min(max(_STICKY_ROUNDS, len(steps) / 10), len(steps) / 2):
            yield (
                f"In {sticky.sum()} of {len(steps)} rounds the new points stayed close to their "
                f"parents (a correlation of up to {correlation.max():.2f}), so the errors may be "
                f"understated and modes wrongly weighted. {mend}. A likelihood that is random "
                "does this too."
            )
        elif (pvalue := _insertion_pvalue(snapshot)) < _UNEVEN:
            yield (
                "The new points' ranks among the live ones are not uniform (insertion-rank test, "
                f"p = {pvalue:.1g}), so the chains did not mix, and log_evidence and the posterior "
                f"may be off by more than their errors. {mend}."
            )
        elif error > _INFLATION * alone > 1e-9:
            yield (
                f"Related points fared so alike that the error of log_evidence is "
                f"{error / alone:.1f} times that of independent ones, and is itself uncertain. "
                f"{mend}."
            )
    if error > _ROUGH:
        wanted = snapshot.settings["live_points"] * math.ceil(4 * error**2)
        yield (
            f"The error of log_evidence is {error:.1f}, too large to tell close models apart. For "
            f"an error of 0.5, raise live_points to {wanted:,}."
        )


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, result = snapshot.settings, snapshot.result
    chains = (
        "of adaptive length"
        if settings["steps"] is None
        else f"of {counted(settings['steps'], 'step')}"
    )
    yield from model_sentences(snapshot)
    yield (
        "The posterior and the evidence were computed by nested sampling, with "
        f"{settings['live_points']:,} live points that were replaced by Markov chains {chains}, in "
        f"{counted(result['calls'], 'evaluation')} of the likelihood."
    )
    if result["stop"] == "dlogz":
        yield (
            "The run ended once the remaining prior mass, at the best likelihood found, would add "
            f"less than {settings['dlogz']:g} to the log evidence."
        )
    if result["stop"]:
        yield posterior_intervals(level, evidence=True)
