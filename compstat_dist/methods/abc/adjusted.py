"""`adjust="linear"`: rounds that follow a sampler's own, and move its draws.

The sampler leaves its draws in the group `unadjusted`. One block fits the regressions to the
first of them, and further blocks move them all, a slab each.
"""

from typing import Any, NamedTuple

import numpy as np

from compstat_dist.methods.abc.origins import Origin, as_table, element_names
from compstat_dist.methods.abc.sampler import Sampler
from compstat_dist.methods.protocol import (
    Method,
    Progress,
    Readable,
    Round,
    Rows,
    State,
    Stretch,
    Tables,
    Work,
)
from compstat_dist.methods.simulation.groups import join, read_group, take
from compstat_dist.models.calls import Draws
from compstat_dist.models.dependent import is_dependent
from compstat_dist.models.space import Space, log_prior
from compstat_dist.stats import adjustment
from compstat_dist.stats.weights import normalise

_FIRST_ROUND = 2**33
_FIT_DRAWS = 20_000
_SLAB_VALUES = 2**16
_HALVINGS = 5  # of a move that leaves the support, before the draw stays where it was


class Mover:
    """Moves parameters by name. It calls the user's code if the prior has any."""

    def __init__(self, origin: Origin) -> None:
        self._model = model = origin.model
        self._held = [one for one in origin.unknowns if one.discrete]
        self._moved = [one for one in origin.unknowns if not one.discrete]
        self.names = element_names(self._moved)
        self._bounds = np.hstack([one.bounds.reshape(2, -1) for one in self._moved])
        self._space: Space | None = None
        self._free = np.empty(0, int)
        # The elements of a simplex or a covariance matrix move together, as their coordinates.
        if model is not None and (space := Space(model)).size != space.width:
            parts = [part for part in space.parts if not part.parameter.discrete]
            self._space = space
            self._free = np.concatenate([np.arange(space.size)[p.coordinates] for p in parts])
            self._bounds = np.full((2, len(self._free)), [[-np.inf], [np.inf]])
            self.names = [p.parameter.name for p in parts for _ in range(space.size)[p.coordinates]]

    def fit(self, sample: Rows, weights: np.ndarray, total: int) -> dict[str, Any]:
        draws, distances = self._regression(sample), sample["distance"]
        return adjustment.fit_adjustment(draws, weights, distances, self._bounds, total)

    def move(self, fit: dict[str, Any], sample: Rows) -> tuple[Draws, np.ndarray]:
        """The moved parameters, and which rows were held back to stay in the support."""
        draws = self._regression(sample)
        moved = adjustment.adjust(fit, draws)
        theta, model = self._named(moved, sample["draws"]), self._model
        held_back = np.zeros(len(moved), bool)
        if model is None or not (model.constraint or any(map(is_dependent, model.prior.values()))):
            return theta, held_back
        rows = np.arange(len(moved))
        for halvings in range(1, _HALVINGS + 2):
            if not len(rows := rows[log_prior(model, take(theta, rows)) == -np.inf]):
                break
            held_back[rows], before = True, take(sample["draws"], rows)
            nearer = draws.x[rows] + (moved[rows] - draws.x[rows]) / 2**halvings
            again = before if halvings > _HALVINGS else self._named(nearer, before)
            for name, values in theta.items():
                values[rows] = again[name]
        return theta, held_back

    def _positions(self, draws: Draws) -> np.ndarray:
        assert self._space is not None
        return self._space.locate(draws, np.random.default_rng(0))  # only integers are jittered

    def _regression(self, sample: Rows) -> adjustment.Draws:
        draws = sample["draws"]
        x = self._positions(draws)[:, self._free] if self._space else as_table(self._moved, draws)
        return adjustment.Draws(x, sample["gaps"], as_table(self._held, draws))

    def _named(self, x: np.ndarray, draws: Draws) -> Draws:
        if self._space is not None:
            positions = self._positions(draws)
            positions[:, self._free] = x
            return self._space.name(self._space.evaluate(positions)[0])
        theta = {name: values.copy() for name, values in draws.items()}
        start = 0
        for one in self._moved:
            stop = start + one.bounds[0].size
            theta[one.name], start = x[:, start:stop].reshape(draws[one.name].shape).copy(), stop
        unknown = {one.name for one in (*self._held, *self._moved)}
        return {name: values for name, values in theta.items() if name in unknown}


class _Step(NamedTuple):
    kind: str  # "gather", "fit" or "move"
    total: int = 0
    fit: Any = None


_STEPS = ("gather", "fit", "move")


class Adjusted(Method):
    """`state["adjusting"]` is None until the sampler has left its draws."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self._origin = sampler, sampler.comparison.origin
        self.name, self.version = sampler.name, sampler.version  # type: ignore[misc]
        width = sum(one.bounds[0].size for one in self._origin.unknowns)
        self._slab = max(16, _SLAB_VALUES // (width + sampler.comparison.target.flat.size))

    def start(self) -> State:
        return self.sampler.start() | {"adjusting": None}

    def describe(self, tables: Tables) -> None:
        self.sampler.describe(tables)

    def reopen(self, state: State, tables: Tables) -> State:
        if state["adjusting"] is not None and self.sampler.plan(state) is None:
            return state
        for group in self.sampler.published:
            tables.drop(group)
        return self.sampler.reopen(state, tables) | {"adjusting": None}

    def plan(self, state: State) -> Round | None:
        if (now := state["adjusting"]) is None:
            if round_ := self.sampler.plan(state):
                return round_
            step, blocks = _Step("gather"), range(1)
        elif now["done"] >= now["count"]:
            return None
        elif now["fit"] is None:
            step, blocks = _Step("fit", now["count"]), range(1)
        else:
            step = _Step("move", now["count"], now["fit"])
            blocks = range(now["done"] // self._slab, -(-now["count"] // self._slab))
        # An extended run must not take up what was spooled for the shorter one.
        number = _FIRST_ROUND + len(_STEPS) * state["simulations"] + _STEPS.index(step.kind)
        return Round(number, blocks, step, phase=f"adjusting: {step.kind}")

    def feed(self, round_: Round, blocks: range, tables: Readable) -> Any:
        if not isinstance(step := round_.shared, _Step):
            return self.sampler.feed(round_, blocks, tables)
        if step.kind == "gather":
            return None
        span = blocks.start * self._slab, blocks.stop * self._slab
        if step.kind == "fit" and "unadjusted/log_weight" in tables:
            span = 0, step.total  # a population is in memory anyway, and its order matters
        elif step.kind == "fit":
            span = 0, _FIT_DRAWS
        draws = read_group(tables, "unadjusted", *span)
        return read_group(tables, "unadjusted_stats", *span) | {"draws": draws}

    def advance(self, shared: Any, carry: None, work: Work) -> tuple[None, Rows]:
        if not isinstance(shared, _Step):
            return self.sampler.advance(shared, carry, work)
        if shared.kind == "gather":
            return None, {}
        mover, fed = Mover(self._origin), work.fed
        if shared.kind == "fit":
            weights, _ = normalise(fed["draws"].get("log_weight", np.zeros(len(fed["distance"]))))
            fit = mover.fit(fed, weights, shared.total)
            return None, {"fit": fit | {"worst": mover.names[fit["misfit"][0]]}}
        pieces = []
        for index, _ in enumerate(work):
            slab = take(fed, slice(index * self._slab, (index + 1) * self._slab))
            draws, held_back = mover.move(shared.fit, slab)
            draws |= self._origin.derive(draws, work)
            if "log_weight" in slab["draws"]:
                draws["log_weight"] = slab["draws"]["log_weight"]
            pieces.append({"draws": draws, "distance": slab["distance"], "held_back": held_back})
        return None, join(pieces)

    def merge(self, state: State, stretch: Stretch, tables: Tables) -> State:
        if not isinstance(step := stretch.round.shared, _Step):
            return self.sampler.merge(state, stretch, tables)
        (rows,), now = stretch.rows, state["adjusting"]
        if step.kind == "gather":
            self.sampler.close(state, tables)
            count = tables.length("unadjusted_stats/distance")
            return state | {"adjusting": {"count": count, "done": 0, "held_back": 0, "fit": None}}
        if step.kind == "fit":
            return state | {"adjusting": now | rows}
        self.sampler.publish(tables, rows["draws"], rows["distance"])
        now = now | {"done": now["done"] + len(rows["distance"])}
        now["held_back"] += int(rows["held_back"].sum())
        if now["done"] == now["count"]:
            self.sampler.seal(state, tables)
        return state | {"adjusting": now}

    def close(self, state: State, tables: Tables) -> None:
        if state["adjusting"] is None:
            self.sampler.close(state, tables)

    def progress(self, state: State) -> Progress:
        return self.sampler.progress(state)

    def report(self, state: State) -> dict[str, Any]:
        now, facts = state["adjusting"], None
        if now and now["done"] == now["count"] > 0:
            fit = now["fit"]
            facts = {key: fit[key] for key in ("inflation", "unmoved", "worst")} | {
                "modes": len(fit["modes"]),
                "misfit": fit["misfit"][1],
                "pvalue": fit["misfit"][2],
                "held_back": now["held_back"] / now["count"],
                "discrete": [one.name for one in self._origin.unknowns if one.discrete],
            }
        return self.sampler.report(state) | {"adjustment": facts}

    def alarm(self, state: State) -> str | None:
        return self.sampler.alarm(state)
