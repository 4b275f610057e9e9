"""`permutation_test`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

from compstat_dist.arguments import choice
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.resampling.api import exchanges
from compstat_dist.methods.resampling.api.comparisons import compared, paired_by_order
from compstat_dist.methods.resampling.api.jobs import RESAMPLES, goal_of, resampling_job
from compstat_dist.methods.resampling.api.own_kinds import for_own_kind, in_pandas
from compstat_dist.methods.resampling.api.regressions import lopsided, model_facts, regression_study
from compstat_dist.methods.resampling.api.samples import correlation_by_row
from compstat_dist.methods.resampling.api.statistics import (
    is_formula,
    name_of,
)
from compstat_dist.methods.resampling.api.study import column_names
from compstat_dist.methods.resampling.compiled_statistic import BuiltIn
from compstat_dist.methods.resampling.least_squares import fitted
from compstat_dist.methods.resampling.pvalues import ALTERNATIVES, tail_of
from compstat_dist.methods.resampling.significance import PermutationTest
from compstat_dist.methods.resampling.term_tests import ClusterFlips

_KINDS = ("independent", "paired", "association")
_NAMED_RESAMPLES = 99_999  # more, since a named statistic is cheap
_WITH_UNITS = ("mean", "median", "var", "std", "mean_difference")  # which are those of a column


@public_method
def permutation_test(
    data: Any,
    statistic: Callable[..., Any] | str = "mean_difference",
    *,
    n_resamples: int | None = None,
    alternative: str = "two-sided",
    kind: str = "independent",
    columns: Sequence[Hashable] | Hashable | None = None,
    value: Sequence[Hashable] | Hashable | None = None,
    by: Hashable | None = None,
    clusters: Any = None,
    strata: Any = None,
    term: str | None = None,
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

    `statistic` is a name or a function, as in `bootstrap`: `"t"` for one sample or for pairs, and
    `"corr"` or `"spearman"` for an association. On matrices, or with a list as `value`, a name
    applies to each column. A formula such as `"y ~ dose + age"` tests one `term`, adjusting for the
    rest (Freedman and Lane, 1983); `value` may list its responses. With several outputs, the
    summary adjusts the p-values by step-down max-T (`fwer`) and by Benjamini-Hochberg (`fdr`).

    `alternative` is `"two-sided"` (twice the smaller tail, but the upper tail of `"f"` and
    `"kruskal"`), `"absolute"` (|T| ≥ |T observed|), `"greater"` or `"less"`. Values that differ
    from the observed one by rounding alone are ties. `nan_policy="omit"` drops rows or whole pairs.

    `n_resamples` defaults to 99,999 for one named statistic and else to 9,999. If there are
    no more arrangements than that, the test is exact. Otherwise a tail is (k + 1)/(B + 1), for k
    extreme replicates among B. With `mcse`, sampling stops once the p-value's error is at most
    that, and `n_resamples` is a cap (default 10⁷). The summary's rows are `statistic` and `pvalue`.
    A NaN replicate is a failure; under `on_error="record"` it counts in neither k nor B.

    >>> a, b = [233, 291, 312, 250, 246, 197, 268, 224], [185, 263, 246, 224, 212, 188, 250, 148]
    >>> round(float(permutation_test((a, b)).summary().loc["pvalue", "estimate"]), 5)
    0.06791
    """
    formula = is_formula(statistic)
    name = None if formula else name_of(statistic)
    choice("alternative", alternative, ALTERNATIVES)
    choice("kind", kind, _KINDS)
    labels = {"by": by, "clusters": clusters, "strata": strata}
    arguments = labels | {"statistic": statistic, "alternative": alternative, "kind": kind}
    arguments |= {"columns": columns, "value": value, "term": term}
    given, data, coefficients = data, in_pandas(data, columns, value, by, term), None
    if formula:
        _require_term(term, by, columns)
        study, model = regression_study(str(statistic), data, value, term, labels, nan_policy)
        bound, arrangements = exchanges.of_residuals(study, model, str(statistic), kind == "paired")
        facts = model_facts(study, model) | {"paired_by_order": False}
        if isinstance(bound, ClusterFlips):
            facts["lopsided"] = lopsided(model, bound.scores)
        coefficients = fitted(model)[:, 0] if len(model.chosen) == 1 else None
    else:
        if term is not None:
            raise InputError('term needs a formula as the statistic, such as "y ~ dose + age".')
        measure = for_own_kind(statistic, given, columns)
        study, (bound, arrangements) = compared(data, measure, kind, arguments, labels, nan_policy)
        facts = study.facts(column_names(*labels.values()))
        facts["paired_by_order"] = kind == "paired" and paired_by_order(study)
        facts["has_units"] = name in _WITH_UNITS
        if kind == "independent":
            facts["independent"] = True
            facts["row_correlation"] = correlation_by_row(data, study.samples)

    built_in = isinstance(bound, BuiltIn)
    usual = _NAMED_RESAMPLES if built_in and not (formula or bound.names) else RESAMPLES
    goal = goal_of(n_resamples, mcse, usual)
    exact_within = goal.cap
    if n_resamples is None and goal.mcse is not None:  # about what a p-value of 0.05 would take
        exact_within = int(max(usual, min(goal.cap, 0.1 / goal.mcse / goal.mcse)))
    tested = tail_of(alternative, isinstance(bound, BuiltIn) and bound.only_grows)
    method = PermutationTest(bound, arrangements, exact_within, tested, goal, facts, coefficients)
    return resampling_job(method, study, goal, arguments, given)


def _require_term(term: Any, by: Any, columns: Any) -> None:
    if term is None:
        raise InputError("term is needed with a formula: name the one that is tested.")
    if by is not None or columns is not None:
        raise InputError("by and columns do not go with a formula, which reads the table itself.")
