"""The shape of one side's points: a warp, and a normal mixture in its coordinates.

A fit follows its points from round to round and remembers its old covariances. So it rests on more
points than are alive, and keeps a mode that has too few for a fit of its own.
"""

from dataclasses import replace

import numpy as np

from compstat_dist.methods.nested.warps import Warp, fit_warp
from compstat_dist.records import record
from compstat_dist.stats.mixtures import Mixture, log_density, memberships, select_mixture

_CHALLENGE_EVERY = 3  # rounds in which a side guides
_REMEMBERED = 12  # points for each coordinate, which an old shape counts for
_FEWEST = 2.0  # points that a component must keep
_STRAY = 10.0  # the most that one judge can favour either fit, in log density


@record
class MixtureFit:
    warp: Warp
    mixture: Mixture
    shrinkage: float  # of its correlations
    age: int = 0  # rounds for which it has followed its points


def refit(before: MixtureFit | None, guides: np.ndarray, judges: np.ndarray) -> MixtureFit:
    """Fit the `guides`. At times a fresh fit challenges the old, on how well it predicts the
    `judges`.
    """
    with np.errstate(all="ignore"):
        old = before and _followed(before, guides)
        if old and old.age % _CHALLENGE_EVERY:
            return old
        warp = fit_warp(guides)
        mixture, shrinkage = select_mixture(warp.forward(guides)[0], np.ones(len(guides)))
        new = MixtureFit(warp, mixture, shrinkage)
        if not old:
            return new
        lead = np.nan_to_num(_scores(old, judges) - _scores(new, judges), nan=-_STRAY)
    return old if lead.clip(-_STRAY, _STRAY).mean() > 0 else new


def _scores(fit: MixtureFit, positions: np.ndarray) -> np.ndarray:
    warped, log_slope = fit.warp.forward(positions)
    return log_density(fit.mixture, warped) + log_slope - np.log(fit.warp.width).sum()


def _followed(fit: MixtureFit, guides: np.ndarray) -> MixtureFit | None:
    """One step of EM, in which each covariance leans on its old shape at the new size."""
    x, old, size = fit.warp.forward(guides)[0], fit.mixture, guides.shape[1]
    members, _ = memberships(old, x)
    kept = members.sum(axis=1) >= _FEWEST
    members, factors, counts = members[kept], old.factors[kept], members[kept].sum(axis=1)
    means = (members @ x + old.means[kept]) / (counts[:, None] + 1)
    centred = x - means[:, None]
    seen = (centred * members[:, :, None]).mT @ centred
    seen *= 1 - fit.shrinkage * (1 - np.eye(size))
    shapes, units = factors @ factors.mT, np.diagonal(factors, axis1=1, axis2=2)
    whiten = np.linalg.inv(factors / units[:, :, None]) / units[:, None, :]
    scales = (np.einsum("kij,kij->k", whiten @ seen, whiten) / size + 1) / (counts + 1)
    weight = _REMEMBERED * size
    covariances = seen + weight * scales[:, None, None] * shapes
    covariances /= (counts + weight)[:, None, None]
    try:
        factors = np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        return None
    if not (kept.any() and np.isfinite(factors).all()):
        return None
    return replace(fit, mixture=Mixture(counts / counts.sum(), means, factors), age=fit.age + 1)
