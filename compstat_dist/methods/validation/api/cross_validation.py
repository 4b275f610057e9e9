"""`cross_validate`."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.validation.api.supervised import as_data, identity
from compstat_dist.methods.validation.copies import is_unseeded
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.folds import CrossValidation
from compstat_dist.methods.validation.predictions import Scoring, is_text
from compstat_dist.methods.validation.scores import TERMS
from compstat_dist.methods.validation.splits import Dealt, Delegated, Splits


@public_method
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: str | Sequence[str] | None = None,
    repeats: int = 1,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """Score an estimator on rows that it was not fitted to (Stone, 1974).

    Each fold calls `fit(X, y)` and `predict(X)` of a fresh copy of `estimator`. `X` is an array, a
    DataFrame or a sparse matrix. `y` and `groups` have a value a row, or name columns of `X`, which
    are then no features. No group is ever on both sides of a split.

    `cv` is a number of shuffled folds, `"loo"`, or a scikit-learn splitter; `repeats` runs it
    several times. `scoring` is one or more of `"rmse"`, `"mae"`, `"accuracy"`, `"log_score"` and
    `"crps"`: by default `"rmse"`, or for a classifier `"accuracy"`. `nan_policy="omit"` leaves out
    the rows whose `y` is missing.

    The summary has a row for each score, pooled over all held-out rows. `sd` is its standard error
    over rows or groups, and `mcse` the error due to random splits and to an estimator without a
    seed, which takes two repeats to know. A fold that fails under `on_error="record"` is left out
    of the scores and of `predictions`.

    >>> class Mean:
    ...     def fit(self, X, y):
    ...         self.mean = y.mean()
    ...     def predict(self, X):
    ...         return np.full(len(X), self.mean)
    >>> run = cross_validate(Mean(), np.zeros((3, 1)), [0, 0, 6], cv="loo", scoring="mae")
    >>> float(run.summary().loc["mae", "estimate"])
    4.0
    """
    estimator = _unfitted(estimator)
    classifier, pairwise = _traits(estimator)
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    repeats = whole_number("repeats", repeats)
    data, omitted = as_data(X, y, groups, omit, pairwise)
    classifier |= is_text(data.y)
    scores = _scoring(scoring, estimator, data.y, classifier)
    splits, kind = _splits(cv, data, classifier)

    facts = {"omitted": omitted, "unseeded": is_unseeded(estimator)}
    method = CrossValidation(estimator, data, splits, scores, repeats, facts)
    settings = {"cv": kind, "scoring": list(scores.names)}
    splitter = splits.splitter if isinstance(splits, Delegated) else None
    code = {"estimator": estimator, "cv": splitter}
    return Job(method, settings, {"repeats": repeats}, identity(data), code)


def _unfitted(estimator: Any) -> Any:
    """A copy, without what a scikit-learn estimator has learnt: a warm start would leak that."""
    if isinstance(estimator, type):
        raise InputError(f"estimator is a class. Make one of it: {estimator.__name__}().")
    for name in ("fit", "predict"):
        if not callable(getattr(estimator, name, None)):
            raise InputError(
                f"estimator must have fit(X, y) and predict(X), but {repr(estimator)[:80]} has no "
                f"{name}."
            )
    with suppress(AttributeError, TypeError, RuntimeError):  # it, or a part, is not scikit-learn's
        return estimator.__sklearn_clone__()
    try:
        return copy.deepcopy(estimator)
    except Exception as error:
        raise InputError(
            f"estimator cannot be copied for each fold ({error}). Open files, locks and "
            "connections inside fit."
        ) from None


def _traits(estimator: Any) -> tuple[bool, bool]:
    """Whether it is a classifier, and whether it takes a precomputed kernel."""
    try:
        tags = estimator.__sklearn_tags__()
    except AttributeError:
        return hasattr(estimator, "predict_proba"), False
    untyped = tags.estimator_type is None and hasattr(estimator, "predict_proba")
    return tags.estimator_type == "classifier" or untyped, bool(tags.input_tags.pairwise)


def _scoring(scoring: Any, estimator: Any, y: np.ndarray, classifier: bool) -> Scoring:
    if scoring is None:
        scoring = "accuracy" if classifier else "rmse"
    given = scoring if isinstance(scoring, list | tuple) and scoring else [scoring]
    names = tuple(dict.fromkeys(choice("scoring", name, tuple(TERMS)) for name in given))
    probable = hasattr(estimator, "predict_proba")
    for name in names if is_text(y) else ():
        if name not in ("accuracy", "log_score"):
            raise InputError(
                f"scoring: {name} needs numbers, but y holds text such as {y[0]!r}. Convert it, "
                "or use accuracy or log_score."
            )
        if name == "log_score" and not probable:
            raise InputError("scoring: the log_score of labels needs estimator.predict_proba.")
    return Scoring(names, np.unique(y) if "log_score" in names and probable else None)


def _splits(cv: Any, data: Supervised, classifier: bool) -> tuple[Splits, int | str]:
    """The splits, and their name in the settings."""
    units, noun = int(data.units.max()) + 1, "rows" if data.groups is None else "groups"
    if units < 2:
        raise InputError("groups has only one group; cross-validation needs at least 2.")
    if isinstance(cv, str):
        return Dealt(data, units, None), choice("cv", cv, ("loo",))
    if is_number(cv):
        if (count := whole_number("cv", cv, least=2)) > units:
            raise InputError(
                f"cv={count} needs at least {count} {noun}, but there are {units}. Lower cv."
            )
        stratified = classifier and data.groups is None
        strata = np.unique(data.y, return_inverse=True)[1] if stratified else None
        return Dealt(data, count, strata), count
    if isinstance(cv, type):
        raise InputError(f"cv is a class. Make one of it: {cv.__name__}(…).")
    if hasattr(cv, "split"):
        return Delegated(data, cv), type(cv).__name__
    if isinstance(cv, Iterable):
        return Delegated(data, list(cv)), "listed"
    raise InputError(f"cv must be a number of folds, 'loo' or a splitter, not {cv!r}.")
