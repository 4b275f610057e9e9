"""Fitting one network by maximum likelihood, for as long as that predicts held-out simulations."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from compstat_dist.inference.rows import take
from compstat_dist.methods.neural.architecture import Architecture
from compstat_dist.methods.neural.examples import Examples
from compstat_dist.methods.neural.network import Conditional, assess, network_of
from compstat_dist.models.imported.jax_functions import jit

_BATCH, _STEPS = 64, 32  # examples in a step, and steps in a compiled call
_RATE, _SLOWER = 4e-3, 3.0  # the first learning rate, and its divisor after each plateau
_AVERAGING = 0.97  # the decay of the weights' moving average, which is what is judged and kept
_GAIN = 0.003  # in held-out log density, that counts as progress
_MOST_JUDGED, _MOST_CHECKS, _LONGEST_SPELL = 4096, 400, 32  # examples; checks; calls between them
_OUTLIERS = 0.02  # the share of held-out losses that are drawn in, lest one decide when to stop
_ADAM = optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam(b2=0.99))


class Schedule(NamedTuple):
    patience: int  # checks without progress, that make a plateau
    plateaus: int  # after which training ends


ROUGH, THOROUGH = Schedule(4, 2), Schedule(8, 4)


class Learner(NamedTuple):
    weights: Any
    average: Any
    moments: Any


def train(
    shape: Architecture,
    weights: np.ndarray,
    examples: Examples,
    held_out: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best weights found from those given, as judged on the `examples` that are `held_out`."""
    taught, others = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    judged = take(examples, others[:: -(-len(others) // _MOST_JUDGED)])
    spell = min(_LONGEST_SPELL, -(-len(taught) // (_BATCH * _STEPS)))
    least, plateaus, waited = _held_out_loss(shape, weights, judged), 0, 0
    with jax.enable_x64(False):
        learner = Learner(weights, weights, jax.jit(_ADAM.init)(weights))
        for _ in range(_MOST_CHECKS):
            rate = np.float32(_RATE / _SLOWER**plateaus)
            for rows in np.resize(rng.permutation(taught), (spell, _STEPS, _BATCH)):
                learner = _steps(shape, learner, rate, take(examples, rows))
            loss = _held_out_loss(shape, learner.average, judged)
            waited = 0 if loss < least - _GAIN else waited + 1
            if loss < least:
                least, weights = loss, np.asarray(learner.average)
            if waited == schedule.patience:
                if (plateaus := plateaus + 1) == schedule.plateaus:
                    break
                learner, waited = Learner(weights, weights, learner.moments), 0
    return weights


def _held_out_loss(shape: Architecture, weights: np.ndarray, examples: Examples) -> float:
    found = assess(shape, weights, examples.inputs, examples.ends)
    outcome = np.logaddexp(0, np.where(examples.succeeded, -found.success, found.success))
    losses = outcome - np.where(examples.succeeded, found.log_density, 0)
    usual = np.quantile(losses, 1 - _OUTLIERS)
    return float((np.minimum(losses, usual) + np.log1p((losses - usual).clip(0))).mean())


def _loss(weights: jax.Array, shape: Architecture, batch: Examples) -> jax.Array:
    conditionals = jax.vmap(network_of(shape, weights))(batch.inputs)
    density = partial(Conditional.log_density, has_intervals=shape.has_intervals)
    outcome = optax.sigmoid_binary_cross_entropy(conditionals.success, batch.succeeded)
    return (outcome - batch.succeeded * jax.vmap(density)(conditionals, batch.ends)).mean()


@partial(jit, static_argnums=0)
def _steps(shape: Architecture, learner: Learner, rate: jax.Array, batches: Examples) -> Learner:
    def step(old: Learner, batch: Examples) -> tuple[Learner, None]:
        gradient = jnp.nan_to_num(jax.grad(_loss)(old.weights, shape, batch), posinf=0, neginf=0)
        direction, moments = _ADAM.update(gradient, old.moments)
        weights = old.weights - rate * direction
        return Learner(weights, weights + _AVERAGING * (old.average - weights), moments), None

    return jax.lax.scan(step, learner, batches)[0]
