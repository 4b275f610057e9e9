"""Scorers in scikit-learn's sense: callables `(estimator, X, y)` that score a whole fold."""

from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.method import Work
from compstat_dist.methods.validation.parts import has_argument
from compstat_dist.models.numbers import numbers


def name_of(scorer: Any) -> str:
    """That of its function, after `neg_` if `make_scorer` was told that lower is better."""
    function = _metric(scorer)
    function = getattr(function, "func", function)  # of a partial
    name = getattr(function, "__name__", type(function).__name__)
    sign = "neg_" if getattr(scorer, "_sign", 1) == -1 else ""
    return sign + ("score" if name == "<lambda>" else name)


def require_weighted(scorer: Any, label: str) -> None:
    """Refuse a scorer that cannot take sample weights. `label` names it in the error."""
    if not has_argument(_metric(scorer), "sample_weight"):
        raise InputError(
            f"sample_weight: {label} cannot be weighted, because its function has no argument "
            "sample_weight. Give it one, or choose another score."
        )


def score_fold(
    label: str, scorer: Any, fitted: Any, X: Any, y: np.ndarray, weights: Any, work: Work
) -> float:
    """The scorer's value for the held-out rows `X` and `y`, whose `weights` may be None."""
    keywords = {} if weights is None else {"sample_weight": weights}
    result = work.watch(scorer)(fitted, X, y, **keywords)
    if (value := numbers(result)) is None or value.size != 1:
        raise InputError(
            f"scoring: {label} must return one number, not {repr(result)[:80]}. For several "
            "scores, give a dict of scorers."
        )
    return float(value.item())


def _metric(scorer: Any) -> Any:
    """The function inside what `make_scorer` made, whose own signature says nothing of it."""
    return getattr(scorer, "_score_func", scorer)
