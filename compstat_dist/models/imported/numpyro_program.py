"""A NumPyro model as a `SplitProgram`, compiled by JAX in double precision."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to
from numpyro.infer.util import compute_log_probs, constrain_fn, potential_energy, unconstrain_fn
from numpyro.primitives import Messenger

from compstat_dist.errors import InputError, UserCodeError, user_traceback
from compstat_dist.models.axes import BARE, Axes, Axis, Labelling
from compstat_dist.models.calls import Draws, Theta
from compstat_dist.models.imported.jax_functions import (
    JaxFunction,
    end_to_end,
    jit,
    value_and_gradient,
)
from compstat_dist.models.imported.program import (
    Shapes,
    SplitProgram,
    Variable,
    VectorFunction,
    split_columns,
    width_of,
)
from compstat_dist.models.labels import is_name

_CHUNK = 32  # draws that one call expands, or takes from the prior
_TERMS_A_CALL = 200_000  # which dwarf its fixed cost; a larger model spreads its chains instead
_QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
Site = dict[str, Any]


class NumpyroProgram(SplitProgram):
    language = "NumPyro"

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not callable(function):
            raise InputError(f"from_numpyro takes the model's function, not {repr(function)[:80]}.")
        self._function, self._args = function, tuple(map(_widened, args))
        self._kwargs = {name: _widened(one) for name, one in kwargs.items()}
        self.variables, self.unsimulated = [], []
        self._factors: list[str] = []
        self._free_shapes: Shapes = {}
        self.derived_shapes, self.observed_shapes, self.term_shapes = {}, {}, {}
        self._plates: dict[str, Axes] = {}
        try:
            with jax.enable_x64():
                jax.eval_shape(self._measure)
        except InputError:
            raise
        except Exception as error:
            raise UserCodeError(f"The NumPyro model failed.\n{user_traceback(error)}") from None
        self.labelling = Labelling(seen=self._plates)
        self.together = int(np.clip(_TERMS_A_CALL // (width_of(self.term_shapes) or 1), 1, 8))
        self.differentiable = not all(variable.discrete for variable in self.variables)

    def _measure(self) -> None:
        model = handlers.substitute(handlers.seed(self._model, 0), substitute_fn=_any_value)
        for name, site in handlers.trace(model).get_trace().items():
            shape = jnp.shape(site["value"]) if site["type"] in ("sample", "deterministic") else ()
            if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                raise InputError(f"The plate {name!r} subsamples the data. Give it all of them.")
            if shape and site.get("cond_indep_stack"):
                self._plates[name] = _plate_axes(site, shape)
            if site["type"] == "deterministic" and all(shape):
                self.derived_shapes[name] = shape
            elif site["type"] != "sample":
                continue
            elif not site["is_observed"]:
                variable, self._free_shapes[name] = _variable(site)
                self.variables.append(variable)
            elif isinstance(_unwrapped(site["fn"]), dist.Unit | dist.Delta):
                self._factors.append(name)
                self.unsimulated.append(name)
            else:
                self.observed_shapes[name] = shape
                self.unsimulated += [name] * _is_weighted(site)
                self.term_shapes[name] = jnp.shape(site["fn"].log_prob(site["value"]))

    @property
    def identity(self) -> dict[str, Any]:
        given = [*enumerate(self._args, 1), *self._kwargs.items()]
        arguments = {f"argument {name} of the NumPyro model": one for name, one in given}
        return {"the NumPyro model": self._function, **arguments}

    def _model(self) -> None:
        self._function(*self._args, **self._kwargs)

    def _integers(self, named: Theta) -> Theta:
        discrete = [variable.name for variable in self.variables if variable.discrete]
        return {name: jnp.floor(named[name] + 0.5).astype(int) for name in discrete}

    def _log_density(self, position: Any, hidden: Any = ()) -> Any:
        """With the Jacobian, and without the `hidden` sites."""
        free = split_columns(position, self._free_shapes)
        model = handlers.substitute(self._model, data=(integers := self._integers(free)))
        model = handlers.block(model, hide=list(hidden)) if hidden else model
        return -potential_energy(model, (), {}, {n: free[n] for n in free if n not in integers})

    def _log_prior(self, position: Any) -> Any:
        return self._log_density(position, [*self.observed_shapes, *self._factors])

    def _theta(self, position: Any) -> Theta:
        free = split_columns(position, self._free_shapes)
        model = handlers.substitute(self._model, data=(integers := self._integers(free)))
        smooth = {name: one for name, one in free.items() if name not in integers}
        return constrain_fn(model, (), {}, smooth) | integers

    def _values(self, position: Any) -> Any:
        return end_to_end(map(self._theta(position).get, self.shapes))

    def _run(self, values: Any) -> tuple[Theta, dict[str, Site]]:
        """Each site's log densities, and the sites."""
        theta = split_columns(values, self.shapes)
        theta |= self._integers(theta)
        return compute_log_probs(self._model, (), {}, theta, sum_log_prob=False)

    def _evaluated(self, position: Any) -> list[Any]:
        """The log prior density, the log Jacobian, the values and the derived quantities."""
        log_prior, values = self._log_prior(position), self._values(position)
        terms, sites = self._run(values)
        log_jacobian = log_prior - sum(terms[name].sum() for name in self.shapes)
        for site in (sites[one.name] for one in self.variables if one.discrete):
            log_prior = jnp.where(site["fn"].support(site["value"]).all(), log_prior, -jnp.inf)
        derived = end_to_end(sites[name]["value"] for name in self.derived_shapes)
        return [log_prior, log_jacobian, values, derived]

    def _terms(self, values: Any) -> Any:
        terms, _ = self._run(values)
        total = sum(terms[name].sum() for name in (*self.observed_shapes, *self._factors))
        return end_to_end([total, *(terms[name] for name in self.observed_shapes)])

    @cached_property
    def density(self) -> VectorFunction:
        return JaxFunction(value_and_gradient(self._log_density), together=True)

    @cached_property
    def expand(self) -> VectorFunction:
        return JaxFunction(lambda u: end_to_end(self._evaluated(u)[1:]), chunk=_CHUNK)

    @cached_property
    def prior(self) -> VectorFunction:
        return JaxFunction(lambda u: end_to_end(self._evaluated(u)[:3]))

    @cached_property
    def pullback(self) -> VectorFunction:
        def total(position: Any, slopes: Any) -> Any:
            return self._log_prior(position) + self._values(position) @ slopes

        return JaxFunction(lambda both: jax.grad(total)(both[: self.size], both[self.size :]))

    @cached_property
    def unconstrain(self) -> VectorFunction:
        def position(values: Any) -> Any:
            theta = split_columns(values, self.shapes)
            model = handlers.condition(self._model, data=(integers := self._integers(theta)))
            smooth = {name: one for name, one in theta.items() if name not in integers}
            return end_to_end(map((theta | unconstrain_fn(model, (), {}, smooth)).get, self.shapes))

        return JaxFunction(position)

    @cached_property
    def likelihood(self) -> VectorFunction:
        return JaxFunction(self._terms)

    @cached_property
    def slopes(self) -> VectorFunction:
        return JaxFunction(jax.grad(lambda values: self._terms(values)[0]))

    @cached_property
    def derived(self) -> VectorFunction:
        def quantities(values: Any) -> Any:
            _, sites = self._run(values)
            return end_to_end(sites[name]["value"] for name in self.derived_shapes)

        return JaxFunction(quantities)

    def observed(self) -> Draws:
        def data() -> Theta:
            model = handlers.substitute(handlers.seed(self._model, 0), substitute_fn=_any_value)
            sites = handlers.trace(model).get_trace()
            return {name: sites[name]["value"] for name in self.observed_shapes}

        with jax.enable_x64():
            found = jax.jit(data, compiler_options=_QUICK_TO_COMPILE)()
        return {name: np.array(found[name]) for name in self.observed_shapes}

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Integers come from the prior, if that can be drawn from, and else are 0."""
        free = split_columns(positions := super().starts(count, rng), self._free_shapes)
        if integers := [one.name for one in self.variables if one.discrete]:
            drawn: Draws = {}
            with suppress(NotImplementedError):
                drawn = self.draw(count, rng, {})
            for name in integers:
                free[name][...] = drawn.get(name, 0)
        return positions

    def draw(self, count: int, rng: np.random.Generator, given: Mapping[str, np.ndarray]) -> Draws:
        seeds, pieces = rng.integers(2**63, size=count), []
        for first in range(0, max(count, 1), _CHUNK):
            rows = np.arange(first, first + _CHUNK) % max(count, 1)
            with jax.enable_x64():
                own = {name: values[rows] for name, values in given.items()}
                pieces.append(self._draw(seeds[rows] if count else rows, own))
        return {
            one.name: np.concatenate([piece[one.name] for piece in pieces])[:count].astype(
                np.int64 if one.discrete else float
            )
            for one in self.variables
            if one.name not in given
        }

    @cached_property
    def _draw(self) -> Callable[..., Theta]:
        def one(seed: Any, given: Theta) -> Theta:
            model = handlers.seed(handlers.substitute(self._model, given), jax.random.key(seed))
            sites = handlers.trace(model).get_trace()
            return {name: sites[name]["value"] for name in self.shapes}

        return jax.jit(jax.vmap(one), compiler_options=_QUICK_TO_COMPILE)

    def simulate(self, values: np.ndarray, rng: np.random.Generator) -> Draws:
        with jax.enable_x64():
            found = self._simulate(rng.integers(2**63), values)
        return {name: np.array(found[name]) for name in self.observed_shapes}

    @cached_property
    def _simulate(self) -> Callable[..., Theta]:
        def one(seed: Any, values: Any) -> Theta:
            theta = split_columns(values, self.shapes)
            model = handlers.substitute(self._model, theta | self._integers(theta))
            model = handlers.seed(_Unobserve(model), jax.random.key(seed))
            sites = handlers.trace(model).get_trace()
            return {name: sites[name]["value"] for name in self.observed_shapes}

        return jit(one)


class _Unobserve(Messenger):
    """Draws each observed site anew, in the shape of its data."""

    def process_message(self, msg: Site) -> None:
        if msg["type"] == "control_flow":
            raise InputError("A NumPyro model with scan or cond cannot be used as a simulator.")
        if msg["type"] == "sample" and msg["is_observed"]:
            batch = jnp.shape(msg["fn"].log_prob(msg["value"]))
            msg.update(fn=msg["fn"].expand(batch), value=None, is_observed=False)
            msg["kwargs"] = msg["kwargs"] | {"sample_shape": ()}


def _any_value(site: Site) -> Any:
    if site["type"] != "sample" or site["is_observed"]:
        return None
    shape, support = site["fn"].shape(site["kwargs"]["sample_shape"]), site["fn"].support
    if support.is_discrete:
        return jnp.zeros(shape, int)
    return (transform := biject_to(support))(jnp.zeros(transform.inverse_shape(shape)))


def _variable(site: Site) -> tuple[Variable, tuple[int, ...]]:
    """A latent site, and the shape of its coordinates."""
    name, shape, support = site["name"], jnp.shape(site["value"]), site["fn"].support
    inner = _unwrapped(site["fn"])
    proper = not (isinstance(inner, dist.ImproperUniform) or _is_weighted(site))
    if not support.is_discrete:
        free = biject_to(support).inverse_shape(shape)
        return Variable(name, shape, math.prod(free), proper=proper), free
    bounds = -math.inf, math.inf
    if inner.has_enumerate_support:
        ends = getattr(inner.support, "lower_bound", 0), getattr(inner.support, "upper_bound", 1)
        bounds = ends if all(isinstance(end, int) for end in ends) else bounds
    return Variable(name, shape, math.prod(shape), True, proper, bounds), shape


def _plate_axes(site: Site, shape: tuple[int, ...]) -> Axes:
    """Each plate names the axis that it spans."""
    batch = shape[: len(shape) - (site["fn"].event_dim if site["type"] == "sample" else 0)]
    axes = [BARE] * len(batch)
    for plate in site["cond_indep_stack"]:
        spans = (
            plate.dim is not None and -plate.dim <= len(batch) and batch[plate.dim] == plate.size
        )
        if spans and is_name(plate.name):
            axes[plate.dim] = Axis(plate.name, None)
    return tuple(axes)


def _is_weighted(site: Site) -> bool:
    inner = _unwrapped(site["fn"], dist.ExpandedDistribution | dist.Independent)
    return site["scale"] is not None or isinstance(inner, dist.MaskedDistribution)


def _widened(argument: Any) -> Any:
    """Single-precision data as doubles, which a loop's state could not mix with the parameters."""
    single = isinstance(argument, np.ndarray | jax.Array) and argument.dtype == np.float32
    if not single:
        return argument
    with jax.enable_x64():
        return argument.astype(np.float64)


def _unwrapped(
    distribution: Any,
    wrappers: Any = dist.ExpandedDistribution | dist.Independent | dist.MaskedDistribution,
) -> Any:
    while isinstance(distribution, wrappers):
        distribution = distribution.base_dist
    return distribution
