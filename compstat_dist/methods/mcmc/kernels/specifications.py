"""The kernels that a user may list. Each checks its own arguments, and knows no model."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from compstat_dist.errors import InputError

Names = str | Sequence[str] | None
TARGET_ACCEPT = 0.85  # a little above Stan's 0.8, for fewer divergences


class KernelSpec:
    """`names` is a parameter or a list of them; None stands for all."""

    def __init__(self, names: Names = None) -> None:
        listed = [names] if isinstance(names, str) else names
        if listed is not None and not (
            isinstance(listed, list | tuple) and listed and all(isinstance(n, str) for n in listed)
        ):
            raise self._refuse(f"names must be a parameter's name or a list of them, not {names!r}")
        self.names = None if listed is None else list(dict.fromkeys(listed))

    def __repr__(self) -> str:
        given = (
            f"{name}={'…' if callable(value) or isinstance(value, dict) else value}"
            for name, value in vars(self).items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def _refuse(self, reason: str) -> InputError:
        return InputError(f"{type(self).__name__}: {reason}.")


class Metropolis(KernelSpec):
    """Metropolis-Hastings (Hastings, 1970). By default a random walk that warm-up tunes.

    `scale` fixes the sd of a normal step on the natural scale: a number, an array, or a dict of
    them by name. With `block=False` the elements move one at a time, each with a likelihood call.
    Or `propose(theta, rng)` returns a dict of new values, and log q(old | new) − log q(new | old).

    >>> Metropolis("p", scale=0.2)
    Metropolis(names=['p'], scale=0.2, block=True)
    """

    def __init__(
        self,
        names: Names = None,
        *,
        scale: Any = None,
        propose: Callable[[Any, np.random.Generator], tuple[Mapping[str, Any], Any]] | None = None,
        block: bool = True,
    ) -> None:
        super().__init__(names)
        if propose is not None and not callable(propose):
            raise self._refuse(f"propose must be a function, not {propose!r}")
        if not isinstance(block, bool):
            raise self._refuse(f"block must be True or False, not {block!r}")
        if propose is not None and (scale is not None or not block):
            raise self._refuse("propose makes the whole proposal, so leave out scale and block")
        self.scale = dict(scale) if isinstance(scale, Mapping) else scale
        self.propose, self.block = propose, block


class Gibbs(KernelSpec):
    """An exact draw from the full conditional: `draw(theta, rng)` returns a dict of new values.

    >>> Gibbs("p", lambda theta, rng: {"p": rng.beta(9, 3)})
    Gibbs(names=['p'], draw=…)
    """

    def __init__(
        self, names: Names, draw: Callable[[Any, np.random.Generator], Mapping[str, Any]]
    ) -> None:
        super().__init__(names)
        if not callable(draw):
            raise self._refuse(f"draw must be a function, not {draw!r}")
        self.draw = draw


class Slice(KernelSpec):
    """Slice sampling along axes that warm-up finds, at about five likelihood calls an element.

    >>> Slice(["a", "b"])
    Slice(names=['a', 'b'])
    """


class Hamiltonian(KernelSpec):
    def __init__(
        self, names: Names = None, *, target_accept: float = TARGET_ACCEPT, max_depth: int = 10
    ) -> None:
        super().__init__(names)
        if not (isinstance(target_accept, Real) and 0 < target_accept < 1):
            raise self._refuse(f"target_accept must lie between 0 and 1, not {target_accept!r}")
        if not (isinstance(max_depth, Integral) and 1 <= max_depth <= 20):
            raise self._refuse(f"max_depth must be a whole number from 1 to 20, not {max_depth!r}")
        self.target_accept: float = float(target_accept)
        self.max_depth: int = int(max_depth)


class HMC(Hamiltonian):
    """Hamiltonian Monte Carlo, whose chains all take the same, jittered number of steps.

    It needs the model's `gradient`. A higher `target_accept` gives smaller steps, of which a
    trajectory has fewer than 2^`max_depth`. Without `names` it takes the continuous parameters.

    >>> HMC(target_accept=0.95)
    HMC(target_accept=0.95, max_depth=10)
    """


class NUTS(Hamiltonian):
    """The no-U-turn sampler, whose trajectories end where they turn back. Otherwise like `HMC`.

    >>> NUTS("beta")
    NUTS(names=['beta'], target_accept=0.85, max_depth=10)
    """
