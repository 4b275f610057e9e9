"""The ranks of held-out simulations' parameters in the posteriors that a network gives them.

Under the true likelihood they are uniform (Talts and others, 2018).
"""

from dataclasses import replace

import numpy as np

from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation.sources import as_table
from compstat_dist.methods.neural.examples import Summarised
from compstat_dist.methods.neural.likelihood import LearntLikelihood
from compstat_dist.methods.neural.priors import PriorOfPositions
from compstat_dist.methods.neural.tempering import sample
from compstat_dist.stats.weights import normalise

_POOL, _POOLED_RANKS = 2048, 50
_PARTICLES, _SAMPLED_RANKS = 128, 25


def ranks_among_simulations(
    likelihood: LearntLikelihood,
    simulations: Summarised,
    held_out: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For aimed rounds, whose parameters lie close enough together to serve as each other's prior.

    The latest simulations' parameters are weighted by their likelihood for the held-out summaries.
    The true ones are among them, which makes the ranks exact for a pool of any size.
    """
    good = np.flatnonzero(simulations.succeeded)
    rows = good[-min(_POOL, max(10, len(good) // 2)) :]
    pool = take(simulations, rows)
    values, found = as_table(likelihood.unknowns, pool.draws), []
    for own in np.flatnonzero(held_out[rows])[-_POOLED_RANKS:]:
        given_success = replace(likelihood, summaries=pool.summaries[own]).assess(pool.draws)
        found.append(_rank(values[own], values, normalise(given_success.pruned_density[0])[0], rng))
    return np.array(found)


def ranks_among_draws(
    likelihood: LearntLikelihood,
    simulations: Summarised,
    held_out: np.ndarray,
    prior: PriorOfPositions,
    rng: np.random.Generator,
) -> np.ndarray:
    """For simulations from the prior, each of which gets a small posterior sample of its own."""
    chosen = take(simulations, np.flatnonzero(held_out & simulations.succeeded)[:_SAMPLED_RANKS])
    truths, found = as_table(likelihood.unknowns, chosen.draws), []
    for truth, summaries in zip(truths, chosen.summaries, strict=True):
        draws = sample(prior, replace(likelihood, summaries=summaries), _PARTICLES, rng).draws
        values = np.vstack([truth, as_table(likelihood.unknowns, draws)])
        found.append(_rank(truth, values, np.full(len(values), 1 / len(values)), rng))
    return np.array(found)


def _rank(
    truth: np.ndarray, values: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The weight below each element, and a random part of that which ties with it."""
    return weights @ (values < truth) + rng.random(len(truth)) * (weights @ (values == truth))
