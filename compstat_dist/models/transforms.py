"""Maps from the real line onto a prior's support.

Each serves Python floats and arrays: `m` is `FLOATS` or NumPy. A scalar chain
takes the first, because one NumPy call costs as much as a whole cheap likelihood.
"""

import math
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

FLOATS = SimpleNamespace(exp=math.exp, log1p=math.log1p, floor=math.floor, maximum=max, minimum=min)
HUGE = 1e301  # the edge of a prior's values, which leaves room to add millions of them
_LOG_BEYOND_HUGE = math.log(1.01 * HUGE)


def plain(constant: Any) -> Any:
    """A Python float if `constant` is a single number, and else an array."""
    return np.array(constant, float) if np.ndim(constant) else float(constant)


class Transform(Protocol):
    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        """The value at `u`, and log |d value / du|. A value never rounds onto a finite bound."""

    def inverse(self, x: np.ndarray) -> np.ndarray: ...

    def slope(self, u: np.ndarray) -> Any:
        """d value / du."""


class Line:
    """`loc + scale * u`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale, self.log_scale = plain(loc), plain(scale), plain(np.log(scale))

    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        return self.loc + self.scale * u, self.log_scale

    def inverse(self, x: np.ndarray) -> np.ndarray:
        return (x - self.loc) / self.scale

    def slope(self, u: np.ndarray) -> Any:
        return self.scale


class HalfLine:
    """`bound + scale * exp(u)`; a negative `scale` makes the bound an upper one.

    The value stops just past `HUGE`, since half of an inverse Gamma(0.001) would overflow.
    """

    def __init__(self, bound: Any, scale: Any) -> None:
        self.bound, self.sign = plain(bound), plain(np.sign(scale))
        self.log_scale = plain(np.log(np.abs(scale)))
        self.gap = plain(np.abs(np.nextafter(bound, self.sign * np.inf) - bound))

    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        log_distance = u + self.log_scale
        distance = m.exp(m.minimum(log_distance, _LOG_BEYOND_HUGE))
        return self.bound + self.sign * m.maximum(distance, self.gap), log_distance

    def inverse(self, x: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.sign * (x - self.bound), self.gap)) - self.log_scale

    def slope(self, u: np.ndarray) -> Any:
        log_distance = u + self.log_scale
        return self.sign * np.exp(np.where(log_distance > _LOG_BEYOND_HUGE, -np.inf, log_distance))


class Interval:
    """The logistic function, measured from the nearer bound so that both ends keep their digits."""

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, self.upper, self.width = plain(lower), plain(upper), plain(upper - lower)
        self.least, self.most = plain(np.nextafter(lower, upper)), plain(np.nextafter(upper, lower))
        self.log_width = plain(np.log(self.width))

    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        size = abs(u)
        odds = m.exp(-size)
        distance = self.width * odds / (1 + odds)
        if m is FLOATS:
            x = self.upper - distance if u > 0 else self.lower + distance
            x = self.least if x < self.least else self.most if x > self.most else x
        else:
            x = np.where(u > 0, self.upper - distance, self.lower + distance)
            x = np.minimum(np.maximum(x, self.least), self.most)
        return x, self.log_width - size - 2 * m.log1p(odds)

    def inverse(self, x: np.ndarray) -> np.ndarray:
        x = np.clip(x, self.least, self.most)
        return np.log(x - self.lower) - np.log(self.upper - x)

    def slope(self, u: np.ndarray) -> Any:
        return self.width / (2 + 2 * np.cosh(u))


class Rounding:
    """The nearest integer. Each gets a cell of width 1, so continuous kernels serve it too."""

    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        return (m.floor(u + 0.5) if m is np or not math.isnan(u) else u), 0.0

    def inverse(self, x: np.ndarray) -> np.ndarray:
        return np.where(x == np.floor(x), x, np.nan)

    def slope(self, u: np.ndarray) -> Any:
        return 0.0


class Elementwise:
    """The transform of an array parameter whose elements are bounded in different ways."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray) -> None:
        kinds = np.isfinite(lower) + 2 * np.isfinite(upper)
        masks = [kinds == kind for kind in np.unique(kinds)]
        self.parts = [(mask, onto(lower[mask], upper[mask])) for mask in masks]

    def forward(self, m: Any, u: Any) -> tuple[Any, Any]:
        x, log_jacobian = np.empty_like(u), np.empty_like(u)
        for mask, part in self.parts:
            x[..., mask], log_jacobian[..., mask] = part.forward(m, u[..., mask])
        return x, log_jacobian

    def inverse(self, x: np.ndarray) -> np.ndarray:
        u = np.empty(x.shape)
        for mask, part in self.parts:
            u[..., mask] = part.inverse(x[..., mask])
        return u

    def slope(self, u: np.ndarray) -> Any:
        slope = np.empty(u.shape)
        for mask, part in self.parts:
            slope[..., mask] = part.slope(u[..., mask])
        return slope


def onto(lower: np.ndarray, upper: np.ndarray, loc: Any = 0.0, scale: Any = 1.0) -> Transform:
    """The transform onto `(lower, upper)`. `loc` and `scale` apply where bounds leave them free."""
    below, above = np.isfinite(lower), np.isfinite(upper)
    if below.any() != below.all() or above.any() != above.all():
        return Elementwise(lower, upper)
    if below.all():
        return Interval(lower, upper) if above.all() else HalfLine(lower, scale)
    return HalfLine(upper, -scale) if above.all() else Line(loc, scale)
