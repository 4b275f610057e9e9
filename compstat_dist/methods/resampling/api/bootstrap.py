"""`bootstrap`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from compstat_dist.arguments import LIMITS, choice, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.resampling.api.jobs import goal_of, resampling_job
from compstat_dist.methods.resampling.api.samples import correlation_by_row
from compstat_dist.methods.resampling.api.statistics import (
    bind_function,
    bind_named,
    bind_simulator,
    name_of,
    study_for,
)
from compstat_dist.methods.resampling.api.study import Study, column_names
from compstat_dist.methods.resampling.bootstrap import Bootstrap
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import Samples
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.named import Median, as_floats
from compstat_dist.methods.resampling.schemes import (
    BLOCK_KINDS,
    Blocks,
    Scheme,
    WithinStrata,
    WithReplacement,
    spans_of,
)
from compstat_dist.methods.resampling.sources import (
    MiddleValues,
    Resamples,
    Source,
    StudentizedResamples,
)
from compstat_dist.methods.resampling.statistic import Statistic
from compstat_dist.methods.resampling.tiles import DRAWN_FROM, TiledDraws


@public_method
def bootstrap(
    data: Any,
    statistic: Callable[..., Any] | str,
    *,
    n_resamples: int | None = None,
    columns: Sequence[Hashable] | Hashable | None = None,
    value: Hashable | None = None,
    by: Hashable | None = None,
    clusters: Any = None,
    strata: Any = None,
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
    Missing values are an error, unless `nan_policy="omit"` drops and counts their rows.

    `statistic` is `"mean"`, `"median"`, `"var"` or `"std"` (one column; ddof 1), `"corr"` or
    `"ratio_of_means"` (two columns), `"mean_difference"` or `"welch_t"` (two samples), or a
    function with an argument for each sample. That gets copies of the same kind as the data, and
    returns a number, an array, or a Series or dict that names the outputs. If it takes `axis` and
    the samples are one-dimensional, it gets batches of resamples as arrays, as in SciPy.

    Rows are drawn within `strata` and in whole `clusters`, each a column's name or an array; or in
    runs of `block_length`, whose `block_kind` is `"circular"` (default), `"moving"` or
    `"stationary"`. Or `simulator(data, rng)` makes each data set: the parametric bootstrap.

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
    name, goal = name_of(statistic), goal_of(n_resamples, mcse)
    labels = {"by": by, "clusters": clusters, "strata": strata}
    _require_one_design(clusters, strata, block_length, simulator)
    _require_usable_errors(standard_error, name, simulator)
    block_length, block_kind = _checked_blocks(block_length, block_kind)
    if by is not None and value is None:
        raise InputError("by needs `value` too. To draw within groups of a table, use `strata`.")
    study = study_for(name, data, value, columns=columns, nan_policy=nan_policy, labels=labels)
    facts = study.facts(column_names(clusters, strata))

    if simulator is not None:
        several = isinstance(data, tuple) or by is not None
        source: Source = bind_simulator(simulator, several, study, statistic, standard_error, True)
        method = Bootstrap(source, None, goal, facts)
    else:
        design = _Design(study, clusters, block_length, block_kind)
        bound = design.bind(statistic, "statistic")
        jackknife = Jackknife(bound, design.strata, round(block_length or 1))
        source = design.source(bound, jackknife, standard_error)
        facts |= {"independent": True, "row_correlation": correlation_by_row(data, study.samples)}
        method = Bootstrap(source, jackknife, goal, facts | design.facts())
    arguments = labels | {
        "statistic": statistic,
        "columns": columns,
        "value": value,
        "block_length": block_length,
        "block_kind": block_kind,
        "simulator": simulator,
        "standard_error": standard_error,
    }
    return resampling_job(method, study, goal, arguments)


def _require_one_design(clusters: Any, strata: Any, block_length: Any, simulator: Any) -> None:
    given = {"clusters" if strata is None else "strata": clusters if strata is None else strata}
    given |= {"block_length": block_length, "simulator": simulator}
    if len(chosen := [name for name, one in given.items() if one is not None]) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} are different ways to resample. Choose one.")


def _require_usable_errors(standard_error: Any, name: str | None, simulator: Any) -> None:
    if standard_error is None or callable(standard_error):
        return
    choice("standard_error", standard_error, ("jackknife",))
    if name == "median" or simulator is not None:
        case = "a median" if simulator is None else "simulated data"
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


class _Design:
    """The units of a nonparametric bootstrap, their `strata` if given, and the `scheme`."""

    def __init__(self, study: Study, label: Any, length: float | None, kind: str | None) -> None:
        self._samples, self._length = study.samples, length
        sample_of = study.sample_codes()
        mend = "Otherwise give one table, and a function of it as the statistic"
        whole = study.clusters(sample_of, mend)
        self._clusters = []
        if whole is not None:
            spans = spans_of(list(map(len, self._samples)))
            self._clusters = [Clusters(pd.factorize(whole.codes[span])[0]) for span in spans]
        kept = column_names(label) and label in getattr(self._samples[0], "columns", ())
        self._label = label if kept else None
        self._sizes = sizes = Samples(self._samples, self._clusters).sizes
        self.strata = study.codes("strata")
        self.scheme: Scheme = WithReplacement(sizes)
        if self.strata is not None:
            self.strata = pd.factorize(sample_of * len(sample_of) + self.strata)[0]
            self.strata = self.strata if whole is None else whole.firsts(self.strata)
            self.scheme = WithinStrata(sizes, self.strata)
        elif length is not None and kind is not None:
            if length > min(sizes) / 2:
                raise InputError(
                    f"block_length={length:g} is more than half of the {min(sizes):,} rows, which "
                    "leaves little to resample. Lower it."
                )
            self.scheme = Blocks(sizes, length, kind)

    def bind(self, given: Any, role: str) -> Statistic:
        if callable(given):
            return bind_function(given, Samples(self._samples, self._clusters, self._label), role)
        floats = list(map(as_floats, self._samples))
        return bind_named(given, Samples(floats, self._clusters), Bootstrap.finite)

    def source(self, statistic: Statistic, jackknife: Jackknife, errors: Any) -> Source:
        if errors is None:
            plain = isinstance(self.scheme, WithReplacement)
            if plain and isinstance(statistic, Median) and not self._clusters:
                return MiddleValues(statistic)
            tiled = plain and statistic.symmetric and max(self._sizes) >= DRAWN_FROM
            return Resamples(statistic, TiledDraws(self._sizes) if tiled else self.scheme)
        if callable(errors):
            return StudentizedResamples(statistic, self.scheme, self.bind(errors, "standard_error"))
        if not jackknife.deletions.total:
            raise InputError("standard_error: the jackknife needs two units in some stratum.")
        return StudentizedResamples(statistic, self.scheme, jackknife)

    def facts(self) -> dict[str, Any]:
        """`units` and `strata` are of the sample that has the fewest units to a stratum."""
        counts = [np.array([size // round(self._length or 1)]) for size in self._sizes]
        if (strata := self.strata) is not None:
            counts = [np.unique(strata[s], return_counts=True)[1] for s in spans_of(self._sizes)]
        fewest = min(counts, key=lambda own: own.mean())
        # Kish's effective number, (Σn)² / Σn².
        worth = [(c.sizes.sum() / np.linalg.norm(c.sizes)) ** 2 for c in self._clusters]
        return {
            "unit": "cluster" if self._clusters else "block" if self._length else "row",
            "samples": len(counts),
            "units": int(fewest.sum()),
            "strata": len(fewest),
            "lone": sum(int(np.count_nonzero(own == 1)) for own in counts),
            "effective_clusters": float(min(worth)) if worth else None,
        }
