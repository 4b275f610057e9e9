"""A generation, its particles, and their way from the lanes to the store."""

import math
from collections.abc import Sequence
from dataclasses import field

import numpy as np

from compstat_dist.inference.density import Point
from compstat_dist.inference.groups import append_sample
from compstat_dist.inference.kernels.mixed import MoveTuning
from compstat_dist.inference.levels import Level
from compstat_dist.inference.likelihood import Box
from compstat_dist.inference.method import Tables
from compstat_dist.inference.rows import join, take
from compstat_dist.models.calls import Draws
from compstat_dist.models.derived import layout_of, require_layout
from compstat_dist.models.space import Space
from compstat_dist.records import UNSET, record


@record
class Generation:
    """What the lanes of a round share. They keep every `thin`-th step after the first `burn`."""

    number: int
    level: Level
    tuning: MoveTuning
    bulk: Box  # outside which a NaN is no failure
    final: bool = False
    thin: int = 1
    burn: int = 0
    attempts: int = 0  # the calls that earlier generations numbered
    # For SMC² alone:
    state_particles: int = 0
    marks: list[int] = field(default_factory=lambda: [1])  # observations seen, by generation
    horizon: int = 0  # observations that each filter runs ahead


@record
class Particles:
    """Arrays by chain and step, or by particle."""

    point: Point
    derived: Draws  # in the final generation
    ahead: np.ndarray = UNSET  # in the others: log-likelihoods, as `next_levels` takes them
    keys: np.ndarray = UNSET  # for SMC²: the seeds of each one's filter


def gathered(pieces: Sequence[Particles], axis: int) -> Particles:
    """Particles by chain and step, joined along either."""
    for piece in pieces:
        require_layout(layout_of(piece.derived, 2), layout_of(pieces[0].derived, 2))
    return join(pieces, axis)


def publish(
    tables: Tables, space: Space, found: Particles, families: np.ndarray, draws: int
) -> None:
    """Store the last generation, chain after chain. The posterior leaves out any beyond `draws`."""
    point, count = found.point, len(found.point.values)
    named, log_weight = space.name(point.values) | found.derived, np.full(count, -math.log(count))
    chain = np.arange(len(families)).repeat(count // len(families))
    tables.append("particles", named | {"log_weight": log_weight}, ["particle"])
    tables.append("particle_stats", {"strand": chain, "family": families[chain]}, ["particle"])
    lp = point.log_prior - point.log_jacobian + point.log_likelihood
    append_sample(tables, "posterior", take(named, slice(draws)))
    append_sample(tables, "sample_stats", {"lp": lp[:draws]})
