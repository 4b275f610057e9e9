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
    """It draws one variable at a time, since two that share a `.dist()` would share its draws.

    An observed variable that is not drawn keeps its data.
    """

    def __init__(self, model: Any) -> None:
        self._model, named = model, set(model.basic_RVs)
        self._parents = {
            one.name: [a.name for a in ancestors(one.owner.inputs, blockers=named) if a in named]
            for one in model.basic_RVs
        }
        self._functions: dict[tuple[str, ...], tuple[Any, list[Any]]] = {}

    def draw(
        self,
        variables: list[Variable],
        count: int,
        rng: np.random.Generator,
        given: Mapping[str, np.ndarray],
    ) -> Draws:
        """A prior that depends on no variable is drawn from at once, and any other row by row."""
        known = dict(given)
        for variable in (one for one in variables if one.name not in given):
            function, parents = self._seeded(name := variable.name, known, rng)
            if self._parents[name]:
                drawn: Any = [function(*(one[row] for one in parents)) for row in range(count)]
            else:
                drawn = function(count)
            kind = np.int64 if variable.discrete else float
            known[name] = np.asarray(drawn, kind).reshape(count, *variable.shape)
        return known

    def simulate(self, names: list[str], theta: Draws, rng: np.random.Generator) -> Draws:
        known = dict(theta)
        for name in names:
            function, parents = self._seeded(name, known, rng)
            known[name] = function(*parents) if self._parents[name] else function(1)[0]
        return {name: known[name] for name in names}

    def _seeded(
        self, name: str, known: Draws, rng: np.random.Generator
    ) -> tuple[Callable[..., np.ndarray], list[np.ndarray]]:
        """A function of the `known` parents, and their values. Without any, it takes a count."""
        given = [parent for parent in self._parents[name] if parent in known]
        if (key := (name, *given)) not in self._functions:
            with compiling:
                inputs, output = self._graph(name, given)
                options = {"on_unused_input": "ignore", "allow_input_downcast": True}
                function = pm.compile(inputs, output := frozen([output])[0], mode=_MODE, **options)
            self._functions[key] = function, find_rng_nodes([output])
        function, streams = self._functions[key]
        reseed_rngs(streams, int(rng.integers(2**63)))
        return function, [known[parent] for parent in given]

    def _graph(self, name: str, given: list[str]) -> tuple[list[Any], Any]:
        model = self._model
        if not self._parents[name]:
            return [count := pt.lscalar()], change_dist_size(model[name], (count,), expand=True)
        inputs = {model[parent]: model[parent].type() for parent in given}
        data = {model[one]: model.rvs_to_values[model[one]] for one in self._parents[name]}
        return list(inputs.values()), graph_replace(model[name], data | inputs, strict=False)
