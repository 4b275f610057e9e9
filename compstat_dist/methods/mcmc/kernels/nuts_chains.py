"""Chains of the compiled NUTS, as Python sees them: set up for a window, run, and remembered."""

import math
from typing import Any, NamedTuple

import numpy as np

from compstat_dist.inference.kernels.hmc import kinetic_limit
from compstat_dist.methods.mcmc.kernels import nuts_state as at
from compstat_dist.methods.mcmc.kernels.base import MoveConfig
from compstat_dist.methods.mcmc.windows import FINAL_WINDOWS, SEARCHING
from compstat_dist.models.imported.program import Pointer, VectorFunction
from compstat_dist.records import UNSET, record

_DEPTHS = {"axes": 4, "search": 6}  # of a tree, while the metric is too poor for a long one to pay


@record
class NutsMemory:
    """By chain, the fields of `nuts_state.CHAIN` and the vectors that outlast a transition."""

    log_density: np.ndarray
    step: np.ndarray
    transitions: np.ndarray
    acceptance: np.ndarray
    diverged: np.ndarray
    at_max_depth: np.ndarray
    undefined: np.ndarray
    mean_log_step: np.ndarray
    vectors: np.ndarray  # those before ORIGIN
    place: np.ndarray = UNSET  # in a sweep, all that the gradient depends on


_NUMBERS = [name for name in NutsMemory.__annotations__ if name in (at.CHAIN.names or ())]


class NutsDraws(NamedTuple):
    """By iteration and chain."""

    positions: np.ndarray
    gradients: np.ndarray  # none after warm-up
    transitions: np.ndarray  # records of `nuts_state.TRANSITION`


class NutsChains:
    """Chains in one window. At its start, when they have no memory, `put` must place them."""

    def __init__(self, config: MoveConfig, target_accept: Any, max_depth: int) -> None:
        window, tuning, memory, (rows, size), *_ = config
        self._window = window
        chains = self._chains = np.zeros(rows, at.CHAIN)
        vectors = self._vectors = np.zeros((rows, at.STACK + 3 * (max_depth + 2), size))
        # The last element of FOUND and all of GRADIENT, as one view.
        self._found = vectors.reshape(rows, -1)[
            :, at.GRADIENT * size - 1 : (at.GRADIENT + 1) * size
        ]
        axes = np.concatenate([tuning.axes, tuning.lengths[..., None] - 1], axis=-1)
        self._axes = np.ascontiguousarray(axes[None] if axes.ndim == 2 else axes)
        chains["max_depth"] = min(max_depth, _DEPTHS.get(window, max_depth))
        # A chain that falls in from far out gains much kinetic energy, so early on any is allowed.
        chains["max_kinetic_energy"] = kinetic_limit(size) if window in FINAL_WINDOWS else math.inf
        chains["target_accept"] = 0 if window == "sample" else target_accept
        chains["searching"], chains["tunes_scales"] = window in SEARCHING, window == "axes"
        chains["step"], vectors[:, at.SCALES] = tuning.step, tuning.scales
        if memory is not None:
            vectors[:, : at.ORIGIN] = memory.vectors
            for name in _NUMBERS:
                chains[name] = getattr(memory, name)

    @property
    def positions(self) -> np.ndarray:
        return self._vectors[:, at.DRAW].copy()

    @property
    def gradients(self) -> np.ndarray:
        return self._vectors[:, at.DRAW_GRADIENT].copy()

    @property
    def iterations(self) -> np.ndarray:
        """A view of the one that each chain is in."""
        return self._chains["iteration"]

    def put(self, positions: np.ndarray, found: np.ndarray) -> None:
        """Place the chains, where `found` is the log density and then the gradient."""
        chains, vectors = self._chains, self._vectors
        vectors[:, at.DRAW], vectors[:, at.DRAW_GRADIENT] = positions, found[:, 1:]
        chains["log_density"] = found[:, 0]
        if self._window == "axes" and not chains["transitions"].any():
            # Far out, a first step as long as the scale would be flung further still.
            pull = abs(vectors[:, at.SCALES] * np.nan_to_num(found[:, 1:]))
            vectors[:, at.SCALES] /= np.sqrt(np.maximum(pull, 1))

    def run(self, density: VectorFunction, iterations: range, keys: np.ndarray) -> NutsDraws:
        """Make those transitions. Each chain's random streams come from its key."""
        from compstat_dist.methods.mcmc.kernels.nuts import advance

        chains, vectors, axes, found = self._chains, self._vectors, self._axes, self._found
        chains["first"] = chains["iteration"] = iterations.start
        chains["stop"], chains["key"] = iterations.stop, keys
        chains["function"], chains["context"] = density.pointer or Pointer(0)
        shape, parts = (len(iterations), len(chains)), 1 if self._window == "sample" else 2
        draws, made = np.empty((*shape, parts, vectors.shape[2])), np.empty(shape, at.TRANSITION)
        edges = vectors[:, at.EDGE]
        while (waiting := advance(chains, vectors, axes, draws, made)) > 0:
            found[...] = density(edges)
        if waiting:
            raise density.failure()
        return NutsDraws(draws[:, :, 0], draws[:, :, 1:].reshape(*shape, -1), made)

    def memory(self) -> NutsMemory:
        numbers = {name: self._chains[name].copy() for name in _NUMBERS}
        return NutsMemory(**numbers, vectors=self._vectors[:, : at.ORIGIN].copy())
