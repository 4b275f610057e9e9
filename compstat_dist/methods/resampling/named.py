"""The statistics that are asked for by name."""

from typing import Any

import numpy as np

from compstat_dist.methods.resampling import moments, ranks
from compstat_dist.methods.resampling.compiled_statistic import Named
from compstat_dist.methods.resampling.data import Sample, Samples

NAMED: dict[str, type[Named]] = {
    "mean": moments.Mean,
    "median": ranks.Median,
    "quantile": ranks.Quantile,
    "var": moments.Variance,
    "std": moments.StandardDeviation,
    "t": moments.OneSampleT,
    "corr": moments.Correlation,
    "spearman": ranks.Spearman,
    "ratio_of_means": moments.RatioOfMeans,
    "mean_difference": moments.MeanDifference,
    "ratio_difference": moments.RatioDifference,
    "welch_t": moments.WelchT,
    "rank_sum": ranks.RankSum,
    "auc": ranks.AreaUnderCurve,
    "f": moments.OneWayF,
    "kruskal": ranks.Kruskal,
}
ASSOCIATIONS: dict[str, type[Named]] = {
    "corr": moments.Association,
    "spearman": ranks.RankAssociation,
}


def as_floats(sample: Sample) -> np.ndarray:
    """A sample as the kernels take it: a contiguous vector, or a matrix of several columns."""
    array = np.require(np.asarray(sample), float, ["C", "W"])
    return array.reshape(-1) if array.size == len(array) else array.reshape(len(array), -1)


def value_of(statistic: Named, *samples: Sample) -> Any:
    """A named statistic as a plain function, for data that are no resample."""
    if min(map(len, samples)) < statistic.least_rows:
        return np.nan if statistic.names is None else dict.fromkeys(statistic.names, np.nan)
    values = statistic.of(Samples(list(map(as_floats, samples)))).estimates.tolist()
    return values[0] if statistic.names is None else dict(zip(statistic.names, values, strict=True))
