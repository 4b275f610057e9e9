"""Parts of a latent Gaussian model that the data cannot tell apart, whatever their values."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.results.table import listed

_MOST_TERMS = 1000  # beyond which the check would cost more than it is worth
_NULL = 1e-11  # an eigenvalue of the columns' correlations


def confounding(model: LatentModel) -> Iterator[str]:
    """Warnings of exactly collinear terms, and of effects that the terms already span."""
    fixed, seen = model.coefficients, model.likelihood.observed
    if not 0 < len(fixed.terms) <= _MOST_TERMS:
        return
    x = _unit_columns(fixed.design[seen])
    sizes, axes = np.linalg.eigh((x.T @ x).toarray())
    null = sizes < _NULL
    tied = np.flatnonzero(np.square(axes[:, null]).sum(axis=1) > 1e-8)
    slopes = [j for j in tied if fixed.terms[j] != "Intercept"]
    # A default prior that shapes the result has its own warning. And an eigenvalue can be tiny
    # just because a column's mean dwarfs its spread, which the columns themselves still resolve.
    if slopes and not fixed.defaulted[slopes].any() and _cancel(x[:, tied]):
        yield (
            f"The terms {listed([fixed.terms[j] for j in tied])} are collinear, so only their "
            "priors tell them apart. Unless that is meant, drop one from the formula."
        )
    for effect in model.effects:
        z = _unit_columns(effect.design[seen])
        used = np.unique(z.indices)
        if len(used) > 2 * len(fixed.terms) or effect.hyperparameters[0].known is not None:
            continue
        explained = np.square(z[:, used].T @ x @ axes[:, ~null]) @ (1 / sizes[~null])
        if len(used) > 1 and (explained > 1 - 1e-8).all():
            yield (
                f"The formula's terms can already fit every level of the effect {effect.name!r}, "
                f"so only the priors decide its sd, and the terms' sds grow with it. "
                "Keep that column as a term or as an effect, not in both."
            )


def _unit_columns(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=0))
    return sparse.csr_array(matrix @ sparse.diags_array(1 / np.where(lengths, lengths, 1.0)))


def _cancel(columns: sparse.csr_array) -> bool:
    rows = columns[:: max(1, columns.shape[0] * columns.shape[1] // 2**22)].toarray()
    return bool(np.linalg.matrix_rank(rows) < rows.shape[1])
