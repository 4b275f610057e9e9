"""What the results of the ABC samplers share."""

import math
from collections.abc import Iterator
from typing import Any

from compstat_dist.results.table import Block, listed
from compstat_dist.store.reader import Snapshot

_LOOSE = 0.5  # with more than this share accepted, the data have hardly been used
_EMPTY = 20  # draws that should be nearer than the nearest, for its distance to be suspect
_MISFIT, _CHANCE = 0.1, 0.01  # a Kolmogorov–Smirnov distance that matters, and its p-value
_HELD_BACK = 0.02  # a share that could move the end of a 95% interval


def with_adjustment_error(snapshot: Snapshot, blocks: list[Block]) -> list[Block]:
    """The rows, their `mcse` raised by the error of the fitted slopes."""
    if facts := snapshot.result.get("adjustment"):
        for _, columns in blocks:
            columns["mcse"] = columns.get("mcse", math.nan) * facts["inflation"]
    return blocks


def basis_of(snapshot: Snapshot, epsilon: float) -> dict[str, Any]:
    """What must agree between runs for their evidences to be of one event."""
    return snapshot.result["basis"] | {"epsilon": float(f"{epsilon:.9g}")}


def abc_warnings(snapshot: Snapshot, distances: str, epsilon: float, share: float) -> list[str]:
    """`distances` is the path of the kept draws', and `share` the prior's within `epsilon`."""
    found = []
    if snapshot.length(distances) and share > _LOOSE:
        found.append(
            f"{min(share, 1):.0%} of the prior's simulations are within epsilon={epsilon:g}, so "
            "the posterior is close to the prior. Lower epsilon, or raise simulations."
        )
    if untold := snapshot.result.get("untold"):
        found.append(
            f"The learned summaries say next to nothing about {listed(untold)}, so its "
            "posterior may be wider than the data allow. Learn from features of your own, with "
            'summaries=[function, "learned"], or raise pilot.'
        )
    if unmatched := snapshot.result.get("unmatched"):
        found.append(
            f"In {unmatched:,} kept simulations the rows' labels could not be matched with those "
            "of the first, so they are stored by position. The draws are not affected."
        )
    return [
        *found,
        *_misfit(snapshot, distances, epsilon),
        *_source(snapshot),
        *_adjustment(snapshot),
    ]


def _misfit(snapshot: Snapshot, distances: str, epsilon: float) -> Iterator[str]:
    result, count = snapshot.result, snapshot.length(distances)
    mend = "The model or its prior may not be able to give such data; check both, and the units."
    if outside := result["outside"]:
        others = outside["count"] - len(outside["examples"])
        yield (
            "The observed summaries lie outside everything simulated: "
            f"{', and '.join(outside['examples'])} all {result['simulations']:,} simulations"
            f"{f' (and {others} more)' if others else ''}. {mend}"
        )
    elif count and result["dimensions"] and 0 < epsilon < math.inf:
        # Of draws spread evenly over a ball, a share r^k lies within r of its radius.
        nearest = min(chunk.min() for chunk in snapshot.scan(distances))
        if count * (nearest / epsilon) ** result["dimensions"] > _EMPTY:
            yield (
                "The observed summaries seem to lie outside everything simulated: all "
                f"{count:,} draws have distances between {nearest:.4g} and {epsilon:.4g}, and "
                f"none is nearer. {mend}"
            )


def _source(snapshot: Snapshot) -> Iterator[str]:
    if not (source := snapshot.result.get("source")):
        return
    if lost := snapshot.result["lost"]:
        yield (
            f"{lost:,} of the calls behind the stored simulations failed. They count as "
            "rejections, so the result is conditional on success."
        )
    if source["given"] != "prior":
        yield (
            f"The stored simulations took their parameters from the given {source['given']}, which "
            "so stands in for the prior. For the model's own, simulate without given."
        )
    if snapshot.settings["adjust"] and source["support"] != "bounds":
        yield (
            "Stored simulations know the bounds of the prior, but not its constraint or dependent "
            "supports, which adjusted draws may break. Give the model itself to keep them."
        )
    if snapshot.settings["adjust"] and source["others"]:
        yield (
            f"The adjusted draws lack {listed(source['others'])}, which stored simulations cannot "
            "derive anew. Compute them from the posterior, or give the model itself."
        )


def _adjustment(snapshot: Snapshot) -> Iterator[str]:
    facts = snapshot.result.get("adjustment")
    if facts is None:
        if snapshot.length("unadjusted_stats/distance"):
            yield "Draws are adjusted when the run ends; until then, see the group `unadjusted`."
        return
    if facts["unmoved"]:
        yield (
            f"{facts['unmoved']:.1%} of the posterior was not adjusted, as its mode has too few "
            "draws for a regression on these summaries. Raise draws, or use fewer summaries."
        )
    if facts["misfit"] > _MISFIT and facts["pvalue"] < _CHANCE:
        yield (
            f"After adjustment, near and far simulations still disagree about {facts['worst']} "
            f"(Kolmogorov–Smirnov distance {facts['misfit']:.2f}): the relation is not linear over "
            "this tolerance, or modes run into each other. Lower the tolerance."
        )
    if facts["held_back"] > _HELD_BACK:
        yield (
            f"{facts['held_back']:.0%} of the draws were moved only part of the way, to stay in "
            "the prior's support, so the posterior is doubtful near its edge. Lower the tolerance."
        )
    if facts["discrete"]:
        yield (
            f"Discrete parameters are not adjusted, so {listed(facts['discrete'])} still has the "
            "error of the tolerance. Compare with a run at a lower one."
        )
