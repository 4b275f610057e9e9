"""Posterior marginals, as moments and as tables of quantiles with their densities."""

import math
from typing import Any

import numpy as np
from scipy import integrate, interpolate, optimize
from scipy.special import logsumexp, ndtr, ndtri, softmax

from compstat_dist.methods.inla.corrections import Conditional
from compstat_dist.methods.inla.hyperparameters import Hyperparameter

SCORES = np.linspace(-4.5, 4.5, 181)  # the tables' probabilities, as normal scores
Marginal = dict[str, Any]  # a row of the group `marginals`


def _tabulate(x: np.ndarray, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles at `SCORES` of a density known up to a factor, and the density there."""
    cumulative = integrate.cumulative_trapezoid(density, x, initial=0)
    if not cumulative[-1] > 0:  # narrower than floats can resolve, as after an exact fit
        return np.full(len(SCORES), np.median(x)), np.full(len(SCORES), np.inf)
    scores = ndtri((cumulative / cumulative[-1]).clip(1e-15, 1 - 1e-15))
    quantiles = np.interp(SCORES, scores, x)
    return quantiles, np.interp(quantiles, x, density) / cumulative[-1]


def _moments(weights: np.ndarray, means: np.ndarray, variances: Any = 0.0) -> Marginal:
    """`error` is that of `mean` if the weights are those of importance sampling."""
    mean = weights @ means
    squares = (means - mean) ** 2
    sd, error = math.sqrt(weights @ (squares + variances)), math.sqrt(weights**2 @ squares)
    return {"mean": mean, "sd": sd, "error": error}


def of_coefficient(weights: np.ndarray, moments: np.ndarray) -> Marginal:
    """The mixture of skew-normals whose means, variances and skewnesses are the rows given."""
    means, variances, skewness = moments
    found = _moments(weights, means, variances)
    ratio = np.cbrt(2 * skewness / (4 - math.pi))  # of a component's offset to its sd
    scale = np.sqrt(variances * (1 + ratio**2))
    delta = ratio * np.sqrt(math.pi / 2 / (1 + ratio**2))
    location = means - found["mean"] - ratio * np.sqrt(variances)
    slant = delta / np.sqrt(1 - delta**2)
    core = math.exp(weights @ np.log(scale))
    reach = math.asinh((abs(location) + 7 * scale).max() / core)
    x = core * np.sinh(np.linspace(-reach, reach, 1001))
    density = np.zeros(len(x))
    for part in np.array_split(np.arange(len(weights)), 1 + len(weights) // 256):
        z = (x[:, None] - location[part]) / scale[part]
        tilt = ndtr(slant[part] * z) if slant.any() else 0.5
        density += (np.exp(-0.5 * z * z) * tilt) @ (weights[part] / scale[part])
    x, density = _tabulate(x, density)
    return found | {"x": found["mean"] + x, "density": density}


def of_hyperparameter(
    one: Hyperparameter, weights: np.ndarray, u: np.ndarray, curve: tuple[np.ndarray, np.ndarray]
) -> Marginal:
    """`u` are the design's coordinates, and `curve` is the density of that coordinate."""
    quantiles, density = _tabulate(*curve)
    x, _, log_jacobian = one.at(quantiles)
    found = _moments(weights[weights > 0], one.at(u[weights > 0])[0])
    return found | {"x": x, "density": density * np.exp(-log_jacobian)}


def log_spline(
    one: Hyperparameter, u: np.ndarray, weights: np.ndarray, knots: int
) -> tuple[np.ndarray, np.ndarray]:
    """Close coordinates, and a multiple of the density there that best fits a weighted sample.

    It is the prior's times the exponential of a natural cubic spline (Kooperberg and Stone, 1991).
    Towards a bound the spline's argument levels off, as a likelihood does, so that the few points
    there cannot bend the curve.
    """
    mean, order = weights @ u, np.argsort(u, kind="stable")
    sd, edge = math.sqrt(weights @ (u - mean) ** 2) or 1e-9, 1.7 + knots / 10
    first, middle, last = np.interp(ndtr([-edge, 0, edge]), weights[order].cumsum(), u[order])
    likely = one.starts()[-1]  # beyond which the prior falls towards the bounds
    low, high = min(middle - 1, likely), np.inf if one.unbounded else max(middle, likely) + 1

    def levelled(at: np.ndarray) -> np.ndarray:
        return np.logaddexp(at - low, 0) - np.logaddexp(at - high, 0)

    places = np.linspace(levelled(first - sd / 20), levelled(last + sd / 20), knots)
    spline = interpolate.CubicSpline(places, np.eye(knots)[:, 1:], bc_type="natural")

    def basis(at: np.ndarray) -> np.ndarray:
        inside = (at := levelled(at)).clip(places[0], places[-1])
        return spline(inside) + (at - inside)[:, None] * spline(inside, 1)

    ends = np.arcsinh((np.array([u.min(), u.max()]) - mean) / sd + [-3, 3])
    fine = mean + sd * np.sinh(np.linspace(ends[0], ends[1], 4000))
    prior, log_gaps = np.nan_to_num(one.at(fine)[1], nan=-np.inf), np.log(np.gradient(fine))
    on_line, seen = basis(fine), weights @ basis(u)
    normal = np.interp(places, levelled(fine), -0.5 * ((fine - mean) / sd) ** 2 - prior)
    normal = normal[1:] - normal[0]  # the spline's heights for a normal density

    def loss(heights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, pull = on_line @ heights + prior + log_gaps, 1e-6 * (heights - normal)
        value = logsumexp(logs) - seen @ heights + pull @ (heights - normal) / 2
        return value, softmax(logs) @ on_line - seen + pull

    heights = optimize.minimize(loss, normal, jac=True, method="BFGS", tol=1e-6).x
    return fine, softmax(on_line @ heights + prior)


def probability_ranges(weights: np.ndarray, u: np.ndarray) -> np.ndarray:
    """`(point, coordinate, 2)`: the weight below each coordinate's value, and that up to it."""
    ranges = np.zeros((*u.shape, 2))
    for axis, column in enumerate(u.T):
        ranks = np.unique(column, return_inverse=True)[1]
        edges = np.concatenate([[0], np.bincount(ranks, weights).cumsum()]).clip(0, 1)
        ranges[:, axis] = np.column_stack([edges[ranks], edges[ranks + 1]])
    return ranges


def accumulate(sums: np.ndarray | None, weight: float, point: Conditional) -> np.ndarray:
    """Rows: the first point's means, and three weighted moments about them."""
    if sums is None:
        sums = np.vstack([point.mean, np.zeros((3, len(point.mean)))])
    gap, variance = point.mean - sums[0], point.variance
    third = gap * (gap * gap + 3 * variance) + point.skewness * variance * np.sqrt(variance)
    return sums + weight * np.array([0 * gap, gap, gap * gap + variance, third])


def mixture_moments(sums: np.ndarray) -> dict[str, np.ndarray]:
    origin, first, second, third = sums
    sd = np.sqrt((second - first**2).clip(0))
    cumulant = third - 3 * first * second + 2 * first**3
    skewness = np.divide(cumulant, sd**3, out=np.zeros_like(sd), where=sd**3 > 0)
    return {"mean": origin + first, "sd": sd, "skewness": skewness}
