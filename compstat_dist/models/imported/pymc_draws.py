"""Forward draws from a PyMC model, by NumPy's own generators and with no compiler."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.compile.mode import FAST_COMPILE
from pytensor.graph import ancestors, graph_replace

from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.program import Variable
from compstat_dist.models.imported.pytensor_graphs import compiling, frozen

_MODE = FAST_COMPILE.including("canonicalize")


class ForwardSampler:
    """A variable that is not drawn keeps its data, or the value that it is given."""

    def __init__(self, model: Any) -> None:
        self._model, random = model, set(model.basic_RVs)
        self._roots = {
            one.name for one in model.free_RVs if random.isdisjoint(ancestors(one.owner.inputs))
        }
        self._functions: dict[tuple[str, ...], tuple[Any, list[Any]]] = {}

    def draw(
        self,
        variables: list[Variable],
        count: int,
        rng: np.random.Generator,
        given: Mapping[str, np.ndarray],
    ) -> Draws:
        """Priors that depend on no variable are drawn from at once, and the rest row by row."""
        known, wanted = dict(given), [one for one in variables if one.name not in given]
        if roots := [one.name for one in wanted if one.name in self._roots]:
            known |= dict(zip(roots, self._seeded(roots, None, rng)(count), strict=True))
        if rest := [one.name for one in wanted if one.name not in known]:
            function = self._seeded(rest, list(known), rng)
            rows = [function(*(one[row] for one in known.values())) for row in range(count)]
            known |= {name: np.array([row[i] for row in rows]) for i, name in enumerate(rest)}
        return {
            one.name: known[one.name]
            .astype(np.int64 if one.discrete else float)
            .reshape(count, *one.shape)
            for one in wanted
        }

    def simulate(self, names: list[str], theta: Draws, rng: np.random.Generator) -> Draws:
        function = self._seeded(names, list(theta), rng)
        return dict(zip(names, function(*theta.values()), strict=True))

    def _seeded(
        self, wanted: list[str], given: list[str] | None, rng: np.random.Generator
    ) -> Callable[..., list[np.ndarray]]:
        """A function of the `given` variables; or, for None, of the number of draws."""
        if (key := (*wanted, *(() if given is None else ("", *given)))) not in self._functions:
            with compiling:
                inputs, outputs = self._batch(wanted) if given is None else self._one(wanted, given)
                options = {"on_unused_input": "ignore", "allow_input_downcast": True}
                function = pm.compile(inputs, outputs := frozen(outputs), mode=_MODE, **options)
            self._functions[key] = function, find_rng_nodes(outputs)
        function, streams = self._functions[key]
        reseed_rngs(streams, int(rng.integers(2**63)))
        return function

    def _batch(self, wanted: list[str]) -> tuple[list[Any], list[Any]]:
        count = pt.lscalar()
        return [count], [change_dist_size(self._model[n], (count,), expand=True) for n in wanted]

    def _one(self, wanted: list[str], given: list[str]) -> tuple[list[Any], list[Any]]:
        model = self._model
        inputs = {model[name]: model[name].type() for name in given}
        data = {
            one: model.rvs_to_values[one] for one in model.observed_RVs if one.name not in wanted
        }
        outputs = graph_replace([model[name] for name in wanted], data | inputs, strict=False)
        return list(inputs.values()), outputs
