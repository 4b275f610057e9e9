"""What a worker does with networks: aim a round, train and check a member, or draw a posterior."""

from dataclasses import replace

import numpy as np

from compstat_dist.inference.rows import take
from compstat_dist.methods.neural import checks
from compstat_dist.methods.neural.ensemble import Ensemble
from compstat_dist.methods.neural.examples import MEMBERS, Scalings, Summarised
from compstat_dist.methods.neural.likelihood import LearntLikelihood
from compstat_dist.methods.neural.network import assess, first_weights
from compstat_dist.methods.neural.priors import FittedPrior, named
from compstat_dist.methods.neural.problem import BLOCK, NeuralProblem
from compstat_dist.methods.neural.state import Aimed, Lesson, Sampled
from compstat_dist.methods.neural.tempering import sample
from compstat_dist.methods.neural.training import ROUGH, THOROUGH, Schedule, train

_AIM_PARTICLES = 512, 2048  # the least and the most
_POWERS = 1.0, 0.6, 0.3, 0.15  # of each member's likelihood, as it aims
_POLISH = 2
_USUAL = 0.99  # the quantile of held-out misfits that is kept


def aim(
    problem: NeuralProblem,
    lesson: Lesson,
    simulations: Summarised,
    member: int,
    rng: np.random.Generator,
) -> Aimed:
    """Train a member, and draw its share of the next round's parameters from its own posterior.

    The round so goes wherever any member finds support. Most members flatten their likelihood,
    or else a mode that is underrated at first would never get the simulations to correct that.
    """
    likelihood = _trained(
        problem, lesson, _in_box(problem, lesson, simulations), member, ROUGH, rng
    )
    share = -(-lesson.wanted // MEMBERS)
    particles = int(np.clip(share, *_AIM_PARTICLES))
    power = _POWERS[member]
    draws = sample(problem.prior(None), lambda x: power * likelihood(x), particles, rng).draws
    return Aimed(likelihood.weights[0], take(draws, slice(share)))


def finish(
    problem: NeuralProblem,
    lesson: Lesson,
    simulations: Summarised,
    member: int,
    rng: np.random.Generator,
) -> Ensemble:
    """Train a member for the last time and check it. The result is an ensemble of one."""
    every, simulations = (
        simulations.summaries[simulations.succeeded],
        _in_box(problem, lesson, simulations),
    )
    if lesson.scalings and (suiting := lesson.scalings.suiting(simulations)) is not lesson.scalings:
        lesson = replace(lesson, scalings=suiting, weights={})
    likelihood = _trained(problem, lesson, simulations, member, THOROUGH, rng)
    unknowns, scalings = problem.source.unknowns, likelihood.scalings
    held_out, good, fitted = simulations.held_out(member), simulations.succeeded, None
    if problem.source.model is None:
        fitted = FittedPrior.of(unknowns, simulations.draws, rng).mixture
    if not lesson.aimed:
        prior = problem.prior(fitted)
        ranks = checks.ranks_among_draws(likelihood, simulations, held_out, prior, rng)
    else:
        ranks = checks.ranks_among_simulations(likelihood, simulations, held_out, rng)
    inputs, ends, _ = scalings.examples(unknowns, take(simulations, held_out & good))
    misfits = assess(scalings.shape, likelihood.weights[0], inputs, ends).misfit
    return Ensemble(
        scalings,
        likelihood.weights,
        np.quantile(misfits, [_USUAL]),
        named(unknowns, ranks, whole=False),
        every.min(axis=0),
        every.max(axis=0),
        fitted,
    )


def draw(problem: NeuralProblem, ensemble: Ensemble, rng: np.random.Generator) -> Sampled:
    """One block of the posterior, by the mean of the members' log-likelihoods."""
    likelihood = LearntLikelihood(
        problem.source.unknowns, ensemble.scalings, ensemble.weights, problem.observed
    )
    draws, memory = sample(problem.prior(ensemble.fitted_prior), likelihood, BLOCK, rng, _POLISH)
    found = likelihood.assess(draws)
    return Sampled(draws, found.log_likelihood.T, float(found.misfit.mean(axis=0).min()), memory)


def _in_box(problem: NeuralProblem, lesson: Lesson, simulations: Summarised) -> Summarised:
    """Choosing by parameters alone leaves their likelihood as it is."""
    if lesson.scalings is None:
        return simulations
    _, beyond = lesson.scalings.inputs(problem.source.unknowns, simulations.draws)
    return take(simulations, beyond == 0)


def _trained(
    problem: NeuralProblem,
    lesson: Lesson,
    simulations: Summarised,
    member: int,
    schedule: Schedule,
    rng: np.random.Generator,
) -> LearntLikelihood:
    unknowns = problem.source.unknowns
    scalings = lesson.scalings or Scalings.of(unknowns, simulations)
    shape, examples = scalings.shape, scalings.examples(unknowns, simulations)
    weights = lesson.weights[member] if member in lesson.weights else first_weights(shape, rng)
    weights = train(shape, weights, examples, simulations.held_out(member), schedule, rng)
    return LearntLikelihood(unknowns, scalings, weights[None], problem.observed)
