"""Comparing runs by leave-one-out cross-validation.

It takes the group `log_likelihood`, or a Stan program's `log_lik`. A family that has another way
gives `leave_one_out(snapshot)`, and `observation_labels(snapshot)`.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from compstat_dist.errors import InputError, warn
from compstat_dist.models.imported.program import STAN_TERMS
from compstat_dist.models.labels import labels_at
from compstat_dist.results.comparison.same_data import require_same_data
from compstat_dist.results.families import summary_module
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.results.table import listed
from compstat_dist.stats.leave_one_out import FEWEST_DRAWS, LeaveOneOut, psis_loo
from compstat_dist.store.columns import slabs, width_of
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

_CHECKED = 64  # draws at which a prediction's model is checked against the fit's
_SAME, _ROUNDING = (
    0.01,
    1e-6,
)  # in a log density: a difference, and a share lost in single precision


def _paths(snapshot: Snapshot) -> list[str]:
    own = [f"log_likelihood/{name}" for name in sorted(snapshot.names("log_likelihood"))]
    return own or [path for path in [f"posterior/{STAN_TERMS}"] if path in snapshot]


def has_loo(run: Run) -> bool:
    snapshot = snapshot_of(run)
    return bool(_paths(snapshot)) or hasattr(summary_module(snapshot), "leave_one_out")


def by_loo(runs: Mapping[str, Run]) -> "pd.DataFrame":
    import pandas as pd

    snapshots = {name: snapshot_of(run) for name, run in runs.items()}
    _require_same_observations(snapshots)
    require_same_data(snapshots, ordered=True)
    found = {name: _leave_one_out(name, snapshot) for name, snapshot in snapshots.items()}
    order = sorted(found, key=lambda name: -found[name].elpd.sum())
    rows = [_row(found[name], found[order[0]]) for name in order]
    for name in order:
        if _is_of_another_model(snapshots[name]):
            warn(
                f"The draws of {name!r} were not fitted with the model that predict was given. "
                "Unless only the prior differs, its elpd_loo means nothing: give predict the same "
                "log_likelihood, data and fixed values as the fit."
            )
        if len(places := np.flatnonzero(found[name].pareto_k > found[name].k_limit)):
            worst = places[np.argsort(-found[name].pareto_k[places], kind="stable")]
            labels = np.array(_labels(snapshots[name]), object)[worst].tolist()
            warn(
                f"In {name!r}, Pareto k is above {found[name].k_limit:.2g} for {listed(labels)}, "
                "so its elpd_loo is unreliable and probably too high. Each of those observations "
                "sways the fit: check them, use a likelihood with heavier tails, or refit without "
                "each."
            )
    best, second = rows[:2]
    if -second["elpd_diff"] < 2 * (blur := math.hypot(best["mcse"], second["mcse"])):
        warn(
            f"{order[0]!r} leads {order[1]!r} by less than twice the Monte Carlo error of "
            f"{blur:.2g}, so their order may be chance. More draws would tell."
        )
    return pd.DataFrame(rows, order)


def _row(own: LeaveOneOut, best: LeaveOneOut) -> dict[str, float]:
    root, differences = math.sqrt(len(own.elpd)), own.elpd - best.elpd
    return {
        "elpd_loo": own.elpd.sum(),
        "se": root * own.elpd.std(ddof=1),
        "mcse": own.mcse,
        "p_loo": own.penalty.sum(),
        "elpd_diff": differences.sum(),
        "dse": root * differences.std(ddof=1),
        "pareto_k": np.fmax.reduce(own.pareto_k),
    }


def _is_of_another_model(snapshot: Snapshot) -> bool:
    """Whether its log prior and likelihood differ from the fit's `lp` by more than a constant."""
    priors = [f"log_prior/{name}" for name in snapshot.names("log_prior")]
    if not priors or "sample_stats/lp" not in snapshot:
        return False
    chains, length = snapshot.specs[priors[0]].shape
    places = np.arange(min(length, -(-_CHECKED // chains)))
    with snapshot.reading(), np.errstate(invalid="ignore"):
        lp, *parts = (
            snapshot.take(path, places).reshape(chains * len(places), -1).sum(axis=1)
            for path in ("sample_stats/lp", *priors, *_paths(snapshot))
        )
        lower, upper = np.quantile(lp - sum(parts), [0.25, 0.75])
    return bool(upper - lower > _SAME + _ROUNDING * np.median(abs(lp)))


def _labels(snapshot: Snapshot) -> list[str]:
    if hasattr(family := summary_module(snapshot), "observation_labels"):
        return family.observation_labels(snapshot)
    return [
        label
        for path in _paths(snapshot)
        for label in labels_at(
            path.partition("/")[2], snapshot.keys(path), range(width_of(snapshot, path))
        )
    ]


def _require_same_observations(runs: Mapping[str, Snapshot]) -> None:
    """They are paired by position, which labels that both runs have must not contradict."""
    labels = {name: _without_lone_name(_labels(snapshot)) for name, snapshot in runs.items()}
    first, ours = next(iter(labels.items()))
    for name, theirs in labels.items():
        if len(theirs) < 2:
            raise InputError(
                f"The log_likelihood of {name!r} is one number, but loo needs a term for each "
                "observation. Leave out the sum."
            )
        if len(theirs) != len(ours):
            raise InputError(
                f"{first!r} and {name!r} were fitted to different data: {len(ours):,} and "
                f"{len(theirs):,} observations. Fit every model to the same rows."
            )
    for (a, ours), (b, theirs) in combinations(labels.items(), 2):
        if ours != theirs and set(ours) == set(theirs):
            raise InputError(f"{a!r} and {b!r} have their observations in different orders.")


def _without_lone_name(labels: list[str]) -> list[str]:
    """The same variable may have another name in each model."""
    names, _, elements = zip(*(label.partition("[") for label in labels), strict=True)
    return list(elements) if len(set(names)) == 1 else labels


def _leave_one_out(name: str, snapshot: Snapshot) -> LeaveOneOut:
    with snapshot.reading():
        if hasattr(family := summary_module(snapshot), "leave_one_out"):
            return family.leave_one_out(snapshot)
        return psis_loo(_terms(name, snapshot))


def _terms(name: str, snapshot: Snapshot) -> Iterator[np.ndarray]:
    for path in _paths(snapshot):
        if (count := math.prod(snapshot.specs[path].shape[:2])) < FEWEST_DRAWS:
            raise InputError(f"{name!r} has {count} draws, but loo needs {FEWEST_DRAWS} or more.")
        for slab in slabs(snapshot, path):
            if not np.isfinite(terms := np.concatenate(list(slab.scan()), axis=2)).all():
                raise InputError(
                    f"The log_likelihood of {name!r} failed or is infinite at some draws, as it is "
                    "not for the data to which they were fitted. loo needs those data."
                )
            yield terms
