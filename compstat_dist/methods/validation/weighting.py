"""Which parts of an estimator can be fitted with sample weights."""

from collections.abc import Iterator, Mapping
from typing import Any

from compstat_dist.errors import InputError
from compstat_dist.methods.validation.parts import (
    candidates,
    children,
    has_argument,
    is_frozen,
    is_opaque,
    is_pipeline,
    is_search,
)
from compstat_dist.methods.validation.scorers import require_weighted


def wants_weights(part: Any) -> bool:
    """Whether its own `fit` takes them, and the user has not turned them down."""
    return has_argument(part.fit, "sample_weight") and not declines(part, "fit")


def declines(part: Any, method: str) -> bool:
    """Whether the user has called `set_<method>_request(sample_weight=False)`."""
    return requested(part, method, "sample_weight") is False


def requested(part: Any, method: str, name: str) -> bool | str | None:
    """What the user has set by `set_<method>_request` for that argument, if anything."""
    requests = getattr(getattr(part, "_metadata_request", None), method, None)
    return None if requests is None else requests.requests.get(name)


def unweighted_parts(part: Any, predicts: bool = True) -> Iterator[str]:
    """The names of the transformers that take no weights, and of the parts that decline them.

    A part that `predicts` the outcome and cannot take them is refused, as is a search whose score
    cannot. The others only prepare the features.
    """
    name, inner = type(part).__name__, {} if is_opaque(part) else children(part)
    if is_frozen(part):
        return
    if declines(part, "fit"):
        yield name
    elif not inner and not wants_weights(part):
        if predicts:
            raise InputError(
                f"sample_weight: {name}.fit has no argument sample_weight, so it cannot be fitted "
                "with the weights. Give it one, or use an estimator that has one."
            )
        if _learns(part):
            yield name
    else:
        for label, scorer in inner_scorers(part).items():
            require_weighted(scorer, f"the scoring {label} of {name}")
        if is_search(part) and part.scoring is None:
            model = part.estimator[-1] if is_pipeline(part.estimator) else part.estimator
            if hasattr(model, "score") and not children(model):
                require_weighted(model.score, f"{type(model).__name__}.score, which {name} uses,")
    last = part.steps[-1][0] if is_pipeline(part) else None
    for key, child in inner.items():
        if key == "transformer" and last is None:  # of y, to which scikit-learn routes nothing
            yield type(child).__name__
        else:
            on_path = key == last if last else hasattr(type(child), "predict")
            yield from unweighted_parts(child, predicts and on_path)
    for candidate in candidates(part):
        yield from unweighted_parts(candidate, predicts and hasattr(type(candidate), "predict"))


def inner_scorers(part: Any) -> dict[str, Any]:
    """The scorers by which one of scikit-learn's estimators tunes itself, by their names."""
    scoring = getattr(part, "scoring", None)
    if scoring is None or is_opaque(part):
        return {}
    from sklearn.metrics import get_scorer, get_scorer_names

    if not isinstance(scoring, Mapping):
        given = scoring if isinstance(scoring, list | tuple | set) else [scoring]
        scoring = {one if isinstance(one, str) else "function": one for one in given}
    known = get_scorer_names()  # the estimator itself reports any other name
    return {key: get_scorer(one) for key, one in scoring.items() if callable(one) or one in known}


def _learns(transformer: Any) -> bool:
    try:
        return bool(transformer.__sklearn_tags__().requires_fit)
    except AttributeError:
        return True
