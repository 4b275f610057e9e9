"""What nested sampling stores of its dead points, and the evidence that they add up to."""

import numpy as np

from compstat_dist.methods.mcmc.sampler import DRAW_DIMS
from compstat_dist.methods.protocol import State, Tables
from compstat_dist.methods.simulation.groups import take
from compstat_dist.models.space import Space
from compstat_dist.stats.ancestors import resample
from compstat_dist.stats.shells import log_shells
from compstat_dist.stats.weights import effective_size, normalise


def remaining(state: State) -> float:
    """What log Z would gain if all the prior mass that is left had the best likelihood so far."""
    most = state["live"]["log_likelihood"].max() + state["log_volume"]
    return float(np.logaddexp(0.0, most - state["log_evidence"]))


def bury(state: State, count: int, space: Space, tables: Tables) -> State:
    """Store the first `count` of the live points, which are in order of likelihood."""
    dead, live = take(state["live"], slice(count)), take(state["live"], slice(count, None))
    alive = len(state["live"]["number"]) - np.arange(count)
    shells, log_volume = log_shells(alive, state["log_volume"])
    log_weight = dead["log_likelihood"] + shells
    columns = space.name(dead["values"]) | dead["derived"] | {"log_weight": log_weight}
    tables.append("particles", columns, ["particle"])
    stats = {name: dead[name] for name in ("log_likelihood", "born", "number", "parent")}
    tables.append("particle_stats", stats | {"live": alive}, ["particle"])
    return state | {
        "live": live,
        "dead": state["dead"] + count,
        "threshold": float(dead["log_likelihood"][-1]),
        "log_volume": log_volume,
        "log_evidence": float(np.logaddexp(state["log_evidence"], normalise(log_weight)[1])),
    }


def publish(tables: Tables, rng: np.random.Generator) -> None:
    """Resample as many draws as the particles are worth, in random order."""
    weights, _ = normalise(tables.read("particles/log_weight"))
    picks = rng.permutation(resample(weights, round(effective_size(weights)), rng))
    tables.put("posterior", {"chain": np.arange(1)}, ["chain"])
    for name in tables.names("particles"):
        if name != "log_weight":
            draws = tables.read(f"particles/{name}")[picks]
            tables.append("posterior", {name: draws[None]}, DRAW_DIMS)
