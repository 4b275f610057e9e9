"""Writing INLA's groups to the store."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import logsumexp, ndtr

from compstat_dist.inference.groups import append_draws
from compstat_dist.inference.method import Tables
from compstat_dist.methods.inla import marginals
from compstat_dist.methods.inla.checks import RowChecks
from compstat_dist.methods.inla.matern import MaternField
from compstat_dist.methods.inla.model import Effect, LatentModel
from compstat_dist.methods.inla.refits import Refits, leave_one_out

Labels = dict[str, np.ndarray]  # the coordinates of an array's dimensions, by name
Arrays = Iterator[tuple[str, np.ndarray, Labels]]  # names, values, and the last dimensions


def array_name(name: str) -> str:
    """Without the signs that some file system forbids.

    >>> array_name("sd_school:class")
    'sd_school_class'
    """
    return re.sub(r"[^\w .-]", "_", name)


def store_data(model: LatentModel, inputs: Mapping[str, np.ndarray], tables: Tables) -> None:
    data = model.likelihood.data
    observed = {"response": np.where(data.size > 0, data.y, np.nan)}
    if model.likelihood.family.censored:
        observed["event"] = np.where(data.size > 0, data.event, np.nan)
    tables.put("observed_data", observed, ["row"])
    for name, values in inputs.items():
        tables.put("constant_data", {name: values}, [name if "categories" in name else "row"])


def store_marginals(
    model: LatentModel, found: Sequence[marginals.Marginal], sampled: bool, tables: Tables
) -> None:
    if not found:
        return
    names = [*model.coefficients.terms, *(one.name for one in model.free)]
    columns = {key: np.array([one[key] for one in found]) for key in found[0]}
    errors = columns.pop("error") * sampled
    curves = {key: columns.pop(key) for key in ("x", "density")}
    tables.put("marginals", {"quantity": names, **columns, "mcse": errors}, ["quantity"])
    tables.put("marginals", {"probability": ndtr(marginals.SCORES)}, ["probability"])
    tables.put("marginals", curves, ["quantity", "probability"])


def store_fields(model: LatentModel, moments: Mapping[str, np.ndarray], tables: Tables) -> None:
    rows = {key: moments[key][len(model.start) :] for key in ("mean", "sd")}
    tables.put("predictor", rows, ["row"])
    parts = {key: model.nodes(values) for key, values in moments.items()}
    for effect in model.effects:
        name, field, labels = effect.name, effect.field, _labels_of(effect)
        group = "fields" if isinstance(field, MaternField) else "effects"
        _label(tables, group, labels)
        tables.put(group, {f"{name}_{key}": one[name] for key, one in parts.items()}, list(labels))
        if isinstance(field, MaternField):
            tables.put(group, {f"{name}_nodes": field.nodes}, [*labels, "axis"])
            corners = {f"{name}_triangles": field.triangles}
            tables.put(group, corners, [f"{name}_triangle", "corner"])


def store_design(
    model: LatentModel, u: np.ndarray, log_weights: np.ndarray, tables: Tables
) -> None:
    for name, values, labels in _hyperparameters(model, model.values(model.reported(u))):
        _label(tables, "design", labels)
        tables.put("design", {name: values}, ["point", *labels])
    tables.put("design", {"log_weight": log_weights - logsumexp(log_weights)}, ["point"])


def store_checks(model: LatentModel, total: RowChecks, refits: Refits, tables: Tables) -> None:
    """The PIT of a count, or of a censored time, is an interval."""
    data, observed, family = (
        model.likelihood.data,
        model.likelihood.observed,
        model.likelihood.family,
    )
    log_cpo, unreliable = leave_one_out(total, refits, family.concave)
    pit, p_waic = total.pit.clip(0, 1), (total.moments[1] - total.moments[0] ** 2).clip(0)
    found = {
        "log_cpo": log_cpo,
        "p_loo": total.log_density - log_cpo,
        "unreliable": unreliable,
        "elpd_waic": total.log_density - p_waic,
        "p_waic": p_waic,
        "pit_lower": (pit - np.exp(total.log_cpo)).clip(0) if family.discrete else pit,
        "pit_upper": np.where(data.event[observed], pit, 1),
    }
    by_row = np.full((len(found), len(data.y)), np.nan)
    by_row[:, observed] = list(found.values())
    tables.put("pointwise", dict(zip(found, by_row, strict=True)), ["row"])
    terms = {
        "elpd_loo": found["log_cpo"],
        **{k: found[k] for k in ("p_loo", "elpd_waic", "p_waic")},
    }
    table = np.array([*terms.values(), -2 * found["elpd_waic"]])
    errors = table.std(axis=1) * len(observed) / np.sqrt(len(observed) - 1 or np.nan)
    totals = {"criterion": [*terms, "waic"], "estimate": table.sum(axis=1), "se": errors}
    tables.put("criteria", totals, ["criterion"])


def store_draws(model: LatentModel, x: np.ndarray, hyper: np.ndarray, tables: Tables) -> None:
    """`hyper` has a column for each hyperparameter that is free."""
    values = {one.name: np.full(len(x), one.known or 0.0) for one in model.hyperparameters}
    values |= {one.name: column for one, column in zip(model.free, hyper.T, strict=True)}
    arrays, nodes = list(_hyperparameters(model, values)), model.nodes(x)
    if terms := model.coefficients.terms:
        arrays.append(("coefficient", x[:, : len(terms)], {"term": np.array(terms)}))
    arrays += [(effect.name, nodes[effect.name], _labels_of(effect)) for effect in model.effects]
    for name, draws, labels in arrays:
        _label(tables, "posterior", labels)
        append_draws(tables, "posterior", {name: draws[None]}, list(labels))


def _labels_of(effect: Effect) -> Labels:
    terms = {f"{effect.name}_term": np.array(effect.terms)} if effect.terms else {}
    return {f"{effect.name}_level": effect.levels} | terms


def _label(tables: Tables, group: str, labels: Labels) -> None:
    for dimension, keys in labels.items():
        if f"{group}/{dimension}" not in tables:
            tables.put(group, {dimension: keys}, [dimension])


def _hyperparameters(model: LatentModel, values: Mapping[str, np.ndarray]) -> Arrays:
    """Those of an effect with terms make two arrays, known or not. The free others are scalars."""
    grouped = set()
    for effect in (one for one in model.effects if one.terms):
        names, count = [one.name for one in effect.hyperparameters], len(effect.terms)
        grouped.update(names)
        sds = np.column_stack([values[name] for name in names[:count]])
        yield f"sd_{effect.name}", sds, {f"{effect.name}_term": np.array(effect.terms)}
        if rest := names[count:]:
            pairs = np.array([name.partition("[")[2][:-1] for name in rest])
            correlations = np.column_stack([values[name] for name in rest])
            yield f"corr_{effect.name}", correlations, {f"{effect.name}_pair": pairs}
    for one in model.free:
        if one.name not in grouped:
            yield array_name(one.name), values[one.name], {}
