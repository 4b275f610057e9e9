"""The summary and warnings of `abc_rejection`."""

import math
from typing import Any

from compstat_dist.methods.abc.summary import wording
from compstat_dist.methods.abc.summary.samplers import abc_warnings, basis_of, with_adjustment_error
from compstat_dist.results.elements import independent_draws
from compstat_dist.results.extremes import rejection_warnings
from compstat_dist.results.table import Block, describe_estimate
from compstat_dist.stats.ties import distance_slack
from compstat_dist.store.reader import Snapshot

PLOTS = ("posterior", "prior_posterior", "distance", "pairs", "forest", "predictive")
methods_text = wording.abc_rejection


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    within, epsilon = _acceptance(snapshot)
    evidence = {}
    if within:
        rate = within / _calls(snapshot)
        error = math.sqrt((1 - rate) / within)  # the binomial error of log(rate)
        evidence = describe_estimate(math.log(rate), error, level) | {"epsilon": epsilon}
    draws = with_adjustment_error(snapshot, independent_draws(snapshot, level))
    return [*draws, Block(["log_evidence"], evidence)]


def evidence_basis(snapshot: Snapshot) -> dict[str, Any]:
    return basis_of(snapshot, _acceptance(snapshot)[1])


def _calls(snapshot: Snapshot) -> int:
    return snapshot.result["simulations"] + snapshot.result["lost"]


def _distances(snapshot: Snapshot) -> str:
    return f"{'unadjusted' if snapshot.settings['adjust'] else 'sample'}_stats/distance"


def _acceptance(snapshot: Snapshot) -> tuple[int, float]:
    """How many simulations lie within the tolerance, and that tolerance."""
    if snapshot.settings["epsilon"] is not None:
        return snapshot.result["within"], snapshot.settings["epsilon"]
    if not snapshot.length(_distances(snapshot)):
        return 0, math.nan
    epsilon = float(max(chunk.max() for chunk in snapshot.scan(_distances(snapshot))))
    reach = epsilon + distance_slack(epsilon, snapshot.result["size"])
    candidates = snapshot.scan("candidate_stats/distance")
    return sum(int((chunk <= reach).sum()) for chunk in candidates), epsilon


def warnings(snapshot: Snapshot) -> list[str]:
    result, wanted = snapshot.result, snapshot.settings["draws"]
    simulations, kept = result["simulations"], snapshot.length(_distances(snapshot))
    within, epsilon = _acceptance(snapshot)
    found = []
    if result.get("capped"):
        nearest = math.inf if result["nearest"] is None else result["nearest"]
        stored = result.get("source", {}).get("rows") == simulations
        found.append(
            f"The run stopped at {'the end of the stored' if stored else 'its cap of'} "
            f"{simulations:,} simulations with {kept:,} of {wanted:,} draws within "
            f"epsilon={epsilon:g}; the nearest distance was {nearest:.4g}. Raise epsilon or "
            f"{'simulate more' if stored else 'simulations'}, or leave epsilon out to keep the "
            "nearest draws."
        )
    elif snapshot.attributes["status"] == "complete" and kept < wanted:
        found.append(
            f"Only {kept:,} simulations succeeded, fewer than the {wanted:,} draws wanted."
        )
    found += rejection_warnings(snapshot, kept)
    share = within / max(1, _calls(snapshot))
    return found + abc_warnings(snapshot, _distances(snapshot), epsilon, share)
