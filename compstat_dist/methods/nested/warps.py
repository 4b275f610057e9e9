"""A rising map of each coordinate, under which the guides look most like one normal cloud.

A bounded parameter's coordinate is a logit or a log, which draws the points near a bound out into a
long tail. A chain would stick there, as it would in the tail of a Cauchy prior. A logistic curve
undoes the first kind of tail, and an arcsinh the second.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from compstat_dist.records import tuple_record

_LOGISTIC, _ARCSINH = 1, 2
_FAR = 40.0  # widths below its centre, where a logistic curve is an exponential
_GAIN = 0.003  # in log density a point, for which a coordinate is warped


@tuple_record
class Warp(NamedTuple):
    kind: np.ndarray  # by coordinate; 0 leaves it as it is
    centre: np.ndarray
    width: np.ndarray

    def forward(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The warped rows, and the log of the map's Jacobian up to a constant."""
        if not self.kind.any():
            return position, 0.0
        warped, slopes = _curves(self.kind, (position - self.centre) / self.width)
        return warped, np.einsum("ij->i", slopes)

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        """NaN beyond the map's range."""
        if not self.kind.any():
            return warped
        plain = warped.copy()
        for kind, undo in ((_LOGISTIC, logit), (_ARCSINH, np.sinh)):
            if (own := self.kind == kind).any():
                plain[:, own] = undo(warped[:, own])
        return self.centre + self.width * plain


def _curves(kind: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's curve, and the log of its slope."""
    warped, slopes = x.copy(), np.ones(x.shape)
    if (own := kind == _LOGISTIC).any():
        warped[:, own] = curve = expit(x[:, own])
        slopes[:, own] = curve * (1 - curve)
    if (own := kind == _ARCSINH).any():
        warped[:, own], slopes[:, own] = np.arcsinh(x[:, own]), 1 / np.hypot(1, x[:, own])
    return warped, np.log(slopes)


def fit_warp(guides: np.ndarray) -> Warp:
    """The likeliest for each coordinate in turn, given the others, in two sweeps."""
    count, size = guides.shape
    low, middle, high = np.quantile(guides, [0.25, 0.5, 0.75], axis=0)
    one, spread = np.ones(size), np.where(high > low, high - low, 1.0)
    options = [(0 * one, 0 * one, one)]
    options += [(_LOGISTIC * one, 0 * one, width * one) for width in (1, 1.5, 2.5)]
    options += [(_LOGISTIC * one, middle + _FAR * width, width * one) for width in (1, 3)]
    options += [(_ARCSINH * one, middle, share * spread) for share in (1, 0.3, 0.03)]
    table = np.array(options)  # by option, field and coordinate
    with np.errstate(all="ignore"):
        curves, slopes = np.stack([_curves(k, (guides - c) / w) for k, c, w in table], axis=1)
        curves -= curves.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(curves, axis=1)
        scores = slopes.mean(axis=1) - np.log(table[:, 2] * lengths)
        usable = np.isfinite(scores)
        curves = np.where(usable[:, None], curves / lengths[:, None], 0.0)
    scores = np.where(usable, scores, -np.inf)
    scores[0] += _GAIN
    chosen = scores.argmax(axis=0)
    columns = np.take_along_axis(curves, chosen[None, None], axis=0)[0]
    for index in np.tile(np.arange(size), 2) if count > 4 * size else ():
        columns[:, index] = 0.0
        overlaps = curves[:, :, index] @ columns
        fitted = np.linalg.solve(columns.T @ columns + 1e-10 * np.eye(size), overlaps.T)
        unexplained = (1 - np.vecdot(overlaps, fitted.T)).clip(1e-10)
        chosen[index] = (scores[:, index] - np.log(unexplained) / 2).argmax()
        columns[:, index] = curves[chosen[index], :, index]
    return Warp(*np.ascontiguousarray(table[chosen, :, np.arange(size)].T))
