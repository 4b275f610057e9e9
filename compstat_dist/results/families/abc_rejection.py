"""The summary and warnings of `abc_rejection`."""

import math

from compstat_dist.results.table import Row, describe_draws, describe_estimate, posterior_elements
from compstat_dist.stats.ties import distance_slack
from compstat_dist.store.reader import Snapshot

_FEW_DRAWS = 100
_LOOSE = 0.5  # with more than this share accepted, the data have hardly been used


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    rows = {}
    for label, draws in posterior_elements(snapshot):
        rows[label] = row = describe_draws(draws, level)
        if row:
            row["mcse"] = row["sd"] / math.sqrt(draws.size)
    within, epsilon = _acceptance(snapshot)
    rows["log_evidence"] = {}
    if within:
        rate = within / snapshot.result["simulations"]
        error = math.sqrt((1 - rate) / within)  # the binomial error of log(rate)
        rows["log_evidence"] = describe_estimate(math.log(rate), error, level) | {
            "epsilon": epsilon
        }
    return rows


def _acceptance(snapshot: Snapshot) -> tuple[int, float]:
    """How many simulations lie within the tolerance, and that tolerance."""
    if snapshot.settings["epsilon"] is not None:
        return snapshot.result["within"], snapshot.settings["epsilon"]
    if not snapshot.length("sample_stats/distance"):
        return 0, math.nan
    epsilon = float(max(chunk.max() for chunk in snapshot.scan("sample_stats/distance")))
    reach = epsilon + distance_slack(epsilon, snapshot.result["size"])
    candidates = snapshot.scan("candidate_stats/distance")
    return sum(int((chunk <= reach).sum()) for chunk in candidates), epsilon


def warnings(snapshot: Snapshot) -> list[str]:
    result, wanted = snapshot.result, snapshot.settings["draws"]
    simulations, kept = result["simulations"], snapshot.length("sample_stats/distance")
    within, epsilon = _acceptance(snapshot)
    found = []
    if result.get("capped"):
        nearest = math.inf if result["nearest"] is None else result["nearest"]
        found.append(
            f"The run stopped at its cap of {simulations:,} simulations with {kept:,} of "
            f"{wanted:,} draws within epsilon={epsilon:g}; the nearest distance was {nearest:.4g}. "
            "Raise epsilon or simulations, or leave epsilon out to keep the nearest draws."
        )
    elif snapshot.attributes["status"] == "complete" and kept < wanted:
        found.append(
            f"Only {kept:,} simulations succeeded, fewer than the {wanted:,} draws wanted."
        )
    if 0 < kept < _FEW_DRAWS:
        found.append(f"Only {kept} draws were kept, so the intervals are rough. Ask for more.")
    if kept and within > _LOOSE * simulations:
        found.append(
            f"{within / simulations:.0%} of the simulations are within epsilon={epsilon:g}, so "
            "the posterior is close to the prior. Lower epsilon, or keep a smaller share."
        )
    return found
