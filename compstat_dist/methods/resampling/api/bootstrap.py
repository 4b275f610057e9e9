"""`bootstrap`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import LIMITS, choice, flag, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.stopping import Goal
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.resampling.api.designs import Design, SurveyDesign
from compstat_dist.methods.resampling.api.jobs import goal_of, resampling_job
from compstat_dist.methods.resampling.api.own_kinds import for_own_kind, in_pandas
from compstat_dist.methods.resampling.api.partitioned import is_partitioned, partitioned_job
from compstat_dist.methods.resampling.api.regressions import lopsided, model_facts, regression_study
from compstat_dist.methods.resampling.api.samples import correlation_by_row
from compstat_dist.methods.resampling.api.statistics import (
    bind_simulator,
    checked_levels,
    is_formula,
    name_of,
    study_for,
)
from compstat_dist.methods.resampling.api.study import Study, column_names
from compstat_dist.methods.resampling.bootstrap import Bootstrap
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.least_squares import Coefficients, Regression
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.schemes import BLOCK_KINDS
from compstat_dist.methods.resampling.wild import WildDraws

_MOST_SCORES = 2**27  # coefficients × columns × clusters, of a wild bootstrap


@public_method
def bootstrap(
    data: Any,
    statistic: Callable[..., Any] | str,
    *,
    n_resamples: int | None = None,
    columns: Sequence[Hashable] | Hashable | None = None,
    value: Sequence[Hashable] | Hashable | None = None,
    by: Hashable | None = None,
    clusters: Any = None,
    strata: Any = None,
    weights: Any = None,
    wild: bool = False,
    term: str | None = None,
    q: Sequence[float] | float | None = None,
    block_length: float | None = None,
    block_kind: str | None = None,
    simulator: Callable[[Any, np.random.Generator], Any] | None = None,
    standard_error: Callable[..., Any] | str | None = None,
    mcse: float | None = None,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """The standard error, bias and confidence interval of a statistic (Efron, 1979 and 1987).

    `data` is an array, list, Series or DataFrame whose rows are the units, or a tuple of
    independent samples. `columns` picks from a DataFrame; `value` and `by` split one into samples.
    Missing values are an error, unless `nan_policy="omit"` drops and counts their rows. A dask
    DataFrame, or the path of a folder of Parquet files, is resampled where it lies.

    `statistic` may be a name. Of one column, or of each of several: `"mean"`, `"median"`,
    `"quantile"` (at `q`), `"var"`, `"std"` (ddof 1) or `"t"`. Of two paired columns: `"corr"`,
    `"spearman"` or `"ratio_of_means"`. Of two samples: `"mean_difference"`, `"ratio_difference"`,
    `"welch_t"`, `"rank_sum"` or `"auc"`. Of more: `"f"` or `"kruskal"`.

    It may be a formula, such as `"y ~ dose + age"`, for least-squares coefficients: all of them, or
    those of one `term`. `wild=True` then gives the wild bootstrap, which suits few `clusters`.

    Or it is a function with an argument for each sample. That gets copies of the same kind as the
    data, and returns a number, an array, or a Series or dict that names the outputs. If it takes
    `axis` and the samples are one-dimensional, it gets batches of resamples as arrays, as in SciPy.

    Rows are drawn within `strata` and in whole `clusters`, each a column's name or an array; or in
    runs of `block_length`, whose `block_kind` is `"circular"` (default), `"moving"` or
    `"stationary"`. Or `simulator(data, rng)` makes each data set: the parametric bootstrap.
    Sampling `weights`, a column's name or an array, give a survey's rescaled bootstrap.

    There are `n_resamples` (default 9,999). With `mcse`, the run stops once the Monte Carlo error
    of every `sd` is at most that, and `n_resamples` is a cap (default 10⁷). `standard_error`, a
    function like `statistic` or `"jackknife"`, is needed for the studentised interval alone.

    The summary has a row for each output. Its `interval` is `"bca"` (the default, or `"percentile"`
    with a simulator), `"basic"`, `"normal"` or `"studentized"`. A replicate that is NaN or
    infinite is a failure; under `on_error="record"` it is left out of the summary.

    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> row = bootstrap(hours, "mean", seed=1).summary().loc["statistic"]
    >>> round(float(row["estimate"]), 2), bool(abs(row["sd"] - 37.65) < 4 * row["mcse"])
    (108.08, True)
    """
    formula, levels = is_formula(statistic), checked_levels(statistic, q)
    name, wild = None if formula else name_of(statistic), flag("wild", wild)
    labels = {"by": by, "clusters": clusters, "strata": strata, "weights": weights}
    block_length, block_kind = _checked_blocks(block_length, block_kind)
    arguments = labels | {
        "statistic": statistic,
        "columns": columns,
        "value": value,
        "q": levels,
        "term": term,
        "wild": wild or None,
        "block_length": block_length,
        "block_kind": block_kind,
        "simulator": simulator,
        "standard_error": standard_error,
    }
    _require_one_design(arguments, formula)
    _require_usable_errors(standard_error, name, simulator)
    if is_partitioned(data):
        return partitioned_job(data, arguments, nan_policy, n_resamples, mcse)
    goal, given, data = goal_of(n_resamples, mcse), data, in_pandas(data, columns, value)
    statistic, errors, simulator = (
        for_own_kind(one, given, columns) for one in (statistic, standard_error, simulator)
    )
    if formula:
        study, model = regression_study(str(statistic), data, value, term, labels, nan_policy)
        return resampling_job(_of_regression(study, model, goal, arguments), study, goal, arguments)
    study = study_for(name, data, value, columns=columns, nan_policy=nan_policy, labels=labels)
    facts = study.facts(column_names(clusters, strata))
    if simulator is not None:
        several = isinstance(data, tuple) or by is not None
        simulated = bind_simulator(simulator, several, study, statistic, errors, True, levels)
        method = Bootstrap(simulated, None, goal, facts)
    else:
        design = _design(study, arguments, name is not None and NAMED[name].takes_weights)
        bound = design.bind(statistic, "statistic", levels)
        jackknife = Jackknife(bound, design.strata, round(block_length or 1))
        facts["independent"] = not isinstance(design, SurveyDesign)
        facts["row_correlation"] = correlation_by_row(data, study.samples)
        source = design.source(bound, jackknife, errors)
        method = Bootstrap(source, jackknife, goal, facts | design.facts())
    return resampling_job(method, study, goal, arguments, given)


def _design(study: Study, arguments: dict[str, Any], takes_weights: bool) -> Design:
    """Clusters within strata are a survey's design, if the statistic can be rescaled for it."""
    nested = {"clusters", "strata"} <= {*study.labels} and arguments["standard_error"] is None
    if study.weights is not None or (nested and takes_weights):
        return SurveyDesign(study, arguments["weights"])
    return Design(study, *(arguments[name] for name in ("clusters", "block_length", "block_kind")))


def _of_regression(
    study: Study, model: Regression, goal: Goal, arguments: dict[str, Any]
) -> Bootstrap:
    rows = replace(study, parts={"data": model.design})
    design, facts = _design(rows, arguments, not arguments["wild"]), model_facts(study, model)
    if not arguments["wild"]:
        bound = Coefficients(model, design.data([model.design]))
        jackknife = Jackknife(bound, design.strata, round(arguments["block_length"] or 1))
        source = design.source(bound, jackknife, arguments["standard_error"])
        return Bootstrap(source, jackknife, goal, facts | design.facts())
    clusters = rows.clusters() or Clusters(np.arange(len(model.design)))
    if (count := len(clusters.sizes)) < 2:
        raise InputError("clusters: there is only one, so its spread cannot be judged.")
    if (len(model.chosen) + len(model.responses)) * len(model.columns) * count > _MOST_SCORES:
        raise InputError(
            f"wild: {len(model.columns):,} columns and {count:,} clusters take too much memory. "
            "Name the one that matters as `term`, or give fewer responses."
        )
    draws = WildDraws(model, clusters)
    facts |= design.facts() | {"scheme": "wild", "lopsided": lopsided(model, draws.scores)}
    return Bootstrap(draws, None, goal, facts)


def _require_one_design(arguments: dict[str, Any], formula: bool) -> None:
    given = {name for name, one in arguments.items() if one is not None}
    ways: list[str | None] = [
        next((name for name in names if name in given), None)
        for names in (("strata", "clusters", "weights"), ["block_length"], ["simulator"])
    ]
    if "wild" in given:
        ways = ["wild", *sorted(given & {"strata", "weights", "block_length", "simulator"})]
    if len(chosen := list(filter(None, ways))) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} are different ways to resample. Choose one.")
    for name in sorted(given & ({"by", "columns", "simulator"} if formula else {"wild", "term"})):
        if formula:
            raise InputError(f"{name} does not go with a formula, which reads the table itself.")
        raise InputError(f'{name} needs a formula as the statistic, such as "y ~ x".')
    if {"wild", "standard_error"} <= given:
        raise InputError("standard_error: a wild bootstrap has its own. Leave it out.")
    if "by" in given and "value" not in given:
        raise InputError("by needs `value` too. To draw within groups of a table, use `strata`.")


def _require_usable_errors(standard_error: Any, name: str | None, simulator: Any) -> None:
    if standard_error is None or callable(standard_error):
        return
    choice("standard_error", standard_error, ("jackknife",))
    if name in ("median", "quantile") or simulator is not None:
        case = f"a {name}" if simulator is None else "simulated data"
        raise InputError(f"standard_error: the jackknife does not serve {case}. Give a function.")


def _checked_blocks(length: Any, kind: Any) -> tuple[float | None, str | None]:
    if length is None:
        if kind is not None:
            raise InputError("block_kind needs block_length too.")
        return None, None
    kind = choice("block_kind", BLOCK_KINDS[0] if kind is None else kind, BLOCK_KINDS)
    if kind == "stationary" and is_number(length) and 1 <= length <= LIMITS["block_length"]:
        return float(length), kind
    return whole_number("block_length", length), kind
