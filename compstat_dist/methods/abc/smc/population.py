"""The population of ABC-SMC: every simulation, of whichever generation, that is near enough.

Generation g made n_g proposals, and gives a simulation within the tolerance the weight
w = prior / proposal. So each generation alone estimates the evidence, by Σw / n_g. They are pooled
as Σ c_g w / Σ c_g n_g, where c_g = Σw / Σw² makes each count by its effective size.

Since c_g comes from the weights that it multiplies, and n_g from the acceptances, the evidence has
a bias that vanishes as the generations grow. Its error takes both as fixed.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from compstat_dist.inference.groups import append_row
from compstat_dist.inference.method import Tables
from compstat_dist.inference.rows import join, take
from compstat_dist.methods.abc.smc.state import AbcSmcState
from compstat_dist.methods.abc.state import Accepted
from compstat_dist.stats.weights import effective_size, normalise

_DISTINCT = 0.9  # of the resampled draws; in many dimensions that takes several particles each
_LARGEST = 20  # particles a draw, beyond which a population is taken as it is
_PSEUDO_COUNT = 10  # of typical weights, which steady c while a generation has few particles


class Population(NamedTuple):
    """`members` have a `log_weight` of c × w, and `weights` are their final, normalised ones."""

    members: Accepted
    weights: np.ndarray
    epsilon: float
    log_evidence: float
    log_evidence_error: float

    @property
    def ess(self) -> float:
        return effective_size(self.weights)


def pool_generations(state: AbcSmcState) -> tuple[Accepted, list[tuple[float, int]]] | None:
    """The survivors and the new particles, weighted; and each generation's log c and n."""
    pieces, new = [state.survivors] if state.survivors else [], state.generation.particles
    proposal, log_c = state.proposal, -state.proposal.log_mean_weight if state.proposal else 0.0
    if new:
        logs = proposal.log_weights(new.z, new.log_prior) if proposal else np.zeros(len(new))
        if proposal:
            steadied = np.append(logs, np.full(_PSEUDO_COUNT, proposal.log_mean_weight))
            log_c = normalise(steadied)[1] - normalise(2 * steadied)[1]
        born = np.full(len(new), len(state.pooling_terms))
        pieces.append(replace(new, log_weight=logs + log_c, born=born))
    terms = [*state.pooling_terms, (log_c, state.generation.proposals)]
    return (join(pieces), terms) if pieces else None


def is_ample(log_weights: np.ndarray, draws: int) -> bool:
    """Whether systematic resampling would give `draws` mostly distinct values from these."""
    if not draws <= len(log_weights) < _LARGEST * draws:
        return len(log_weights) >= draws
    return bool(np.minimum(1, draws * normalise(log_weights)[0]).sum() >= _DISTINCT * draws)


def ample_size(pool: Accepted, draws: int) -> int:
    """About the fewest of the nearest that make a population; more than the pool, if none do."""
    logs, size = pool.log_weight[np.argsort(pool.distance, kind="stable")], draws
    while size <= len(logs) and not is_ample(logs[:size], draws):
        size = math.ceil(1.04 * size)  # in steps of 4%, to keep the search short
    return size


def kth_distance(pool: Accepted, count: int) -> float:
    """The `count`-th smallest distance, or the largest if there are fewer."""
    last = min(count, len(pool.distance)) - 1
    return float(np.partition(pool.distance, last)[last])


def population_within(
    pool: Accepted,
    pooling_terms: list[tuple[float, int]],
    epsilon: float,
    slack: float,
    tolerance: float,
) -> Population:
    """The pool's members within `epsilon`, with their final weights and the evidence.

    The last generation kept only those within `tolerance`, so it does not count for the others.
    """
    members = take(pool, pool.distance <= epsilon + slack)
    log_c, proposals = np.array(pooling_terms).T
    with np.errstate(divide="ignore"):
        sizes = log_c + np.log(proposals)
    every, earlier = normalise(sizes)[1], normalise(sizes[:-1])[1]
    logs = members.log_weight - np.where(members.distance <= tolerance, every, earlier)
    weights, log_evidence = normalise(logs)
    # The variance of a sum over generations, each of n independent terms.
    shares = np.bincount(members.born, weights, len(proposals))
    variance = np.square(weights).sum() - (np.square(shares) / proposals.clip(1)).sum()
    return Population(members, weights, epsilon, log_evidence, math.sqrt(max(variance, 0)))


def evidence_of(population: Population, state: AbcSmcState) -> dict[str, float]:
    """The error includes that of the share of the prior which a constraint allows."""
    variance = state.frame.allowed_variance if state.frame else 0.0
    return {
        "epsilon": population.epsilon,
        "log_evidence": population.log_evidence,
        "mcse": math.sqrt(population.log_evidence_error**2 + variance),
    }


def store_generation(population: Population, state: AbcSmcState, tables: Tables) -> None:
    """Store a finished generation."""
    members, generation = population.members, len(state.pooling_terms)
    with np.errstate(divide="ignore"):
        columns = {"log_weight": np.log(population.weights)}
    columns["generation"] = np.full(len(population.weights), generation)
    tables.append("populations", members.draws | columns, ["particle"])
    tables.append("population_stats", members.stats(), ["particle"])
    facts = {
        **evidence_of(population, state),
        "simulations": state.simulations,
        "acceptance": state.generation.accepted / state.generation_simulations,
        "particles": len(population.weights),
        "ess": population.ess,
        "components": state.proposal.components if state.proposal else 0,
    }
    if state.metric.scale is not None:
        scale = state.metric.scale[None]
        tables.append("generation_stats", {"scale": scale}, ["generation", "summary"])
    append_row(tables, "generations", "generation", facts)
