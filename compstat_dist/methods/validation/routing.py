"""How a training fold's weights and groups reach the parts of an estimator that use them.

Plain keywords such as `ridge__sample_weight` serve where they reach every such part. Elsewhere, as
for the scorer of a search over a pipeline, scikit-learn's metadata routing is turned on for the
fold. The user's own setting of it is never read: it is local to a thread, so workers lack it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.validation.copies import seeded_copy
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.inner_splits import has_own_splitter, wants_groups
from compstat_dist.methods.validation.parts import (
    candidates,
    children,
    has_argument,
    is_opaque,
    is_pipeline,
    is_search,
    open_parts,
    parts,
)
from compstat_dist.methods.validation.weighting import (
    declines,
    inner_scorers,
    requested,
    wants_weights,
)

_WEIGHTS, _GROUPS = "sample_weight", "groups"


@dataclass(frozen=True)
class Route:
    """The keywords under which `fit` is given the `weights` and the `groups`.

    `routed` is the setting of metadata routing that they need, or None if any will do.
    """

    weights: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    routed: bool | None = None

    def setting(self) -> AbstractContextManager[Any]:
        """The context in which to prepare, fit and score a copy of the estimator."""
        if self.routed is None:
            return nullcontext()
        from sklearn import config_context

        return config_context(enable_metadata_routing=self.routed)

    def prepare(self, estimator: Any) -> None:
        """Make the parts of this copy request what they will be sent."""
        for part in list(open_parts(estimator)) if self.routed else ():
            if self.weights:
                _request_weights(part)
            if self.groups and has_own_splitter(part):
                part.cv = _GroupSplitter(part.cv)
            if self.groups and _wants(part, _GROUPS) and has_argument(part.fit, _GROUPS):
                _request(part, "fit", _GROUPS)

    def keywords(self, data: Supervised, train: np.ndarray) -> dict[str, np.ndarray]:
        columns = (self.weights, data.weights), (self.groups, data.groups)
        return {key: one[train] for keys, one in columns if one is not None for key in keys}


def find_route(estimator: Any, data: Supervised) -> Route:
    """The route for whichever of weights and groups the data have and some part wants."""
    given = {_WEIGHTS: data.weights, _GROUPS: data.groups}
    names = [name for name in given if given[name] is not None and _is_wanted(estimator, name)]
    if not names:
        return Route()
    weights, groups = (_keywords(estimator, name) if name in names else () for name in given)
    if weights is not None and groups is not None:
        knows_routing = any(hasattr(part, "get_metadata_routing") for part in parts(estimator))
        return Route(weights, groups, False if knows_routing else None)
    weights, groups = ((name,) if name in names else () for name in given)
    route, trial = Route(weights, groups, True), seeded_copy(estimator, np.random.default_rng(0))
    with route.setting():
        route.prepare(trial)
        for name in names:
            _require_reached(trial, name)
    return route


def _is_wanted(estimator: Any, name: str) -> bool:
    return any(_wants(part, name) for part in open_parts(estimator))


def _wants(part: Any, name: str) -> bool:
    if name == _WEIGHTS:
        return wants_weights(part) or is_search(part)
    if requested(part, "fit", name) is True:
        return True
    if is_opaque(part):
        return has_argument(part.fit, name) and any(map(wants_groups, parts(part)))
    return wants_groups(part)


def _keywords(part: Any, name: str) -> tuple[str, ...] | None:
    """The plain keywords of its `fit` that reach all that wants `name`; None if there are none."""
    if not _is_wanted(part, name):
        return ()
    if is_opaque(part):
        return (name,)
    inner = {key: _keywords(child, name) for key, child in children(part).items()}
    if None in inner.values():
        return None
    if is_pipeline(part):
        return tuple(f"{step}__{key}" for step, keys in inner.items() for key in keys or ())
    if name == _GROUPS:  # a search keeps them for its splitter
        alone = not any(_is_wanted(one, name) for one in list(open_parts(part))[1:])
        takes = is_search(part) or type(part).__name__ == "RFECV" or has_argument(part.fit, name)
        return (name,) if alone and takes else None
    # Before scikit-learn 1.7, a search gave its scorers no weights without routing.
    hands_on = hasattr(part, "_check_scorers_accept_sample_weight") and not candidates(part)
    hands_on |= type(part).__name__ in ("RFE", "SelectFromModel")
    declined = any(declines(one, "score") for one in (*parts(part), *inner_scorers(part).values()))
    whole = all(keys == (name,) for keys in inner.values()) and not declined
    return (name,) if whole and (hands_on or has_argument(part.fit, name)) else None


def _require_reached(estimator: Any, name: str) -> None:
    """Refuse an estimator in which routing would stop short of a part that wants `name`."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    for part, method in _calls(estimator, "fit", name):
        cause = f"scikit-learn's metadata routing does not carry it through its {method}"
        try:
            if get_routing_for_object(part).consumes(method, [name]):
                continue
        except NotImplementedError as error:
            cause = str(error).rstrip(".")
        raise InputError(
            f"{name} cannot be passed on through {type(part).__name__}: {cause}. Use another "
            "estimator there, or nest it less deeply."
        )


def _calls(part: Any, method: str, name: str) -> Iterator[tuple[Any, str]]:
    """The parts that `name` must pass, innermost first, each with the method that fits it."""
    if not _is_wanted(part, name):
        return
    if not is_opaque(part):
        last = part.steps[-1][1] if is_pipeline(part) else None
        joins = (
            last is not None or hasattr(part, "transformers") or hasattr(part, "transformer_list")
        )
        for child in children(part).values():
            transforms = joins and child is not last and hasattr(child, "fit_transform")
            yield from _calls(child, "fit_transform" if transforms else "fit", name)
        for candidate in candidates(part):
            transforms = hasattr(candidate, "fit_transform")
            yield from _calls(candidate, "fit_transform" if transforms else "fit", name)
            if _is_wanted(candidate, name):
                yield part.estimator, "fit"  # by which a search routes for all its candidates
    yield part, method


def _request_weights(part: Any) -> None:
    for method in ("fit", "score"):
        if has_argument(getattr(part, method, None), _WEIGHTS) and not declines(part, method):
            _request(part, method, _WEIGHTS)
    if scorers := {key: _WeightedScorer.of(one) for key, one in inner_scorers(part).items()}:
        single = isinstance(part.scoring, str) or callable(part.scoring)
        part.scoring = next(iter(scorers.values())) if single else scorers
    elif type(part).__name__ == "LogisticRegressionCV":  # whose default scorer requests nothing
        part.scoring = _WeightedScorer.of(part._get_scorer())


def _request(part: Any, method: str, name: str) -> None:
    """A method that only hands `name` on, as a pipeline's `score` does, needs no request."""
    setter: Any = getattr(part, f"set_{method}_request", None)
    if has_argument(setter, name) and not is_pipeline(part):
        setter(**{name: True})


def _requests(method: str, name: str) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    requests = MetadataRequest(owner="cross_validate")
    getattr(requests, method).add_request(param=name, alias=True)
    return requests


@dataclass
class _WeightedScorer:
    """A plain function as a scorer that requests weights."""

    function: Callable[..., Any]

    @classmethod
    def of(cls, scorer: Any) -> Any:
        if not hasattr(scorer, "set_score_request"):
            return cls(scorer)
        return scorer if declines(scorer, "score") else scorer.set_score_request(sample_weight=True)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self.function(estimator, X, y, sample_weight=sample_weight)

    def get_metadata_routing(self) -> Any:
        return _requests("score", _WEIGHTS)


@dataclass
class _GroupSplitter:
    """A user's own splitter as one that requests groups."""

    splitter: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        return self.splitter.split(X, y, groups=groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> Any:
        return self.splitter.get_n_splits(X, y, groups=groups)

    def get_metadata_routing(self) -> Any:
        return _requests("split", _GROUPS)
