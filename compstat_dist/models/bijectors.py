"""Multivariate priors as densities on unconstrained coordinates."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import gammaln

from compstat_dist.errors import InputError
from compstat_dist.models import lkj
from compstat_dist.models.joint import JointParameter

Evaluated = tuple[np.ndarray, np.ndarray, np.ndarray]
_TINY = float(np.finfo(float).tiny)
_STEP = 1e-5  # of a central difference
_SLACK = 1e-8  # within which a simplex sums to one, and a matrix is symmetric
_WORST_CONDITION = 1e13  # beyond which a matrix cannot be told from a singular one
_SATURATED = 11  # a coordinate beyond which a correlation is within 1e-9 of ±1


class Bijector(ABC):
    """`size` coordinates for one parameter. Arrays have a leading batch axis, and are flat.

    Products are taken row by row, since BLAS rounds a row differently in a batch of another size.
    """

    size: int
    shape: tuple[int, ...]  # of the parameter
    on_floats = False
    through_scipy = False  # whether the density is a call of the distribution's own

    @abstractmethod
    def many(self, u: np.ndarray) -> Evaluated:
        """The values, log p(u) and the log Jacobian."""

    @abstractmethod
    def locate(self, x: np.ndarray) -> np.ndarray:
        """The coordinates of values; some are NaN for a value outside the support."""

    def scatter(self, u: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`u`, which locates `x`, with a random place for each value that stands for a whole tail.

        Half the draws of a Gamma(0.001) underflow. Their coordinates must not pile up at the edge.
        """
        return u

    def one(self, u: np.ndarray) -> tuple[Any, float, float]:
        """`many` without the batch axis, and with the value in its own shape."""
        x, log_density, log_jacobian = self.many(u[None])
        value = x.reshape(self.shape) if self.shape else x.item()
        return value, float(log_density[0]), float(log_jacobian[0])

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The gradient of log p(u) + f(x(u)), where `slope` is the gradient of f."""
        steps = _STEP * np.eye(self.size)
        (x, high, _), (y, low, _) = (
            self.many((u[:, None] + sign * steps).reshape(-1, self.size)) for sign in (1, -1)
        )
        moved = np.vecdot((x - y).reshape(len(u), self.size, -1), slope[:, None])
        return ((high - low).reshape(u.shape) + moved) / (2 * _STEP)


class _Elliptical(Bijector):
    """A normal or Student-t vector, whitened."""

    def __init__(self, centre: np.ndarray, scale: np.ndarray, degrees: float) -> None:
        self.size, self.centre, self.degrees = len(centre), centre, degrees
        self.factor = np.linalg.cholesky(scale)
        self.log_jacobian = float(np.log(np.diag(self.factor)).sum())
        self.constant = -0.5 * self.size * math.log(math.tau)
        if math.isfinite(degrees):
            self.constant = gammaln((degrees + self.size) / 2) - gammaln(degrees / 2)
            self.constant -= 0.5 * self.size * math.log(degrees * math.pi)

    def many(self, u: np.ndarray) -> Evaluated:
        square, degrees = np.vecdot(u, u), self.degrees
        if math.isfinite(degrees):
            square = (degrees + self.size) * np.log1p(square / degrees)
        x = self.centre + np.matvec(self.factor, u)
        return x, self.constant - 0.5 * square, np.full(len(u), self.log_jacobian)

    def locate(self, x: np.ndarray) -> np.ndarray:
        from scipy.linalg import solve_triangular

        return solve_triangular(self.factor, (x - self.centre).T, lower=True, check_finite=False).T

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        weight = (1 + self.size / self.degrees) / (1 + np.vecdot(u, u) / self.degrees)
        return np.vecmat(slope, self.factor) - weight[:, None] * u


class _Simplex(Bijector):
    """A Dirichlet vector, by the log ratios to its last element."""

    def __init__(self, alpha: np.ndarray) -> None:
        self.size, self.alpha = len(alpha) - 1, alpha
        self.constant = gammaln(alpha.sum()) - gammaln(alpha).sum()

    def many(self, u: np.ndarray) -> Evaluated:
        logs = np.column_stack([u, np.zeros(len(u))])
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        log_density = np.vecdot(logs, self.alpha) + self.constant
        return np.exp(logs).clip(_TINY), log_density, logs.sum(axis=1)

    def locate(self, x: np.ndarray) -> np.ndarray:
        inside = (x >= 0).all(axis=1) & (abs(x.sum(axis=1) - 1) < _SLACK)
        logs = np.log(x.clip(_TINY))
        return np.where(inside[:, None], logs[:, :-1] - logs[:, -1:], np.nan)

    def scatter(self, u: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not (underflown := x <= _TINY).any():
            return u
        depths = underflown * rng.standard_exponential(x.shape) / self.alpha
        return u - depths[:, :-1] + depths[:, -1:]

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        x = self.many(u)[0]
        by_log = self.alpha + slope * x
        return (by_log - x * by_log.sum(axis=1, keepdims=True))[:, :-1]


class _Covariance(Bijector):
    """A Wishart or inverse Wishart matrix C A Aᵀ Cᵀ, where C Cᵀ is the scale.

    The coordinates are the lower triangle of A, with logs on its diagonal (Bartlett, 1933).
    """

    def __init__(self, frozen: Any, inverse: bool) -> None:
        side = self.side = frozen.dim
        self.size, self.inverse = side * (side + 1) // 2, inverse
        self.factor = np.linalg.cholesky(frozen.scale)
        self.power = -frozen.df - side - 1 if inverse else frozen.df - side - 1
        self.constant = float(frozen.logpdf(frozen.scale)) + side / 2  # from the density at A = I
        self.offset = side * math.log(2) + (side + 1) * np.log(np.diag(self.factor)).sum()
        self.rows, self.columns = np.tril_indices(side)
        self.diagonal = self.rows == self.columns

    def many(self, u: np.ndarray) -> Evaluated:
        side, logs = self.side, u.compress(self.diagonal, axis=1)
        a = np.zeros((len(u), side, side))
        a[:, self.rows, self.columns] = np.where(self.diagonal, np.exp(u), u)
        usable = np.isfinite(a).all(axis=(1, 2))
        a[~usable] = np.eye(side)
        squares = np.linalg.svd(a, compute_uv=False) ** 2
        usable &= squares[:, 0] < _WORST_CONDITION * squares[:, -1]
        trace = (1 / squares if self.inverse else squares).sum(axis=1)
        log_jacobian = self.offset + np.vecdot(logs, np.arange(side + 1, 1, -1))
        log_density = self.constant + self.power * logs.sum(axis=1) - trace / 2 + log_jacobian
        root = self.factor @ a
        x = (root @ root.mT).reshape(len(u), -1)
        return x, np.where(usable, log_density, -np.inf), log_jacobian

    def locate(self, x: np.ndarray) -> np.ndarray:
        u = np.full((len(x), self.size), np.nan)
        for row, matrix in zip(u, x.reshape(-1, self.side, self.side), strict=True):
            if abs(matrix - matrix.T).max() <= _SLACK * abs(matrix).max():
                try:
                    a = np.linalg.solve(self.factor, np.linalg.cholesky(matrix))
                except np.linalg.LinAlgError:
                    continue
                row[:] = a[self.rows, self.columns]
        u[:, self.diagonal] = np.log(u[:, self.diagonal])
        return u


class _Correlation(Bijector):
    """An LKJ matrix, by the inverse hyperbolic tangents of its partial correlations."""

    def __init__(self, prior: lkj.LKJ) -> None:
        self.side, self.constant = prior.n, -lkj.log_normaliser(prior)
        self.powers = 2 * lkj.beta_shapes(prior)  # of each coordinate's sech, in its density
        self.jacobian_powers = 2 * lkj.beta_shapes(lkj.LKJ(prior.n))
        self.size = len(self.powers)

    def many(self, u: np.ndarray) -> Evaluated:
        x, logs = lkj.matrices_at(u, self.side).reshape(len(u), self.side**2), lkj.log_sech(u)
        log_density = np.vecdot(logs, self.powers) + self.constant
        return x, log_density, np.vecdot(logs, self.jacobian_powers)

    def locate(self, x: np.ndarray) -> np.ndarray:
        return lkj.coordinates_of(x.reshape(-1, self.side, self.side))

    def scatter(self, u: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Under a small eta, many draws lie in a tail that is exponential."""
        if not (far := (abs(u) > _SATURATED) & (self.powers < 1)).any():
            return u
        depths = rng.standard_exponential(u.shape) / self.powers
        return np.where(far, np.sign(u) * (_SATURATED + depths), u)

    def pullback(self, u: np.ndarray, slope: np.ndarray) -> np.ndarray:
        side, (rows, columns), z = self.side, lkj.lower_triangle(self.side), np.tanh(u)
        factors, lengths = lkj.factors_at(u, side)
        by_entry = slope.reshape(-1, side, side) * (1 - np.eye(side))
        by_factor = (by_entry + by_entry.mT) @ factors
        # A coordinate sets its own entry of the factor, and shrinks the rest of that row.
        onwards = (by_factor * factors)[..., ::-1].cumsum(axis=2)[..., ::-1]
        own = (by_factor * lengths)[:, rows, columns] * (1 - z * z)
        return own - z * (onwards[:, rows, columns + 1] + self.powers)


class _Unbounded(Bijector):
    """Any other density on the whole space, through SciPy."""

    through_scipy = True

    def __init__(self, parameter: JointParameter) -> None:
        self.size, self.parameter = parameter.size, parameter

    def many(self, u: np.ndarray) -> Evaluated:
        return u, self._log_density(u), np.zeros(len(u))

    def locate(self, x: np.ndarray) -> np.ndarray:
        return x

    def _log_density(self, x: np.ndarray) -> np.ndarray:
        finite = abs(x).max(axis=1) < 2.0**53
        x = np.where(finite[:, None], x, 0).reshape(-1, *self.parameter.shape)
        return np.where(finite, self.parameter.log_density(x), -np.inf)


class _Counts(_Unbounded):
    """Whole numbers with a fixed total: all but the last, rounded."""

    def __init__(self, parameter: JointParameter) -> None:
        self.size, self.parameter = parameter.size - 1, parameter
        self.total = int(parameter.distribution.n)

    def many(self, u: np.ndarray) -> Evaluated:
        x = np.floor(u + 0.5)
        x = np.column_stack([x, self.total - x.sum(axis=1)])
        return x, self._log_density(x), np.zeros(len(u))

    def locate(self, x: np.ndarray) -> np.ndarray:
        inside = (x.sum(axis=1) == self.total) & (x == np.floor(x)).all(axis=1)
        return np.where(inside[:, None], x[:, :-1], np.nan)


def chart_of(parameter: JointParameter) -> Bijector:
    bijector = _chart_of(parameter)
    bijector.shape = parameter.shape
    return bijector


def _chart_of(parameter: JointParameter) -> Bijector:
    given, family = parameter.distribution, parameter.family
    try:
        if family == "multivariate_normal":
            return _Elliptical(given.mean, given.cov, math.inf)
        if family == "multivariate_t":
            return _Elliptical(given.loc, given.shape, float(given.df))
    except np.linalg.LinAlgError:
        raise InputError(
            f"prior: {parameter.name!r} has a singular covariance, and so no density. Use fewer "
            "dimensions, and get the rest from `derived`."
        ) from None
    if isinstance(given, lkj.LKJ):
        return _Correlation(given)
    if family == "dirichlet":
        return _Simplex(np.asarray(given.alpha, float))
    if family in ("wishart", "invwishart"):
        return _Covariance(given, family == "invwishart")
    if family in ("multinomial", "multivariate_hypergeom") and len(parameter.shape) == 1:
        return _Counts(parameter)
    if family in ("matrix_normal", "matrix_t"):
        return _Unbounded(parameter)
    if not type(given).__module__.startswith("scipy."):
        raise InputError(
            f"prior: the {family} of {parameter.name!r} needs logpdf, rvs and support for this "
            "method, but lacks support, which gives (lower, upper)."
        )
    raise InputError(
        f"prior: {parameter.name!r} is a {family}, which this method cannot move over. Build it "
        "from simpler parameters: a direction, for example, is a normal vector over its length."
    )
