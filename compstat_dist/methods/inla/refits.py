"""Rows whose cavity is in doubt are really left out, at the likeliest hyperparameters."""

from copy import copy

import numpy as np

from compstat_dist.methods.inla.checks import RowChecks
from compstat_dist.methods.inla.model import Fit, LatentModel
from compstat_dist.records import record

_BUDGET, _FEWEST, _MOST = 3e8, 10, 200  # the `cost` of all refits, and bounds on their number
_NEGLIGIBLE, _HARMFUL = 0.05, 0.3  # errors of a log CPO
_SWAY = 1.0  # by which leaving a row out of the hyperparameters' posterior may lower its log CPO


@record
class Refits:
    """At those hyperparameters. Each array has a value for each observed row."""

    log_cpo: np.ndarray
    change: np.ndarray  # by which refitting raised it
    doubtful: np.ndarray  # whether it needed a refit, and got none


def refit_rows(model: LatentModel, u: np.ndarray, fit: Fit, rows: RowChecks) -> Refits:
    """A CPO is the ratio of the evidences with its row and without."""
    (bound, likely), log_cpo = rows.errors, rows.log_cpo.copy()
    doubtful, rest = ~(likely < _HARMFUL), copy(model)
    worst = np.lexsort((-bound, ~doubtful))[: int(np.clip(_BUDGET / model.cost, _FEWEST, _MOST))]
    for row in worst[~(bound[worst] < _NEGLIGIBLE)]:
        rest.likelihood = model.likelihood.without(row)
        if (other := rest.fit(u, fit.mode)) is not None:
            log_cpo[row], doubtful[row] = fit.log_density - other.log_density, False
    return Refits(log_cpo, log_cpo - rows.log_cpo, doubtful)


def leave_one_out(total: RowChecks, refits: Refits, concave: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log CPO over all the points, and whether that is unreliable.

    Unless the likelihood is `concave`, a row may have no cavity at some points. It then keeps its
    value at the likeliest.
    """
    sways = ~(total.moments[2] - total.log_cpo < _SWAY)
    broken = (sways | ~(abs(refits.change) < 10 * _SWAY)) & (not concave)
    log_cpo = np.where(broken, refits.log_cpo, total.log_cpo + refits.change)
    return log_cpo, sways | refits.doubtful
