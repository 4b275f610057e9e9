"""INLA's stages, each spread over the workers: modes, the design's waves, marginals, draws."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from compstat_dist.errors import InputError
from compstat_dist.methods.inla import marginals
from compstat_dist.methods.inla.corrections import conditional_marginals, corrected_mean
from compstat_dist.methods.inla.designs import Grid, Scatter
from compstat_dist.methods.inla.gaussian import Gaussian
from compstat_dist.methods.inla.model import Fit, LatentModel
from compstat_dist.methods.inla.search import find_mode, starting_points
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.stats.weights import normalise

_CACHE_BYTES = 200 * 2**20  # of factors that a worker keeps for the draws
_NO_FIT = (
    "The latent field has no mode that can be computed. Look for covariates or priors on extreme "
    "scales, and give proper priors to terms that the data do not determine."
)


class Inla(Method):
    """A block is one start, one point or one draw. Only the draws are random.

    The state's `shared` is the round's input, with its `stage` and its `points`. `found` collects
    the blocks' results. `facts` are published as they are, and grow when the marginals are known.
    """

    name = "inla"
    version = 1

    def __init__(self, model: LatentModel, draws: int, facts: dict[str, Any]) -> None:
        self.model, self.draws, self.facts = model, draws, facts
        unbounded = np.array([one.unbounded for one in model.free], bool)
        self.design = Grid(unbounded) if len(unbounded) <= Grid.most_dimensions else Scatter()
        self._cache: dict[int, tuple[np.ndarray, Gaussian]] = {}

    def start(self) -> State:
        shared = {"stage": "modes", "points": starting_points(self.model)}
        return {"round": 0, "done": 0, "found": [], "shared": shared, "facts": {}}

    def describe(self, tables: Tables) -> None:
        likelihood = self.model.likelihood
        response = np.where(likelihood.size > 0, likelihood.y, np.nan)
        tables.put("observed_data", {"response": response}, ["row"])

    def plan(self, state: State) -> Round | None:
        shared = state["shared"]
        count = self.draws if shared["stage"] == "draws" else len(shared["points"])
        if state["done"] >= count:
            return None
        return Round(state["round"], range(state["done"], count), shared, phase=shared["stage"])

    def advance(self, shared: State, carry: None, work: Work) -> tuple[None, Rows]:
        model, stage = self.model, shared["stage"]
        if stage == "draws":
            x, values = zip(*(self._draw(shared, rng) for _, rng in work), strict=True)
            return None, {"x": np.array(x), "values": np.array(values)}
        found: list[Any] = []
        for block, _ in work:
            u = shared["points"][block]
            if stage == "modes":
                found.append(find_mode(model, u, curvature=isinstance(self.design, Scatter)))
            elif stage == "design":
                fit = model.fit(u, shared["x"])
                found.append(fit.log_density if fit else -math.inf)
            else:
                found.append(conditional_marginals(model, self._refit(shared, block)))
        return None, {"found": found}

    def _refit(self, shared: State, point: int) -> Fit:
        if (fit := self.model.fit(shared["points"][point], shared["x"])) is None:
            raise InputError(_NO_FIT)
        return fit

    def _draw(self, shared: State, rng: np.random.Generator) -> tuple[np.ndarray, list[float]]:
        """A point of the design and x given it. Its hyperparameters are spread over its cell."""
        point = int(np.searchsorted(shared["cumulative"][:-1], rng.random()))
        if point in self._cache:
            mean, gaussian = self._cache[point]
        else:
            fit = self._refit(shared, point)
            mean, gaussian = corrected_mean(self.model, fit), fit.gaussian
            if point * (gaussian.nbytes + mean.nbytes) < _CACHE_BYTES:  # the heaviest come first
                self._cache[point] = mean, gaussian
        values = [
            np.interp(ndtri(rng.uniform(*span)), marginals.SCORES, quantiles)
            for span, quantiles in zip(shared["ranges"][point], shared["quantiles"], strict=True)
        ]
        return mean + gaussian.sample(rng), values

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        (rows,), shared = stretch.rows, state["shared"]
        state = state | {"done": stretch.blocks.stop}
        if shared["stage"] == "draws":
            self._store_draws(rows, tables)
            return state
        found = rows["found"]
        if shared["stage"] == "marginals":
            for block, point in zip(stretch.blocks, found, strict=True):
                state["sums"] = marginals.accumulate(state["sums"], state["weights"][block], point)
            found = [self._essentials(point) for point in found]
        state["found"] = state["found"] + found
        if state["done"] < len(shared["points"]):
            return state
        if shared["stage"] == "marginals":
            following = self._conclude(state, tables)
        else:
            following = self._explore(state)
        return {"round": state["round"] + 1, "done": 0, "found": [], "facts": {}} | following

    def _essentials(self, point: dict[str, Any]) -> list[float]:
        """What is kept of each point: four numbers a coefficient, and `next_term`."""
        count = len(self.model.coefficients.terms)
        parts = [point[key][:count] for key in ("mean", "variance", "skewness", "strain")]
        return [*np.concatenate(parts).tolist(), point["next_term"]]

    def _explore(self, state: State) -> State:
        """After the modes or a wave: the next wave, or else the marginals' round."""
        if state["shared"]["stage"] == "modes":
            if not (modes := sorted(filter(None, state["found"]), key=lambda m: -m["peak"])):
                raise InputError(_NO_FIT)
            design, x = self.design.begin(modes), modes[0]["x"]
        else:
            if max(state["found"]) == -math.inf and "u" not in state["design"]:
                raise InputError(_NO_FIT)
            design = self.design.absorb(state["design"], np.array(state["found"]))
            x = state["shared"]["x"]
        if len(design["wave"]):
            shared = {"stage": "design", "points": design["wave"], "x": x}
            return {"design": design, "shared": shared}
        used = np.flatnonzero(design["used"])
        used = used[np.argsort(-design["log_weights"][used], kind="stable")]
        shared = {"stage": "marginals", "points": design["u"][used], "x": x}
        weights = normalise(design["log_weights"][used])[0]
        return {"design": design, "shared": shared, "weights": weights, "sums": None}

    def _conclude(self, state: State, tables: Tables) -> State:
        """Store the marginals, and set up the draws."""
        model, design, weights = self.model, state["design"], state["weights"]
        points, terms = state["shared"]["points"], model.coefficients.terms
        found, every = np.array(state["found"]), normalise(design["log_weights"])[0]
        moments, next_terms = found[:, :-1].T.reshape(4, len(terms), len(found)), found[:, -1]
        fixed = [marginals.of_coefficient(weights, moments[:3, j]) for j in range(len(terms))]
        hyper = [
            marginals.of_hyperparameter(one, every, u, self.design.marginal(design, axis))
            for axis, (one, u) in enumerate(zip(model.free, design["u"].T, strict=True))
        ]
        self._store_marginals(fixed + hyper, tables)
        self._store_fields(marginals.mixture_moments(state["sums"]), tables)
        columns = {one.name: one.at(design["u"][:, j])[0] for j, one in enumerate(model.free)}
        log_evidence = float(logsumexp(design["log_weights"]))
        columns["log_weight"] = design["log_weights"] - log_evidence
        tables.put("design", columns, ["point"])

        centred = points - weights @ points
        spreads = np.sqrt(weights @ centred**2).clip(1e-300)
        sampled = isinstance(self.design, Scatter)
        facts = {
            "design": self.design.name,
            "doubt": design["doubt"],
            "log_integral": log_evidence,
            "mcse": math.sqrt(every.var() * len(every)) if sampled else 0.0,
            "strain": moments[3] @ weights,
            "next_term": weights @ next_terms,
            "shifts": (weights * next_terms) @ centred / spreads,
        }
        shared = state["shared"] | {
            "stage": "draws",
            "cumulative": weights.cumsum(),
            "ranges": marginals.probability_ranges(weights, points),
            "quantiles": [one["x"] for one in hyper],
        }
        return {"shared": shared, "facts": facts}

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

    def _store_draws(self, rows: Rows, tables: Tables) -> None:
        model, x = self.model, rows["x"][None]
        arrays = [(name, f"{name}_level", levels) for name, levels, *_ in model.effects]
        columns = model.nodes(x)
        if terms := model.coefficients.terms:
            arrays.insert(0, ("coefficient", "term", np.array(terms)))
            columns["coefficient"] = x[..., : len(terms)]
        if "posterior/chain" not in tables:
            tables.put("posterior", {"chain": np.arange(1)}, ["chain"])
            for _, dimension, labels in arrays:
                tables.put("posterior", {dimension: labels}, [dimension])
        for one, values in zip(model.free, rows["values"].T, strict=True):
            tables.append("posterior", {one.name: values[None]}, ["chain", "draw"])
        for name, dimension, _ in arrays:
            tables.append("posterior", {name: columns[name]}, ["chain", "draw", dimension])

    def progress(self, state: State) -> Progress:
        drawing = state["shared"]["stage"] == "draws"
        return Progress(state["done"] if drawing else 0, self.draws, "draws")

    def report(self, state: State) -> dict[str, Any]:
        return self.facts | state["facts"]
