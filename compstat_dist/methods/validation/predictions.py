"""From a fitted estimator to its held-out predictions and the terms of each score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from compstat_dist.errors import InputError
from compstat_dist.inference.method import Work
from compstat_dist.methods.validation.scores import (
    TERMS,
    Score,
    continuous_crps,
    lattice_crps,
    normal_crps,
)
from compstat_dist.models.distributions import method_of
from compstat_dist.models.labels import require_same_order
from compstat_dist.models.numbers import numbers

Columns = dict[str, np.ndarray]
_TAIL, _WIDEST = 1e-9, 10**7  # what is left out of a discrete CRPS, and the most that is summed


@dataclass(frozen=True)
class Forecast:
    """What the estimator returned, unchecked."""

    prediction: Any
    sd: Any = None
    probability: Any = None
    classes: Any = None


@dataclass(frozen=True)
class Scoring:
    """The `scores` that were asked for, and by label the `scorers` of those that are not pooled.

    `classes` are the sorted labels, if the log score comes from `predict_proba`.
    """

    scores: tuple[Score, ...]
    scorers: dict[str, Any]
    classes: np.ndarray | None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those of the pooled scores."""
        return tuple(dict.fromkeys(str(score.name) for score in self.scores if score.is_pooled))

    @property
    def _needs_spread(self) -> bool:
        return "crps" in self.names or ("log_score" in self.names and self.classes is None)

    def forecast(self, fitted: Any, X: Any, trained: np.ndarray, work: Work) -> Forecast:
        """Makes all the calls that predict. `trained` is the `y` that it was fitted to."""
        predict = work.watch(fitted.predict)
        prediction, sd = predict(X), None
        if self._needs_spread and not _is_distribution(prediction):
            try:
                pair = predict(X, return_std=True)
            except TypeError as error:
                if "return_std" not in str(error):
                    raise
                pair = None
            if not (isinstance(pair, tuple) and len(pair) == 2):
                raise InputError(
                    "scoring: log_score and crps need a predictive distribution. Have predict "
                    "return a SciPy distribution, or take return_std=True; or, for the log score "
                    "of a classifier, define predict_proba."
                )
            prediction, sd = pair
        for values in (prediction, sd):
            require_same_order("estimator: what predict returned", values, "X", X)
        if self.classes is None:
            return Forecast(prediction, sd)
        probability = work.watch(fitted.predict_proba)(X)
        require_same_order("estimator: what predict_proba returned", probability, "X", X)
        classes = fitted.classes_ if hasattr(fitted, "classes_") else np.unique(trained)
        return Forecast(prediction, sd, probability, classes)

    def columns(self, forecast: Forecast, y: np.ndarray) -> Columns:
        """What is stored of each held-out row. A NaN in a term is a failure."""
        found: Columns = {}
        with np.errstate(all="ignore"):
            if _is_distribution(forecast.prediction):
                found = self._of_distribution(forecast.prediction, y)
            else:
                found["prediction"] = _by_row(forecast.prediction, y, "predict", is_text(y))
            if forecast.sd is not None:
                mean, sd = found["prediction"], _by_row(forecast.sd, y, "return_std")
                found["sd"] = sd = np.where(sd >= 0, sd, np.nan)
                found["log_score"] = stats.norm.logpdf(y, mean, sd)
                found["crps"] = normal_crps(y, mean, sd)
            if self.classes is not None:
                found["probability"] = probability = _probabilities(forecast, self.classes, len(y))
                own = probability[np.arange(len(y)), np.searchsorted(self.classes, y)]
                found["log_score"] = np.log(own)
            if "accuracy" in self.names:
                found["correct"] = _correct(found["prediction"], y)
            if not is_text(y):
                found["absolute_error"] = np.abs(found["prediction"] - y)
                found["squared_error"] = found["absolute_error"] ** 2
        kept = ["prediction", "sd", "probability", *(TERMS[name] for name in self.names)]
        return {name: found[name] for name in kept if name in found}

    def _of_distribution(self, distribution: Any, y: np.ndarray) -> Columns:
        def each(values: Any) -> np.ndarray:
            return _by_row(
                np.full(len(y), values) if np.ndim(values) == 0 else values, y, "predict"
            )

        if is_text(y):
            raise InputError("estimator: predict returned a distribution, but y holds labels.")
        if np.ndim(mean := distribution.mean()) > 1:
            raise InputError(
                f"estimator: predict returned a distribution of shape {np.shape(mean)}. Give it "
                "arguments with one axis."
            )
        mean, sd = each(mean), each(method_of(distribution, "std")())
        family = getattr(distribution, "dist", distribution)
        discrete = isinstance(family, stats.rv_discrete) or any(
            kind.__name__ == "DiscreteDistribution" for kind in type(family).__mro__
        )
        found, y = {"prediction": mean, "sd": sd}, y.astype(float)
        if "log_score" in self.names:
            found["log_score"] = each(getattr(distribution, "logpmf" if discrete else "logpdf")(y))
        if "crps" not in self.names:
            return found
        quantile = method_of(distribution, "ppf")
        if isinstance(family, type(stats.norm) | stats.Normal):
            found["crps"] = normal_crps(y, mean, sd)
        elif not discrete:
            found["crps"] = continuous_crps(y, distribution.cdf(y), quantile)
        elif np.isnan(width := (high := each(quantile(1 - _TAIL))) - each(quantile(_TAIL))).any():
            found["crps"] = width
        elif width.max() > _WIDEST or np.any(np.asarray(getattr(family, "xk", 0)) % 1):
            raise InputError(
                "scoring: crps needs a discrete distribution to lie on at most "
                f"{_WIDEST:,} whole numbers. Predict a continuous one, or use log_score."
            )
        else:
            found["crps"] = lattice_crps(y, high - width, high, distribution.cdf)
        return found


def is_text(y: np.ndarray) -> bool:
    return y.dtype.kind == "O"


def _is_distribution(prediction: Any) -> bool:
    return hasattr(prediction, "cdf") and hasattr(prediction, "support")


def _by_row(result: Any, y: np.ndarray, source: str, text: bool = False) -> np.ndarray:
    values = np.asarray(result).astype(str) if text else numbers(result)
    if values is None or values.shape not in (y.shape, (len(y), 1)):
        got = repr(result)[:80] if values is None else f"shape {values.shape}"
        raise InputError(
            f"estimator: {source} must give one {'label' if text else 'number'} for each of the "
            f"{len(y)} held-out rows, not {got}."
        )
    if text and numbers(result) is not None:
        raise InputError("estimator: predict returned numbers, but y holds text. Return labels.")
    return values.flatten()


def _correct(prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
    if is_text(y):
        return (prediction == y.astype(str)).astype(float)
    if (prediction % 1 > 0).any() and not (y % 1).any():
        raise InputError(
            "scoring: accuracy compares labels, but predict returned fractions. Use a classifier, "
            "or rmse."
        )
    return np.where(np.isnan(prediction), np.nan, prediction == y)


def _probabilities(forecast: Forecast, classes: np.ndarray, rows: int) -> np.ndarray:
    """A column for each of `classes`; one that the fold never trained on has probability 0."""
    given, seen = numbers(forecast.probability), np.asarray(forecast.classes)
    if given is None or given.shape != (rows, len(seen)) or not np.isin(seen, classes).all():
        raise InputError(
            f"estimator: predict_proba must return shape {(rows, len(seen))}, with a column for "
            "each label of y in classes_, or else in the sorted labels that it was fitted to."
        )
    if (given < 0).any() or (np.abs(given.sum(axis=1) - 1) > 1e-4).any():
        raise InputError("estimator: predict_proba must return probabilities that sum to 1 a row.")
    probability = np.zeros((rows, len(classes)))
    probability[:, np.searchsorted(classes, seen)] = given
    return probability
