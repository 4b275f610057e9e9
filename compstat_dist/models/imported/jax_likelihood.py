"""`gradient="jax"`: a log-likelihood that JAX compiles and differentiates.

JAX is imported only when one is called.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from compstat_dist.models.calls import Theta
from compstat_dist.models.fixed import WithFixed
from compstat_dist.models.imported.program import Shapes, split_columns

JAX_ROWS = 4  # chains that share each call, whose fixed cost is that of a small gradient


class WithFixedInJax(WithFixed):
    """Fixed arrays are JAX's, as the free ones are. Fixed numbers stay Python's, and so static."""

    def __call__(self, theta: Theta, *rest: Any) -> Any:
        import jax.numpy as jnp

        whole = self.fixed.added_to(theta).items()
        return self.func({n: jnp.asarray(v) if type(v) is np.ndarray else v for n, v in whole})


class JaxLikelihood:
    """`function` takes one `theta`. If `vectorized`, this and `gradient` take a batch of them."""

    def __init__(self, function: Callable[[Theta], Any], vectorized: bool) -> None:
        self.function, self._vectorized = function, vectorized
        self.__name__ = getattr(function, "__name__", "log_likelihood")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.function, self._vectorized)

    def __call__(self, theta: Theta) -> np.ndarray:
        return self._called(self._terms, theta)

    def gradient(self, theta: Theta) -> Theta:
        return self._called(self._gradient, theta)

    def flat(self, shapes: Shapes) -> Callable[[np.ndarray], np.ndarray]:
        """From rows of values: the log-likelihood, and then its gradient."""
        from compstat_dist.models.imported.jax_functions import JaxFunction, value_and_gradient

        def total(values: Any) -> Any:
            return self._total(split_columns(values, shapes), {})

        if (key := tuple(shapes.items())) not in self._flat:
            self._flat[key] = JaxFunction(value_and_gradient(total), together=True)
        return self._flat[key]

    def _total(self, smooth: Theta, whole: Theta) -> Any:
        import jax.numpy as jnp

        result = self.function(smooth | whole)
        parts = result.values() if isinstance(result, Mapping) else [result]
        return sum(jnp.sum(jnp.asarray(part, float)) for part in parts)

    @cached_property
    def _flat(self) -> dict[Any, Callable[[np.ndarray], np.ndarray]]:
        return {}

    @cached_property
    def _terms(self) -> Callable[..., Any]:
        return self._compiled(lambda smooth, whole: self.function(smooth | whole))

    @cached_property
    def _gradient(self) -> Callable[..., Any]:
        import jax

        return self._compiled(jax.grad(self._total))

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        import jax

        from compstat_dist.models.imported.jax_functions import jit

        return jit(jax.vmap(function) if self._vectorized else function)

    def _called(self, function: Callable[..., Any], theta: Theta) -> Any:
        """A batch is padded to a power of two, since each new shape is compiled anew."""
        import jax

        arrays, rows = {name: np.asarray(value) for name, value in theta.items()}, Ellipsis
        if self._vectorized:
            count = len(next(iter(arrays.values())))
            padded = np.arange(1 << (count - 1).bit_length()) % count
            arrays, rows = {name: one[padded] for name, one in arrays.items()}, slice(count)  # type: ignore[assignment]
        whole = {name: one for name, one in arrays.items() if one.dtype.kind == "i"}
        smooth = {name: one for name, one in arrays.items() if name not in whole}
        with jax.enable_x64():
            return jax.tree.map(lambda one: np.asarray(one)[rows], function(smooth, whole))
