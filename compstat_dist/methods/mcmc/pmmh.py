"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010): a lane a chain."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.density import Point
from compstat_dist.inference.filtering.estimates import Filtering, FilterLikelihood
from compstat_dist.inference.filtering.groups import PATH_DIMS, append_in_time, store_observed
from compstat_dist.inference.groups import append_draws
from compstat_dist.inference.method import Tables, Work
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.runner import ChainRows
from compstat_dist.methods.mcmc.sampler import ChainSettings, ChainState
from compstat_dist.methods.mcmc.starts import Initial, Starts, start_chains
from compstat_dist.models.imported.program import Shapes

_PATHS = "trajectories/x"
_TRIES = 1000  # filters at a start, for one that has a trajectory


@dataclass(frozen=True)
class FilterConfig(ChainConfig):
    filtering: Filtering

    def likelihood(self, work: Work, pointwise: Shapes | None = None) -> FilterLikelihood:
        return FilterLikelihood(self.space, work, self.filtering, pointwise, bool(pointwise))


class Pmmh(Chains):
    """With `states`, each point carries a trajectory as its likelihood's terms."""

    name = "pmmh"
    version = 5
    final_groups = ("smoothed",)
    config: FilterConfig

    def __init__(
        self, config: FilterConfig, settings: ChainSettings, initial: Initial, states: bool
    ) -> None:
        super().__init__(config, settings, initial)
        self.lanes = list(np.arange(settings.chains)[:, None])
        self.series, self.states = config.filtering.series, states

    def describe(self, tables: Tables) -> None:
        super().describe(tables)
        store_observed(tables, self.series)

    def starts(self, work: Work) -> Starts | None:
        likelihood = self.config.likelihood(work)
        likelihood.rng = work.stream(0)
        try:
            starts = start_chains(self.config, self.initial, self.width, False, work, likelihood)
        except InputError:
            if likelihood.losses and (self.initial or not likelihood.successes):
                raise self._no_start(likelihood) from None
            raise
        if starts is not None:
            starts.layout.blind_to_gaps = likelihood.blind_to_gaps
            if self.states:
                starts.points = self._with_paths(starts.points, work)
                starts.layout.terms = {"path": starts.points.terms.shape[1:]}
        return starts

    def _with_paths(self, starts: Point, work: Work) -> Point:
        likelihood = FilterLikelihood(self.space, work, self.config.filtering, paths=True)
        likelihood.rng, found = work.stream(1), []
        for row, values in enumerate(starts.values):
            tries = (likelihood.one(likelihood.theta(values), values, row) for _ in range(_TRIES))
            if not (alive := next((one for one in tries if one[0] > -math.inf), None)):
                raise self._no_start(likelihood)
            found.append(alive)
        return Point(*starts[:4], *map(np.array, zip(*found, strict=True)))

    def _no_start(self, likelihood: FilterLikelihood) -> InputError:
        where = self.series.label(max(likelihood.losses, default=0))
        tried = "at initial" if self.initial else "at the draws from the prior"
        return InputError(
            f"No chain can start: {tried}, every particle had weight zero by {where}. Check that "
            "value and the model's density for it; if it is only unlikely, raise particles or give "
            "a likelier initial."
        )

    def absorb(self, state: ChainState, rows: ChainRows, tables: Tables) -> None:
        if (flat := rows.draws.pop("log_likelihood/path", None)) is not None:
            paths = flat.swapaxes(0, 1).reshape(self.width, len(flat), len(self.series), -1)
            append_draws(tables, "trajectories", {"x": paths}, PATH_DIMS)
        super().absorb(state, rows, tables)

    def close(self, state: ChainState, tables: Tables) -> None:
        if _PATHS in tables:
            count = self.width * tables.length(_PATHS)
            mean = sum(piece.sum(axis=(0, 1)) for piece in tables.scan(_PATHS)) / count
            squares = sum(np.square(piece - mean).sum(axis=(0, 1)) for piece in tables.scan(_PATHS))
            found = {"time": self.series.times, "mean": mean, "sd": np.sqrt(squares / count)}
            append_in_time(tables, "smoothed", found)

    def report(self, state: ChainState) -> dict[str, Any]:
        """The likelihood's noise over the posterior, and the particles that would make it 1."""
        facts = super().report(state)
        facts["blind_to_gaps"] = state.layout.blind_to_gaps
        if not self.sampling(state):
            return facts
        (noise,) = self.posterior_memory(state)
        pairs, lost, squares = (
            sum(one.tolist()) for one in (noise.pairs, noise.lost, noise.squares)
        )
        if pairs:
            facts["lost_share"] = 1 - math.sqrt(1 - lost / pairs)
        if pairs > lost:
            variance = squares / 2 / (pairs - lost)
            facts["log_likelihood_sd"] = math.sqrt(variance)
            wanted = self.config.filtering.design.particles * min(variance, 1e9)
            facts["advised_particles"] = max(1, math.ceil(float(f"{wanted:.2g}")))
        return facts
