"""A mixture density network (Bishop, 1994) for the summaries, given the parameters.

Each component is a normal distribution, written as each summary's regression on those before it.
So a count or a censored value has the exact probability of its interval. A further output is the
probability that a simulation succeeds.
"""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.scipy.special import log_ndtr, logsumexp
from scipy.special import log_expit

from compstat_dist.methods.neural.architecture import Architecture
from compstat_dist.models.imported.jax_functions import jit

_CHUNK = 128  # rows in a call, always as many so that it is compiled once
_LEAST_LOG_SD = -9.0  # below which single precision fails
_TINY_SHARE, _PRUNING = 0.01, 6  # and the power by which a smaller share is cut further
_NARROW, _FAR = 0.05, 1e4  # in sds: an interval that counts as a point, and an end at infinity


class Network(eqx.Module):
    """`linear` adds to the means alone, which makes a linear model the simplest to learn."""

    hidden: eqx.nn.MLP
    linear: jax.Array
    shape: Architecture = eqx.field(static=True)

    def __init__(self, shape: Architecture, key: jax.Array) -> None:
        first, second = jax.random.split(key)
        size, self.shape = 1 + shape.components * shape.per_component, shape
        hidden = eqx.nn.MLP(shape.inputs, size, shape.width, shape.depth, jax.nn.silu, key=first)
        last = hidden.layers[-1]
        offsets = jnp.zeros((shape.components, shape.per_component))
        spread = 0.1 * jax.random.normal(second, (shape.components, shape.summaries))
        offsets = offsets.at[:, 1 : 1 + shape.summaries].set(spread)
        start = 0.01 * last.weight, jnp.append(3.0, offsets)
        self.hidden = eqx.tree_at(lambda m: (m.layers[-1].weight, m.layers[-1].bias), hidden, start)
        self.linear = jnp.zeros((shape.summaries, shape.inputs))

    def __call__(self, theta: jax.Array) -> "Conditional":
        shape, outputs = self.shape, self.hidden(theta)
        cuts = np.cumsum([1, shape.summaries, shape.summaries])
        logits, means, log_sds, slopes = jnp.split(
            outputs[1:].reshape(shape.components, -1), cuts, 1
        )
        return Conditional(
            outputs[0],
            jax.nn.log_softmax(logits[:, 0]),
            means + self.linear @ theta,
            _LEAST_LOG_SD + jax.nn.softplus(log_sds - _LEAST_LOG_SD),
            slopes.reshape(shape.components, shape.lags, shape.summaries),
        )


class Conditional(NamedTuple):
    """The distribution of the summaries at one parameter. Arrays are by component."""

    success: jax.Array  # as a logit
    log_shares: jax.Array
    means: jax.Array
    log_sds: jax.Array  # given the summaries before
    slopes: jax.Array  # by lag and summary, on the standardised residuals of those before

    def scores(self, ends: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The intervals' ends as independent standard normals, in each component."""
        lower, upper = (
            (end.clip(-_FAR, _FAR) - self.means) * jnp.exp(-self.log_sds) for end in ends
        )
        nearest, (_, lags, size) = jnp.clip(0.0, lower, upper), self.slopes.shape
        # A product with zeros and ones picks them, as its gradient is far quicker than indexing's.
        picks = np.arange(size)[:, None, None] == np.arange(size) - 1 - np.arange(lags)[:, None]
        shift = (self.slopes * jnp.tensordot(nearest, picks.astype(np.float32), 1)).sum(axis=1)
        return lower + shift, upper + shift

    def log_density(self, ends: jax.Array, has_intervals: bool) -> jax.Array:
        """Given that the simulation succeeds, and up to a term that depends on `ends` alone."""
        return logsumexp(self.log_shares + self._by_component(ends, has_intervals))

    def pruned_density(self, ends: jax.Array, has_intervals: bool) -> jax.Array:
        """That, with components of a tiny share all but gone.

        Training does not quite rid a network of them. A wide one gives every parameter a little
        likelihood, which a vague prior adds up to a false tail.
        """
        cut = jax.nn.softplus(_PRUNING * (np.log(_TINY_SHARE) - self.log_shares))
        return logsumexp(self.log_shares - cut + self._by_component(ends, has_intervals))

    def _by_component(self, ends: jax.Array, has_intervals: bool) -> jax.Array:
        lower, upper = self.scores(ends)
        width = ends[1].clip(max=_FAR) - ends[0].clip(min=-_FAR)
        terms = -0.125 * (lower + upper) ** 2 - self.log_sds
        if has_intervals:
            wide = upper - lower > _NARROW
            terms += jnp.log(jnp.where(width > 0, width, 1)) - 0.5 * np.log(2 * np.pi)
            terms = jnp.where(wide, _log_mass(lower, jnp.where(wide, upper, lower + 1)), terms)
        return terms.sum(axis=1)

    def misfit(self, ends: jax.Array) -> jax.Array:
        """The squared Mahalanobis distance from the nearest component, plus its cost in shares."""
        squares = jnp.clip(0.0, *self.scores(ends)) ** 2
        return (squares.sum(axis=1) - 2 * self.log_shares).min()


def _log_mass(lower: jax.Array, upper: jax.Array) -> jax.Array:
    """log(Φ(upper) − Φ(lower)), taken in the lower tail, where it keeps its digits."""
    flip = lower + upper > 0
    low, high = jnp.where(flip, -upper, lower), jnp.where(flip, -lower, upper)
    top = log_ndtr(high.clip(-_FAR, 8))
    return top + jnp.log(-jnp.expm1(jnp.minimum(log_ndtr(low.clip(-_FAR)) - top, -1e-6)))


def first_weights(shape: Architecture, rng: np.random.Generator) -> np.ndarray:
    """All of a new network's, as one vector."""
    with jax.enable_x64(False):
        return np.asarray(_first_weights(shape, rng.integers(2**31, dtype=np.int32)))


@partial(jit, static_argnums=0)
def _first_weights(shape: Architecture, seed: jax.Array) -> jax.Array:
    network = Network(shape, jax.random.key(seed, impl="rbg"))
    return ravel_pytree(eqx.filter(network, eqx.is_array))[0]


def network_of(shape: Architecture, weights: jax.Array) -> Network:
    outline = eqx.filter_eval_shape(Network, shape, jax.random.key(0))
    arrays, rest = eqx.partition(outline, lambda leaf: isinstance(leaf, jax.ShapeDtypeStruct))
    return eqx.combine(ravel_pytree(jax.tree.map(jnp.zeros_like, arrays))[1](weights), rest)


class Assessed(NamedTuple):
    """What a network says of each pair of parameters and summaries."""

    success: np.ndarray  # as a logit
    log_density: np.ndarray  # given success
    pruned_density: np.ndarray
    misfit: np.ndarray

    @property
    def log_likelihood(self) -> np.ndarray:
        """The log probability of succeeding and of giving those summaries."""
        return log_expit(self.success) + self.pruned_density


def assess(
    shape: Architecture, weights: np.ndarray, inputs: np.ndarray, ends: np.ndarray
) -> Assessed:
    """`ends` has a row for each of the `inputs`, or is one for all."""
    ends = np.broadcast_to(ends, (len(inputs), *ends.shape[-2:]))
    chunks = np.resize(np.arange(len(inputs)), (-(-len(inputs) // _CHUNK), _CHUNK))
    with jax.enable_x64(False):
        weights = jnp.asarray(weights)
        found = [_assess(shape, weights, inputs[rows], ends[rows]) for rows in chunks]
    return Assessed(*np.hstack(found, dtype=float)[:, : len(inputs)])


@partial(jit, static_argnums=0)
def _assess(shape: Architecture, weights: jax.Array, inputs: jax.Array, ends: jax.Array) -> Any:
    def one(conditional: Conditional, own: jax.Array) -> jax.Array:
        density = conditional.log_density(own, shape.has_intervals)
        pruned = conditional.pruned_density(own, shape.has_intervals)
        return jnp.stack([conditional.success, density, pruned, conditional.misfit(own)])

    return jax.vmap(one, out_axes=1)(jax.vmap(network_of(shape, weights))(inputs), ends)
