"""One side of a quantity's profile likelihood.

Whatever maximises the likelihood less a penalty on the quantity alone lies exactly on its profile,
and the penalty's force there is the profile's slope. So no constraint has to be solved, and an
element of a simplex or a derived quantity is profiled like any parameter.
"""

import math

import numpy as np

from compstat_dist.methods.fitting.ascent import Spot, climb, quasi_newton
from compstat_dist.methods.fitting.summit import Summit
from compstat_dist.methods.fitting.surface import Spring, Surface
from compstat_dist.methods.protocol import Rows
from compstat_dist.stats.profiles import DEEPEST

_STRIDE = 0.4  # between knots, in the root of the deviance
_STIFFNESS = 16  # over a stride squared: the quantity then lags the spring by a tenth of one
_TRIES = 60
_UNBOUNDED = 1e6  # first strides


def trace(surface: Surface, summit: Summit, quantity: int, scale: float) -> Rows:
    """Knots away from the summit, in the direction of the sign of `scale`.

    They end at a root deviance of `DEEPEST`, or else with a knot of height -inf at the quantity's
    bound, which is infinite if none was met. A trace that is lost ends with neither.
    """
    axes, stride, sign = summit.axes, _STRIDE * scale, math.copysign(1, scale)
    here = summit.spot.position
    first = value = _value(surface, here, quantity)
    knots, root, heading, retries, stalls = [], 0.0, None, 0, 0
    for _ in range(_TRIES if math.isfinite(scale + first) and scale else 0):
        spring = Spring(quantity, value + stride, _STIFFNESS / stride**2)
        there = _settle(surface, spring, here, heading, axes, bool(summit.odd))
        height, reached = surface.height(there), _value(surface, there, quantity)
        deeper = math.sqrt(2 * max(summit.spot.height - height, 0))
        rise, moved = deeper - root, reached - value
        if rise > 2 * _STRIDE and retries < 8:
            stride *= max(_STRIDE / rise, 0.1) * float(np.clip(moved / stride, 0.1, 1))
            retries += 1
            continue
        if moved / stride < 1e-3 and rise < 1e-3:  # at a bound, or else the spring is too weak
            stride, stalls = stride / 30, stalls + 1
            if stalls < 3:
                continue
            knots.append((value, -math.inf, math.nan))
            break
        knots.append((reached, height, -spring.force(reached)))
        if deeper >= DEEPEST:
            break
        if abs(reached - first) > _UNBOUNDED * abs(scale):
            knots.append((sign * math.inf, -math.inf, math.nan))
            break
        heading = (there - here) / moved if moved else None
        here, value, root, retries, stalls = there, reached, deeper, 0, 0
        # Where the quantity lags far behind, a shorter stride makes a stiffer spring.
        stride *= min(_STRIDE / max(rise, 1e-9), 4) if moved / stride > 0.5 else 0.4
    columns = np.reshape(knots, (-1, 3)).T.copy()
    return dict(zip(("value", "log_likelihood", "slope"), columns, strict=True))


def _value(surface: Surface, position: np.ndarray, quantity: int) -> float:
    return float(surface.quantities(position, np.empty((0, len(position))))[0][quantity])


def _settle(
    surface: Surface,
    spring: Spring,
    here: np.ndarray,
    heading: np.ndarray | None,
    axes: np.ndarray,
    odd: bool,
) -> np.ndarray:
    """The maximum under `spring`. `heading` is how the position has moved with the quantity."""
    slopes = np.nan_to_num(surface.jacobian(here, axes)[:, spring.quantity], posinf=0, neginf=0)
    if square := slopes @ slopes:
        along = slopes @ axes / square
        heading = along if heading is None else heading
        axes = axes - np.outer(slopes, along) * (1 - (1 + spring.stiffness * square) ** -0.5)
    guesses = [here]
    if heading is not None and not odd:
        guesses.append(here + heading * (spring.centre - _value(surface, here, spring.quantity)))
    surface.spring = spring
    heights = surface(np.array(guesses))
    spot, level = Spot(guesses[heights.argmax()], float(heights.max())), False
    if not odd:
        spot, level = quasi_newton(surface, spot, axes)
    if not level:
        spot, _ = climb(surface, spot, axes)
    surface.spring = None
    return spot.position
