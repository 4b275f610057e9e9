"""`monte_carlo_test`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import choice
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.resampling.api.jobs import goal_of, resampling_job
from compstat_dist.methods.resampling.api.own_kinds import for_own_kind, in_pandas
from compstat_dist.methods.resampling.api.statistics import (
    bind_simulator,
    checked_levels,
    name_of,
    study_for,
)
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.pvalues import ALTERNATIVES, tail_of
from compstat_dist.methods.resampling.significance import MonteCarloTest


@public_method
def monte_carlo_test(
    data: Any,
    statistic: Callable[..., Any] | str,
    simulator: Callable[[Any, np.random.Generator], Any],
    *,
    n_resamples: int | None = None,
    alternative: str = "two-sided",
    columns: Sequence[Hashable] | Hashable | None = None,
    q: Sequence[float] | float | None = None,
    mcse: float | None = None,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """Test whether `data` could have come from `simulator` (Barnard, 1963).

    `simulator(data, rng)` makes a data set like `data` under the null hypothesis. `data`,
    `statistic`, `columns`, `q` and `nan_policy` are as in `bootstrap`. `alternative`, `mcse` and
    the summary are as in a sampled `permutation_test`; `n_resamples` defaults to 9,999.

    >>> def fair(data, rng):
    ...     return rng.integers(2, size=len(data))
    >>> run = monte_carlo_test([1] * 8 + [0] * 2, "mean", fair, alternative="greater", seed=1)
    >>> row = run.summary().loc["pvalue"]
    >>> bool(abs(row["estimate"] - 56 / 1024) < 4 * row["mcse"])
    True
    """
    goal = goal_of(n_resamples, mcse)
    choice("alternative", alternative, ALTERNATIVES)
    name, levels = name_of(statistic), checked_levels(statistic, q)
    table = in_pandas(data, columns)
    study = study_for(name, table, columns=columns, nan_policy=nan_policy, labels={})
    simulate, measure = (for_own_kind(one, data, columns) for one in (simulator, statistic))
    source = bind_simulator(simulate, isinstance(data, tuple), study, measure, None, False, levels)
    tested = tail_of(alternative, name is not None and NAMED[name].only_grows)
    centre = {} if name is None else {"centre": NAMED[name].centre}
    method = MonteCarloTest(source, tested, goal, study.facts() | centre)
    arguments: dict[str, Any] = {"statistic": statistic, "simulator": simulator}
    arguments |= {"alternative": alternative, "columns": columns, "q": levels}
    return resampling_job(method, study, goal, arguments, data)
