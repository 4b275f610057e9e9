"""A parameter whose prior is one of SciPy's multivariate distributions."""

from typing import Any

import numpy as np

from compstat_dist.models.distributions import as_distribution

_TINY = float(np.finfo(float).tiny)


def is_joint(given: Any) -> bool:
    return hasattr(given, "rvs") and not hasattr(given, "support")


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
        self.lower, self.upper = (
            np.full(self.shape, lower),
            np.full(self.shape, upper),
        )

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        values = self._joint.sample(count, rng)
        return values.clip(_TINY) if self.family == "dirichlet" else values

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self._joint.log_density(x)
