"""Taking the data out of a PyTensor graph, so that one compiled graph serves many data sets.

The data travel as one vector of floats: first each array's offset and shape, then all their values.
What counts as data depends on the graph alone, so no result depends on what was compiled before.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, clone_replace, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.tensor.rewriting.basic import local_useless_alloc
from pytensor.tensor.type import TensorType

_LONGEST_SHAPE = 4  # a shorter vector of integers may be a shape, which the compiler must know


class Separated(NamedTuple):
    output: Any
    placeholder: Any  # the input of `output` that stands for `data`
    data: np.ndarray


def with_variable_data(output: Any) -> Any:
    """With shared variables for its data, which rewrites cannot fold into other constants.

    Their lengths are left open, unless an operation insists on them.
    """
    # PyMC broadcasts each term to the length that it already has, which would fix that length.
    output = rewrite_graph(clone_replace(output), (), in2out(local_useless_alloc))
    found = {one: one.data for one in ancestors([output]) if _is_data(one)}
    try:
        return _replaced(output, found, open_lengths=True)
    except (TypeError, ValueError):
        return _replaced(output, found, open_lengths=False)


def _is_data(variable: Any) -> bool:
    """Round numbers are left, since rewrites look for those: `x**2`, or `log(1 + x)`."""
    if not isinstance(variable, pt.TensorConstant) or not (values := variable.data).size:
        return False
    if values.dtype.kind in "iu":
        return values.size > _LONGEST_SHAPE
    return values.dtype.kind == "f" and (values.size > 1 or np.nan_to_num(values).item() % 0.5 > 0)


def _replaced(output: Any, found: dict[Any, np.ndarray], open_lengths: bool) -> Any:
    shared = {}
    for constant, values in found.items():
        shape = [None if open_lengths and size > 1 else size for size in values.shape]
        shared[constant] = pytensor.shared(values, shape=shape)
    return clone_replace(output, shared, rebuild_strict=not open_lengths)


def separated(output: Any) -> Separated:
    """With pieces of one input in place of its shared variables."""
    shared = [one for one in ancestors([output]) if isinstance(one, SharedVariable)]
    shared = [one for one in shared if isinstance(one.type, TensorType)]
    arrays = [one.get_value(borrow=True) for one in shared]
    placeholder, replacements = pt.vector(dtype="float64"), {}
    header: list[int] = []
    start = sum(1 + values.ndim for values in arrays)
    numbers = placeholder[:start].astype("int64")
    for variable, values in zip(shared, arrays, strict=True):
        first, *sizes = (numbers[len(header) + field] for field in range(1 + values.ndim))
        shape = [known or size for known, size in zip(variable.type.shape, sizes, strict=True)]
        piece = placeholder[first : first + math.prod(shape)] if shape else placeholder[first]
        piece = piece.reshape(shape) if len(shape) > 1 else piece
        replacements[variable] = variable.type.filter_variable(piece.astype(variable.dtype))
        header += [start, *values.shape]
        start += values.size
    data = np.concatenate([header, *map(np.ravel, arrays)], dtype=float)
    return Separated(clone_replace(output, replacements), placeholder, data)
