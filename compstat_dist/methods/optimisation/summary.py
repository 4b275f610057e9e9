"""The summary and warnings of `bayes_optimize`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from compstat_dist.results.table import Row, describe_estimate, listed
from compstat_dist.results.wording import counted, joined, percent
from compstat_dist.store.reader import Snapshot

PLOTS = ("best", "evaluations")
_EDGE = 1e-4  # of a range
_LATE, _GAIN = 0.2, 0.1  # a share of the evaluations, and of the progress that they should not make


class Outcome(NamedTuple):
    """The best point. Under noise, `value` and `sd` are the surrogate's, if there is one yet."""

    evaluation: int
    point: dict[str, float]
    value: float
    noisy: bool
    confirmed: bool  # whether the noise is known, and not only inferred from scatter
    sd: float = math.nan
    noise: float = 0.0
    spread: float = math.nan  # of the surrogate's means, from the best to the worst


def sign_of(snapshot: Snapshot) -> int:
    """What turns a value into a loss, and back."""
    return 1 if snapshot.settings["direction"] == "minimize" else -1


def losses_of(snapshot: Snapshot) -> np.ndarray:
    if not snapshot.length("evaluations/value"):
        return np.empty(0)
    return sign_of(snapshot) * snapshot.read("evaluations/value")


def outcome_of(snapshot: Snapshot) -> Outcome | None:
    """None until some value is finite. Among ties, the earliest."""
    losses, sign = losses_of(snapshot), sign_of(snapshot)
    if not np.isfinite(losses).any():
        return None
    noise = float(snapshot.read("kernel/noise")[0]) if "kernel/noise" in snapshot else 0.0
    if noise:
        losses = sign * snapshot.read("surrogate/mean")
    row, known = int(np.nanargmin(losses)), bool(snapshot.result["noisy"])
    names = (bound["name"] for bound in snapshot.settings["bounds"])
    point = {name: float(snapshot.read(f"evaluations/{name}")[row]) for name in names}
    best = Outcome(row, point, float(sign * losses[row]), known or noise > 0, known)
    if not noise:
        return best
    sd, spread = snapshot.read("surrogate/sd")[row], np.nanmax(losses) - losses[row]
    return best._replace(sd=float(sd), noise=noise, spread=float(spread))


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    names = [bound["name"] for bound in snapshot.settings["bounds"]]
    if (best := outcome_of(snapshot)) is None:
        return {name: {} for name in (*names, "best")}
    exact = {} if best.noisy else {"mcse": 0.0}
    rows = {name: {"estimate": best.point[name]} | exact for name in names}
    row = describe_estimate(best.value, best.sd, level) if best.noisy else {"estimate": best.value}
    return rows | {"best": row | exact | {"evaluation": best.evaluation}}


def warnings(snapshot: Snapshot) -> list[str]:
    losses, best = losses_of(snapshot), outcome_of(snapshot)
    if best is None:
        if not np.isinf(losses).any():
            return []
        return [
            f"None of the {len(losses):,} evaluations gave a finite value, so there is no best "
            "point. Narrow the bounds to where the function is finite, or raise evaluations."
        ]
    found = list(_exhaustion(snapshot, len(losses)))
    finite = losses[np.isfinite(losses)]
    if len(finite) > 1 and finite.min() == finite.max():
        return [
            *found,
            f"The function was constant, at {best.value:g}, over all {len(finite):,} evaluations "
            "that gave a value, so the best point is arbitrary. Check that it uses theta, or move "
            "the bounds to where it varies.",
        ]
    return [*found, *_noise(best), *_haste(snapshot, losses, best), *_edges(snapshot, best)]


def _exhaustion(snapshot: Snapshot, done: int) -> Iterator[str]:
    if snapshot.result["exhausted"] and done < snapshot.settings["evaluations"]:
        yield (
            f"Every point within the bounds has been tried, so the run stopped after {done:,} of "
            f"{snapshot.settings['evaluations']:,} evaluations. If the function is noisy, give it "
            "an argument `rng` to draw from, and points will be repeated."
        )


def _noise(best: Outcome) -> Iterator[str]:
    if not best.noisy:
        return
    if np.isnan(best.sd):
        yield (
            "The function is noisy, and `best` is the luckiest single value, which flatters it. "
            "It is corrected when a run of several evaluations stops."
        )
    elif best.noise > 0.5 * best.spread:
        yield (
            f"The function's noise (sd {best.noise:.3g}) is large beside the differences between "
            "points, so the best point is uncertain. Raise evaluations, or average several "
            "repeats inside the function."
        )
    elif not best.confirmed:
        yield (
            f"The values scatter as if by noise of sd {best.noise:.3g}, so `best` is a smoothed "
            "value and not the best one seen. Raise evaluations, and a repeat will test for noise."
        )


def _haste(snapshot: Snapshot, losses: np.ndarray, best: Outcome) -> Iterator[str]:
    result = snapshot.result
    if snapshot.attributes["status"] != "complete" or result["exhausted"]:
        return
    if len(losses) <= result["design"]:
        yield (
            f"The first {result['design']:,} points are a Sobol start, so all {len(losses):,} were "
            "chosen blindly. Raise evaluations to several times that, or lower batch."
        )
        return
    late = max(1, round(_LATE * len(losses)))
    start, earlier = (x[np.isfinite(x)] for x in (losses[: result["design"]], losses[:-late]))
    if len(start) and len(earlier):
        least = np.nanmin(losses)
        gain = earlier.min() - least
        if gain > _GAIN * (np.median(start) - least) + 2 * best.noise:
            yield (
                f"The best value improved by {gain:.3g} in the last {late:,} evaluations, so the "
                "search has not settled. Raise evaluations; with a store, that extends this run."
            )


def _edges(snapshot: Snapshot, best: Outcome) -> Iterator[str]:
    edges = []
    for bound in snapshot.settings["bounds"]:
        values = np.array([bound["low"], best.point[bound["name"]], bound["high"]])
        below, above = np.diff(np.log(values) if bound["log"] else values)
        switch = bound["integer"] and bound["high"] - bound["low"] == 1
        if min(below, above) <= _EDGE * (below + above) and not switch:
            edges.append(f"{bound['name']} = {values[1]:g}")
    if edges:
        yield (
            f"The best point is on the edge of the bounds, at {listed(edges)}, so there may be a "
            "better one beyond. Widen the bounds, unless they are hard limits."
        )


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, done = snapshot.settings, snapshot.length("evaluations/value")
    ranges = [
        f"{one['name']} from {one['low']:g} to {one['high']:g}"
        + " in whole numbers" * one["integer"]
        + " on a log scale" * one["log"]
        for one in settings["bounds"]
    ]
    yield (
        f"A function was {'minimised' if sign_of(snapshot) > 0 else 'maximised'} by Bayesian "
        f"optimisation over {joined(ranges)}, in {counted(done, 'evaluation')}."
    )
    if done > (design := snapshot.result["design"]):
        yield (
            f"After a Sobol start of {design:,} points, a Gaussian process with a Matérn 5/2 "
            f"kernel chose {counted(settings['batch'], 'point')} at a time by log expected "
            "improvement."
        )
    elif done:
        yield "All belonged to the Sobol start."
    if (best := outcome_of(snapshot)) is not None and best.noise:
        yield (
            "Since the values were noisy, the result is the evaluated point with the best mean "
            f"under the Gaussian process, with that process's {percent(level)} interval."
        )
    elif best is not None:
        yield "The result is the best value that was seen."
