"""Checking `scoring`: our own scores, scikit-learn's names and scorer objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.parts import has_argument
from compstat_dist.methods.validation.predictions import Scoring, is_text
from compstat_dist.methods.validation.scorers import name_of, require_weighted
from compstat_dist.methods.validation.scores import TERMS, Score


def as_scoring(scoring: Any, estimator: Any, data: Supervised, classifier: bool) -> Scoring:
    if scoring is None:
        scoring = "accuracy" if classifier else "rmse"
    given = _by_label(scoring)
    scores = [Score(label, one if isinstance(one, str) else None) for label, one in given.items()]
    scorers = {one.label: _scorer(given[one.label]) for one in scores if not one.is_pooled}
    for label, scorer in scorers.items() if data.weights is not None else ():
        require_weighted(scorer, f"the score {label}")
    names, y = [score.name for score in scores if score.is_pooled], data.y
    probable = hasattr(estimator, "predict_proba")
    for name in names if is_text(y) else ():
        if name not in ("accuracy", "log_score"):
            raise InputError(
                f"scoring: {name} needs numbers, but y holds text such as {y[0]!r}. Convert it, "
                "or use accuracy or log_score."
            )
        if name == "log_score" and not probable:
            raise InputError("scoring: the log_score of labels needs estimator.predict_proba.")
    classes = np.unique(y) if "log_score" in names and probable else None
    return Scoring(tuple(scores), scorers, classes)


def scoring_settings(scoring: Scoring) -> dict[str, Any]:
    """The scores' labels, and their names if those differ. A store without names has None."""
    labels, names = map(list, zip(*scoring.scores, strict=True))
    return {"scoring": labels, "scoring_names": None if names == labels else names}


def scoring_code(scoring: Scoring) -> dict[str, Any]:
    """The scorers that no name in the settings stands for."""
    objects = [scoring.scorers[label] for label, name in scoring.scores if name is None]
    return {"scoring": objects} if objects else {}


def _by_label(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, Mapping) and scoring:
        for label in scoring:
            if not (isinstance(label, str) and label):
                raise InputError(f"scoring: a score's label must be text, not {label!r}.")
        return dict(scoring)
    if isinstance(scoring, set | frozenset) and all(isinstance(one, str) for one in scoring):
        scoring = sorted(scoring)
    found: dict[str, Any] = {}
    for one in scoring if isinstance(scoring, list | tuple) and scoring else [scoring]:
        label = one if isinstance(one, str) else name_of(_scorer(one))
        if found.setdefault(str(label), one) != one:
            raise InputError(
                f"scoring has two scores called {label!r}. Give a dict, with a label for each."
            )
    return found


def _scorer(given: Any) -> Any:
    if isinstance(given, str):
        return _named_scorer(given)
    if isinstance(given, type) or not callable(given):
        raise InputError(
            f"scoring cannot be {repr(given)[:80]}. Give a score's name or a scorer "
            "(estimator, X, y), or a list or dict of them."
        )
    if has_argument(given, "y_true") and not has_argument(given, "estimator"):
        raise InputError(
            f"scoring: {name_of(given)} is a metric of outcomes and predictions, but a scorer "
            "takes (estimator, X, y). Wrap it in scikit-learn's make_scorer."
        )
    return given


def _named_scorer(name: str) -> Any:
    try:
        from sklearn.metrics import get_scorer, get_scorer_names
    except ImportError:
        raise InputError(
            f"scoring cannot be {name!r}. {suggestion(name, TERMS)} For the names of "
            "scikit-learn's scorers: pip install scikit-learn."
        ) from None
    known = get_scorer_names()
    if f"neg_{name}" in known:
        raise InputError(f"scoring cannot be {name!r}. Did you mean 'neg_{name}'?")
    return get_scorer(choice("scoring", name, (*TERMS, *known)))
