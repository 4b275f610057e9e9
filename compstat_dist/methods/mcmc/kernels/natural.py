"""Kernels on the natural scale: Gibbs, and Metropolis-Hastings with a given proposal."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import call_or_report
from compstat_dist.inference.density import ModelDensity, Moved, Point
from compstat_dist.inference.method import Work
from compstat_dist.inference.returned_values import entry_of
from compstat_dist.methods.mcmc.kernels.base import Kernel, Move, MoveConfig
from compstat_dist.methods.mcmc.kernels.walks import WalkMemory
from compstat_dist.models.calls import each_theta, show
from compstat_dist.models.numbers import numbers
from compstat_dist.models.space import Space

Sampling = Callable[[Any, np.random.Generator], Any]


class _Counted:
    def __init__(self, kernel: "NaturalKernel", config: MoveConfig) -> None:
        self._kernel, self._work = kernel, config.work
        self._memory = config.memory or WalkMemory.blank(config.shape[:1])

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: ModelDensity
    ) -> Moved:
        point, accepted = self._kernel.apply(rng, point, target, self._work)
        self._memory.walks += 1
        self._memory.walks_accepted = self._memory.walks_accepted + accepted
        return point, accepted

    def memory(self) -> WalkMemory:
        return self._memory


class NaturalKernel(Kernel):
    @abstractmethod
    def apply(
        self, rng: np.random.Generator, point: Point, target: ModelDensity, work: Work
    ) -> Moved: ...

    def move(self, config: MoveConfig) -> Move:
        return _Counted(self, config)

    def report(self, memory: WalkMemory) -> dict[str, np.ndarray]:
        return memory.report()

    def _decide(
        self,
        rng: np.random.Generator,
        point: Point,
        target: ModelDensity,
        values: np.ndarray,
        bias: Any = 0.0,
    ) -> Moved:
        proposal = target(target.space.relocate(point.position, values, self.names, rng))
        with np.errstate(invalid="ignore"):
            new, old = (target.log_density(p) - p.log_jacobian for p in (proposal, point))
            accepted = new - old + bias > -rng.standard_exponential(len(values))
        return target.choose(accepted, proposal, point), accepted

    def _call(
        self, role: str, function: Sampling, rng: Any, point: Point, space: Space, work: Work
    ) -> Any:
        """The user's `function`. To stay put when it fails would bias the chain."""
        theta, inputs = space.name(point.values), space.name(point.values)
        given = theta if space.model.vectorized else next(each_theta(theta, 1))
        call, attempts = partial(work.watch(function), given, rng), np.arange(len(point.values))
        return call_or_report(work, role, call, attempts, inputs, fatal=True)

    def _values_with(self, role: str, result: Any, point: Point, space: Space) -> np.ndarray:
        """The point's values, with those that the user's function returned."""
        values = point.values.copy()
        batch = (len(values),) if space.model.vectorized else ()
        for parameter, _, elements, _ in space.parts:
            if parameter.name in self.names:
                found = entry_of(result, role, parameter.name, (*batch, *parameter.shape))
                if np.isnan(found).any() or (parameter.discrete and (found % 1).any()):
                    wanted = "whole numbers" if parameter.discrete else "numbers"
                    raise InputError(
                        f"{role} returned {show({parameter.name: found})}, not {wanted}, for "
                        f"{show(space.name(point.values))}."
                    )
                values[:, elements] = found.reshape(len(values), -1)
        if len(result) > len(self.names):
            extra = [name for name in result if name not in self.names]
            raise InputError(f"{role} returned {extra}, which are not among the kernel's names.")
        return values


class FixedWalk(NaturalKernel):
    """A normal step of the `elements` of the values, with sds `scale`; rounded where `whole`."""

    label = "metropolis with a fixed scale"

    def __init__(
        self, names: list[str], elements: np.ndarray, scale: np.ndarray, whole: np.ndarray
    ) -> None:
        super().__init__(names)
        self.elements, self.scale, self.whole = elements, scale, whole

    def apply(
        self, rng: np.random.Generator, point: Point, target: ModelDensity, work: Work
    ) -> Moved:
        values = point.values.copy()
        noise = self.scale * rng.standard_normal((len(values), len(self.scale)))
        values[:, self.elements] += np.rint(noise, out=noise, where=self.whole)
        return self._decide(rng, point, target, values)


class Proposed(NaturalKernel):
    label = "metropolis with your proposal"

    def __init__(self, names: list[str], propose: Sampling) -> None:
        super().__init__(names)
        self.propose = propose

    def apply(
        self, rng: np.random.Generator, point: Point, target: ModelDensity, work: Work
    ) -> Moved:
        result = self._call("proposal", self.propose, rng, point, target.space, work)
        bias = numbers(result[1]) if isinstance(result, tuple) and len(result) == 2 else None
        if bias is None or bias.shape not in ((), (len(point.values),)) or np.isnan(bias).any():
            raise InputError(
                "propose must return a dict of new values, and the number log q(old | new) − "
                f"log q(new | old), which is 0 for a symmetric proposal; not {repr(result)[:200]}."
            )
        values = self._values_with("propose", result[0], point, target.space)
        return self._decide(rng, point, target, values, bias)


class GibbsKernel(NaturalKernel):
    """A draw from a full conditional. Of several in a row, the `last` calls the likelihood."""

    label = "gibbs"
    last = True

    def __init__(self, names: list[str], draw: Sampling) -> None:
        super().__init__(names)
        self.draw = draw

    def apply(
        self, rng: np.random.Generator, point: Point, target: ModelDensity, work: Work
    ) -> Moved:
        space, role = target.space, f"Gibbs draw of {', '.join(self.names)}"
        result = self._call(role, self.draw, rng, point, space, work)
        values = self._values_with(f"The {role}", result, point, space)
        drawn = target.prior_at(space.relocate(point.position, values, self.names, rng))
        drawn = target.add_likelihood(drawn) if self.last else drawn
        density = target.log_density(drawn) if self.last else drawn.log_prior
        if density.min() == -np.inf:
            raise InputError(
                f"The {role} led to {show(space.name(values[density.argmin()]))}, where the "
                "posterior is zero. Check that conditional against the prior and any constraint."
            )
        return drawn, np.ones(len(values), bool)

    def report(self, memory: WalkMemory) -> dict[str, np.ndarray]:
        return {}
