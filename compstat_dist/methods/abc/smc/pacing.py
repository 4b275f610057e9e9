"""How many simulations ABC-SMC asks for at a time.

A generation goes from review to review, each planned from the acceptances so far. No simulation is
begun beyond the next review, so every call of the simulator counts, on any number of workers.
"""

import math

from compstat_dist.methods.abc.smc.state import AbcGeneration, AbcSmcState

# A generation aims at twice a population within its tolerance, so that the next tolerance is their
# median. It ends a little short of that, which saves a last small step.
WANTED, ENOUGH = 2.0, 1.8
_GROWTH = 4  # a step is at most this many times the generation so far


def new_generation(first: int, step: float, batch: int) -> AbcGeneration:
    return AbcGeneration(first, batch, first + _whole_batches(step, batch))


def first_step(state: AbcSmcState, draws: int) -> float:
    """Half of what the last generation's rates call for, as the next proposal may be far better."""
    return min(_needed(state, draws) / 2, 2 * _GROWTH * state.size)


def next_review(state: AbcSmcState, draws: int) -> int:
    step = min(_needed(state, draws), _GROWTH * state.generation_simulations)
    return state.generation.review_at + _whole_batches(step, state.generation.batch)


def _needed(state: AbcSmcState, draws: int) -> float:
    """Simulations to the generation's end or the run's, at this generation's rates."""
    done, generation = state.generation_simulations, state.generation
    needed = (WANTED * state.size - state.within_tolerance) * done / max(generation.accepted, 0.5)
    if generation.within_epsilon:
        lacking = max(state.size - state.within_epsilon, draws / 20)  # no tiny last steps
        needed = min(needed, (lacking + math.sqrt(lacking)) * done / generation.within_epsilon)
    return needed


def _whole_batches(simulations: float, batch: int) -> int:
    return max(1, math.ceil(simulations / batch)) * batch
