"""The summary and warnings of `smc2`."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from compstat_dist.methods.smc.summary import wording
from compstat_dist.methods.smc.summary.population import smc_warnings, summary
from compstat_dist.results.series import gap_warnings, label_at
from compstat_dist.store.reader import Snapshot

__all__ = ["PLOTS", "evidence_basis", "summary", "warnings"]
PLOTS = ("posterior", "evidence", "generations", "pairs", "prior_posterior", "forest")
methods_text = wording.smc2
_NOISY = 2.5  # sd of the log-likelihood, at which under a tenth of the moves can be accepted


def evidence_basis(snapshot: Snapshot) -> dict[str, Any]:
    """The values that were seen, in any order, as `inla` gives its responses."""
    observed = snapshot.read("observed_data/y")
    values = np.sort(observed[~np.isnan(observed)]) + 0.0  # which turns -0.0 into 0.0
    return {"responses": hashlib.sha256(values.tobytes()).hexdigest()}


def warnings(snapshot: Snapshot) -> list[str]:
    found = smc_warnings(snapshot, "Raise particles and draws")
    return [*_noise(snapshot), *found, *gap_warnings(snapshot)]


def _noise(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.length("generations/beta") < 2:
        return
    sds, counts, indices = (
        snapshot.read(f"generations/{name}")[1:]
        for name in ("log_likelihood_sd", "particles", "observation")
    )
    if sds[-1] > _NOISY or (sds > _NOISY).sum() > len(sds) / 3:
        worst = int(sds.argmax())
        yield (
            f"By {label_at(snapshot, int(indices[worst]))}, the log-likelihood's estimate had an "
            f"sd of {sds[worst]:.3g} with {counts[worst]:,} particles, so the parameters could "
            "hardly move. Check that observation; raise particles, or use a guided proposal."
        )
