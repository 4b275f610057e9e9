"""`cross_validate`."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.validation.api.scoring import as_scoring, scoring_code, scoring_settings
from compstat_dist.methods.validation.api.supervised import as_data, identity
from compstat_dist.methods.validation.copies import is_unseeded
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.folds import CrossValidation
from compstat_dist.methods.validation.inner_splits import group_splitting
from compstat_dist.methods.validation.predictions import is_text
from compstat_dist.methods.validation.routing import find_route
from compstat_dist.methods.validation.splits import Dealt, Delegated, Splits
from compstat_dist.methods.validation.weighting import unweighted_parts


@public_method
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    repeats: int = 1,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """Score an estimator on rows that it was not fitted to (Stone, 1974).

    Each fold calls `fit(X, y)` and `predict(X)` of a fresh copy of `estimator`. `X` is an array, a
    sparse matrix, or a pandas, Polars, Arrow or xarray table. `y`, `groups` and `sample_weight`
    have a value a row, or name columns of `X`, which are then no features. No group is ever on both
    sides of a split, and a search inside the estimator is given its training fold's groups. Weights
    are used in `fit` and in every score.

    `cv` is a number of shuffled folds, `"loo"`, or a scikit-learn splitter; `repeats` runs it
    several times. `scoring` is one score, or a list or dict of them: `"rmse"` (the default),
    `"mae"`, `"accuracy"` (a classifier's default), `"log_score"`, `"crps"`, the name of a
    scikit-learn scorer, or a scorer `(estimator, X, y)`. `nan_policy="omit"` leaves out the rows
    whose `y` is missing.

    The summary has a row for each score. Those five are pooled over all held-out rows, and `sd` is
    their standard error over rows or groups. A scorer is averaged over the folds, whose values are
    in the group `folds`. `mcse` is the error due to random splits and to an estimator without a
    seed, which takes two repeats to know. The group `tuning` has what each fold's search chose. A
    fold that fails under `on_error="record"` is left out of all these.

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
    data, omitted = as_data(X, y, groups, sample_weight, estimator, omit, pairwise)
    classifier |= is_text(data.y)
    scores = as_scoring(scoring, estimator, data, classifier)
    splits, kind = _splits(cv, data, classifier)

    unweighted = () if data.weights is None else unweighted_parts(estimator)
    facts = {
        "estimator": type(estimator).__name__,
        "stratified": isinstance(splits, Dealt) and splits.strata is not None,
        "omitted": omitted,
        "unseeded": is_unseeded([estimator, scores.scorers]),
        "unweighted": list(dict.fromkeys(unweighted)),
        "splitting_groups": group_splitting(estimator, data),
    }
    route = find_route(estimator, data)
    method = CrossValidation(estimator, data, splits, scores, route, repeats, facts)
    settings = {"cv": kind, **scoring_settings(scores)}
    splitter = splits.splitter if isinstance(splits, Delegated) else None
    code = {"estimator": estimator, "cv": splitter, **scoring_code(scores)}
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
