"""How many simulations ABC-SMC asks for at a time.

A generation goes from checkpoint to checkpoint, each planned from the acceptances so far. No
simulation is begun beyond one, so every call of the simulator counts, on any number of workers.
"""

import math

from compstat_dist.methods.protocol import State

WANTED, ENOUGH = 2.0, 1.8  # populations within the tolerance: aimed at, and ending a generation
_GROWTH = 4  # a step is at most this many times the generation so far


def begin(state: State, step: float, batch: int) -> State:
    """The state at the start of a generation. `gained` counts its arrivals, and its hits.

    `arrivals` and `early` hold one piece at most, as a commit pays for each array.
    """
    first = state["simulations"]
    plan = {"first": first, "batch": batch, "checkpoint": first + _whole_batches(step, batch)}
    return state | plan | {"arrivals": [], "early": [], "tries": 0, "gained": (0, 0)}


def first_step(state: State, draws: int) -> float:
    """Half of what the last generation's rates call for, as the next proposal may be far better."""
    return min(_needed(state, draws) / 2, 2 * _GROWTH * state["size"])


def next_checkpoint(state: State, draws: int) -> int:
    step = min(_needed(state, draws), _GROWTH * (state["simulations"] - state["first"]))
    return state["checkpoint"] + _whole_batches(step, state["batch"])


def _needed(state: State, draws: int) -> float:
    """Simulations to the generation's end or the run's, at this generation's rates."""
    done, (arrivals, hits) = state["simulations"] - state["first"], state["gained"]
    needed = (WANTED * state["size"] - state["inside"]) * done / max(arrivals, 0.5)
    if hits:
        lacking = max(state["size"] - state["hits"], draws / 20)
        needed = min(needed, (lacking + math.sqrt(lacking)) * done / hits)
    return needed


def _whole_batches(simulations: float, batch: int) -> int:
    return max(1, math.ceil(simulations / batch)) * batch
