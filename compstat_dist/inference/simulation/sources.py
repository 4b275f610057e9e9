"""Where a run's simulations come from: a model's simulator, or a stored run of `simulate`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation.groups import Group, Propose, batches, derived, pages
from compstat_dist.inference.simulation.outputs import Labels, each_result, rebuild
from compstat_dist.inference.simulation.parameter_sources import FromPrior
from compstat_dist.models.angles import circle_of
from compstat_dist.models.calls import Draws
from compstat_dist.models.dependent import is_dependent
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.joint import is_correlation
from compstat_dist.models.model import Model, parameters
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.stats.circular import Circle

_PRIOR_DRAWS, _PRIOR_VALUES = 1000, 2**20  # the most draws and numbers in the group `prior`
_DEPENDENT_DRAWS = 250  # a dependent prior calls its function for each draw
_PRIOR_STREAM = (0, 1)  # which no page of simulations has


class Unknown(NamedTuple):
    """A parameter, as far as a stored run knows it too."""

    name: str
    bounds: np.ndarray  # lower and upper, each in the parameter's shape
    discrete: bool
    circular: bool = False
    correlation: bool = False


def unknowns_of(model: Model) -> list[Unknown]:
    return [
        Unknown(
            p.name, np.stack([p.lower, p.upper]), p.discrete, bool(circle_of(p)), is_correlation(p)
        )
        for p in parameters(model)
    ]


def unknown_facts(unknowns: list[Unknown], model: Model | None) -> dict[str, Any]:
    """What a later run must know of a prior that it no longer has, as entries for a report."""
    return {
        "parameters": [one.name for one in unknowns],
        "discrete": [one.name for one in unknowns if one.discrete],
        "support": model and _support(model),
    }


def _support(model: Model) -> str:
    """How much of the prior's support its bounds tell."""
    try:
        if space_of(model).is_tied:
            return "tied"
    except InputError:
        return "tied"
    inner = model.constraint is not None or any(map(is_dependent, model.prior.values()))
    return "within bounds" if inner else "bounds"


class SimulationSource(Protocol):
    model: Model | None
    unknowns: list[Unknown]
    batched: bool  # whether a block is a batch, and the user's functions get it whole

    def feed(self, start: int, stop: int) -> Any:
        """In the driver: what a worker needs for the simulations from `start` to `stop`."""

    def groups(self, work: Work, batch: int, propose: Propose | None) -> Iterator[Group]:
        """The simulations of `work`, at parameters from `propose`, or else from the prior."""

    def fresh_prior(self, work: Work) -> Draws:
        """On a worker: the draws of the `prior` group, if this is the task to make them."""

    def stored_prior(self, start: int) -> Draws:
        """In the driver: the stored draws of the `prior` group, from `start` on."""

    def derive(self, draws: Draws, work: Work) -> Draws:
        """The derived quantities that `draws` lack."""

    def facts(self, count: int) -> dict[str, Any]:
        """Entries for the report of a run that has used `count` simulations."""


@dataclass
class Simulator:
    model: Model | None
    unknowns: list[Unknown]
    batched: bool
    page: int

    def feed(self, start: int, stop: int) -> bool | None:
        """A worker has the model, and needs to know only whether its task is a round's first."""
        return start == 0 or None

    def fresh_prior(self, work: Work) -> Draws:
        assert self.model is not None
        if not work.fed:
            return {}
        slow = any(map(is_dependent, self.model.prior.values()))
        count = min(_prior_count(self.unknowns), _DEPENDENT_DRAWS if slow else _PRIOR_DRAWS)
        return sample_prior(self.model, count, work.stream(*_PRIOR_STREAM))

    def stored_prior(self, start: int) -> Draws:
        return {}

    def groups(self, work: Work, batch: int, propose: Propose | None) -> Iterator[Group]:
        assert self.model is not None
        group, size = (batches, batch) if self.batched else (pages, self.page)
        return group(work, propose or FromPrior(self.model), self.model.simulator, size)

    def derive(self, draws: Draws, work: Work) -> Draws:
        assert self.model is not None
        return derived(self.model, draws, work)

    def facts(self, count: int) -> dict[str, Any]:
        return {"lost": 0}


class SimulationStore(Protocol):
    """A run of `simulate`, which only the driver can read."""

    length: int

    def rows(self, start: int, stop: int) -> tuple[Draws, Draws]:
        """Parameters and outputs, of which those that vary in length are `ragged`."""

    def parameters(self, start: int, stop: int) -> Draws:
        """The prior's parameters alone, without reading outputs, which may be large."""

    def failed(self, count: int) -> Draws:
        """The prior's parameters in the calls that failed among those behind `count` rows."""

    def facts(self, count: int) -> dict[str, Any]:
        """Entries for the report. `lost` counts the failures behind the first `count` rows."""


@dataclass
class Replayed:
    """Replays stored outputs as if they were simulated."""

    store: SimulationStore
    kind: str
    unknowns: list[Unknown]
    batched: bool
    labels: Labels
    model: Model | None = None

    def feed(self, start: int, stop: int) -> tuple[int, Draws, Draws]:
        return start, *self.store.rows(start, stop)

    def fresh_prior(self, work: Work) -> Draws:
        return {}

    def stored_prior(self, start: int) -> Draws:
        if start >= (stop := min(_prior_count(self.unknowns), self.store.length)):
            return {}
        return self.store.parameters(start, stop)

    def groups(self, work: Work, batch: int, propose: Propose | None) -> Iterator[Group]:
        start, draws, parts = work.fed
        if not self.batched:
            results = each_result(self.kind, parts, len(next(iter(parts.values()))), self.labels)
            yield Group(start, draws, {}, partial(_next_result, results), work)
            return
        kind = "frame" if self.kind == "series" else self.kind
        for block, rng in work:
            rows = slice(block * batch - start, (block + 1) * batch - start)
            replay = partial(_next_result, iter([rebuild(kind, take(parts, rows), self.labels)]))
            yield Group(block * batch, take(draws, rows), {}, replay, [(block, rng)])

    def derive(self, draws: Draws, work: Work) -> Draws:
        return {}

    def facts(self, count: int) -> dict[str, Any]:
        return self.store.facts(count)


def _prior_count(unknowns: list[Unknown]) -> int:
    return min(_PRIOR_DRAWS, max(16, _PRIOR_VALUES // sum(u.bounds[0].size for u in unknowns)))


def _next_result(results: Iterator[Any], theta: Any, rng: np.random.Generator) -> Any:
    return next(results)


def as_table(unknowns: list[Unknown], draws: Draws) -> np.ndarray:
    """The elements of those parameters, side by side."""
    count = len(next(iter(draws.values())))
    columns = [draws[one.name].reshape(count, one.bounds[0].size) for one in unknowns]
    return np.hstack([np.empty((count, 0)), *columns])


def learning_targets(unknowns: list[Unknown], draws: Draws) -> np.ndarray:
    """What learned summaries predict: the elements, but for an angle its cosine and its sine."""
    columns = []
    for one in unknowns:
        table = as_table([one], draws)
        if one.circular:
            columns.append(Circle(*one.bounds.reshape(2, -1)).vectors(table).view(float))
        else:
            columns.append(table.take(_varying(one), axis=1))
    return np.hstack(columns)


def target_names(unknowns: list[Unknown]) -> list[str]:
    """The element behind each column of `learning_targets`."""
    each = (
        np.array(element_names([one]))[_varying(one)].repeat(1 + one.circular) for one in unknowns
    )
    return np.concatenate(list(each)).tolist()


def _varying(unknown: Unknown) -> np.ndarray:
    """The places of its elements; of a correlation matrix, those above the diagonal."""
    every = np.ones(unknown.bounds.shape[1:])
    return np.flatnonzero(np.triu(every, 1) if unknown.correlation else every)


def element_names(unknowns: list[Unknown]) -> list[str]:
    """The names of the columns of `as_table`."""
    return [
        f"{one.name}{list(index) if index else ''}"
        for one in unknowns
        for index in np.ndindex(one.bounds.shape[1:])
    ]
