"""Functions of one flat vector, compiled by JAX in double precision and for one thread."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from compstat_dist.models.imported.program import VectorFunction

jit = partial(jax.jit, compiler_options={"xla_cpu_multi_thread_eigen": False})
_REMEMBERED = 64
_OPAQUE = re.compile(r"callback|@main\([^\n]*%arg1")  # what the text of a computation leaves out
_compiled: dict[bytes, Any] = {}  # by the digest of that text, in which the data are constants


class JaxFunction(VectorFunction):
    """`function` of each row, compiled for one shape so that a row's bits do not depend on others.

    Rows go `together` in one vectorised call, and then there must always be as many; or else one
    after another, `chunk` to a call.
    """

    def __init__(self, function: Callable[[Any], Any], together: bool = False, chunk: int = 1):
        self._function = jax.vmap(function) if together else partial(jax.lax.map, function)
        self._chunk = None if together else chunk
        self._calls: dict[tuple[int, ...], Any] = {}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self._chunk is None or len(rows) == self._chunk:
            return self._call(rows)
        padded = np.resize(rows, (max(1, -(-len(rows) // self._chunk)), self._chunk, rows.shape[1]))
        return np.concatenate(list(map(self._call, padded)))[: len(rows)]

    def _call(self, rows: np.ndarray) -> np.ndarray:
        with jax.enable_x64():
            if rows.shape not in self._calls:
                self._calls[rows.shape] = self._compile(rows)
            return np.asarray(self._calls[rows.shape](rows))

    def _compile(self, rows: np.ndarray) -> Any:
        lowered = jit(self._function).lower(rows)
        if _OPAQUE.search(text := lowered.as_text()):
            return lowered.compile()
        if (found := _compiled.get(key := hashlib.sha256(text.encode()).digest())) is None:
            if len(_compiled) >= _REMEMBERED:
                _compiled.clear()
            found = _compiled[key] = lowered.compile()
        return found


def value_and_gradient(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda vector: end_to_end(jax.value_and_grad(function)(vector))


def end_to_end(arrays: Any) -> Any:
    return jnp.concatenate([jnp.empty(0), *(jnp.ravel(one).astype(float) for one in arrays)])
