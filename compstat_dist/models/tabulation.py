"""Turn a model's priors into a `Table`, and check it against the functions that were traced."""

from typing import Any

import numpy as np
from scipy import stats

from compstat_dist.models import table_kernels as op
from compstat_dist.models.bijectors import Evaluated
from compstat_dist.models.densities import FORMULAS, is_closed
from compstat_dist.models.dependent import DependentParameter
from compstat_dist.models.prior_draws import plausible
from compstat_dist.models.priors import Flat
from compstat_dist.models.space import Part, Space
from compstat_dist.models.stand_ins import call_with
from compstat_dist.models.table import Table
from compstat_dist.models.tape import TRACEABLE, Node, Tape, UntraceableError, log

FAMILIES = {
    "norm": op.NORM,
    "cauchy": op.CAUCHY,
    "laplace": op.LAPLACE,
    "t": op.T,
    "expon": op.EXPON,
    "gamma": op.GAMMA,
    "invgamma": op.INVGAMMA,
    "lognorm": op.LOGNORM,
    "halfnorm": op.HALFNORM,
    "halfcauchy": op.HALFCAUCHY,
    "uniform": op.BETA,
    "beta": op.BETA,
}
_TRIALS = 8  # positions at which a trace is checked
_TOLERANCE = 1e-9  # relative, which allows for sums in another order


def tabulate(space: Space) -> Table | None:
    """The table of `space`, or None if a dependent prior cannot be traced or its trace is wrong."""
    if all(part.bijector for part in space.parts):
        return _table(space)
    try:
        table = _table(space)
        positions = _trial_positions(space)
        expected = space.by_bijectors(positions)
    except Exception:  # if the function itself is at fault, it raises again when it is needed
        return None
    return table if _alike(table.evaluate(positions), expected) else None


def _alike(found: Evaluated, expected: Evaluated) -> bool:
    inside = expected[1] > -np.inf
    if not (inside.any() and np.array_equal(inside, found[1] > -np.inf)):
        return False
    return all(
        np.allclose(ours[inside], theirs[inside], _TOLERANCE, floor)
        for ours, theirs, floor in zip(found, expected, (0, _TOLERANCE, _TOLERANCE), strict=True)
    )


def _trial_positions(space: Space) -> np.ndarray:
    rng = np.random.default_rng(0)
    positions = rng.uniform(-2, 2, (_TRIALS, space.size))
    for parameter, coordinates, _, bijector in space.parts:
        if parameter.discrete and bijector and not isinstance(parameter, DependentParameter):
            draws = plausible(parameter, _TRIALS, rng).reshape(_TRIALS, -1)
            positions[:, coordinates] = bijector.locate(draws)
    return positions


def _table(space: Space) -> Table:
    tape, others = Tape(space.width), []
    with np.errstate(all="ignore"):
        for index, part in enumerate(space.parts):
            if isinstance(part.parameter, DependentParameter):
                _record(tape, part, _trace(tape, part.parameter, space.parts[:index]))
            elif is_closed(part.parameter):
                _record(tape, part, part.parameter.distribution)
            else:
                others.append(part)
    return Table(tape, space.size, space.width, others)


def _trace(tape: Tape, parameter: DependentParameter, earlier: list[Part]) -> Any:
    """The function's distribution, with nodes among its arguments."""
    if not is_closed(parameter.example):
        raise UntraceableError
    theta = {}
    for parent, _, elements, _ in earlier:
        nodes = [Node(tape, register) for register in range(elements.start, elements.stop)]
        theta[parent.name] = np.array(nodes).reshape(parent.shape)[()]
    distribution = call_with(TRACEABLE, parameter.function, parameter.fixed.added_to(theta))
    if tape.refused:
        raise UntraceableError
    return distribution


def _record(tape: Tape, part: Part, distribution: Any) -> None:
    """Append the instructions of a prior, whose arguments are numbers or nodes."""
    shapes: list[np.ndarray] = []
    if isinstance(distribution, stats.Uniform):
        distribution = Flat(*distribution.support())
    if isinstance(distribution, Flat):
        family, first, second = _flat(_array(distribution.lower), _array(distribution.upper))
        constant, log_scale = 0.0, log(second - first) if family == op.BETA else 0.0
    else:
        if isinstance(distribution, stats.Normal):
            distribution = stats.norm(distribution.mean(), distribution.standard_deviation())
        name = distribution.dist.name
        given, loc, scale = distribution.dist._parse_args(*distribution.args, **distribution.kwds)
        family, shapes = FAMILIES[name], list(map(_array, given))
        first, second = _array(loc), _array(scale)
        second = first + second if family == op.BETA else second
        log_scale = log(second - first if family == op.BETA else second)
        constant = call_with(TRACEABLE, FORMULAS[name].constant, *shapes)
    shape = part.parameter.shape
    operands = first, second, log_scale, *shapes, *[1.0] * (2 - len(shapes))
    registers = [np.broadcast_to(tape.registers_of(x), shape).ravel() for x in operands]
    elements, coordinates = (np.arange(s.start, s.stop) for s in (part.elements, part.coordinates))
    tape.emit(family, elements, *registers, coordinates)
    total = np.sum(constant) * (part.parameter.size // np.size(constant))
    tape.emit(op.TERM, 0, tape.register_of(total))


def _flat(lower: np.ndarray, upper: np.ndarray) -> tuple[int, Any, Any]:
    """The family of a flat prior, and its first two operands."""
    below, above = (x.dtype == object or np.isfinite(x).all() for x in (lower, upper))
    if below:
        return (op.BETA, lower, upper) if above else (op.HALFFLAT, lower, 1.0)
    return (op.HALFFLAT, upper, -1.0) if above else (op.FLAT, 0.0, 1.0)


def _array(argument: Any) -> np.ndarray:
    values = np.asarray(argument)
    traced = values.dtype == object and any(isinstance(x, Node) for x in values.flat)
    return values if traced else values.astype(float)
