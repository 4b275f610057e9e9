"""How to rebuild the callables that pickle refuses, or would look up by name on the worker."""

import enum
import functools
import gc
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numpy as np

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]  # as `__reduce__` returns it
_CACHED = type(functools.cache(len))
_DISPATCHING = cast(FunctionType, functools.singledispatch(len)).__code__
_OWN_ATTRIBUTES = {*vars(functools.cache(len)), *vars(functools.singledispatch(len))}


def recipe_for(value: Any, is_local: Callable[[str | None], bool]) -> Recipe | None:
    """None for any other value, and for those of installed libraries, which workers import."""
    kind = type(value)
    if kind is FunctionType and value.__code__ is _DISPATCHING and is_local(value.__module__):
        return _dispatching, (dict(value.registry), _added_attributes(value))
    if kind is _CACHED and is_local(value.__module__):
        return _cached, (value.__wrapped__, value.cache_parameters(), _added_attributes(value))
    if kind is functools.cached_property:  # which holds a lock before Python 3.12
        return _cached_property, (value.func, value.attrname)
    # `frompyfunc` keeps its function where only the garbage collector can see it.
    if kind is np.ufunc and value.__name__.endswith(" (vectorized)"):
        function = next(filter(callable, gc.get_referents(value)))
        return _vectorized, (function, value.nin, value.nout, value.identity)
    if kind.__module__.startswith("jaxlib") and getattr(value, "itemsize", 0) >= 8:
        return _wide_jax_array, (np.asarray(value),)
    if kind.__module__.startswith("numba.experimental.jitclass"):
        return _jitclass_recipe(value)
    return None


def _wide_jax_array(array: np.ndarray) -> Any:
    """JAX would round it to 32 bits, on a worker where the user's script has not said otherwise."""
    import jax

    with jax.enable_x64():
        return jax.numpy.asarray(array)


def _added_attributes(wrapper: Any) -> dict[str, Any]:
    """Those that the user set on a decorated function."""
    return {
        name: value
        for name, value in vars(wrapper).items()
        if not name.startswith("__") and name not in _OWN_ATTRIBUTES
    }


def _dispatching(registry: dict[type, Any], attributes: dict[str, Any]) -> Any:
    function = functools.singledispatch(registry[object])
    for kind, implementation in registry.items():
        function.register(kind, implementation)
    vars(function).update(attributes)
    return function


def _cached(function: Any, parameters: dict[str, Any], attributes: dict[str, Any]) -> Any:
    cached = functools.lru_cache(**parameters)(function)
    vars(cached).update(attributes)
    return cached


def member_attributes(member: enum.Enum) -> dict[str, Any]:
    """The attributes that the user gave a member of an enumeration, which pickle leaves out."""
    own = ("_value_", "_name_", "__objclass__", "_sort_order_", "_inverted_")
    return {name: value for name, value in vars(member).items() if name not in own}


def _cached_property(function: Any, name: str) -> Any:
    made = functools.cached_property(function)
    made.attrname = name
    return made


def _vectorized(function: Any, inputs: int, outputs: int, identity: Any) -> Any:
    own = {} if identity is None else {"identity": identity}
    return np.frompyfunc(function, inputs, outputs, **own)


def _jitclass_recipe(value: Any) -> Recipe | None:
    """Of a Numba `jitclass`, or of an instance of one."""
    if isinstance(value, type) and hasattr(value, "class_type"):
        fields = {
            name: _class_of(kind) if hasattr(kind, "class_type") else kind
            for name, kind in value.class_type.struct.items()
        }
        return _jitclass, (value.__bases__[0], fields)
    if hasattr(value, "_numba_type_"):
        kind = value._numba_type_
        return _instance, (_class_of(kind), {name: getattr(value, name) for name in kind.struct})
    return None


def _class_of(instance_type: Any) -> type:
    from numba.extending import as_numba_type

    return next(kind for kind, own in as_numba_type.lookup.items() if own is instance_type)


def _jitclass(plain: type, fields: dict[str, Any]) -> Any:
    from numba.experimental import jitclass
    from numba.extending import as_numba_type

    return jitclass(plain, [(name, as_numba_type(kind)) for name, kind in fields.items()])


def _instance(compiled: Any, fields: dict[str, Any]) -> Any:
    instance = _allocator(compiled)()
    for name, value in fields.items():
        setattr(instance, name, value)
    return instance


@functools.lru_cache(maxsize=64)
def _allocator(compiled: Any) -> Callable[[], Any]:
    """Makes an instance with zeroed fields, as Numba does before it calls `__init__`."""
    from numba import njit, types
    from numba.core import cgutils
    from numba.experimental.jitclass.base import imp_dtor
    from numba.extending import intrinsic

    kind = compiled.class_type.instance_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        layout = context.get_data_type(kind.get_data_type())
        size = context.get_constant(types.uintp, context.get_abi_sizeof(layout))
        memory = context.nrt.meminfo_alloc_dtor(
            builder, size, imp_dtor(context, builder.module, kind)
        )
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), layout.as_pointer())
        builder.store(cgutils.get_null_value(layout), data)
        instance = context.make_helper(builder, kind)
        instance.meminfo, instance.data = memory, data
        return instance._getvalue()

    allocate: Any = intrinsic(lambda typing: (kind(), generate))
    return njit(lambda: allocate())
