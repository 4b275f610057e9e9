"""The evaluations so far, and what their repeats say about noise."""

from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-9  # of a loss; two that differ by less are the same
_PENALTY = 1e4  # times the range of the other losses
_COARSE_REPEATS = 3  # losses such as counts may agree by chance, so one repeat is not enough


class History(NamedTuple):
    """A failed call's loss is NaN. `random` says that the function takes a generator."""

    points: np.ndarray
    losses: np.ndarray
    random: bool

    @property
    def usable(self) -> np.ndarray:
        """Which losses are finite, and not a penalty that towers over all the others."""
        finite = np.isfinite(self.losses)
        levels = np.unique(self.losses[finite]) / 2  # halved, so that differences are finite
        if len(levels) > 3 and (levels[-1] - levels[0]) / _PENALTY > levels[-2] - levels[0]:
            return finite & (self.losses / 2 < levels[-1])
        return finite

    @property
    def varies(self) -> bool:
        """Whether there is anything for a surrogate to fit."""
        losses = self.losses[self.usable]
        return len(losses) > 2 and losses.min() < losses.max()

    @property
    def noisy(self) -> bool | None:
        """Whether a point can give different losses; None while that is unknown."""
        points, losses = self.points[self.usable], self.losses[self.usable]
        _, firsts, groups = np.unique(points, axis=0, return_index=True, return_inverse=True)
        if not np.allclose(losses, losses[firsts][groups], rtol=_ROUNDING, atol=0):
            return True
        coarse = len(np.unique(losses)) < len(firsts)
        if len(losses) - len(firsts) >= (_COARSE_REPEATS if coarse else 1) and not self.random:
            return False
        return self.random or None

    @property
    def closed(self) -> np.ndarray:
        """The points that are not worth another call."""
        if not self.noisy:
            return np.unique(self.points, axis=0)
        proven = set(map(bytes, self.points[self.usable]))
        return np.unique(self.points[[bytes(p) not in proven for p in self.points]], axis=0)
