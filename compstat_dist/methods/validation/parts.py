"""The estimators inside an unfitted estimator, such as a pipeline's steps or a search's model.

They are found by scikit-learn's conventions, without importing it.
"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any


def parts(estimator: Any) -> Iterator[Any]:
    """The estimator, and every one inside it at any depth."""
    yield estimator
    for inner in (*children(estimator).values(), *candidates(estimator)):
        yield from parts(inner)


def open_parts(estimator: Any) -> Iterator[Any]:
    """The same, without those inside a part that `is_opaque`."""
    yield estimator
    if not is_opaque(estimator):
        for inner in (*children(estimator).values(), *candidates(estimator)):
            yield from open_parts(inner)


def is_opaque(estimator: Any) -> bool:
    """Whether its `fit` is the user's own, so that only it knows what to give its parts."""
    if is_pipeline(estimator) or _is_scikit_learns(estimator.fit):
        return False
    if is_search(estimator):
        return inspect.getfullargspec(estimator.fit).varkw is None
    routing = getattr(estimator, "get_metadata_routing", None)
    return routing is None or _is_scikit_learns(routing)


def children(estimator: Any) -> dict[str, Any]:
    """The estimators that it holds directly and fits, by the names of its parameters."""
    if is_pipeline(estimator):
        found = dict(estimator.steps)
    elif is_frozen(estimator):
        found = {}
    else:
        try:
            found = dict(estimator.get_params(deep=True))
        except (AttributeError, TypeError):  # it does not follow the conventions
            found = {}
    return {name: one for name, one in found.items() if "__" not in name and _is_estimator(one)}


def candidates(search: Any) -> list[Any]:
    """The estimators among the values that a search tries."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None)
    return [
        value
        for grid in (grids if isinstance(grids, list | tuple) else [grids])
        if isinstance(grid, Mapping)
        for values in grid.values()
        if isinstance(values, list | tuple)
        for value in values
        if _is_estimator(value)
    ]


def is_pipeline(estimator: Any) -> bool:
    return _descends_from(estimator, "Pipeline") and hasattr(type(estimator), "named_steps")


def is_search(estimator: Any) -> bool:
    return _descends_from(estimator, "BaseSearchCV")


def is_frozen(estimator: Any) -> bool:
    """Whether it was fitted beforehand, and its `fit` does nothing."""
    return _descends_from(estimator, "FrozenEstimator")


def has_argument(function: Any, name: str) -> bool:
    """Whether it names that keyword. `**kwargs` does not count, since it may drop what it gets."""
    try:
        found = inspect.signature(function).parameters.get(name)
    except (TypeError, ValueError):
        return False
    return found is not None and found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY)


def _is_scikit_learns(method: Any) -> bool:
    return str(getattr(method, "__module__", "")).startswith("sklearn.")


def _descends_from(estimator: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(estimator).__mro__)


def _is_estimator(value: Any) -> bool:
    """SciPy's distributions have a `fit` too, but neither predict nor transform."""
    kind = type(value)
    return hasattr(kind, "fit") and (hasattr(kind, "predict") or hasattr(kind, "transform"))
