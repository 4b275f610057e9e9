"""One side of a quantity's profile likelihood.

Whatever maximises the likelihood less a penalty on the quantity alone lies exactly on its profile,
and the penalty's force there is the profile's slope. So no constraint has to be solved, and an
element of a simplex or a derived quantity is profiled like any parameter.
"""

import math

import numpy as np

from compstat_dist.inference.method import Rows
from compstat_dist.methods.fitting.ascent import FitPoint, maximise, quasi_newton
from compstat_dist.methods.fitting.intervals import DEEPEST
from compstat_dist.methods.fitting.optimum import Optimum
from compstat_dist.methods.fitting.surface import LikelihoodSurface, Penalty

_STRIDE = 0.4  # between knots, in the root of the deviance
_STIFFNESS = 16  # over a stride squared: the quantity then lags the penalty by a tenth of one
_TRIES = 60  # six times the knots that a regular profile needs
_UNBOUNDED = 1e6  # first strides


def trace(surface: LikelihoodSurface, optimum: Optimum, quantity: int, scale: float) -> Rows:
    """Knots away from the optimum, in the direction of the sign of `scale`.

    They end at a root deviance of `DEEPEST`, or else with a knot of log-likelihood -inf at the
    quantity's bound, which is infinite if none was met, and half a turn away for an angle. A trace
    that is lost ends with neither.
    """
    axes, stride, sign = optimum.axes, _STRIDE * scale, math.copysign(1, scale)
    here, reach = optimum.point.position, surface.angles.half_turn(quantity)
    first = value = _value(surface, here, quantity)
    knots, root, heading, retries, stalls = [], 0.0, None, 0, 0
    for _ in range(_TRIES if math.isfinite(scale + first) and scale else 0):
        if reach < math.inf:  # no stride may step over a valley, or past the opposite point
            stride = sign * min(abs(stride), reach / 8, reach - abs(value - first))
        penalty = Penalty(quantity, value + stride, _STIFFNESS / stride**2)
        there = _penalised_maximum(surface, penalty, here, heading, axes, bool(optimum.irregular))
        log_likelihood, reached = surface.log_likelihood(there), _value(surface, there, quantity)
        deeper = math.sqrt(2 * max(optimum.point.log_likelihood - log_likelihood, 0))
        rise, moved = deeper - root, reached - value
        if rise > 2 * _STRIDE and retries < 8:
            stride *= max(_STRIDE / rise, 0.1) * float(np.clip(moved / stride, 0.1, 1))
            retries += 1
            continue
        if moved / stride < 1e-3 and rise < 1e-3:  # at a bound, or else the penalty is too weak
            stride, stalls = stride / 30, stalls + 1
            if stalls < 3:
                continue
            knots.append((value, -math.inf, math.nan))
            break
        knots.append((reached, log_likelihood, -penalty.force(reached)))
        if deeper >= DEEPEST:
            break
        if abs(reached - first) > min(0.99 * reach, _UNBOUNDED * abs(scale)):
            knots.append((first + sign * reach, -math.inf, math.nan))
            break
        heading = (there - here) / moved if moved else None
        here, value, root, retries, stalls = there, reached, deeper, 0, 0
        # Where the quantity lags far behind, a shorter stride makes a stiffer penalty.
        stride *= min(_STRIDE / max(rise, 1e-9), 4) if moved / stride > 0.5 else 0.4
    columns = np.reshape(knots, (-1, 3)).T.copy()
    return dict(zip(("value", "log_likelihood", "slope"), columns, strict=True))


def _value(surface: LikelihoodSurface, position: np.ndarray, quantity: int) -> float:
    return float(surface.quantities(position, np.empty((0, len(position))))[0][quantity])


def _penalised_maximum(
    surface: LikelihoodSurface,
    penalty: Penalty,
    here: np.ndarray,
    heading: np.ndarray | None,
    axes: np.ndarray,
    irregular: bool,
) -> np.ndarray:
    """The maximum under `penalty`. `heading` is how the position has moved with the quantity."""
    slopes = np.nan_to_num(surface.jacobian(here, axes)[:, penalty.quantity], posinf=0, neginf=0)
    if square := slopes @ slopes:
        along = slopes @ axes / square
        heading = along if heading is None else heading
        axes = axes - np.outer(slopes, along) * (1 - (1 + penalty.stiffness * square) ** -0.5)
    guesses = [here]
    if heading is not None and not irregular:
        guesses.append(here + heading * (penalty.centre - _value(surface, here, penalty.quantity)))
    surface.penalty = penalty
    log_likelihoods = surface(np.array(guesses))
    point, level = FitPoint(guesses[log_likelihoods.argmax()], float(log_likelihoods.max())), False
    if not irregular:
        point, level = quasi_newton(surface, point, axes)
    if not level:
        point, _ = maximise(surface, point, axes)
    surface.penalty = None
    return point.position
