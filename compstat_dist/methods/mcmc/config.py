"""What the chains of a run share, and what they share in one window."""

from dataclasses import dataclass, field

from compstat_dist.inference.likelihood import EVERYWHERE, NOWHERE, Box, Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.methods.mcmc.kernels.base import Kernel
from compstat_dist.methods.mcmc.kernels.walks import WalkKernel
from compstat_dist.methods.mcmc.windows import FINAL_WINDOWS, Window
from compstat_dist.models.imported.program import Shapes
from compstat_dist.models.model import has_density
from compstat_dist.models.space import Space
from compstat_dist.records import record


@dataclass(frozen=True)
class ChainConfig:
    """What all chains of a run share. The `differentiated` parameters need a gradient."""

    space: Space
    kernels: list[Kernel]
    differentiated: list[str]
    thin: int

    def likelihood(self, work: Work, pointwise: Shapes | None = None) -> Likelihood:
        return Likelihood(self.space, work, pointwise, self.differentiated)

    @property
    def knows_density(self) -> bool:
        """Whether the posterior's density is known up to a constant, to be stored as `lp`."""
        return has_density(self.space.model)

    @property
    def statistics(self) -> dict[str, type]:
        return {name: kind for one in self.kernels for name, kind in one.statistics.items()}

    @property
    def is_simple(self) -> bool:
        """Whether it is one walk of a scalar model, which then runs on floats, several times
        faster.
        """
        return not self.space.model.vectorized and self._is_one_walk

    @property
    def is_nuts(self) -> bool:
        """Whether it is NUTS alone, which then runs many iterations a call."""
        return [kernel.label for kernel in self.kernels] == ["nuts"]

    @property
    def can_look_ahead(self) -> bool:
        """Whether a proposal's prior needs neither the chain's place nor the user's code."""
        own_code = self.space.model.constraint or any(p.bijector is None for p in self.space.parts)
        return self._is_one_walk and not own_code

    @property
    def _is_one_walk(self) -> bool:
        return list(map(type, self.kernels)) == [WalkKernel]


@record
class StoredShapes:
    """The shapes of what is stored beside the parameters."""

    terms: Shapes = field(default_factory=dict)  # of the log-likelihood
    derived: Shapes = field(default_factory=dict)
    blind_to_gaps: list[str] = field(default_factory=list)  # of a state space, for its warning
    named_terms: bool = False  # an imported model's, which are computed from the draws


@dataclass(frozen=True)
class WindowConfig:
    """A window as a worker sees it."""

    window: Window
    snapshots: range  # the iterations that go into the trace
    layout: StoredShapes
    attempts: int  # the number of the first chain's calls at iteration 0
    width: int  # by which each iteration raises it
    bulk: Box = EVERYWHERE  # where the window before found the posterior

    @property
    def origin(self) -> int:
        """The iteration from which thinning counts."""
        return self.window.iterations.start if self.window.kind == "sample" else 0

    def likelihood(self, config: ChainConfig, work: Work, pointwise: bool) -> Likelihood:
        """One that excuses the failures that are to be expected in this window."""
        likelihood = config.likelihood(work, self.layout.terms if pointwise else None)
        likelihood.searching = self.window.kind not in FINAL_WINDOWS
        likelihood.bulk = NOWHERE if likelihood.searching else self.bulk
        return likelihood
