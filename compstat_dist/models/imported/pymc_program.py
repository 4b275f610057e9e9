"""A PyMC model as a `SplitProgram`. Its densities are compiled by PyTensor's Numba backend."""

import pickle
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pymc.distributions.censored import CensoredRV
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.transforms import _default_transform
from pymc.pytensorf import find_rng_nodes
from pytensor.compile.mode import FAST_COMPILE
from pytensor.gradient import NullTypeGradError

from compstat_dist.errors import InputError
from compstat_dist.models.axes import BARE, Axis, Labelling, axis_of
from compstat_dist.models.calls import Draws
from compstat_dist.models.imported.program import (
    SplitProgram,
    Variable,
    VectorFunction,
    split_columns,
    width_of,
)
from compstat_dist.models.imported.pymc_draws import ForwardSampler
from compstat_dist.models.imported.pymc_graphs import PymcGraphs
from compstat_dist.models.imported.pytensor_graphs import (
    as_c_function,
    as_python_function,
    calls_python,
    compiling,
    frozen,
    graph_contents,
)
from compstat_dist.models.labels import is_name
from compstat_dist.models.scope import item_stream

# Forward draws of these fail, or do not follow the density that PyMC gives them.
_UNDRAWN = pm.Flat, pm.HalfFlat, pm.ICAR, CensoredRV, PartialObservedRV


class PymcProgram(SplitProgram):
    language = "PyMC"

    def __init__(self, model: Any) -> None:
        if not isinstance(model, pm.Model):
            raise InputError(f"from_pymc takes a pymc.Model, not {repr(model)[:80]}.")
        if not model.free_RVs:
            raise InputError("The PyMC model has no parameters to fit.")
        model = self._model = pickle.loads(cloudpickle.dumps(model))  # which later edits spare
        self._reusable = item_stream.get() is not None  # other items will have the same graph
        with compiling:
            outputs = [model.logp(), *model.replace_rvs_by_values(model.deterministics)]
            if find_rng_nodes(outputs):
                raise InputError(
                    "The PyMC model's density or deterministics are random, as with a Minibatch or "
                    "a Simulator. Give it all the data; for a simulator, use cs.Model and ABC."
                )
            self._measure()
            self.differentiable = self._has_gradient()
        names = list(self.shapes), list(self.derived_shapes), list(self.observed_shapes)
        self._contents = [names, self._centre, *graph_contents([*outputs, *model.observed_RVs])]
        self.labelling = _labelling(model)
        self._calls_python = calls_python(outputs)
        self._token = uuid.uuid4().hex  # by which a worker knows a copy that it has compiled
        weighted = [one for one in model.observed_RVs if "Minibatch" in type(one.owner.op).__name__]
        self.unsimulated = [one.name for one in (*model.potentials, *weighted)]

    def _measure(self) -> None:
        """Find the shapes at PyMC's initial point. PyMC's own errors come out here too."""
        model, groups = self._model, (self._model.free_RVs, self._model.deterministics)
        free = [model.rvs_to_values[variable] for variable in model.free_RVs]
        try:
            point = model.initial_point(random_seed=0)
            start = [point[one.name] for one in free]
            graphs = [
                *model.replace_rvs_by_values([*groups[0], *groups[1], *model.observed_RVs]),
                *(model.logp(model.observed_RVs, sum=False) if model.observed_RVs else ()),
            ]
            function = pm.compile(free, graphs, mode=FAST_COMPILE, on_unused_input="ignore")
            with np.errstate(all="ignore"):
                found = iter(function(*start))
        except Exception as error:
            said = str(error).partition("\nApply node")[0]
            raise InputError(
                f"PyMC cannot evaluate the model: {type(error).__name__}: {said}"
            ) from None
        shapes, derived, self.observed_shapes, self.term_shapes = (
            {one.name: np.shape(next(found)) for one in group}
            for group in (*groups, model.observed_RVs, model.observed_RVs)
        )
        self.derived_shapes = {name: shape for name, shape in derived.items() if all(shape)}
        self._free_shapes = dict(zip(shapes, map(np.shape, start), strict=True))
        self._centre = np.concatenate([np.ravel(one) for one in start], dtype=float)
        self.variables = [
            _variable(model, one, shapes[one.name], np.size(value))
            for one, value in zip(model.free_RVs, start, strict=True)
        ]

    def _has_gradient(self) -> bool:
        if all(variable.discrete for variable in self.variables):
            return False
        try:
            self._graphs.density()
        except (NotImplementedError, NullTypeGradError):
            return False
        return True

    @property
    def identity(self) -> dict[str, Any]:
        return {"the PyMC model, or its data,": self._contents}

    @cached_property
    def _graphs(self) -> PymcGraphs:
        return PymcGraphs(self._model, self.variables, self._free_shapes, self._reusable)

    def _compiled(self, name: str, width: int) -> VectorFunction:
        build = getattr(self._graphs, name)
        if self._calls_python:
            return as_python_function(build, width)
        return as_c_function(build, width, (self._token, name), self._reusable)

    @cached_property
    def density(self) -> VectorFunction:
        return self._compiled("density", 1 + self.size)

    @cached_property
    def expand(self) -> VectorFunction:
        return self._compiled("expand", 1 + self.width + width_of(self.derived_shapes))

    @cached_property
    def unconstrain(self) -> VectorFunction:
        return self._compiled("unconstrain", self.size)

    @cached_property
    def likelihood(self) -> VectorFunction:
        return self._compiled("likelihood", 1 + width_of(self.term_shapes))

    @cached_property
    def slopes(self) -> VectorFunction:
        return self._compiled("slopes", self.width)

    @cached_property
    def prior(self) -> VectorFunction:
        return self._compiled("prior", 2 + self.width)

    @cached_property
    def pullback(self) -> VectorFunction:
        return self._compiled("pullback", self.size)

    @cached_property
    def derived(self) -> VectorFunction:
        return self._compiled("derived", width_of(self.derived_shapes))

    def observed(self) -> Draws:
        model = self._model
        data = {one.name: model.rvs_to_values[one] for one in model.observed_RVs}
        with compiling:
            return {name: one.eval(mode=FAST_COMPILE) for name, one in data.items()}

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        smooth = [not one.discrete for one in self.variables for _ in range(one.coordinates)]
        return self._centre + rng.uniform(-1, 1, (count, self.size)) * smooth

    def draw(self, count: int, rng: np.random.Generator, given: Mapping[str, np.ndarray]) -> Draws:
        return self._forward.draw(self.variables, count, rng, given)

    def simulate(self, values: np.ndarray, rng: np.random.Generator) -> Draws:
        theta = split_columns(values, self.shapes)
        return self._forward.simulate(list(self.observed_shapes), theta, rng)

    @cached_property
    def _forward(self) -> ForwardSampler:
        return ForwardSampler(self._model)


def _labelling(model: Any) -> Labelling:
    axes = {
        dim: Axis(dim, None if labels is None else axis_of(pd.Index(labels)).labels)
        for dim, labels in model.coords.items()
        if is_name(dim)
    }
    named = model.named_vars_to_dims.items()
    return Labelling(
        seen={name: tuple(axes.get(dim, BARE) for dim in dims) for name, dims in named}
    )


def _variable(model: Any, random: Any, shape: tuple[int, ...], coordinates: int) -> Variable:
    op, transform = random.owner.op, model.rvs_to_transforms[random]
    # A transform such as `ordered` narrows the support, which forward draws know nothing of.
    usual = transform is None or type(transform) is type(_default_transform(op, random))
    if usual and hasattr(transform, "args_fn"):
        usual = _interval(transform, random) == _interval(_default_transform(op, random), random)
    discrete, proper = not random.dtype.startswith("float"), usual and not isinstance(op, _UNDRAWN)
    return Variable(random.name, shape, coordinates, discrete, proper, _bounds(random))


def _interval(transform: Any, random: Any) -> list[str]:
    bounds = transform.args_fn(*random.owner.inputs)
    return [pytensor.dprint(one, file="str") if hasattr(one, "owner") else one for one in bounds]


def _bounds(random: Any) -> tuple[float, float]:
    """Of an integer that is likely to be a label or an index."""
    op = random.owner.op
    if isinstance(op, pm.Bernoulli):
        return 0, 1
    if isinstance(op, pm.Categorical):
        return 0, _known(op.dist_params(random.owner)[0].shape[-1], np.max, np.inf) - 1
    if isinstance(op, pm.Binomial):
        return 0, _known(op.dist_params(random.owner)[0], np.max, np.inf)
    if isinstance(op, pm.DiscreteUniform):
        lower, upper = op.dist_params(random.owner)
        return _known(lower, np.min, -np.inf), _known(upper, np.max, np.inf)
    return -np.inf, np.inf


def _known(expression: Any, extreme: Callable[[Any], Any], otherwise: float) -> float:
    (folded,) = pm.pytensorf.constant_fold(frozen([expression]), raise_not_constant=False)
    return otherwise if hasattr(folded, "owner") else float(extreme(folded))
