"""Starting from another run: its draws place the chains, and tune the kernels.

A tuning holds only in its own model's coordinates, which a new prior may change. So it is fitted
again to the draws, with the new model's gradients there. That serves a run of any sampler.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.density import ModelDensity
from compstat_dist.inference.gradients import AnyGradient, posterior_gradient
from compstat_dist.inference.likelihood import NOWHERE
from compstat_dist.inference.method import Work
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.kernels.base import Trace
from compstat_dist.methods.mcmc.windows import is_climbing
from compstat_dist.models.angles import circle_of
from compstat_dist.models.calls import Draws
from compstat_dist.models.prior_draws import allowed
from compstat_dist.models.space import Space
from compstat_dist.records import record

MOST_DRAWS, MOST_VALUES = 2**14, 2**21  # that are taken from the other run
_GRADIENTS = 1024  # draws at which one is taken, for the cost of a few iterations
_FEWEST = 40  # draws to fit a tuning to
_SPREAD, _SHRUNK = 6.0, 0.05  # of the draws' variance: a mean square and a variance, at the limit


@dataclass(frozen=True)
class EarlierDraws:
    """Of the parameters that both models have, by chain and draw, and what NUTS found there."""

    draws: Draws
    step_size: float | None
    diverged: float

    def covers(self, space: Space) -> bool:
        """Whether they are enough to tune every parameter."""
        chains, length = next(iter(self.draws.values())).shape[:2]
        return len(self.draws) == len(space.parameters) and chains * length >= _FEWEST

    def starts(self, space: Space, count: int) -> Draws:
        """Each chain's last draw; for further chains, earlier ones that lie far apart."""
        draws, inside = self.draws.copy(), np.ones(next(iter(self.draws.values())).shape[:2], bool)
        for own in (one for one in space.parameters if one.name in draws):
            if circle := circle_of(own):  # whose seam may now be elsewhere
                draws[own.name] = circle.wrap(draws[own.name])
            values = draws[own.name]
            within = (own.lower <= values) & (values <= own.upper)
            inside &= within.reshape(*values.shape[:2], -1).all(axis=2)
            if not inside.any():
                raise InputError(
                    f"initial: no draw of that run lies inside the prior of {own.name!r}."
                )
        if space.model.constraint is not None and len(draws) == len(space.parameters):
            theta = {name: values[inside] for name, values in draws.items()}
            inside[inside.nonzero()] = allowed(space.model, theta, int(inside.sum()))
            if not inside.any():
                raise InputError("initial: no draw of that run meets the model's constraint.")
        rows = [(chain, np.flatnonzero(own)) for chain, own in enumerate(inside) if own.any()]
        rounds = -(-count // len(rows))
        picks = [
            (c, own[-1 - turn * len(own) // rounds]) for turn in range(rounds) for c, own in rows
        ]
        chains, places = np.array(picks[:count]).T
        return {name: values[chains, places] for name, values in draws.items()}


@record
class WarmTuning:
    """The kernels' `tunings`, and where the draws lay that they were fitted to."""

    tunings: list[Any]
    centre: np.ndarray
    sd: np.ndarray

    def suits(self, trace: Trace) -> bool:
        """Whether the chains of a first window have stayed about where those draws were."""
        with np.errstate(all="ignore"):
            z = (trace.positions[len(trace.positions) // 2 :] - self.centre) / self.sd
        z = z.reshape(-1, len(self.sd))[:, self.sd > 0]
        moved = ((z * z).mean(axis=0) > _SPREAD) | (z.var(axis=0) < _SHRUNK)
        return not (moved.any() or is_climbing(trace.log_density, len(self.sd)))


def warm_tuning(
    earlier: EarlierDraws, config: ChainConfig, scales: np.ndarray, together: int, work: Work
) -> WarmTuning | None:
    """None if too few of the draws are of use. `scales` serve where they do not vary."""
    if (trace := _trace(earlier, config, together, work)) is None:
        return None
    pooled = trace.positions.reshape(-1, config.space.size)
    centre, sd = pooled.mean(axis=0), pooled.std(axis=0)
    tunings = []
    for kernel in config.kernels:
        tuning = kernel.first_tuning(np.where(sd > 0, sd, scales)[kernel.coordinates])
        if kernel.coordinates is not None:
            with np.errstate(all="ignore"):
                own = trace.along(kernel.coordinates)
                tuning = kernel.inherit(tuning, own, earlier.step_size, earlier.diverged)
        tunings.append(tuning)
    return WarmTuning(tunings, centre, sd)


def _trace(earlier: EarlierDraws, config: ChainConfig, together: int, work: Work) -> Trace | None:
    """The draws as if this model's chains had made them. If any is unusable, they are one chain."""
    space, (chains, length) = config.space, next(iter(earlier.draws.values())).shape[:2]
    step = -(-chains * length // _GRADIENTS) if config.differentiated else 1
    theta = {
        n: v[:, ::step].swapaxes(0, 1).reshape(-1, *v.shape[2:]) for n, v in earlier.draws.items()
    }
    with np.errstate(all="ignore"):
        positions = space.locate(theta, work.stream(1))
        usable, gradients = np.isfinite(positions).all(axis=1), np.empty((len(positions), 0))
        if config.differentiated and usable.any():
            found = _densities(
                np.where(usable[:, None], positions, positions[usable][0]), config, together, work
            )
            usable, gradients = usable & np.isfinite(found).all(axis=1), found[:, 1:]
    if usable.sum() < _FEWEST:
        return None
    shape = (len(usable) // chains, chains) if usable.all() else (int(usable.sum()), 1)
    series = (one[usable].reshape(*shape, one.shape[1]) for one in (positions, gradients))
    return Trace(next(series), np.zeros(shape), next(series))


def _densities(positions: np.ndarray, config: ChainConfig, together: int, work: Work) -> np.ndarray:
    """The log density and its gradient at each position."""
    likelihood = config.likelihood(work)
    likelihood.lenient, likelihood.bulk = True, NOWHERE
    density = AnyGradient(ModelDensity(config.space, likelihood))
    function = (
        posterior_gradient(config.space, likelihood, work, together) if config.is_nuts else density
    )
    batches = np.resize(positions, (-(-len(positions) // together), together, positions.shape[1]))
    return np.vstack([function(batch).copy() for batch in batches])[: len(positions)]
