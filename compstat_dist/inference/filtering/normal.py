"""Normal distributions held as roots, so that no covariance is ever subtracted from another."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from compstat_dist.errors import InputError

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_SINGULAR = 1e-14  # a conditional sd, over the same component's marginal sd


def triangular(root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A square lower-triangular `L` and an orthogonal `Q` with `[root, 0] @ Q = [L, 0]`.

    So if `x = root @ z` for standard normal `z`, then `x = L @ w[:len(L)]` with `z = Q @ w`.
    """
    size, width = root.shape[0], max(root.shape)
    wide = np.zeros((size, width))
    wide[:, : root.shape[1]] = root
    # Householder's reflections keep small columns accurate only if the large ones come first.
    order = np.argsort(-abs(wide).max(axis=0), kind="stable")
    turn, upper = np.linalg.qr(wide.T[order], "complete")
    return np.ascontiguousarray(upper[:size].T), turn[order.argsort()]


class NormalDensity(NamedTuple):
    """The density of a centred normal vector, which `whiten` makes standard."""

    whiten: np.ndarray
    log_peak: float

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        """The log density of each row."""
        white = residuals.dot(self.whiten.T)
        return self.log_peak - 0.5 * np.einsum("ij,ij->i", white, white)


def density(lower: np.ndarray) -> NormalDensity | None:
    """The normal density with this triangular root; None if the root is singular."""
    sds = abs(lower.diagonal())
    if not (sds > _SINGULAR * abs(lower).max(axis=1)).all():
        return None
    whiten = lapack.dtrtri(lower, lower=True)[0]
    return NormalDensity(whiten, -float(np.log(sds).sum()) - len(sds) * _LOG_ROOT_TAU)


class Update(NamedTuple):
    """Given a residual `r` of density `forecast`, `z = gain @ whiten @ r + spread @ w`."""

    forecast: NormalDensity
    gain: np.ndarray
    spread: np.ndarray  # square; `w` is standard normal


def condition(slopes: np.ndarray, noise: np.ndarray) -> Update | None:
    """Condition a standard normal `z` on `slopes @ z + noise @ e`; None if that has no density."""
    count, size = slopes.shape
    joint = np.zeros((count + size, size + noise.shape[1]))
    joint[:count, :size], joint[:count, size:], joint[count:, :size] = slopes, noise, np.eye(size)
    lower, _ = triangular(joint)
    forecast = density(lower[:count, :count])
    return forecast and Update(forecast, lower[count:, :count], lower[count:, count:])


def no_density(label: str) -> InputError:
    return InputError(
        f"state_space: the model leaves no variance to some combination of the values of {label}, "
        "so it has no density. Make observation_cov positive definite."
    )


def sds_of(root: np.ndarray) -> np.ndarray:
    return np.hypot.reduce(root, axis=-1, initial=0.0)
