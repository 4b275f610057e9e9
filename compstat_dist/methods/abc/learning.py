"""Summaries learned by regressing parameters on pilot simulations (Fearnhead and Prangle, 2012).

One summary predicts each parameter's normal score. Where the data also say how far off that
prediction is, as with modes at ±θ, a second one predicts the squared error. Each is in units of
its own residual sd, so a summary that knows little counts for little. Leave-one-out errors choose
the regressors and the ridge penalty.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from compstat_dist.methods.abc.row_arithmetic import robust_scale, times
from compstat_dist.records import UNSET, record

_MOST_TERMS = 600  # of any basis but the linear one
_PENALTIES = 10.0 ** np.arange(-8, 3.1, 0.5)  # relative to a standardised regressor's variance
_TELLING = 0.1  # the R² from which a squared error is worth a summary
_LEAST_RESIDUAL = 0.02  # in prior sds, so that one exact summary does not drown the rest


@record
class LearnedSummaries:
    centre: np.ndarray  # these two standardise the raw summaries
    scale: np.ndarray
    basis: str = "linear"  # of the regressors
    mean: np.ndarray = UNSET  # of each regressor
    slopes: np.ndarray = UNSET
    explained: np.ndarray = UNSET  # the share of each parameter's variance


class _Ridge(NamedTuple):
    slopes: np.ndarray
    held_out: np.ndarray  # each row's prediction by the others
    unexplained: np.ndarray  # 1 - R² of those


def learn(raw: np.ndarray, parameters: np.ndarray) -> tuple[LearnedSummaries, np.ndarray]:
    """The regression, and each row's prediction by the other rows."""
    from scipy.stats import rankdata

    width = raw.shape[1]
    learned = LearnedSummaries(np.median(raw, axis=0), robust_scale(raw))
    terms = {"linear": 0, "bent": width, "powers": 5 * width, "products": width * (width + 9) // 2}
    scores = _standardised(ndtri((rankdata(parameters, axis=0) - 0.5) / len(raw)))[0]
    options = []
    for basis in (name for name, count in terms.items() if count <= _MOST_TERMS):
        design, mean, sd = _standardised(_regressors(replace(learned, basis=basis), raw))
        axes = np.linalg.svd(design, full_matrices=False)
        first = _ridge(axes, scores)
        second = _ridge(axes, _standardised(np.square(scores - first.held_out))[0])
        options.append((basis, mean, sd, first, second))

    def loss(option: tuple[Any, ...]) -> float:
        first, second = (np.log(fit.unexplained + _LEAST_RESIDUAL**2) for fit in option[3:])
        # A squared error that a poor basis leaves is easy to predict, and no merit of that basis.
        return float(first.sum() + (second * (option[3].unexplained > 0.5)).sum() / 2)

    basis, mean, sd, first, second = min(options, key=loss)
    used = np.append(np.ones(len(first.unexplained), bool), second.unexplained < 1 - _TELLING)
    slopes, held_out, unexplained = (
        np.concatenate(pair, axis=-1)[..., used] for pair in zip(first, second, strict=True)
    )
    unit = np.sqrt(unexplained).clip(_LEAST_RESIDUAL)
    learned.basis, learned.mean = basis, mean
    learned.slopes = np.array(slopes / sd[:, None] / unit, order="C")
    learned.explained = 1 - np.minimum(first.unexplained, second.unexplained)
    return learned, held_out / unit


def predict(learned: LearnedSummaries, raw: np.ndarray) -> np.ndarray:
    step = max(1, 2**20 // len(learned.mean))
    pieces = [
        times(_regressors(learned, raw[start : start + step]) - learned.mean, learned.slopes)
        for start in range(0, len(raw), step)
    ]
    predicted = np.concatenate(pieces)
    predicted[np.isinf(raw).any(axis=1) & ~np.isnan(raw).any(axis=1)] = np.inf
    return predicted


def _regressors(learned: LearnedSummaries, raw: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        z = np.subtract(raw, learned.centre, order="C") / learned.scale
        if learned.basis == "linear":
            return z
        u = np.arcsinh(z / 2)  # tames heavy tails
        if learned.basis == "bent":
            return u
        square = u * u
        terms = [z, u, square, square * u, square * square]
        if learned.basis == "products":
            left, right = np.triu_indices(z.shape[1], 1)
            terms.append(u[:, left] * u[:, right])
        return np.hstack(terms)


def _standardised(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, span = columns.mean(axis=0), np.ptp(columns, axis=0)
    span = np.where(span > 0, span, np.inf)
    sd = ((columns - mean) / span).std(axis=0).clip(1e-300) * span
    return (columns - mean) / sd, mean, sd


def _ridge(axes: tuple[np.ndarray, ...], targets: np.ndarray) -> _Ridge:
    """For each standardised target, the fit whose penalty has the least leave-one-out error."""
    left, strengths, right = axes
    count, loadings, squares = len(left), left.T @ targets, np.square(left)
    best = _Ridge(
        np.zeros((right.shape[1], targets.shape[1])), 0 * targets, np.ones(targets.shape[1])
    )
    for penalty in count * _PENALTIES:
        gains = strengths / (strengths**2 + penalty)
        leverage = squares @ (gains * strengths) + 1 / count
        fitted = left @ ((gains * strengths)[:, None] * loadings)
        errors = (targets - fitted) / (1 - leverage).clip(1e-12)[:, None]
        unexplained = np.square(errors).mean(axis=0)
        better = (unexplained < best.unexplained) & targets.any(axis=0)
        best.slopes[:, better] = right.T @ (gains[:, None] * loadings[:, better])
        best.held_out[:, better] = (targets - errors)[:, better]
        best.unexplained[better] = unexplained[better]
    return best
