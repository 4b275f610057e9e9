"""Where NUTS starts on an imported model. It compiles only what sampling needs anyway."""

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.density import Point
from compstat_dist.inference.gradients import posterior_gradient
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.inference.starts import dispersed, prior_draws
from compstat_dist.methods.mcmc.config import StoredShapes
from compstat_dist.methods.mcmc.starts import Initial, Starts
from compstat_dist.models.calls import show
from compstat_dist.models.imported.space import ImportedSpace

_TRIES = 100  # for each chain, as in Stan


def start_imported(
    space: ImportedSpace, initial: Initial, count: int, together: int, pointwise: bool, work: Work
) -> Starts:
    """Positions at which the density and its gradient are finite, tried `together` at a time."""
    ((_, rng),), program, likelihood = list(work), space.program, Likelihood(space, work)
    density = posterior_gradient(space, likelihood, work, together)
    positions, found = np.empty((count, space.size)), np.full((count, 1 + space.size), np.nan)
    for attempt in range(1 if len(initial) == len(space.parameters) else _TRIES):
        missing = np.flatnonzero(~np.isfinite(found).all(axis=1))
        for first in range(0, len(missing), together):
            rows = np.resize(missing[first : first + together], together)
            if initial:
                given = {name: values[rows] for name, values in initial.items()}
                tried = space.locate(dispersed(space, together, rng, given=given), rng)
            elif attempt % 2:  # the middle of a vague prior may overflow
                tried = rng.uniform(-2, 2, (together, space.size))
            else:
                tried = program.starts(together, rng)
            positions[rows], found[rows] = tried, density(tried)
            likelihood.attempt += together
    for row in np.flatnonzero(~np.isfinite(found).all(axis=1))[-1:]:
        if np.isnan(positions[row]).any():
            raise InputError(
                f"initial: {show({name: one[row] for name, one in initial.items()})} is not inside "
                f"the model's constraints. {program.unconstrain.last_message()}".strip()
            )
        what = "gradient" if np.isfinite(found[row, 0]) else "log density"
        said = f" {program.language} said: {text}" if (text := density.last_message()) else ""
        values = show(space.name(program.constrain(positions[None, row])[0]))
        raise InputError(
            f"{'initial' if initial else 'model'}: chain {row} found no start: the {what} was not "
            f"finite wherever it tried, last at {values}. Check the model and its data, or give a "
            f"start inside the posterior as initial.{said}"
        )
    zeros, nothing = np.zeros(count), np.empty((count, 0))
    points = Point(positions, nothing, found[:, 0], zeros, zeros, nothing)
    layout = StoredShapes(derived=program.derived_shapes, named_terms=pointwise)
    return Starts(
        points, np.ones(space.size), layout, prior_draws(space, rng), likelihood.attempt, 0
    )
