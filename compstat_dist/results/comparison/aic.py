"""Comparing maximum-likelihood fits by Akaike's (1974) criterion, and by likelihood ratios."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc

from compstat_dist.errors import InputError, warn
from compstat_dist.results.comparison.same_data import require_same_data
from compstat_dist.results.run import Run, snapshot_of
from compstat_dist.stats.weights import normalise

if TYPE_CHECKING:
    import pandas as pd

_SAME = 0.01  # a difference in log-likelihood


def has_aic(run: Run) -> bool:
    return "free_parameters" in snapshot_of(run).result


def by_aic(runs: Mapping[str, Run], test: bool) -> "pd.DataFrame":
    import pandas as pd

    snapshots = {name: snapshot_of(run) for name, run in runs.items()}
    counts = {
        count: name
        for name, one in snapshots.items()
        if (count := one.result["terms"] or one.settings["n_observations"])
    }
    if len(counts) > 1:
        (few, a), (more, b), *_ = sorted(counts.items())
        raise InputError(
            f"{a!r} and {b!r} were fitted to different data: {few:,} and {more:,} observations. "
            "Fit every model to the same rows."
        )
    require_same_data(snapshots, ordered=False)
    rows = [
        run.summary().loc[["aic", "bic", "log_likelihood"], "estimate"] for run in runs.values()
    ]
    table = pd.DataFrame(rows, list(runs)).rename_axis(columns=None)
    for name in table.index[table["aic"].isna()]:
        raise InputError(f"{name!r} has no estimate yet. {' '.join(runs[name].warnings)}")
    table.insert(1, "aic_diff", table["aic"] - table["aic"].min())
    table.insert(2, "weight", normalise(-table["aic_diff"].to_numpy() / 2)[0])
    table["parameters"] = [one.result["free_parameters"] for one in snapshots.values()]
    return (_with_tests(table) if test else table).sort_values("aic", kind="stable")


def _with_tests(table: "pd.DataFrame") -> "pd.DataFrame":
    """Wilks's (1938) test of each model `against` the next smaller."""
    table = table.sort_values("parameters", kind="stable")
    gain, freedom = table["log_likelihood"].diff(), table["parameters"].diff()
    for smaller, name in zip(table.index, table.index[1:], strict=False):
        if not freedom[name]:
            raise InputError(
                f"test: {smaller!r} and {name!r} have equally many parameters, so neither is "
                "nested in the other. Go by their aic."
            )
        if gain[name] < -_SAME:
            warn(
                f"{name!r} fits worse than the smaller {smaller!r}. Either that is not nested in "
                "it, or its maximum was missed, so it has no test."
            )
    statistic = np.where(gain < -_SAME, np.nan, 2 * gain.clip(lower=0))
    return table.assign(
        against=[None, *table.index[:-1]],
        lr_statistic=statistic,
        df=freedom,
        pvalue=chdtrc(freedom, statistic),
    )
