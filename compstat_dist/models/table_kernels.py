"""The compiled interpreter of a table of priors: forwards for densities, backwards for gradients.

An instruction is a row `(operation, out, first, second, log_scale, a, b, coordinate)`. All but the
operation and the coordinate number registers, of which the first are the model's values.

Arithmetic sets `out` from `first` and `second`. A family sets it to the value at a coordinate and
adds that coordinate's density, as `transforms.py` and `densities.py` do, but for the normalising
constant, which is a `TERM` of its own. Its shapes are `a` and `b`, and `first` and `second` are
loc and scale on the line, the bound and a signed scale on a half-line, or an interval's bounds.

`edges` cuts the instructions into runs of one operation; the commonest have loops of their own.
"""

import math
from functools import partial

import numpy as np

from compstat_dist.stats.compiler import kernel

Array = np.ndarray

# The cache sees no other file, so the constants that the kernels use are defined here.
NORM, CAUCHY, LAPLACE, T, FLAT = range(5)  # on the line
EXPON, GAMMA, INVGAMMA, LOGNORM, HALFNORM, HALFCAUCHY, HALFFLAT = range(5, 12)  # on a half-line
BETA, TERM = 12, 13
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, ABS, SQRT, EXP, EXPM1, LOG, LOG1P = range(14, 25)
SIN, COS, TANH, EXPIT, GAMMALN, BETALN = range(25, 31)
_HUGE = 1e301
_LOG_BEYOND_HUGE = math.log(1.01 * _HUGE)
_plain = partial(kernel, _nrt=False)  # allocates nothing, so need not count references to arrays
_inlined = partial(_plain, forceinline=True)


@kernel
def _digamma(x: float) -> float:
    """By recurrence up to 10, and then the asymptotic series. `x` is positive."""
    if not x > 0:
        return math.nan
    total = 0.0
    while x < 10:
        total, x = total - 1 / x, x + 1
    s = 1 / (x * x)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return total + math.log(x) - 0.5 / x - series


@kernel
def _betaln(x: float, y: float) -> float:
    """Stirling's series takes over where two large log gammas would cancel."""
    a, b = (x, y) if x < y else (y, x)
    if b < 1e4:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    ratio = a - (b - 0.5) * math.log1p(a / b) - a * math.log(a + b) + a / (12 * b * (a + b))
    return math.lgamma(a) + ratio


@_inlined
def _arithmetic(operation: int, x: float, y: float) -> float:
    if operation == SUBTRACT:
        return x - y
    if operation == DIVIDE:
        return x / y
    if operation == POWER:
        return x**y
    if operation == ABS:
        return abs(x)
    if operation == SQRT:
        return math.sqrt(x)
    if operation == EXP:
        return math.exp(x)
    if operation == EXPM1:
        return math.expm1(x)
    if operation == LOG:
        return math.log(x)
    if operation == LOG1P:
        return math.log1p(x)
    if operation == SIN:
        return math.sin(x)
    if operation == COS:
        return math.cos(x)
    if operation == TANH:
        return math.tanh(x)
    if operation == EXPIT:
        return 1 / (1 + math.exp(-x))
    return math.lgamma(x) if operation == GAMMALN else _betaln(x, y)


@_inlined
def _partials(operation: int, x: float, y: float, z: float) -> tuple[float, float]:
    """The derivatives by `x` and `y` of `z`, their `_arithmetic`."""
    if operation <= SUBTRACT:
        return 1.0, 1.0 if operation == ADD else -1.0
    if operation == MULTIPLY:
        return y, x
    if operation == DIVIDE:
        return 1 / y, -z / y
    if operation == POWER:
        return y * x ** (y - 1) if y else 0.0, z * math.log(x) if z else 0.0
    if operation == ABS:
        return np.sign(x), 0.0
    if operation == SQRT:
        return 0.5 / z, 0.0
    if operation in (EXP, EXPM1):
        return z if operation == EXP else z + 1, 0.0
    if operation in (LOG, LOG1P):
        return 1 / (x if operation == LOG else 1 + x), 0.0
    if operation in (SIN, COS):
        return math.cos(x) if operation == SIN else -math.sin(x), 0.0
    if operation in (TANH, EXPIT):
        return 1 - z * z if operation == TANH else z * (1 - z), 0.0
    both = _digamma(x + y) if operation == BETALN else 0.0
    return _digamma(x) - both, _digamma(y) - both if operation == BETALN else 0.0


@_inlined
def _distance(u: float, exp_u: float, scale: float, log_scale: float) -> float:
    """From the bound of a half-line. One exponential serves the density too, but at extremes."""
    distance = exp_u * abs(scale)
    if exp_u > 1 / _HUGE and distance < _HUGE:
        return distance
    return math.exp(min(u + log_scale, _LOG_BEYOND_HUGE))


@_inlined
def _log_density(family: int, u: float, exp_u: float, a: float, b: float) -> float:
    """`FORMULAS[family].varying`. `exp_u` is given on a half-line only."""
    if family == HALFNORM:
        return u - 0.5 * exp_u * exp_u
    if family in (CAUCHY, T):  # a Cauchy's `a` is 1
        return -0.5 * (a + 1) * math.log1p(u * u / a)
    if family == LAPLACE:
        return -abs(u)
    if family in (EXPON, GAMMA):
        return a * u - exp_u
    if family == INVGAMMA:
        return -a * u - 1 / exp_u
    if family == LOGNORM:
        return -0.5 * u * u / (a * a)
    if family == HALFCAUCHY:
        return -abs(u) - math.log1p(min(exp_u, 1 / exp_u) ** 2)
    if family == BETA:
        return (-b * u if u > 0 else a * u) - (a + b) * math.log1p(math.exp(-abs(u)))
    return u if family == HALFFLAT else 0.0


@_inlined
def _slopes(family: int, u: float, exp_u: float, a: float, b: float) -> tuple[float, float, float]:
    """The derivatives of `_log_density` by `u`, `a` and `b`."""
    if family == HALFNORM:
        return 1 - exp_u * exp_u, 0.0, 0.0
    if family in (CAUCHY, T):
        weight = (a + 1) * u / (a + u * u)
        return -weight, 0.5 * (weight * u / a - math.log1p(u * u / a)), 0.0
    if family == LAPLACE:
        return -np.sign(u), 0.0, 0.0
    if family in (EXPON, GAMMA):
        return a - exp_u, u, 0.0
    if family == INVGAMMA:
        return 1 / exp_u - a, -u, 0.0
    if family == LOGNORM:
        return -u / (a * a), u * u / (a * a * a), 0.0
    if family == HALFCAUCHY:
        return -math.tanh(u), 0.0, 0.0
    if family == BETA:
        rest = math.log1p(math.exp(-abs(u)))
        return a - (a + b) / (1 + math.exp(-u)), min(u, 0.0) - rest, min(-u, 0.0) - rest
    return 1.0 if family == HALFFLAT else 0.0, 0.0, 0.0


@_inlined
def _calculate(run: Array, r: Array) -> None:
    """Carry out a run of arithmetic on the registers `r`."""
    if run[0, 0] == ADD:
        for i in range(len(run)):
            r[run[i, 1]] = r[run[i, 2]] + r[run[i, 3]]
    elif run[0, 0] == MULTIPLY:
        for i in range(len(run)):
            r[run[i, 1]] = r[run[i, 2]] * r[run[i, 3]]
    else:
        for i in range(len(run)):
            r[run[i, 1]] = _arithmetic(run[0, 0], r[run[i, 2]], r[run[i, 3]])


@_inlined
def _differentiate(run: Array, r: Array, d: Array) -> None:
    """Pass the adjoints `d` back through a run of arithmetic."""
    for i in range(len(run) - 1, -1, -1):
        out, first, second = run[i, 1], run[i, 2], run[i, 3]
        slope = d[out]
        if slope != 0:  # a result that nothing uses may have no derivative
            by_first, by_second = _partials(run[0, 0], r[first], r[second], r[out])
            d[first] += slope * by_first
            d[second] += slope * by_second


@_inlined
def _transform(run: Array, r: Array, position: Array) -> tuple[float, float, float]:
    """Set a run's values. Return the sums of their log densities, log Jacobians and themselves."""
    family, density, jacobian, total = run[0, 0], 0.0, 0.0, 0.0
    if family == NORM:
        for i in range(len(run)):
            u = position[run[i, 7]]
            r[run[i, 1]] = x = r[run[i, 2]] + r[run[i, 3]] * u
            density, jacobian, total = density - 0.5 * u * u, jacobian + r[run[i, 4]], total + x
        return density, jacobian, total
    for i in range(len(run)):
        u, first, second, log_scale = position[run[i, 7]], r[run[i, 2]], r[run[i, 3]], r[run[i, 4]]
        a, b, exp_u = r[run[i, 5]], r[run[i, 6]], 0.0
        if family <= FLAT:
            x, jacobian = first + second * u, jacobian + log_scale
        elif family == BETA:
            odds = math.exp(-abs(u))
            distance = (second - first) * odds / (1 + odds)
            x = second - distance if u > 0 else first + distance
            if x == first or x == second:  # noqa: SIM109
                x = np.nextafter(x, second if x == first else first)
            jacobian += log_scale - abs(u) - 2 * math.log1p(odds)
        else:
            exp_u, jacobian = math.exp(u), jacobian + (u + log_scale)
            x = first + math.copysign(_distance(u, exp_u, second, log_scale), second)
            if x == first:
                x = np.nextafter(x, second * math.inf)
        density += _log_density(family, u, exp_u, a, b)
        if not (a > 0 and b > 0) or (abs(x) >= _HUGE and family in (FLAT, HALFFLAT)):
            density = -math.inf
        r[run[i, 1]], total = x, total + x
    return density, jacobian, total


@_inlined
def _pull_back(run: Array, r: Array, d: Array, position: Array, gradient: Array) -> None:
    """Set the gradient by a run's coordinates, and add to the adjoints of its operands."""
    family = run[0, 0]
    if family == NORM:
        for i in range(len(run) - 1, -1, -1):
            u, slope = position[run[i, 7]], d[run[i, 1]]
            d[run[i, 2]] += slope
            d[run[i, 3]] += slope * u
            gradient[run[i, 7]] = slope * r[run[i, 3]] - u
        return
    for i in range(len(run) - 1, -1, -1):
        u, slope, first, second = position[run[i, 7]], d[run[i, 1]], run[i, 2], run[i, 3]
        exp_u = 0.0
        if family <= FLAT:
            by_u = r[second]
            d[first] += slope
            d[second] += slope * u
        elif family == BETA:
            low, high = 1 / (1 + math.exp(u)), 1 / (1 + math.exp(-u))
            by_u = (r[second] - r[first]) * low * high
            d[first] += slope * low
            d[second] += slope * high
        else:
            exp_u, log_scale = math.exp(u), r[run[i, 4]]
            by_u = math.copysign(_distance(u, exp_u, r[second], log_scale), r[second])
            by_u = 0.0 if u + log_scale > _LOG_BEYOND_HUGE else by_u
            d[first] += slope
            d[run[i, 4]] += slope * by_u
        own, by_a, by_b = _slopes(family, u, exp_u, r[run[i, 5]], r[run[i, 6]])
        if by_a != 0 or by_b != 0:
            d[run[i, 5]] += by_a
            d[run[i, 6]] += by_b
        gradient[run[i, 7]] = own + slope * by_u


@_plain
def forward(
    code: Array, edges: Array, size: int, r: Array, values: Array, totals: Array, positions: Array
) -> None:
    """Fill `values` and `totals`, which holds the log priors and then the log Jacobians.

    `r` is the registers. Values that no instruction sets are read from `values`.
    """
    if positions.shape != (len(values), size):  # no index is checked below
        raise ValueError("positions must have shape (rows, size)")
    for row in range(len(values)):
        for k in range(values.shape[1]):
            r[k] = values[row, k]
        log_prior = log_jacobian = total = 0.0
        for k in range(len(edges) - 1):
            run = code[edges[k] : edges[k + 1]]
            if run[0, 0] > TERM:
                _calculate(run, r)
            elif run[0, 0] == TERM:
                for i in range(len(run)):
                    log_prior += r[run[i, 2]]
            else:
                density, jacobian, own = _transform(run, r, positions[row])
                log_prior += density
                log_jacobian += jacobian
                total += own
        for k in range(values.shape[1]):
            values[row, k] = r[k]
        # A scale that is not positive shows in the Jacobian.
        inside = math.isfinite(log_prior + total) and math.isfinite(log_jacobian)
        totals[0, row], totals[1, row] = log_prior if inside else -math.inf, log_jacobian


@_plain
def backward(
    code: Array, edges: Array, size: int, file: Array, both: Array, positions: Array, out: Array
) -> None:
    """Fill `out` with the gradient by the coordinates that the instructions read.

    `file` holds the registers and then their adjoints, `both` the values and then their slopes.
    The slopes gain what the priors that depend on each value add to them.
    """
    if positions.shape != (both.shape[1], size) or out.shape != positions.shape:
        raise ValueError("positions and gradients must have shape (rows, size)")
    r, d, width = file[0], file[1], both.shape[2]
    for row in range(both.shape[1]):
        for k in range(len(d)):
            d[k] = 0.0
        for k in range(width):
            r[k], d[k] = both[0, row, k], both[1, row, k]
        for k in range(len(edges) - 1):  # the registers hold one row at a time
            if code[edges[k], 0] > TERM:
                _calculate(code[edges[k] : edges[k + 1]], r)
        for k in range(len(edges) - 2, -1, -1):
            run = code[edges[k] : edges[k + 1]]
            if run[0, 0] > TERM:
                _differentiate(run, r, d)
            elif run[0, 0] == TERM:
                for i in range(len(run)):
                    d[run[i, 2]] += 1.0
            else:
                _pull_back(run, r, d, positions[row], out[row])
        for k in range(width):
            both[1, row, k] = d[k]
