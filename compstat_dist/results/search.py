"""The best point of an optimisation, for its summary and its plots."""

import math
from typing import NamedTuple

import numpy as np

from compstat_dist.store.reader import Snapshot


class Outcome(NamedTuple):
    """Under noise, `value` and `sd` are the surrogate's; without one yet, `sd` is NaN."""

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
