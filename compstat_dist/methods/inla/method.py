"""INLA's stages, each spread over the workers: modes, the design's waves, marginals, draws."""

import math
from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from compstat_dist.errors import InputError
from compstat_dist.inference.groups import append_draws, append_sample
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Tables, Work
from compstat_dist.methods.inla import marginals
from compstat_dist.methods.inla.corrections import (
    Conditional,
    conditional_marginals,
    corrected_mean,
)
from compstat_dist.methods.inla.designs import DesignState, Grid, Scatter
from compstat_dist.methods.inla.gaussian import Gaussian
from compstat_dist.methods.inla.model import Fit, LatentModel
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
    # For the draws: the points' summed weights, and their hyperparameters' cells and quantiles.
    cumulative: np.ndarray = UNSET
    ranges: np.ndarray = UNSET
    quantiles: list[np.ndarray] = UNSET


@record
class InlaState:
    shared: InlaRound
    round: int = 0
    done: int = 0
    found: list[Any] = field(default_factory=list)  # by this round's blocks
    design: DesignState = field(default_factory=DesignState)
    weights: np.ndarray = UNSET  # of the points whose marginals are computed
    sums: np.ndarray = UNSET  # of those marginals
    facts: dict[str, Any] = field(default_factory=dict)  # for the report, once they are known


class Inla(Method[InlaState]):
    """A block is one start, one point or one draw. Only the draws are random."""

    name = "inla"
    version = 2

    def __init__(self, model: LatentModel, draws: int, facts: dict[str, Any]) -> None:
        self.model, self.draws, self.facts = model, draws, facts
        unbounded = np.array([one.unbounded for one in model.free], bool)
        self.design = Grid(unbounded) if len(unbounded) <= Grid.most_dimensions else Scatter()
        self._cache: dict[int, tuple[np.ndarray, Gaussian]] = {}

    def start(self) -> InlaState:
        return InlaState(InlaRound("modes", starting_points(self.model)))

    def describe(self, tables: Tables) -> None:
        likelihood = self.model.likelihood
        response = np.where(likelihood.size > 0, likelihood.y, np.nan)
        tables.put("observed_data", {"response": response}, ["row"])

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
                found.append(find_mode(model, u, curvature=isinstance(self.design, Scatter)))
            elif stage == "design":
                fit = model.fit(u, shared.x)
                found.append(fit.log_density if fit else -math.inf)
            else:
                found.append(conditional_marginals(model, self._refit(shared, block)))
        return None, found

    def _refit(self, shared: InlaRound, point: int) -> Fit:
        if (fit := self.model.fit(shared.points[point], shared.x)) is None:
            raise InputError(_NO_FIT)
        return fit

    def _draw(self, shared: InlaRound, rng: np.random.Generator) -> tuple[np.ndarray, list[float]]:
        """A point of the design and x given it. Its hyperparameters are spread over its cell."""
        point = int(np.searchsorted(shared.cumulative[:-1], rng.random()))
        if point in self._cache:
            mean, gaussian = self._cache[point]
        else:
            fit = self._refit(shared, point)
            mean, gaussian = corrected_mean(self.model, fit), fit.gaussian
            if point * (gaussian.nbytes + mean.nbytes) < _CACHE_BYTES:  # the heaviest come first
                self._cache[point] = mean, gaussian
        values = [
            np.interp(ndtri(rng.uniform(*span)), marginals.SCORES, quantiles)
            for span, quantiles in zip(shared.ranges[point], shared.quantiles, strict=True)
        ]
        return mean + gaussian.sample(rng), values

    def merge(self, state: InlaState, results: BlockResults, tables: Tables) -> None:
        (found,), shared, state.done = results.rows, state.shared, results.blocks.stop
        if shared.stage == "draws":
            return self._store_draws(found[0], found[1], tables)
        if shared.stage == "marginals":
            for block, point in zip(results.blocks, found, strict=True):
                state.sums = marginals.accumulate(state.sums, state.weights[block], point)
            found = [self._essentials(point) for point in found]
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
            used = np.flatnonzero(design.used)
            used = used[np.argsort(-design.log_weights[used], kind="stable")]
            state.shared = InlaRound("marginals", design.u[used], x)
            state.weights = normalise(design.log_weights[used])[0]

    def _conclude(self, state: InlaState, tables: Tables) -> None:
        """Store the marginals, and set up the draws."""
        model, design, weights = self.model, state.design, state.weights
        points, terms = state.shared.points, model.coefficients.terms
        found, every = np.array(state.found), normalise(design.log_weights)[0]
        moments, next_terms = found[:, :-1].T.reshape(4, len(terms), len(found)), found[:, -1]
        fixed = [marginals.of_coefficient(weights, moments[:3, j]) for j in range(len(terms))]
        hyper = [
            marginals.of_hyperparameter(one, every, u, self.design.marginal(design, axis))
            for axis, (one, u) in enumerate(zip(model.free, design.u.T, strict=True))
        ]
        self._store_marginals(fixed + hyper, tables)
        self._store_fields(marginals.mixture_moments(state.sums), tables)
        columns = {one.name: one.at(design.u[:, j])[0] for j, one in enumerate(model.free)}
        log_evidence = float(logsumexp(design.log_weights))
        columns["log_weight"] = design.log_weights - log_evidence
        tables.put("design", columns, ["point"])

        centred = points - weights @ points
        spreads = np.sqrt(weights @ centred**2).clip(1e-300)
        sampled = isinstance(self.design, Scatter)
        state.facts = {
            "design": self.design.name,
            "doubt": design.doubt,
            "log_integral": log_evidence,
            "mcse": math.sqrt(every.var() * len(every)) if sampled else 0.0,
            "strain": moments[3] @ weights,
            "next_term": weights @ next_terms,
            "shifts": (weights * next_terms) @ centred / spreads,
        }
        ranges = marginals.probability_ranges(weights, points)
        quantiles = [one["x"] for one in hyper]
        state.shared = InlaRound(
            "draws", points, state.shared.x, weights.cumsum(), ranges, quantiles
        )

    def _store_marginals(self, found: Sequence[marginals.Marginal], tables: Tables) -> None:
        if not found:
            return
        names = [*self.model.coefficients.terms, *(one.name for one in self.model.free)]
        columns = {key: np.array([one[key] for one in found]) for key in found[0]}
        errors = columns.pop("error") * isinstance(self.design, Scatter)
        curves = {key: columns.pop(key) for key in ("x", "density")}
        tables.put("marginals", {"quantity": names, **columns, "mcse": errors}, ["quantity"])
        tables.put("marginals", {"probability": ndtr(marginals.SCORES)}, ["probability"])
        tables.put("marginals", curves, ["quantity", "probability"])

    def _store_fields(self, moments: dict[str, np.ndarray], tables: Tables) -> None:
        model = self.model
        rows = {key: moments[key][len(model.start) :] for key in ("mean", "sd")}
        tables.put("predictor", rows, ["row"])
        parts = {key: model.nodes(values) for key, values in moments.items()}
        for name, levels, *_ in model.effects:
            columns = {f"{name}_{key}": part[name] for key, part in parts.items()}
            tables.put("effects", {f"{name}_level": levels} | columns, [f"{name}_level"])

    def _store_draws(self, x: np.ndarray, hyper: np.ndarray, tables: Tables) -> None:
        model, x = self.model, x[None]
        arrays = [(name, f"{name}_level", levels) for name, levels, *_ in model.effects]
        columns = model.nodes(x)
        if terms := model.coefficients.terms:
            arrays.insert(0, ("coefficient", "term", np.array(terms)))
            columns["coefficient"] = x[..., : len(terms)]
        if "posterior/chain" not in tables:
            for _, dimension, labels in arrays:
                tables.put("posterior", {dimension: labels}, [dimension])
        for one, values in zip(model.free, hyper.T, strict=True):
            append_sample(tables, "posterior", {one.name: values})
        for name, dimension, _ in arrays:
            append_draws(tables, "posterior", {name: columns[name]}, [dimension])

    def progress(self, state: InlaState) -> Progress:
        drawing = state.shared.stage == "draws"
        return Progress(state.done if drawing else 0, self.draws, "draws")

    def report(self, state: InlaState) -> dict[str, Any]:
        return self.facts | state.facts
