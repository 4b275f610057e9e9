"""INLA's stages, each spread over the workers: modes, the design's waves, marginals, draws."""

import math
from dataclasses import field, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtri

from compstat_dist.errors import InputError
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.methods.inla import checks, groups, marginals
from compstat_dist.methods.inla.corrections import (
    Conditional,
    Expansion,
    conditional_marginals,
    corrected_mean,
)
from compstat_dist.methods.inla.designs import DesignState, Grid, Scatter
from compstat_dist.methods.inla.gaussian import Gaussian
from compstat_dist.methods.inla.lattice import design_for, is_costly
from compstat_dist.methods.inla.model import Fit, LatentModel
from compstat_dist.methods.inla.refits import Refits, refit_rows
from compstat_dist.methods.inla.search import find_mode, starting_points
from compstat_dist.records import UNSET, record
from compstat_dist.stats.weights import normalise

_CACHE_BYTES = 200 * 2**20  # of factors that a worker keeps for the draws
_NO_FIT = (
    "The latent field has no mode that can be computed. Look for covariates or priors on extreme "
    "scales, and give proper priors to terms that the data do not determine."
)


@record
class InlaRound:
    """A round's input."""

    stage: str  # "modes", "design", "marginals" or "draws"
    points: np.ndarray  # values of the hyperparameters
    x: np.ndarray = UNSET  # the latent mode from which each fit starts
    check_weights: np.ndarray = UNSET  # for the marginals: each point's weight in the rows' checks
    # For the draws: the summed weights of what is picked. On a grid that is a point, with its
    # hyperparameters' cells and quantiles; else a row of their values, with the point that owns it.
    cumulative: np.ndarray = UNSET
    ranges: np.ndarray = UNSET
    quantiles: list[np.ndarray] = UNSET
    values: np.ndarray = UNSET
    owners: np.ndarray = UNSET


@record
class InlaState:
    shared: InlaRound
    round: int = 0
    done: int = 0
    found: list[Any] = field(default_factory=list)  # by this round's blocks
    design: DesignState = field(default_factory=DesignState)
    weights: np.ndarray = UNSET  # of the points whose marginals are computed
    sums: np.ndarray = UNSET  # of those marginals
    checked: checks.RowChecks | None = None  # the same
    refits: Refits | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # for the report, once they are known


class Inla(Method[InlaState]):
    """A block is one start, one point or one draw. Only the draws are random."""

    name = "inla"
    version = 3

    def __init__(
        self, model: LatentModel, draws: int, facts: dict[str, Any], inputs: dict[str, np.ndarray]
    ) -> None:
        """`inputs` are stored as `constant_data`."""
        self.model, self.draws, self.facts, self.inputs = model, draws, facts, inputs
        self.design = design_for(model)
        self._cache: dict[int, tuple[np.ndarray, Gaussian]] = {}

    def start(self) -> InlaState:
        starts = starting_points(self.model, 2 if is_costly(self.model) else 4)
        return InlaState(InlaRound("modes", starts))

    def describe(self, tables: Tables) -> None:
        groups.store_data(self.model, self.inputs, tables)

    def plan(self, state: InlaState) -> Round | None:
        shared = state.shared
        count = self.draws if shared.stage == "draws" else len(shared.points)
        if state.done >= count:
            return None
        return Round(state.round, range(state.done, count), shared, phase=shared.stage)

    def advance(self, shared: InlaRound, carry: None, work: Work) -> tuple[None, Any]:
        model, stage = self.model, shared.stage
        if stage == "draws":
            x, values = zip(*(self._draw(shared, rng) for _, rng in work), strict=True)
            return None, (np.array(x), np.array(values))
        found: list[Any] = []
        for block, _ in work:
            u = shared.points[block]
            if stage == "modes":
                found.append(find_mode(model, u, curvature=self.design.needs_curvature))
            elif stage == "design":
                fit = model.fit(u, shared.x)
                found.append(fit.log_density if fit else -math.inf)
            else:
                found.append(self._marginals(shared, block))
        return None, found

    def _marginals(
        self, shared: InlaRound, point: int
    ) -> tuple[Conditional, checks.RowChecks | None, Refits | None]:
        """And the checks of the rows, at the points that have those. The first is the likeliest."""
        model, rows, refits = self.model, None, None
        terms = Expansion(model, fit := self._refit(shared, point))
        if point == 0 or shared.check_weights[point]:
            rows = checks.check_rows(model, fit, terms)
            refits = None if point else refit_rows(model, shared.points[0], fit, rows)
        return conditional_marginals(model, fit, terms), rows, refits

    def _refit(self, shared: InlaRound, point: int) -> Fit:
        if (fit := self.model.fit(shared.points[point], shared.x)) is None:
            raise InputError(_NO_FIT)
        return fit

    def _draw(self, shared: InlaRound, rng: np.random.Generator) -> tuple[np.ndarray, list[float]]:
        """A point of the design and x given it, with hyperparameters from that point's cell."""
        picked = int(np.searchsorted(shared.cumulative[:-1], rng.random()))
        point = picked if shared.owners is None else int(shared.owners[picked])
        if point in self._cache:
            mean, gaussian = self._cache[point]
        else:
            fit = self._refit(shared, point)
            mean, gaussian = corrected_mean(self.model, fit), fit.gaussian
            if point * (gaussian.nbytes + mean.nbytes) < _CACHE_BYTES:  # the heaviest come first
                self._cache[point] = mean, gaussian
        if shared.owners is not None:
            return mean + gaussian.sample(rng), shared.values[picked].tolist()
        values = [
            np.interp(ndtri(rng.uniform(*span)), marginals.SCORES, quantiles)
            for span, quantiles in zip(shared.ranges[point], shared.quantiles, strict=True)
        ]
        return mean + gaussian.sample(rng), values

    def merge(self, state: InlaState, results: BlockResults, tables: Tables) -> None:
        (found,), shared, state.done = results.rows, state.shared, results.blocks.stop
        if shared.stage == "draws":
            return groups.store_draws(self.model, found[0], found[1], tables)
        if shared.stage == "marginals":
            for block, (point, rows, refits) in zip(results.blocks, found, strict=True):
                state.sums = marginals.accumulate(state.sums, state.weights[block], point)
                state.refits = refits or state.refits
                if weight := shared.check_weights[block]:
                    state.checked = checks.add_point(state.checked, weight, rows)
            found = [self._essentials(point) for point, *_ in found]
        state.found += found
        if state.done == len(shared.points):
            if shared.stage == "marginals":
                self._conclude(state, tables)
            else:
                self._explore(state)
            state.round, state.done, state.found = state.round + 1, 0, []

    def _essentials(self, point: Conditional) -> list[float]:
        """What is kept of each point: four numbers a coefficient, and `next_term`."""
        count = len(self.model.coefficients.terms)
        parts = [one[:count] for one in (point.mean, point.variance, point.skewness, point.strain)]
        return [*np.concatenate(parts).tolist(), point.next_term]

    def _explore(self, state: InlaState) -> None:
        """After the modes or a wave: the next wave, or else the marginals' round."""
        if state.shared.stage == "modes":
            if not (modes := sorted(filter(None, state.found), key=lambda m: -m.peak)):
                raise InputError(_NO_FIT)
            design, x = self.design.begin(modes), modes[0].x
        else:
            if max(state.found) == -math.inf and state.design.u is None:
                raise InputError(_NO_FIT)
            design = self.design.absorb(state.design, np.array(state.found))
            x = state.shared.x
        state.design, state.shared = design, InlaRound("design", design.wave, x)
        if not len(design.wave):
            used = _heaviest_first(design)
            state.weights, points = normalise(design.log_weights[used])[0], design.u[used]
            fewer = checks.fewer_points(points, state.weights, len(self.model.likelihood.observed))
            state.shared = InlaRound("marginals", points, x, fewer)

    def _conclude(self, state: InlaState, tables: Tables) -> None:
        """Store the marginals and the checks, and set up the draws."""
        model, design, weights = self.model, state.design, state.weights
        points, terms = state.shared.points, model.coefficients.terms
        found, sampled = np.array(state.found), isinstance(self.design, Scatter)
        moments, next_terms = found[:, :-1].T.reshape(4, len(terms), len(found)), found[:, -1]
        fixed = [marginals.of_coefficient(weights, moments[:3, j]) for j in range(len(terms))]
        if design.cloud is not None:
            design = replace(design, cloud=replace(design.cloud, u=model.reported(design.cloud.u)))
        sample = design.cloud or design
        every = normalise(sample.log_weights)[0]
        hyper = []
        for axis, (one, u) in enumerate(zip(model.free, sample.u.T, strict=True)):
            if isinstance(self.design, Grid) and design.cloud is None:
                curve = self.design.marginal(design, axis)
            else:
                curve = marginals.log_spline(one, u, every, knots=5 if sampled else 9)
            hyper.append(marginals.of_hyperparameter(one, every, u, curve))
        assert state.checked and state.refits
        groups.store_marginals(model, fixed + hyper, sampled, tables)
        groups.store_fields(model, marginals.mixture_moments(state.sums), tables)
        groups.store_design(model, design.u, design.log_weights, tables)
        groups.store_checks(model, state.checked, state.refits, tables)

        centred = model.reported(points) - weights @ model.reported(points)
        spreads = np.sqrt(weights @ centred**2).clip(1e-300)
        spread_of_weights = normalise(design.log_weights)[0].var() * len(design.u)
        state.facts = {
            "design": self.design.name,
            "doubt": design.doubt,
            "log_integral": float(logsumexp(sample.log_weights)),
            "mcse": math.sqrt(spread_of_weights) if sampled else 0.0,
            "strain": moments[3] @ weights,
            "next_term": weights @ next_terms,
            "shifts": (weights * next_terms) @ centred / spreads,
            "pearson": state.checked.pearson,
        }
        state.shared = shared = InlaRound("draws", points, state.shared.x)
        if design.cloud is None:
            shared.cumulative, shared.quantiles = weights.cumsum(), [one["x"] for one in hyper]
            shared.ranges = marginals.probability_ranges(weights, points)
        else:
            values, places = model.values(sample.u), np.zeros(len(design.u), np.int64)
            places[_heaviest_first(design)] = np.arange(len(points))
            shared.cumulative, shared.owners = every.cumsum(), places[design.cloud.owners]
            shared.values = np.column_stack([values[one.name] for one in model.free])
        state.design, state.sums, state.checked, state.refits = DesignState(), UNSET, None, None

    def progress(self, state: InlaState) -> Progress:
        drawing = state.shared.stage == "draws"
        return Progress(state.done if drawing else 0, self.draws, "draws")

    def report(self, state: InlaState) -> dict[str, Any]:
        return self.facts | state.facts


def _heaviest_first(design: DesignState) -> np.ndarray:
    """The places of the points that are used."""
    used = np.flatnonzero(design.used)
    return used[np.argsort(-design.log_weights[used], kind="stable")]
