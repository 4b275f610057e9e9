"""A parameter whose prior is `LKJ`, or one of SciPy's multivariate distributions."""

from typing import Any

import numpy as np
from scipy.special import softmax

from compstat_dist.models.distributions import as_distribution
from compstat_dist.models.lkj import LKJ

_TINY = float(np.finfo(float).tiny)
# Below this, NumPy's Dirichlet breaks a stick, and all that is left under 1e-16 becomes zero.
_SPARSE = 0.1


def is_joint(given: Any) -> bool:
    return hasattr(given, "rvs") and not hasattr(given, "support")


def is_correlation(prior: Any) -> bool:
    """Whether a parameter, dependent or not, is a correlation matrix."""
    return isinstance(getattr(getattr(prior, "example", prior), "distribution", None), LKJ)


class JointParameter:
    """Like a `Parameter`, but `lower` and `upper` are only outer bounds of its support."""

    proper = True

    def __init__(self, name: str, distribution: Any) -> None:
        self.name, self.distribution = name, distribution
        self.family = type(distribution).__name__.removesuffix("_frozen")
        self._joint = as_distribution(f"prior: {name!r}", distribution)
        self.shape, self.size = self._joint.shape, self._joint.size
        self.identity, self.discrete = self._joint.identity, bool(self._joint.discrete.all())
        lower, upper = (0.0, np.inf) if self.discrete else (-np.inf, np.inf)
        if self.family == "dirichlet":
            lower, upper = 0.0, 1.0
        self.lower = np.full(self.shape, lower)
        self.upper = np.full(self.shape, upper)
        if isinstance(distribution, LKJ):  # the ones on the diagonal must not lie on a bound
            self.lower, self.upper = np.eye(distribution.n) - 1, np.eye(distribution.n) + 1

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.family != "dirichlet":
            return self._joint.sample(count, rng)
        if (alpha := self.distribution.alpha).max() >= _SPARSE:
            return self._joint.sample(count, rng).clip(_TINY)
        # Gamma(a) is Gamma(a + 1) × U^(1/a) (Marsaglia and Tsang, 2000), here in logarithms.
        size = count, len(alpha)
        logs = np.log(rng.standard_gamma(alpha + 1, size)) - rng.standard_exponential(size) / alpha
        return softmax(logs, axis=1).clip(_TINY)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self._joint.log_density(x)
