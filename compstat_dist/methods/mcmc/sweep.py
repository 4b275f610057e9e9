"""From the user's `kernel` argument to the steps of one iteration."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.mcmc.hamiltonian import HMCStep, NUTSStep
from compstat_dist.methods.mcmc.natural import FixedWalk, GibbsStep, Proposed
from compstat_dist.methods.mcmc.slices import SliceStep
from compstat_dist.methods.mcmc.specifications import (
    HMC,
    NUTS,
    Gibbs,
    Hamiltonian,
    Kernel,
    Metropolis,
    Slice,
)
from compstat_dist.methods.mcmc.steps import Step
from compstat_dist.methods.mcmc.walks import WalkStep
from compstat_dist.models.dependent import DependentParameter
from compstat_dist.models.numbers import numbers
from compstat_dist.models.space import Part, Space

_NAMED = {"slice": Slice, "hmc": HMC, "nuts": NUTS}
_FEW_VALUES = 16  # a discrete parameter with no more is a label, which a joint step seldom changes


def listed_kernels(kernel: Any) -> list[Kernel]:
    """Those that `kernel` asks for. The parameters that they leave out get a default."""
    if isinstance(kernel, str):
        if kernel not in (known := ("auto", "metropolis", *_NAMED)):
            raise InputError(f"kernel: there is no {kernel!r}. {suggestion(kernel, known)}")
        return [_NAMED[kernel]()] if kernel in _NAMED else []
    listed = list(kernel) if isinstance(kernel, list | tuple) else [kernel]
    for one in listed:
        if not isinstance(one, Kernel):
            raise InputError(
                'kernel must be a name such as "auto", or a list such as '
                f'[cs.kernels.Slice("mu")], but it has {one!r}.'
            )
    return listed


def build_sweep(kernel: Any, space: Space) -> list[Step]:
    steps = [step for one in listed_kernels(kernel) for step in _steps(one, space)]
    taken = {name for step in steps for name in step.names}
    rest = [part for part in space.parts if part.parameter.name not in taken]
    steps += _defaults(rest, space, plain=kernel == "metropolis")
    for step, following in pairwise(steps):
        if isinstance(step, GibbsStep):
            step.last = not isinstance(following, GibbsStep)
    return steps


def with_gradient(steps: Sequence[Step], space: Space) -> list[str]:
    """The parameters that move when a gradient is followed."""
    named = {name for step in steps if step.statistics for name in step.names}
    return [
        p.name
        for p in space.parameters
        if p.name in named or (named and isinstance(p, DependentParameter) and not p.discrete)
    ]


def _defaults(parts: list[Part], space: Space, plain: bool) -> list[Step]:
    model, steps = space.model, []
    if model.gradient is not None and not plain:
        if smooth := [part for part in parts if not part.parameter.discrete]:
            steps += _steps((HMC if model.vectorized else NUTS)(_names(smooth)), space)
        parts = [part for part in parts if part.parameter.discrete]
    if joint := [part for part in parts if not _is_label(part)]:
        steps.append(WalkStep(_names(joint), _coordinates(joint), jumps=not plain))
    if labels := list(filter(_is_label, parts)):
        steps += _steps(Metropolis(_names(labels), block=False), space)
    return steps


def _is_label(part: Part) -> bool:
    prior = getattr(part.parameter, "example", part.parameter)
    return prior.discrete and bool(np.max(prior.upper - prior.lower) < _FEW_VALUES)


def _steps(kernel: Kernel, space: Space) -> list[Step]:
    parts = _parts(kernel, space)
    names, coordinates = _names(parts), _coordinates(parts)
    if isinstance(kernel, Gibbs):
        return [GibbsStep(names, kernel.draw)]
    if isinstance(kernel, Hamiltonian):
        step = NUTSStep if isinstance(kernel, NUTS) else HMCStep
        return [step(names, coordinates, kernel.target_accept, kernel.max_depth)]
    if not isinstance(kernel, Metropolis):
        return [SliceStep(names, coordinates)]
    if kernel.propose is not None:
        return [Proposed(names, kernel.propose)]
    if kernel.scale is not None:
        return _fixed_walks(kernel, parts)
    if kernel.block:
        return [WalkStep(names, coordinates)]
    return [WalkStep(_names([p]), one) for p in parts for one in _coordinates([p])[:, None]]


def _parts(kernel: Kernel, space: Space) -> list[Part]:
    known, kind = _names(space.parts), type(kernel).__name__
    for name in kernel.names or ():
        if name not in known:
            raise InputError(
                f"kernel: {kind} names no parameter {name!r}. {suggestion(name, known)}"
            )
    parts = [part for part in space.parts if part.parameter.name in (kernel.names or known)]
    if not isinstance(kernel, Hamiltonian):
        return parts
    if space.model.gradient is None:
        raise InputError(f'kernel: {kind} needs a gradient; pass one to cs.Model, or use "auto".')
    smooth = [part for part in parts if not part.parameter.discrete]
    if not smooth or (kernel.names and len(smooth) < len(parts)):
        name = next(part.parameter.name for part in parts if part.parameter.discrete)
        raise InputError(f"kernel: {kind} cannot move {name!r}, which is discrete. Leave it out.")
    return smooth


def _fixed_walks(kernel: Metropolis, parts: list[Part]) -> list[Step]:
    scales, names = [], _names(parts)
    if isinstance(kernel.scale, dict) and set(kernel.scale) != set(names):
        raise InputError(f"kernel: scale must have the keys {names}, not {list(kernel.scale)}.")
    for parameter, coordinates, _, _ in parts:
        given = kernel.scale[parameter.name] if isinstance(kernel.scale, dict) else kernel.scale
        scale = numbers(given)
        fits = scale is not None and scale.shape in ((), parameter.shape)
        if scale is None or not (fits and (scale > 0).all() and np.isfinite(scale).all()):
            array = f", or an array of them of shape {parameter.shape}" if parameter.shape else ""
            raise InputError(
                f"kernel: the scale of {parameter.name!r} must be a positive number{array}, not "
                f"{given!r}."
            )
        if coordinates.stop - coordinates.start < parameter.size:
            raise InputError(
                f"kernel: the elements of {parameter.name!r} are tied together, so a step of each "
                "would never be accepted. Leave out scale, or give propose."
            )
        scales.append(np.broadcast_to(scale, parameter.shape).ravel())
    elements = np.r_[tuple(part.elements for part in parts)]
    sizes = [part.parameter.size for part in parts]
    whole = np.repeat([part.parameter.discrete for part in parts], sizes)
    columns = elements, np.concatenate(scales), whole
    if kernel.block:
        return [FixedWalk(names, *columns)]
    rows = zip(np.repeat(names, sizes).tolist(), *(c[:, None] for c in columns), strict=True)
    return [FixedWalk([name], *row) for name, *row in rows]


def _names(parts: Sequence[Part]) -> list[str]:
    return [part.parameter.name for part in parts]


def _coordinates(parts: Sequence[Part]) -> np.ndarray:
    return np.r_[tuple(part.coordinates for part in parts)]
