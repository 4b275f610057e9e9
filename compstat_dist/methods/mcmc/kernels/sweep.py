"""From the user's `kernel` argument to the *sweep*: the kernels that make one iteration."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.mcmc.kernels.base import Kernel
from compstat_dist.methods.mcmc.kernels.hamiltonian import HamiltonianKernel
from compstat_dist.methods.mcmc.kernels.natural import FixedWalk, GibbsKernel, Proposed
from compstat_dist.methods.mcmc.kernels.nuts_kernel import NutsKernel
from compstat_dist.methods.mcmc.kernels.slices import SliceKernel
from compstat_dist.methods.mcmc.kernels.specifications import (
    HMC,
    NUTS,
    Gibbs,
    Hamiltonian,
    KernelSpec,
    Metropolis,
    Slice,
)
from compstat_dist.methods.mcmc.kernels.walks import WalkKernel
from compstat_dist.models.numbers import numbers
from compstat_dist.models.space import Part, Space

_NAMED = {"slice": Slice, "hmc": HMC, "nuts": NUTS}
_FEW_VALUES = 16  # a discrete parameter with no more is a label, which a joint step seldom changes


def listed_kernels(kernel: Any) -> list[KernelSpec]:
    """The kernels that the user's argument asks for. Parameters left out get a default later."""
    if isinstance(kernel, str):
        if kernel not in (known := ("auto", "metropolis", *_NAMED)):
            raise InputError(f"kernel: there is no {kernel!r}. {suggestion(kernel, known)}")
        return [_NAMED[kernel]()] if kernel in _NAMED else []
    listed = list(kernel) if isinstance(kernel, list | tuple) else [kernel]
    for one in listed:
        if not isinstance(one, KernelSpec):
            raise InputError(
                'kernel must be a name such as "auto", or a list such as '
                f'[cs.kernels.Slice("mu")], but it has {one!r}.'
            )
    return listed


def build_sweep(kernel: Any, space: Space) -> list[Kernel]:
    sweep = [one for spec in listed_kernels(kernel) for one in _kernels(spec, space)]
    taken = {name for one in sweep for name in one.names}
    rest = [part for part in space.parts if part.parameter.name not in taken]
    sweep += _defaults(rest, space, plain=kernel == "metropolis")
    for one, following in pairwise(sweep):
        if isinstance(one, GibbsKernel):
            one.last = not isinstance(following, GibbsKernel)
    return sweep


def with_gradient(sweep: Sequence[Kernel], space: Space) -> list[str]:
    """The parameters that move when a gradient is followed."""
    named = {name for one in sweep if one.statistics for name in one.names}
    return [
        p.name
        for p, _, _, bijector in space.parts
        if p.name in named or (named and bijector is None and not p.discrete)
    ]


def _defaults(parts: list[Part], space: Space, plain: bool) -> list[Kernel]:
    model, sweep = space.model, []
    if model.gradient is not None and not plain:
        smooth = [part for part in parts if not part.parameter.discrete]
        if smooth and model.vectorized:
            sweep += _kernels(HMC(_names(smooth)), space)
        elif smooth:
            sweep.append(nuts := NutsKernel(_names(smooth), _coordinates(smooth), NUTS()))
            nuts.automatic = True
        parts = [part for part in parts if part.parameter.discrete]
    if joint := [part for part in parts if not _is_label(part)]:
        sweep.append(WalkKernel(_names(joint), _coordinates(joint), independence=not plain))
    if labels := list(filter(_is_label, parts)):
        sweep += _kernels(Metropolis(_names(labels), block=False), space)
    return sweep


def _is_label(part: Part) -> bool:
    prior = getattr(part.parameter, "example", part.parameter)
    return prior.discrete and bool(np.max(prior.upper - prior.lower) < _FEW_VALUES)


def _kernels(kernel: KernelSpec, space: Space) -> list[Kernel]:
    parts, model = _parts(kernel, space), space.model
    names, coordinates = _names(parts), _coordinates(parts)
    if isinstance(kernel, Gibbs):
        return [GibbsKernel(names, model.fixed.bind(kernel.draw, model.vectorized))]
    if isinstance(kernel, Hamiltonian):
        kind = NutsKernel if isinstance(kernel, NUTS) else HamiltonianKernel
        return [kind(names, coordinates, kernel)]
    if not isinstance(kernel, Metropolis):
        return [SliceKernel(names, coordinates)]
    if kernel.propose is not None:
        return [Proposed(names, model.fixed.bind(kernel.propose, model.vectorized))]
    if kernel.scale is not None:
        return _fixed_walks(kernel, parts)
    if kernel.block:
        return [WalkKernel(names, coordinates)]
    return [WalkKernel(_names([p]), one) for p in parts for one in _coordinates([p])[:, None]]


def _parts(kernel: KernelSpec, space: Space) -> list[Part]:
    known, kind = _names(space.parts), type(kernel).__name__
    space.model.fixed.refuse("kernel", kernel.names or ())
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


def _fixed_walks(kernel: Metropolis, parts: list[Part]) -> list[Kernel]:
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
