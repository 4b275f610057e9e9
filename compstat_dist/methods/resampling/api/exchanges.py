"""What a permutation test exchanges: a study's statistic, bound to it, and its arrangements."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api.statistics import (
    bind_function,
    bind_named,
    require_defined,
)
from compstat_dist.methods.resampling.api.study import Study
from compstat_dist.methods.resampling.arrangements import Arrangements, Reassignments
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.compiled_statistic import BuiltIn
from compstat_dist.methods.resampling.data import PooledSamples, Rematched, Sample
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.methods.resampling.named import ASSOCIATIONS, as_floats
from compstat_dist.methods.resampling.sign_flips import SignFlips
from compstat_dist.methods.resampling.statistic import Statistic
from compstat_dist.methods.resampling.term_tests import ClusterFlips, FreedmanLane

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
        bound = bind_named(statistic, PooledSamples(pool, sizes, clusters), False, study.names)
    return bound, Arrangements(groups, strata, sizes)


def of_signs(study: Study) -> Exchange:
    """The t of one sample, or of the differences within pairs, whose signs are flipped."""
    first, *second = (as_floats(sample).reshape(len(sample), -1) for sample in study.samples)
    clusters, _ = _units(study, study.sample_codes())
    if clusters is not None:
        clusters = Clusters(pd.factorize(clusters.codes[: len(first)])[0])
    values, ones = first - second[0] if second else first, np.ones((len(first), 1))
    bound = SignFlips(Regression(ones, values.T, [""], study.names or [""], [0]), clusters)
    return require_defined("t", bound, finite=False), _flips(*bound.data.sizes)


def of_residuals(study: Study, model: Regression, formula: str, flips: bool) -> Exchange:
    """Those of the model without its chosen columns. Clusters change sign, and do not move."""
    clusters, strata = study.clusters(), study.codes("strata")
    if strata is not None and (flips or clusters is not None):
        raise InputError("strata: the residuals' signs are flipped here, and none moves. Drop it.")
    bound: BuiltIn
    if clusters is not None:
        if len(model.chosen) > 1 or len(clusters.sizes) < 2:
            raise InputError(
                "With clusters, there must be two or more, and term must be one column, such as "
                f"{model.columns[model.chosen[0]]!r}."
            )
        bound, arrangements = ClusterFlips(model, clusters), _flips(len(clusters.sizes))
    elif flips:
        bound, arrangements = FreedmanLane(model, True), _flips(len(model.design))
    else:  # rows with the same covariates may as well keep their order
        groups = np.unique(model.design, axis=0, return_inverse=True)[1]
        _require_movable(model, strata)
        order = np.argsort(groups, kind="stable")
        model = model._replace(design=model.design[order], responses=model.responses[:, order])
        bound, strata = FreedmanLane(model, False), None if strata is None else strata[order]
        arrangements = Arrangements(groups[order], strata, [len(order)])
    return require_defined(formula, bound, finite=False), arrangements


def _require_movable(model: Regression, strata: np.ndarray | None) -> None:
    """No order changes the residuals' sum in a stratum, so a term must not rest on those sums."""
    tested, others = model.design[:, model.chosen], np.delete(model.design, model.chosen, axis=1)
    axes, ones = np.linalg.qr(others)[0], np.ones(len(others))
    if abs(ones - axes @ (axes.T @ ones)).max() > 1e-6:
        raise InputError(
            "term: without it the model has no intercept, and no order of the residuals changes "
            'their mean. Keep the intercept, or flip their signs with kind="paired".'
        )
    if strata is not None and all(Clusters(strata).straddling(one) is None for one in tested.T):
        raise InputError(
            "term is constant within each stratum, so no order there shows its effect. If it was "
            "assigned to whole groups, give those as `clusters`."
        )


def _flips(units: int) -> Arrangements:
    return Arrangements(np.repeat([0, 1], units), np.tile(np.arange(units), 2), [units])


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
        bound = require_defined(statistic, ASSOCIATIONS[statistic](data, study.names), False)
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
