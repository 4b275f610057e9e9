"""`permutation_test`."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Unpack

import pandas as pd

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.resampling.api import exchanges
from compstat_dist.methods.resampling.api.jobs import RESAMPLES, goal_of, resampling_job
from compstat_dist.methods.resampling.api.samples import correlation_by_row, parts_of, select
from compstat_dist.methods.resampling.api.statistics import name_of, require_columns, study_for
from compstat_dist.methods.resampling.api.study import Study, column_names, gather
from compstat_dist.methods.resampling.named import NAMED
from compstat_dist.methods.resampling.pvalues import ALTERNATIVES
from compstat_dist.methods.resampling.significance import PermutationTest
from compstat_dist.tables.columns import require_column

_KINDS = ("independent", "paired", "association")
_NAMED_RESAMPLES = 99_999  # more, since a named statistic is cheap


@public_method
def permutation_test(
    data: Any,
    statistic: Callable[..., Any] | str = "mean_difference",
    *,
    n_resamples: int | None = None,
    alternative: str = "two-sided",
    kind: str = "independent",
    columns: Sequence[Hashable] | Hashable | None = None,
    value: Hashable | None = None,
    by: Hashable | None = None,
    clusters: Any = None,
    strata: Any = None,
    mcse: float | None = None,
    nan_policy: str = "raise",
    **options: Unpack[RunOptions],
) -> Job:
    """A test of exchangeability (Fisher, 1935; Pitman, 1937).

    `data` is a tuple of samples; or a table whose `columns` are the samples; or a DataFrame whose
    column `value` is split by the column `by`, in category order or else sorted. With `by` alone,
    the statistic gets the whole frame with that column permuted.

    Of `kind="independent"`, rows move between the samples. Of `"paired"`, they move within pairs,
    and the values of a lone sample change sign. Of `"association"`, the second of two samples is
    shuffled against the first. Rows stay within `strata` and move in whole `clusters`, each a
    column's name or an array. In a long table, `strata` names the pairs.

    `statistic` is `"mean_difference"` or `"welch_t"` (first sample minus second), `"corr"` for an
    association, or a function as in `bootstrap`. `alternative` is `"two-sided"` (twice the smaller
    tail), `"absolute"` (|T| ≥ |T observed|), `"greater"` or `"less"`. Values that differ from the
    observed one by rounding alone count as ties. `nan_policy="omit"` drops rows or whole pairs.

    `n_resamples` defaults to 99,999 for a named statistic and 9,999 for a function. If there are
    no more arrangements than that, the test is exact. Otherwise a tail is (k + 1)/(B + 1), for k
    extreme replicates among B. With `mcse`, sampling stops once the p-value's error is at most
    that, and `n_resamples` is a cap (default 10⁷). The summary's rows are `statistic` and `pvalue`.
    A NaN replicate is a failure; under `on_error="record"` it counts in neither k nor B.

    >>> a, b = [233, 291, 312, 250, 246, 197, 268, 224], [185, 263, 246, 224, 212, 188, 250, 148]
    >>> round(float(permutation_test((a, b)).summary().loc["pvalue", "estimate"]), 5)
    0.06791
    """
    usual = _NAMED_RESAMPLES if name_of(statistic) else RESAMPLES
    goal = goal_of(n_resamples, mcse, usual)
    choice("alternative", alternative, ALTERNATIVES)
    choice("kind", kind, _KINDS)
    labels = {"by": by, "clusters": clusters, "strata": strata}
    arguments = labels | {"statistic": statistic, "alternative": alternative, "kind": kind}
    arguments |= {"columns": columns, "value": value}
    study, exchange = _design(data, statistic, kind, columns, value, labels, nan_policy)

    exact_within = goal.cap
    if n_resamples is None and goal.mcse is not None:  # about what a p-value of 0.05 would take
        exact_within = int(max(usual, min(goal.cap, 0.1 / goal.mcse / goal.mcse)))
    facts = study.facts(column_names(*labels.values()))
    facts["paired_by_order"] = kind == "paired" and _paired_by_order(study)
    if kind == "independent":
        facts |= {"independent": True, "row_correlation": correlation_by_row(data, study.samples)}
    method = PermutationTest(*exchange, exact_within, alternative, goal, facts)
    return resampling_job(method, study, goal, arguments)


def _design(
    data: Any, statistic: Any, kind: str, columns: Any, value: Any, labels: Any, nan_policy: str
) -> tuple[Study, exchanges.Exchange]:
    name, by, paired = name_of(statistic), labels["by"], kind == "paired"
    if by is not None and kind == "association" and (value is not None or name is not None):
        columns, value, labels = [_needed(value, name), by], None, labels | {"by": None}
    elif by is not None and value is None:
        _needed(value, name)
        if columns is not None:
            chosen = list(columns) if pd.api.types.is_list_like(columns) else [columns]
            columns = chosen if by in chosen else [*chosen, by]
        study = gather(
            _table(data),
            numeric=False,
            columns=columns,
            nan_policy=nan_policy,
            labels=labels,
            paired=paired,
        )
        return study, exchanges.of_a_column(study, statistic, by)
    if value is None and not isinstance(data, tuple):
        data, labels, columns = *_columns_as_samples(data, kind, columns, labels), None
    design = {"columns": columns, "nan_policy": nan_policy, "labels": labels}
    design["paired"] = kind != "independent"
    count = len(data) if value is None else 2
    if kind == "association":
        study = _associated(data, name, value, design)
        return study, exchanges.of_the_last_sample(study, statistic)
    if count == 1 and name == "mean_difference" and paired:
        statistic = name = "mean"
    elif count < 2 - paired:
        raise InputError("data must be a tuple of two or more samples, such as (a, b).")
    elif count > 1 and name is not None and NAMED[name].samples != 2:
        mend = 'Add kind="association"' if name == "corr" else "Use 'mean_difference' or 'welch_t'"
        raise InputError(f"statistic={name!r} does not compare samples. {mend}, or a function.")
    study = study_for(name, data, value, **design)
    return study, exchanges.between_samples(study, statistic)


def _paired_by_order(study: Study) -> bool:
    """Whether only the order of a long table's rows says which of them may change places."""
    labels = study.labels
    if "by" not in labels or "clusters" in labels:
        return False
    return bool(
        labels["pairs"].nunique() > (labels["strata"].nunique() if "strata" in labels else 1)
    )


def _needed(value: Hashable, name: str | None) -> Hashable:
    if value is None and name is not None:
        raise InputError(f"value is needed for statistic={name!r}: name the column of numbers.")
    return value


def _table(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"by names a column of a DataFrame, but data is a {type(data).__name__}. Leave it out."
        )
    return data


def _columns_as_samples(
    data: Any, kind: str, columns: Any, labels: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A table's columns as a tuple, and the labels that were among them as arrays."""
    (table,) = parts_of(data).values()
    if kind == "independent" and columns is None:
        raise InputError(
            "by is needed with a DataFrame: name the column of groups, and with `value` that of "
            "the numbers. Or name a column for each sample in `columns`."
            if isinstance(table, pd.DataFrame)
            else "data must be a tuple of two or more samples, such as (a, b)."
        )
    named = {}
    if isinstance(table, pd.DataFrame):
        named = {key: require_column(table, key, x) for key, x in labels.items() if column_names(x)}
        labels = labels | {key: table[label] for key, label in named.items()}
    if columns is not None:
        table = select(table, "data", columns)
    elif named:
        table = table.drop(columns=list(named.values()))
    if table.ndim == 1:
        return (table,), labels
    return tuple((c for _, c in table.items()) if hasattr(table, "iloc") else table.T), labels


def _associated(data: Any, name: str | None, value: Any, design: dict[str, Any]) -> Study:
    if value is not None:
        raise InputError("value needs `by` too: the column that is shuffled against it.")
    if name not in (None, "corr"):
        raise InputError(
            f"statistic={name!r} does not measure association. Use 'corr', or a function."
        )
    if len(data) > 2 or (name and len(data) < 2):
        raise InputError(
            f'kind="association" takes two samples or columns, not {len(data)}. Pick them with '
            "`columns`, or shuffle one column against all the others with `by`."
        )
    fits = name and partial(require_columns, name, wanted=1)
    return gather(data, numeric=bool(name), fits=fits, **design)
