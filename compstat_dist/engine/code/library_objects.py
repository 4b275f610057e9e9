"""What counts in objects of libraries whose pickles differ from one process to the next.

Their pickles hold addresses, counters or caches. No library is imported here before it is met.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from compstat_dist.engine.code.reducers import member_attributes

_LAZY_VALUES = 2**24  # of a variable that xarray has not read yet, beyond which it is sampled


def contents_of(value: Any) -> list[Any] | None:
    """The values that tell such an object from another, or None for any other object."""
    for kind in type(value).__mro__:
        reader = _READERS.get((kind.__module__.partition(".")[0], kind.__name__))
        if reader is not None:
            return list(reader(value))
    return None


def is_library_cache(value: Any, attribute: str) -> bool:
    """Whether the library fills that attribute, from the others, as the object is used."""
    if isinstance(value, np.vectorize):
        return attribute == "_ufunc"
    ours = type(value).__module__.startswith(("scipy.stats", "pandas."))
    return ours and attribute.startswith("_") and attribute.endswith("cache")


def _pandas(value: Any) -> Iterator[Any]:
    frame = value.to_frame() if value.ndim == 1 else value
    yield value.attrs, [list(axis.names) for axis in frame.axes]
    for name, column in (("index", frame.index), *frame.items()):
        yield repr(name), str(column.dtype), column.to_numpy()
        if hasattr(column.dtype, "categories"):
            yield column.dtype.categories.to_numpy(), column.dtype.ordered


def _xarray_variable(variable: Any) -> Iterator[Any]:
    yield variable.dims, variable.shape, variable.attrs
    if variable.size > _LAZY_VALUES and not variable._in_memory:
        step = math.ceil((variable.size / _LAZY_VALUES) ** (1 / variable.ndim))
        variable = variable[(slice(None, None, step),) * variable.ndim]
    yield variable[...].to_numpy()  # indexing first leaves the user's variable unread


def _xarray_array(array: Any) -> Iterator[Any]:
    yield array.name, array.variable, dict(array.coords.variables)


def _xarray_dataset(dataset: Any) -> Iterator[Any]:
    yield dataset.attrs, dict(dataset.variables)


def _xarray_tree(tree: Any) -> Iterator[Any]:
    yield tree.to_dict()


def _kd_tree(tree: Any) -> Iterator[Any]:
    yield tree.data, tree.indices, tree.leafsize, tree.boxsize


def _tensor(tensor: Any) -> Iterator[Any]:
    yield str(tensor.dtype), tensor.detach().cpu().to_dense().tolist()


def _compiled(function: Any) -> Iterator[Any]:
    yield function.__wrapped__, getattr(function, "targetoptions", None)


def _graph(outputs: list[Any]) -> Iterator[Any]:
    from compstat_dist.models.imported.pytensor_graphs import graph_contents

    return graph_contents(outputs)


def _compiled_graph(function: Any) -> Iterator[Any]:
    maker = function.maker
    yield from _graph([one.variable for one in (*maker.inputs, *maker.outputs)])


def _pymc_model(model: Any) -> Iterator[Any]:
    yield dict(model.coords), [type(one).__name__ for one in model.rvs_to_transforms.values()]
    values = [model.rvs_to_values[variable] for variable in model.observed_RVs]
    yield from _graph([*model.named_vars.values(), *values])


def _enum_member(member: Any) -> Iterator[Any]:
    yield member.value, member_attributes(member)


_READERS = {
    ("compstat_dist", "ImportedModel"): lambda model: iter([model.program.identity]),
    ("enum", "Enum"): _enum_member,
    ("typing", "TypeVar"): lambda variable: iter([repr(variable)]),
    ("typing", "ParamSpec"): lambda variable: iter([repr(variable)]),
    ("typing", "TypeVarTuple"): lambda variable: iter([repr(variable)]),
    ("pandas", "NDFrame"): _pandas,
    ("xarray", "Variable"): _xarray_variable,
    ("xarray", "DataArray"): _xarray_array,
    ("xarray", "Dataset"): _xarray_dataset,
    ("xarray", "DataTree"): _xarray_tree,
    ("scipy", "cKDTree"): _kd_tree,
    ("torch", "Tensor"): _tensor,
    ("numba", "Dispatcher"): _compiled,
    ("numba", "DUFunc"): _compiled,
    ("numba", "GUFunc"): _compiled,
    ("numba", "CFunc"): lambda function: iter([function._pyfunc]),
    ("jaxlib", "PjitFunction"): lambda function: iter([function.__getstate__()["fun"], None]),
    ("pytensor", "Variable"): lambda variable: _graph([variable]),
    ("pytensor", "Function"): _compiled_graph,
    ("pymc", "Model"): _pymc_model,
}
