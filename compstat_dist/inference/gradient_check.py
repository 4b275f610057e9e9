"""The user's gradient, held against finite differences before a run."""

from itertools import pairwise

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.density import ModelDensity, Point
from compstat_dist.inference.rows import take
from compstat_dist.models.calls import show
from compstat_dist.models.imported.space import ImportedSpace
from compstat_dist.models.space import Part

_POINTS, _COORDINATES = 3, 24  # the most that are tried, the second for each parameter
_STEPS = (1e-4, 1e-3, 1e-2, 1e-5, 1e-6, 1e-7, 1e-8)  # the likeliest to agree first
_AGREE = 0.01  # relative; a real mistake is usually a factor or a sign
_NOISE = 1e-6  # of a log-likelihood in single precision


def check_gradient(
    target: ModelDensity, starts: Point, names: list[str], rng: np.random.Generator
) -> None:
    """Refuse a slope that no step size confirms, where two neighbouring ones agree on another.

    Steps are taken in the position, so that they stay inside the support.
    """
    if isinstance(space := target.space, ImportedSpace):  # whose library differentiates it
        return
    for row in np.argsort(-starts.log_likelihood, kind="stable")[:_POINTS].tolist():
        here = take(starts, slice(row, row + 1))
        (slopes,) = target.likelihood.gradient(here.values, np.ones(1, bool))
        for part in (part for part in space.parts if part.parameter.name in names):
            if np.isnan(slopes[part.elements]).any():
                raise InputError(
                    f"gradient: it fails or is NaN for {part.parameter.name!r} at "
                    f"{show(space.name(here.values[0]))}, where log_likelihood is finite."
                )
            coordinates = np.r_[part.coordinates]
            for coordinate in np.sort(rng.permutation(coordinates)[:_COORDINATES]).tolist():
                _check(target, here, slopes, part, coordinate)


def _check(target: ModelDensity, here: Point, slopes: np.ndarray, part: Part, index: int) -> None:
    found: dict[float, tuple[float, float, float]] = {}
    for step in _STEPS:
        positions = np.repeat(here.position, 2, axis=0)
        positions[:, index] += step, -step
        pair = target(positions)
        if not np.isfinite(target.log_density(pair)).all():
            continue
        moved = pair.values[0] - pair.values[1]
        change, claimed = pair.log_likelihood[0] - pair.log_likelihood[1], moved @ slopes
        if abs(change - claimed) <= _AGREE * abs(change) and change:
            return
        own = moved[part.elements]
        if abs(change - claimed) > _NOISE * abs(pair.log_likelihood).max() and own.any():
            length = own[abs(own).argmax()]
            found[step] = change / length, claimed / length, int(abs(own).argmax())
    for small, large in pairwise(sorted(found)):
        (slope, claimed, element), other = found[small], found[large][0]
        if abs(slope - other) <= _AGREE * abs(slope - claimed):
            name, shape = part.parameter.name, part.parameter.shape
            where = list(map(int, np.unravel_index(int(element), shape))) if shape else ""
            raise InputError(
                f"gradient: it gives {claimed:.6g} along {name}{where}, but finite differences of "
                f"log_likelihood give {slope:.6g}, at {show(target.space.name(here.values[0]))}. "
                "It must be the gradient of log_likelihood alone, without the prior, by the "
                "parameters on their natural scale."
            )
