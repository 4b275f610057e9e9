"""The summary and warnings of `rejection_sample`."""

import math

from compstat_dist.methods.integration.summary import wording
from compstat_dist.results.elements import independent_draws
from compstat_dist.results.extremes import rejection_warnings
from compstat_dist.results.table import Block, Row, blocks_of, describe_estimate
from compstat_dist.store.reader import Snapshot

PLOTS = ("posterior", "pairs", "forest")
methods_text = wording.rejection_sample


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    rows: dict[str, Row] = {"acceptance_rate": {}, "log_evidence": {}}
    if accepted := snapshot.result["accepted"]:
        rate = accepted / snapshot.result["proposals"]
        error = math.sqrt((1 - rate) / accepted)  # the binomial error of log(rate)
        row = describe_estimate(rate, rate * error, level)
        rows["acceptance_rate"] = row | {
            "lower": max(row["lower"], 0),
            "upper": min(row["upper"], 1),
        }
        log_evidence = snapshot.settings["log_bound"] + math.log(rate)
        rows["log_evidence"] = describe_estimate(log_evidence, error, level)
    return (independent_draws(snapshot, level) or [Block(["x"], {})]) + blocks_of(rows)


def warnings(snapshot: Snapshot) -> list[str]:
    result, settings = snapshot.result, snapshot.settings
    found = []
    if result["capped"]:
        largest = -math.inf if result["largest"] is None else result["largest"]
        found.append(
            f"The run stopped at its cap of {result['proposals']:,} proposals with "
            f"{result['accepted']:,} of {settings['draws']:,} draws. The largest log ratio seen "
            f"was {largest:.6g}, against log_bound={settings['log_bound']:.6g}. Use a tighter "
            "bound or a closer proposal, or raise proposals."
        )
    if result["edge"]:
        found.append(
            f"The density is far from zero at x = {result['edge']}, which the proposal cannot "
            "reach, so the draws are from a truncated density. Use a wider proposal, or, if that "
            "is meant, return -inf outside its support."
        )
    return found + rejection_warnings(snapshot, result["accepted"])
