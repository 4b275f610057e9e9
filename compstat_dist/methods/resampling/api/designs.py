"""How a nonparametric bootstrap draws: its units, their strata, and the scheme."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api.statistics import bind_function, bind_named
from compstat_dist.methods.resampling.api.study import Study, column_names
from compstat_dist.methods.resampling.bootstrap import Bootstrap
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import Data, Sample, Samples
from compstat_dist.methods.resampling.jackknife import Jackknife
from compstat_dist.methods.resampling.named import NAMED, as_floats
from compstat_dist.methods.resampling.ranks import Median
from compstat_dist.methods.resampling.schemes import (
    Blocks,
    OneFewerWithinStrata,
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
from compstat_dist.methods.resampling.survey import Survey
from compstat_dist.methods.resampling.tiles import DRAWN_FROM, TiledDraws
from compstat_dist.methods.resampling.user_statistic import UserStatistic
from compstat_dist.stats.weights import effective_size


class Design:
    """The units of a nonparametric bootstrap, their `strata` if given, and the `scheme`."""

    def __init__(self, study: Study, label: Any, length: float | None, kind: str | None) -> None:
        self._samples, self._names, self._length = study.samples, study.names, length
        sample_of = study.sample_codes()
        mend = "Otherwise give one table, and a function of it as the statistic"
        whole = study.clusters(sample_of, mend)
        self._clusters = []
        if whole is not None:
            spans = spans_of(list(map(len, self._samples)))
            self._clusters = [Clusters(pd.factorize(whole.codes[span])[0]) for span in spans]
        kept = column_names(label) and label in _columns(self._samples[0])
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

    def data(self, samples: list[Sample]) -> Data:
        """Those samples, which have the study's rows, in this design's units."""
        return Samples(samples, self._clusters)

    def bind(self, given: Any, role: str, levels: list[float] | None = None) -> Statistic:
        if callable(given):
            return bind_function(given, Samples(self._samples, self._clusters, self._label), role)
        data = self.data(list(map(as_floats, self._samples)))
        return bind_named(given, data, Bootstrap.finite, self._names, levels)

    def source(self, statistic: Statistic, jackknife: Jackknife, errors: Any) -> Source:
        if errors is None:
            plain = isinstance(self.scheme, WithReplacement)
            if plain and isinstance(statistic, Median) and not (self._clusters or self._names):
                return MiddleValues(statistic)
            tiled = plain and statistic.symmetric and max(self._sizes) >= DRAWN_FROM
            return Resamples(statistic, TiledDraws(self._sizes) if tiled else self.scheme)
        if callable(errors) and statistic.names is not None:
            raise InputError(
                "standard_error: a function cannot serve a formula, or a name with several "
                "outputs. Give the statistic as a function too."
            )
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
        worth = [effective_size(clusters.sizes) for clusters in self._clusters]
        return {
            "unit": "cluster" if self._clusters else "block" if self._length else "row",
            "samples": len(counts),
            "units": int(fewest.sum()),
            "strata": len(fewest),
            "lone": sum(int(np.count_nonzero(own == 1)) for own in counts),
            "effective_clusters": min(worth, default=None),
        }


class SurveyDesign(Design):
    """With weights, the groups of `by` are domains of one design. Other samples have one each."""

    def __init__(self, study: Study, weights_column: Any) -> None:
        self._samples, self._names, self._length = study.samples, study.names, None
        rows, mend = len(study.labels), "Otherwise give one table, with `value` and `by`"
        weighted = study.weights is not None
        apart = np.zeros(rows, int) if weighted and "by" in study.labels else study.sample_codes()
        strata = apart if "strata" not in study.labels else apart * rows + study.codes("strata")
        if (clusters := study.codes("clusters")) is not None:
            # A survey's clusters are often numbered afresh in each stratum.
            labels = study.labels.drop(columns=["strata"] * weighted, errors="ignore")
            replace(study, labels=labels).clusters(apart, mend)
            clusters = pd.factorize(pd.factorize(strata)[0] * rows + clusters)[0]
        self._units = Clusters(np.arange(rows) if clusters is None else clusters)
        self._clusters = [] if clusters is None else [self._units]
        self.strata = self._strata = pd.factorize(self._units.firsts(strata))[0]
        self._sizes, self.scheme = (len(self._strata),), OneFewerWithinStrata(self._strata)
        self._weights = np.ones(rows) if study.weights is None else study.weights
        for title, span in zip(study.parts, spans_of(list(map(len, self._samples))), strict=True):
            if not self._weights[span].any():
                raise InputError(f"weights: those of {title} are all zero.")
        kept = column_names(weights_column) and weights_column in _columns(self._samples[0])
        self._column = weights_column if kept else None

    def data(self, samples: list[Sample]) -> Data:
        return Survey(samples, self._units.codes, self._strata, self._weights, self._column)

    def bind(self, given: Any, role: str, levels: list[float] | None = None) -> Statistic:
        if not callable(given):
            if not NAMED[given].takes_weights:
                usable = ", ".join(name for name, kind in NAMED.items() if kind.takes_weights)
                raise InputError(f"weights: {given!r} has no weighted form. These have: {usable}.")
            return super().bind(given, role, levels)
        if len(self._samples) > 1:
            raise InputError(f"weights: {role} gets them with one sample. Give it one table.")
        keyword = _takes_weights(given)
        if not keyword and self._column is None:
            raise InputError(
                f"weights: {role} has no way to see them. Give it an argument `weights`, or give "
                "it a DataFrame and name the column of weights, which each resample rewrites."
            )
        bind_function(
            partial(given, weights=None) if keyword else given, Samples(self._samples), role
        )
        return UserStatistic(_Weighted(given, keyword), self.data(self._samples), role)

    def source(self, statistic: Statistic, jackknife: Jackknife, errors: Any) -> Source:
        if errors is not None and not callable(errors):
            raise InputError("standard_error: the jackknife does not serve a survey's resamples.")
        return super().source(statistic, jackknife, errors)

    def facts(self) -> dict[str, Any]:
        spans = spans_of(list(map(len, self._samples)))
        masses = (np.bincount(self._units.codes[span], self._weights[span]) for span in spans)
        worth = min(map(effective_size, masses))
        return super().facts() | {"scheme": "survey", "effective_clusters": worth}


def _columns(sample: Sample) -> Any:
    return getattr(sample, "columns", ())


def _takes_weights(function: Callable[..., Any]) -> bool:
    with suppress(TypeError, ValueError):
        return "weights" in inspect.signature(function).parameters
    return False


class _Weighted:
    def __init__(self, function: Callable[..., Any], keyword: bool) -> None:
        self.func, self._keyword = function, keyword

    def __call__(self, sample: Sample, weights: np.ndarray) -> Any:
        return self.func(sample, weights=weights) if self._keyword else self.func(sample)
