"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010): a lane a chain."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.sampler import DRAW_DIMS, Settings, side_by_side
from compstat_dist.methods.mcmc.starts import Initial, prepare
from compstat_dist.methods.mcmc.target import Point
from compstat_dist.methods.mcmc.walker import POINTWISE, Course
from compstat_dist.methods.protocol import Rows, State, Tables, Work
from compstat_dist.methods.series.estimates import Filtering, FilterLikelihood
from compstat_dist.methods.series.groups import append_in_time, store_observed
from compstat_dist.methods.series.particle_filter import PATH_DIMS

_PATHS = "trajectories/x"
_TRIES = 1000  # filters at a start, for one that has a trajectory


@dataclass(frozen=True)
class FilterCourse(Course):
    filtering: Filtering

    def likelihood(self, work: Work, observations: int = 0) -> FilterLikelihood:
        return FilterLikelihood(self.space, work, self.filtering, observations, observations > 0)


class Pmmh(Chains):
    """With `states`, each point carries a trajectory as its likelihood's terms."""

    name = "pmmh"
    version = 3
    course: FilterCourse

    def __init__(
        self, course: FilterCourse, settings: Settings, initial: Initial, states: bool
    ) -> None:
        super().__init__(course, settings, initial)
        self.lanes = list(np.arange(settings.chains)[:, None])
        self.series, self.states = course.filtering.series, states

    def describe(self, tables: Tables) -> None:
        super().describe(tables)
        store_observed(tables, self.series)

    def reopen(self, state: State, tables: Tables) -> State:
        tables.drop("smoothed")
        return state

    def advance(self, shared: Any, carry: Any, work: Work) -> tuple[Any, Rows]:
        if shared is not None:
            return self.run(shared, carry, work)
        likelihood = self.course.likelihood(work)
        likelihood.rng = work.stream(0)
        try:
            rows = prepare(self.course, self.initial, self.width, False, work, likelihood)
        except InputError:
            if likelihood.losses and (self.initial or not likelihood.successes):
                raise self._no_start(likelihood) from None
            raise
        if rows["starts"] is not None:
            rows["layout"]["blind_to_gaps"] = likelihood.blind_to_gaps
            if self.states:
                rows["starts"] = starts = self._with_paths(Point(*rows["starts"]), work)
                rows["layout"]["observations"] = starts[-1].shape[1]
        return None, rows

    def _with_paths(self, starts: Point, work: Work) -> tuple[np.ndarray, ...]:
        likelihood = FilterLikelihood(self.space, work, self.course.filtering, paths=True)
        likelihood.rng, found = work.stream(1), []
        for row, values in enumerate(starts.values):
            tries = (likelihood.one(likelihood.theta(values), values, row) for _ in range(_TRIES))
            if not (alive := next((one for one in tries if one[0] > -math.inf), None)):
                raise self._no_start(likelihood)
            found.append(alive)
        return *starts[:4], *map(np.array, zip(*found, strict=True))

    def _no_start(self, likelihood: FilterLikelihood) -> InputError:
        where = self.series.label(max(likelihood.losses, default=0))
        tried = "at initial" if self.initial else "at the draws from the prior"
        return InputError(
            f"No chain can start: {tried}, every particle had weight zero by {where}. Check that "
            "value and the model's density for it; if it is only unlikely, raise particles or give "
            "a likelier initial."
        )

    def absorb(
        self, state: State, done: int, carries: list[State], lanes: list[Rows], tables: Tables
    ) -> State:
        if POINTWISE in lanes[0]["draws"]:
            flat = side_by_side([{"x": rows["draws"].pop(POINTWISE)} for rows in lanes])["x"]
            paths = flat.swapaxes(0, 1).reshape(len(lanes), len(flat), len(self.series), -1)
            if _PATHS not in tables:
                tables.put("trajectories", {"chain": np.arange(len(lanes))}, ["chain"])
            tables.append("trajectories", {"x": paths}, [*DRAW_DIMS, *PATH_DIMS])
        return super().absorb(state, done, carries, lanes, tables)

    def close(self, state: State, tables: Tables) -> None:
        if _PATHS in tables:
            count = self.width * tables.length(_PATHS)
            mean = sum(piece.sum(axis=(0, 1)) for piece in tables.scan(_PATHS)) / count
            squares = sum(np.square(piece - mean).sum(axis=(0, 1)) for piece in tables.scan(_PATHS))
            found = {"time": self.series.times, "mean": mean, "sd": np.sqrt(squares / count)}
            append_in_time(tables, "smoothed", found)

    def report(self, state: State) -> dict[str, Any]:
        """The likelihood's noise over the posterior, and the particles that would make it 1."""
        facts = super().report(state)
        facts["blind_to_gaps"] = state.get("layout", {}).get("blind_to_gaps", [])
        if not self.sampling(state):
            return facts
        pairs, lost, squares = (
            sum(memory[name].item() for (memory,) in self.posterior_memory(state))
            for name in ("pairs", "lost", "squares")
        )
        if pairs:
            facts["lost_share"] = 1 - math.sqrt(1 - lost / pairs)
        if pairs > lost:
            variance = squares / 2 / (pairs - lost)
            facts["log_likelihood_sd"] = math.sqrt(variance)
            wanted = self.course.filtering.design.particles * min(variance, 1e9)
            facts["advised_particles"] = max(1, math.ceil(float(f"{wanted:.2g}")))
        return facts
