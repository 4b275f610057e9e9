"""Checks of the arguments that the methods with a particle filter share."""

from collections.abc import Callable
from typing import Any

from compstat_dist.arguments import choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.filtering.estimates import Filtering
from compstat_dist.inference.filtering.particles import FilterDesign
from compstat_dist.inference.filtering.propagation import PROPOSALS
from compstat_dist.models.calls import misfit_of
from compstat_dist.models.model import Model, require_model, whole_prior
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import AnyStateSpace
from compstat_dist.stats.ancestors import SCHEMES

Build = Callable[[dict[str, Any]], AnyStateSpace]


def particle_design(
    particles: Any, proposal: Any, resampling: Any, ess_threshold: Any
) -> FilterDesign:
    if not (is_number(ess_threshold) and 0 <= ess_threshold <= 1):
        raise InputError(
            f"ess_threshold must be a share of the particles, from 0 to 1, not {ess_threshold!r}."
        )
    return FilterDesign(
        whole_number("particles", particles),
        choice("proposal", proposal, PROPOSALS),
        choice("resampling", resampling, SCHEMES),
        float(ess_threshold),
    )


def filter_model(prior: Any, build: Any) -> Model:
    """A model of the `prior`, with `build` in the place of its log-likelihood."""
    if not callable(build):
        raise InputError(
            f"build must be a function of theta that returns a state space, not {repr(build)[:80]}."
        )
    if misfit := misfit_of(build, 1):
        raise InputError(f"build must be a function of theta alone, but it takes {misfit}.")
    if not isinstance(prior, Model):
        model = Model(prior)
    else:
        model = Model(whole_prior(prior), vectorized=prior.vectorized)
        model.constraint, model.derived = prior.constraint, prior.derived
    model.log_likelihood = model.fixed.bind(build)  # which never gets a batch
    return require_model(model, "the sampler", "log_likelihood")


def checked_filtering(
    observed: Any, times: Any, t0: Any, particles: Any, proposal: Any
) -> Filtering:
    design = particle_design(particles, proposal, "systematic", 0.5)
    return Filtering(Series(observed, times, t0), design)
