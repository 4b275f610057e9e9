"""A formula as the statistic: its study, and the arrays of its linear model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from compstat_dist.errors import InputError
from compstat_dist.methods.resampling.api.samples import checked_sample
from compstat_dist.methods.resampling.api.statistics import as_matrix
from compstat_dist.methods.resampling.api.study import Study, column_names, gather
from compstat_dist.methods.resampling.least_squares import Regression
from compstat_dist.methods.resampling.linear_model import LinearModel
from compstat_dist.methods.resampling.wild import ClusterScores

_COLLINEAR = 1e-11  # the share of a column's length that the ones before it leave
_LOPSIDED = 2.5  # an effective number of clusters (Carter, Schnepel and Steigerwald, 2017)


def regression_study(
    text: str, data: Any, value: Any, term: Any, labels: Mapping[str, Any], nan_policy: str
) -> tuple[Study, Regression]:
    """`term` picks the chosen columns; None picks all."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"A formula reads a DataFrame's columns, not a {type(data).__name__}.")
    linear = LinearModel(text, data.columns.tolist(), value, column_names(*labels.values()))
    columns = linear.variables + (linear.listed or [])
    study = gather(
        data, numeric=False, columns=columns, nan_policy=nan_policy, labels=labels, argument="value"
    )
    (table,) = study.samples
    if linear.listed is not None:
        checked_sample(table[linear.listed], "data", True, ())
    covariates = table[linear.variables]
    for name, column in covariates.select_dtypes("category").items():
        covariates[name] = column.cat.remove_unused_categories()
    design = linear.design(covariates)
    model = linear.arrays(table, design, term)
    _require_identified(model, study.weights)
    responses = as_matrix(table[linear.listed]) if linear.listed else model.responses.T
    parts = {"responses": responses, "design": model.design}
    return replace(study, parts=parts, names=model.columns + model.response_names), model


def _require_identified(model: Regression, weights: np.ndarray | None) -> None:
    design = model.design if weights is None else model.design[weights > 0]
    if len(design) <= len(model.columns):
        raise InputError(
            f"formula: {len(model.columns):,} coefficients need more rows than {len(design):,}."
        )
    with np.errstate(invalid="ignore"):
        scaled = np.nan_to_num(design / abs(design).max(axis=0))
    left = abs(np.diagonal(np.linalg.qr(scaled, "r")))
    for column in np.flatnonzero(left <= _COLLINEAR * np.linalg.norm(scaled, axis=0))[:1]:
        raise InputError(
            f"formula: {model.columns[column]!r} is collinear with the terms before it, so it has "
            "no coefficient of its own. Drop it, or one of those."
        )


def model_facts(study: Study, model: Regression) -> dict[str, Any]:
    """What a run reports of its data. Ties are judged by the responses alone."""
    facts = replace(study, parts={"data": study.parts["responses"]}).facts()
    return facts | {"slopes": len(model.columns) - 1}


def lopsided(model: Regression, scores: ClusterScores) -> list[str]:
    """The chosen columns whose coefficients rest on very few clusters."""
    effective = 1 / np.square(scores.leverage).sum(axis=1)
    return [model.columns[model.chosen[j]] for j in np.flatnonzero(effective < _LOPSIDED)]
