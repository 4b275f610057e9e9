"""What a permutation test exchanges: a study's statistic, bound to it, and its arrangements."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api.statistics import bind_function, bind_named
from compstat_dist.methods.resampling.api.study import Study
from compstat_dist.methods.resampling.arrangements import Arrangements, Reassignments
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.data import PooledSamples, Rematched, Sample
from compstat_dist.methods.resampling.named import Association, as_floats
from compstat_dist.methods.resampling.statistic import Statistic

Exchange = tuple[Statistic, Arrangements]
_WITHIN = "To permute within them instead, give them as `strata`"


def between_samples(study: Study, statistic: Any) -> Exchange:
    """Units move between the samples. A lone paired sample trades with its negative."""
    samples, groups = study.samples, study.sample_codes()
    clusters, strata = _units(study, groups)
    if len(samples) == 1:
        try:
            samples = [samples[0], -1.0 * samples[0]]
        except TypeError:
            raise InputError("data must be numbers, for their signs to be flipped.") from None
        groups, strata = np.repeat([0, 1], len(groups)), np.tile(np.asarray(strata), 2)
        if clusters is not None:
            clusters = Clusters(np.append(clusters.codes, clusters.codes + len(clusters.sizes)))
    if clusters is not None:
        groups = clusters.firsts(groups)
    sizes = np.bincount(groups)[: len(study.samples)].tolist()
    bound: Statistic
    if callable(statistic):
        bound = bind_function(statistic, PooledSamples(_pool(samples), sizes, clusters))
    else:
        pool = np.concatenate(list(map(as_floats, samples)))
        bound = bind_named(statistic, PooledSamples(pool, sizes, clusters), finite=False)
    return bound, Arrangements(groups, strata, sizes)


def of_a_column(study: Study, statistic: Any, by: Hashable) -> Exchange:
    """The column `by` of the one table moves against its others."""
    groups = np.asarray(study.codes("by"))
    clusters, strata = _units(study, groups)
    clusters = clusters or Clusters(np.arange(len(groups)))
    bound = bind_function(statistic, Rematched(study.samples, by))
    return bound, Reassignments(clusters.firsts(groups), strata, clusters)


def of_the_last_sample(study: Study, statistic: Any) -> Exchange:
    """The last sample's rows move against those of the others."""
    last = study.samples[-1]
    own = Study({}, study.labels.iloc[-len(last) :], 0)
    clusters, strata = own.clusters() or Clusters(np.arange(len(last))), own.codes("strata")
    strata = None if strata is None else clusters.firsts(strata)
    table = pd.DataFrame(np.asarray(last).reshape(len(last), -1))
    values = table.groupby(list(table), sort=False).ngroup().to_numpy()
    groups = clusters.firsts(values)
    if clusters.straddling(values) is not None:
        groups = np.arange(len(clusters.sizes))
        if (
            Clusters(0 * groups if strata is None else strata).straddling(clusters.sizes)
            is not None
        ):
            raise InputError(
                "clusters: the last sample varies within clusters of different sizes, so they "
                f"cannot change places. Put last the one that is constant in each. {_WITHIN}."
            )
    bound: Statistic
    if callable(statistic):
        bound = bind_function(statistic, Rematched(study.samples))
    else:
        data = Rematched(list(map(as_floats, study.samples)))
        bound = bind_named(statistic, data, finite=False, kind=Association)
    return bound, Reassignments(groups, strata, clusters)


def _units(study: Study, groups: np.ndarray) -> tuple[Clusters | None, np.ndarray | None]:
    """The clusters that move as one, if any, and each unit's stratum.

    A pair is a stratum; or else a cluster of pairs is, with a unit for each group.
    """
    if "pairs" not in study.labels:
        clusters, strata = study.clusters(groups, _WITHIN), study.codes("strata")
    elif (strata := study.codes("clusters")) is None:
        return None, study.codes("pairs")
    else:
        pairs = Clusters(np.asarray(study.codes("pairs")))
        if (row := pairs.straddling(strata)) is not None:
            label = str(study.labels["clusters"].iloc[row])
            raise InputError(f"clusters: a row of {label!r} is paired with one of another cluster.")
        clusters = Clusters(pd.factorize(groups * len(groups) + strata)[0])
    return clusters, strata if clusters is None or strata is None else clusters.firsts(strata)


def _pool(samples: Sequence[Sample]) -> Sample:
    """The samples end to end. They must be alike, since any row may go to any of them."""
    first = samples[0]
    for j, sample in enumerate(samples):
        if isinstance(first, pd.DataFrame) and isinstance(sample, pd.DataFrame):
            alike = set(first.columns) == set(sample.columns)
        else:
            frames = isinstance(first, pd.DataFrame) or isinstance(sample, pd.DataFrame)
            alike = not frames and first.shape[1:] == sample.shape[1:]
        if not alike:
            raise InputError(
                f"data[{j}] is {_kind(sample)}, but data[0] is {_kind(first)}. Rows move between "
                "the samples, so give them the same columns."
            )
    if any(isinstance(sample, np.ndarray) for sample in samples):
        return np.concatenate(samples)
    return pd.concat(samples, ignore_index=True)


def _kind(sample: Sample) -> str:
    if isinstance(sample, pd.DataFrame):
        return f"a DataFrame with columns {list(sample.columns)[:10]}"
    return f"an array of shape {sample.shape}"
