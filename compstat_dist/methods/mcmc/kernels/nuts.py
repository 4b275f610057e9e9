"""The no-U-turn sampler (Hoffman and Gelman, 2014), compiled, as a machine that asks for gradients.

`advance` runs each chain until it needs the density at a new position. If that is a C function, it
calls it and goes on; otherwise it returns, and is called again with the answer. The draws are the
same either way, and no chain waits for another's trajectory to end. `nuts_state` has the layout.

As in Stan, the next draw is chosen among the trajectory's states by their weights exp(-energy), not
by a slice variable, and a U-turn is judged by summed momenta (Betancourt, 2017, appendix A). A
stack stands in for the recursion: the n-th leaf of a subtree merges once for each factor 2 of n.
Momenta are whitened by the metric, which `mass_matrix` describes.

A trajectory diverges if its energy error passes `DIVERGENCE`. It also does so, before the model is
called, if its kinetic energy at a half step passes `max_kinetic_energy`; the reverse step has the
same half-step energy, so the kernel stays reversible. Leaving the support ends a trajectory but,
unlike in Stan, is no divergence. That step is left out of the mean acceptance.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.inference.kernels.hmc import DIVERGENCE
from compstat_dist.methods.mcmc.kernels import nuts_state as at
from compstat_dist.methods.mcmc.kernels.nuts_state import FAR, NEAR, STACK, SUM
from compstat_dist.models.imported.pointers import call_pointer
from compstat_dist.models.imported.program import DONE, FAILED
from compstat_dist.stats.compiler import kernel

# Sums may be reordered, to use vector instructions. Nothing allocates, so nothing is counted.
_kernel = partial(kernel, fastmath={"contract", "reassoc"}, _nrt=False)
_JITTER = 0.2  # of the step size, which breaks resonances and lets a chain into narrow places
_STEPS = 1e-120, 2.0  # beyond the second, leapfrog is unstable on a standard normal
_HOPELESS, _RETREAT = 1e-3, -1.5  # an acceptance, and the change of the log step that it brings
_SEARCHING_ACCEPT = 0.7
_MOST_RESCALING = 30.0  # at one fit
_SCALES = 1e-120, 1e120
Array = np.ndarray


@_kernel
def advance(chains: Array, vectors: Array, axes: Array, draws: Array, transitions: Array) -> int:
    """Return how many chains wait for the density at their EDGE; or -1 if its C function failed.

    `draws` and `transitions` are filled by iteration and chain. A draw is a position, and then its
    gradient if there is room. The EDGE of a chain that has finished is NaN.
    """
    waiting = 0
    for row in range(len(chains)):
        chain, v, own_axes = chains[row], vectors[row], axes[row % len(axes)]
        while chain.iteration < chain.stop:
            going = _add_leaf(chain, v, own_axes) if chain.waiting else _begin(chain, v, own_axes)
            chain.waiting = going and _leap(chain, v, own_axes)
            if not chain.waiting:  # for a density, so the trajectory has ended
                index = chain.iteration - chain.first
                _end(chain, v, draws[index, row], transitions[index, row])
            elif not chain.function:
                waiting += 1
                break
            else:
                edge, found = v[at.EDGE].ctypes.data, v[at.FOUND, -1:].ctypes.data
                status = call_pointer(chain.function, chain.context, edge, found)
                if status == FAILED:
                    return -1
                if status != DONE:
                    v[at.FOUND, -1] = math.nan
        if not chain.waiting:
            v[at.EDGE] = math.nan
    return waiting


@_kernel
def _begin(chain: Any, v: Array, axes: Array) -> bool:
    """Draw a momentum, and make the chain's position a tree of one state."""
    _seed(chain.rng, chain.key, chain.iteration)
    chain.signed_step = chain.step * (1 + _JITTER * (2 * _uniform(chain.rng) - 1))
    _fill_normal(chain.rng, v[at.MOMENTUM])
    _force(v, axes, v[at.DRAW_GRADIENT])
    for source, target in (
        (at.DRAW, at.EDGE),
        (at.DRAW, at.BACK),
        (at.DRAW, at.ORIGIN),
        (at.DRAW_GRADIENT, at.ORIGIN_GRADIENT),
        (at.FORCE, at.BACK_FORCE),
    ):
        _copy(v[source], v[target])
    _push(v, 0)
    chain.first_energy = 0.5 * _dot(v[at.MOMENTUM], v[at.MOMENTUM]) - chain.log_density
    chain.energy, chain.log_weight, chain.acceptance_sum = chain.first_energy, 0.0, 0.0
    chain.depth, chain.n_steps, chain.acceptance_count, chain.diverging = 0, 0, 0, False
    _begin_subtree(chain, v)
    return True


@_kernel
def _begin_subtree(chain: Any, v: Array) -> None:
    """Choose the end at which the trajectory doubles."""
    chain.leaves, chain.top, chain.subtree_log_weight = 0, 0, -math.inf
    if _uniform(chain.rng) < 0.5:
        chain.signed_step = -chain.signed_step
        for a, b in ((at.EDGE, at.BACK), (at.FORCE, at.BACK_FORCE), (STACK + NEAR, STACK + FAR)):
            one, other = v[a], v[b]
            for i in range(len(one)):
                one[i], other[i] = other[i], one[i]
        _copy(v[STACK + FAR], v[at.MOMENTUM])


@_kernel
def _leap(chain: Any, v: Array, axes: Array) -> bool:
    """The half of a leapfrog step before the gradient. False if it diverges."""
    chain.n_steps += 1
    if not _kick(v, chain.signed_step / 2) < chain.max_kinetic_energy:
        return _diverge(chain)
    velocity, edge, scales, step = v[at.MOMENTUM], v[at.EDGE], v[at.SCALES], chain.signed_step
    if len(axes):
        velocity = v[at.VELOCITY]
        _copy(v[at.MOMENTUM], velocity)
        _stretch(axes, velocity)
    for i in range(len(edge)):
        edge[i] += step * scales[i] * velocity[i]
    return True


@_kernel
def _add_leaf(chain: Any, v: Array, axes: Array) -> bool:
    """End the leapfrog step, and add its state to the subtree. False if the trajectory ends."""
    log_density = v[at.FOUND, -1]
    if not abs(log_density) < math.inf:
        chain.undefined += log_density != -math.inf
        return False
    _force(v, axes, v[at.GRADIENT])
    energy = _kick(v, chain.signed_step / 2) - log_density
    error = energy - chain.first_energy
    if not error < DIVERGENCE:
        return _diverge(chain)
    chain.acceptance_sum += math.exp(-max(error, 0.0))
    chain.acceptance_count += 1
    chain.subtree_log_weight = np.logaddexp(chain.subtree_log_weight, -error)
    if _uniform(chain.rng) < math.exp(-error - chain.subtree_log_weight):
        _copy(v[at.EDGE], v[at.CANDIDATE])
        _copy(v[at.GRADIENT], v[at.CANDIDATE_GRADIENT])
        chain.candidate_log_density, chain.candidate_energy = log_density, energy
    chain.leaves += 1
    chain.top += 1
    _push(v, chain.top)
    leaves = chain.leaves
    while leaves % 2 == 0:
        leaves //= 2
        chain.top -= 1
        if _merge_turns(v, chain.top):
            return False
    return chain.leaves < 1 << chain.depth or _add_subtree(chain, v)


@_kernel
def _add_subtree(chain: Any, v: Array) -> bool:
    """Its candidate wins with probability min(1, new weight / old), which takes the chain further
    than its share would (Betancourt, A.3.2). False if the trajectory ends.
    """
    if _uniform(chain.rng) < math.exp(chain.subtree_log_weight - chain.log_weight):
        _copy(v[at.CANDIDATE], v[at.DRAW])
        _copy(v[at.CANDIDATE_GRADIENT], v[at.DRAW_GRADIENT])
        chain.log_density, chain.energy = chain.candidate_log_density, chain.candidate_energy
    chain.log_weight = np.logaddexp(chain.log_weight, chain.subtree_log_weight)
    chain.depth += 1
    if _merge_turns(v, 0) or chain.depth == chain.max_depth:
        return False
    _begin_subtree(chain, v)
    return True


@_kernel
def _push(v: Array, level: int) -> None:
    for part in (NEAR, FAR, SUM):
        _copy(v[at.MOMENTUM], v[STACK + 3 * level + part])


@_kernel
def _merge_turns(v: Array, level: int) -> bool:
    """Merge the next tree of the stack into this one, and say whether they make a U-turn.

    They do if the momentum at either end points against the summed momenta (Betancourt, A.4.2). As
    in Stan, each tree is also tried with the adjoining state of the other.
    """
    old, new = v[STACK + 3 * level :], v[STACK + 3 * (level + 1) :]
    a = b = c = d = e = f = 0.0
    for i in range(v.shape[1]):
        whole = old[SUM, i] + new[SUM, i]
        with_next, with_last = old[SUM, i] + new[NEAR, i], old[FAR, i] + new[SUM, i]
        a, b = a + whole * old[NEAR, i], b + whole * new[FAR, i]
        c, d = c + with_next * old[NEAR, i], d + with_next * new[NEAR, i]
        e, f = e + with_last * old[FAR, i], f + with_last * new[FAR, i]
    for i in range(v.shape[1]):
        old[SUM, i] += new[SUM, i]
    _copy(new[FAR], old[FAR])
    return min(a, b, c, d, e, f) <= 0


@_kernel
def _diverge(chain: Any) -> bool:
    chain.diverging = True
    chain.acceptance_count += 1
    return False


@_kernel
def _end(chain: Any, v: Array, draw: Array, made: Any) -> None:
    """Record the transition; in warm-up, tune the chain by it."""
    for part in range(len(draw)):
        _copy(v[at.DRAW + part], draw[part])
    made.acceptance = chain.acceptance_sum / max(1, chain.acceptance_count)
    made.log_density, made.energy = chain.log_density, chain.energy
    made.step_size, made.diverging = abs(chain.signed_step), chain.diverging
    made.n_steps, made.tree_depth = chain.n_steps, chain.depth
    chain.iteration += 1
    chain.transitions += 1
    chain.acceptance += made.acceptance
    chain.diverged += chain.diverging
    chain.at_max_depth += chain.n_steps >= (1 << chain.max_depth) - 1
    if chain.target_accept:
        _tune_step(chain, made.acceptance)
    if chain.tunes_scales:
        _tune_scales(chain, v)


@_kernel
def _tune_step(chain: Any, acceptance: float) -> None:
    """A Robbins-Monro update of the log step size, and of a mean that forgets its early values."""
    change = 3 * (chain.transitions + 3) ** -0.6 * (acceptance - chain.target_accept)
    if chain.searching:
        change = _RETREAT if acceptance < _HOPELESS else 1.5 * (acceptance - _SEARCHING_ACCEPT)
    chain.step = min(max(chain.step * math.exp(change), _STEPS[0]), _STEPS[1])
    weight = 3 / (chain.transitions + 2)
    chain.mean_log_step += weight * (math.log(chain.step) - chain.mean_log_step)


@_kernel
def _tune_scales(chain: Any, v: Array) -> None:
    """Every few moves, fit each scale to the root of its move over its gradient's change."""
    refit = chain.transitions < 8 or chain.transitions % 4 == 0
    for i in range(v.shape[1]):
        old = v[at.SCALES, i]
        v[at.MOVES, i] += ((v[at.DRAW, i] - v[at.ORIGIN, i]) / old) ** 2
        v[at.CHANGES, i] += ((v[at.DRAW_GRADIENT, i] - v[at.ORIGIN_GRADIENT, i]) * old) ** 2
        too_small = not v[at.MOVES, i] and chain.step == _STEPS[1]  # to change a float
        if refit and (too_small or 0 < v[at.MOVES, i] < math.inf):
            factor = math.inf if too_small else (v[at.MOVES, i] / v[at.CHANGES, i]) ** 0.25
            factor = min(max(factor, 1 / _MOST_RESCALING), _MOST_RESCALING)
            v[at.SCALES, i] = min(max(old * factor, _SCALES[0]), _SCALES[1])
        if refit:
            v[at.MOVES, i] = v[at.CHANGES, i] = 0.0


@_kernel
def _kick(v: Array, step: float) -> float:
    """Push the momentum by the force, and return the kinetic energy."""
    momentum, force, square = v[at.MOMENTUM], v[at.FORCE], 0.0
    for i in range(len(momentum)):
        momentum[i] += step * force[i]
        square += momentum[i] * momentum[i]
    return square / 2


@_kernel
def _force(v: Array, axes: Array, gradient: Array) -> None:
    force, scales = v[at.FORCE], v[at.SCALES]
    for i in range(len(force)):
        force[i] = scales[i] * gradient[i]
    _stretch(axes, force)


@_kernel
def _stretch(axes: Array, vector: Array) -> None:
    """Each row of `axes` is a unit vector, and then how much longer than 1 that axis is."""
    for k in range(len(axes)):
        axis = axes[k]
        amount = axis[-1] * _dot(vector, axis)
        for i in range(len(vector)):
            vector[i] += amount * axis[i]


@_kernel
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_kernel
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@_kernel
def _seed(rng: Array, key: int, iteration: int) -> None:
    rng[0], rng[1], rng[2], rng[3] = key, iteration, key, 1
    for _ in range(18):
        _uniform(rng)


@_kernel
def _uniform(rng: Array) -> float:
    """On [0, 1), by Doty-Humphrey's SFC64, which is the generator of every other stream too."""
    a, b, c, count = rng[0], rng[1], rng[2], rng[3]
    bits = a + b + count
    rng[0], rng[1] = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
    rng[2], rng[3] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits, count + np.uint64(1)
    return (bits >> np.uint64(11)) * 2.0**-53


@_kernel
def _fill_normal(rng: Array, out: Array) -> None:
    """By Marsaglia's polar method."""
    for i in range(0, len(out), 2):
        x = y = square = 0.0
        while not 0 < square < 1:
            x, y = 2 * _uniform(rng) - 1, 2 * _uniform(rng) - 1
            square = x * x + y * y
        factor = math.sqrt(-2 * math.log(square) / square)
        out[min(i + 1, len(out) - 1)], out[i] = factor * y, factor * x
