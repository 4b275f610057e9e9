"""The summary of `inla`. It comes from the marginals, and not from the draws."""

import hashlib
from typing import Any

import numpy as np
from scipy.special import ndtri

from compstat_dist.errors import InputError, warn
from compstat_dist.methods.inla.summary.findings import warnings as warnings
from compstat_dist.methods.inla.summary.wording import default_priors as default_priors
from compstat_dist.methods.inla.summary.wording import methods_text as methods_text
from compstat_dist.results.table import Row, describe_estimate, listed
from compstat_dist.stats.leave_one_out import LeaveOneOut
from compstat_dist.store.reader import Snapshot

PLOTS = ("marginals", "effects", "map", "calibration", "forest", "pairs")
PREDICTS_ROWS = True


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    result = snapshot.result
    names = [*result["terms"], *result["hyperparameters"]]
    rows: dict[str, Row] = {name: {} for name in [*names, "log_evidence"]}
    if "log_integral" not in result:
        return rows
    if names:
        keys = ("mean", "sd", "mcse", "x", "probability")
        means, sds, errors, tables, probabilities = (snapshot.read(f"marginals/{k}") for k in keys)
        wanted = ndtri([(1 - level) / 2, (1 + level) / 2, 0.5])
        for name, mean, sd, mcse, x in zip(names, means, sds, errors, tables, strict=True):
            lower, upper, median = np.interp(wanted, ndtri(probabilities), x)
            rows[name] = {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}
            rows[name] |= {"mcse": mcse, "median": median}
    if not result["improper"]:
        rows["log_evidence"] = describe_estimate(result["log_integral"], result["mcse"], level)
    return rows


def evidence_basis(snapshot: Snapshot) -> dict[str, Any]:
    """A censored time counts as another response than an event at that time."""
    response = snapshot.read("observed_data/response")
    if "observed_data/event" in snapshot:
        response = np.where(snapshot.read("observed_data/event") == 0, -response, response)
    values = np.sort(response[~np.isnan(response)]) + 0.0  # which turns -0.0 into 0.0
    return {"responses": hashlib.sha256(values.tobytes()).hexdigest()}


def require_recent(snapshot: Snapshot, purpose: str) -> None:
    """The first two versions of the algorithm stored neither the model nor the rows' checks."""
    if snapshot.attributes["algorithm_version"] < 3:
        raise InputError(
            f"The run of inla in {snapshot.backend.location} was made by an earlier version, which "
            f"did not store what {purpose} needs. Fit it again, with overwrite or another store."
        )


def _observed(snapshot: Snapshot) -> np.ndarray:
    require_recent(snapshot, "leave-one-out")
    if "pointwise/log_cpo" not in snapshot:
        raise InputError(
            f"The run of inla on {snapshot.settings['formula']!r} stopped before it had checked "
            "its rows. The same call carries on."
        )
    return np.flatnonzero(~np.isnan(snapshot.read("observed_data/response")))


def observation_labels(snapshot: Snapshot) -> list[str]:
    return [f"response[{row}]" for row in _observed(snapshot)]


def leave_one_out(snapshot: Snapshot) -> LeaveOneOut:
    """The conditional predictive ordinates, for which nothing is sampled."""
    rows = _observed(snapshot)
    elpd, penalty, unreliable = (
        snapshot.read(f"pointwise/{name}")[rows] for name in ("log_cpo", "p_loo", "unreliable")
    )
    if labels := [f"response[{row}]" for row in rows[unreliable > 0]]:
        warn(
            f"In the fit of {snapshot.settings['formula']!r} with the family "
            f"{snapshot.settings['family']!r}, each of {listed(labels)} sways the posterior so "
            "much that its leave-one-out density is unreliable. Check those rows, try a family "
            "with heavier tails, or refit without each."
        )
    return LeaveOneOut(elpd, penalty, np.full(len(rows), np.nan), 0.0)
