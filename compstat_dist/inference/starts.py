"""Draws from the prior, for starting points and for the `prior` group."""

from contextlib import suppress
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws
from compstat_dist.models.dependent import Unconditional
from compstat_dist.models.imported.space import ImportedSpace
from compstat_dist.models.prior_draws import allowed, draw_in_order, plausible, sample_prior
from compstat_dist.models.priors import Parameter
from compstat_dist.models.space import Space

START_TRIES = 2000  # rejected draws after which the search gives up
_PRIOR_DRAWS = 1000  # enough to plot, and to tell a posterior from
_STRATUM = 16  # prior draws that stand for each start's slice of the prior


def dispersed(
    space: Space, count: int, rng: np.random.Generator, reach: float = 1.0, given: Any = None
) -> Draws:
    """A Latin hypercube over the prior, so that even a few chains start on every side of it.

    An imported model, whose priors are often vague, starts where its own library would start it.
    """
    if isinstance(space, ImportedSpace):
        values = space.program.constrain(space.program.starts(count, rng))
        return space.name(np.nan_to_num(values)) | (given or {})

    def draw(prior: Unconditional, count: int, rng: np.random.Generator) -> np.ndarray:
        if count == 1 or not isinstance(prior, Parameter):
            return plausible(prior, count, rng, reach)
        draws = plausible(prior, _STRATUM * count, rng, reach)
        strata = np.sort(draws, axis=0).reshape(count, _STRATUM, *prior.shape)
        picks = rng.integers(_STRATUM, size=(count, 1, *prior.shape))
        return rng.permuted(np.take_along_axis(strata, picks, 1)[:, 0], axis=0)

    return draw_in_order(space.parameters, count, rng, draw, given)


def prior_draws(space: Space, rng: np.random.Generator) -> Draws:
    """Draws of all parameters; or, if some are improper, of those that do not depend on any."""
    model, priors = space.model, space.parameters
    if not all(prior.proper for prior in priors):
        own = [p for p, _, _, bijector in space.parts if p.proper and bijector]
        return {} if model.constraint else draw_in_order(own, _PRIOR_DRAWS, rng, plausible)
    if isinstance(space, ImportedSpace):  # a vague or custom prior may have no draws
        with suppress(InputError):
            return {n: one for n, one in sample_prior(model, _PRIOR_DRAWS, rng).items() if one.size}
        return {}
    if model.constraint:  # a start can be given or found where such draws are too rare
        trial = draw_in_order(priors, _PRIOR_DRAWS, rng, plausible)
        if allowed(model, trial, _PRIOR_DRAWS).mean() < 0.01:
            return {}
    return sample_prior(model, _PRIOR_DRAWS, rng)
