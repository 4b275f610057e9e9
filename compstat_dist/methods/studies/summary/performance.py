"""`performance`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from compstat_dist.arguments import checked_level, is_number
from compstat_dist.errors import InputError, suggestion, warn
from compstat_dist.methods.studies.labels import statistic_tested_by
from compstat_dist.methods.studies.outcomes import NUMBERS
from compstat_dist.methods.studies.stored import StoredStudy
from compstat_dist.methods.studies.summary.angles import turned_towards, with_periods
from compstat_dist.methods.studies.summary.for_each import table_index
from compstat_dist.methods.studies.summary.measures import FIELDS, measures
from compstat_dist.methods.studies.summary.quantities import pages_of_items, quantities_of
from compstat_dist.methods.studies.summary.selection import study_of
from compstat_dist.results.run import as_run, snapshot_of
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_SYNONYMS = {"sd": "se", "standard_error": "se", "p_value": "pvalue"}
_FIELD = f"(?P<field>{'|'.join([*FIELDS, *_SYNONYMS])})"
_SPELLINGS = [
    re.compile(form.replace("FIELD", _FIELD).replace("METHOD", "(?P<method>.+)"), re.DOTALL)
    for form in (r"FIELD", r"FIELD\[METHOD\]", r"METHOD\[FIELD\]", "METHOD_FIELD", "FIELD_METHOD")
]


def performance(run: Any, truth: Any, *, level: float = 0.95, null: float = 0.0) -> pd.DataFrame:
    """How well each method did in each scenario of a simulation study (Morris and others, 2019).

    `run` is of `for_each` with `replicates`, or its store. Its function returned a `Run`; or an
    `estimate` with any of `se`, `lower`, `upper` and `pvalue`; or a dict of either, by method.
    Outputs without such names are each an estimate. `truth` is a number, the name of a column of
    the items, or a dict of either by method or parameter.

    The DataFrame has a row for each item and method: the item's settings, `truth`, the `replicates`
    that gave an estimate, `bias`, `empirical_se`, `model_se`, `rmse`, `coverage` and `power`.
    Each measure has its Monte Carlo error beside it, as `mcse_bias`.

    Without `lower` and `upper`, the interval is the normal one of that `level`. Power is the share
    of p-values of at most 1 - `level`; or without them, of intervals that exclude `null`.

    >>> import compstat_dist as cs
    >>> def study(scenario, rng):
    ...     sample = rng.normal(scenario["mu"], size=25)
    ...     return {"estimate": sample.mean(), "se": 0.2}
    >>> run = cs.for_each(study, pd.DataFrame({"mu": [0, 0.56]}), replicates=4000, seed=1)
    >>> bool(np.allclose(performance(run, "mu")["power"], [0.05, 0.8], atol=0.025))
    True
    """
    snapshot, level = snapshot_of(as_run("run", run, study=True)), checked_level(level)
    if not is_number(null):
        raise InputError(f"null must be a number, not {null!r}.")
    with snapshot.reading():
        study = _checked_study(snapshot)
        pieces = []
        for cells in pages_of_items(study, study.answered):
            fits = _fits(quantities_of(snapshot, study, cells, level), study)
            fits = _with_truth(with_periods(study, fits), truth, study)
            fits = _completed(turned_towards(fits, null), level, null)
            pieces.append(measures(turned_towards(fits, fits["truth"]), 1 - level))
        table = pd.concat(pieces).reset_index()
        _warn_of_gaps(study, table)
        items = table.pop("item").to_numpy()
        index = table_index(study, items, table.pop("method"))
        settings = pd.DataFrame([study.entries[item].fields() for item in items], table.index)
    return settings.drop(columns=table.columns, errors="ignore").join(table).set_axis(index)


def _checked_study(snapshot: Snapshot) -> StoredStudy:
    study = study_of(snapshot)
    if not study.grid.replicates:
        raise InputError(
            "run: performance is judged over replicates, and this run has none. Make the "
            "scenarios the items, as in for_each(function, scenarios, replicates=1000)."
        )
    if not len(study.answered):
        raise InputError("run: it has no results yet.")
    return study


def _fits(rows: pd.DataFrame, study: StoredStudy) -> pd.DataFrame:
    """A row for each cell and method, with the `FIELDS`."""
    labels = rows["quantity"].unique().tolist()
    if study.kind == NUMBERS:
        named = _fields_of_outputs([x for x in labels if x.partition("[")[0] not in study.flags])
    else:  # a test's p-value is a row of its own
        tests = {x: statistic for x in labels if (statistic := statistic_tested_by(x))}
        named = {x: (tests[x], "pvalue") if x in tests else (x, "estimate") for x in labels}
    if not named:
        raise InputError("run: its outputs are all true or false. Their shares are in summary().")
    rows = rows[rows["quantity"].isin(list(named))]
    methods, fields = ({x: pair[side] for x, pair in named.items()} for side in (0, 1))
    rows = rows.assign(method=rows["quantity"].map(methods), field=rows["quantity"].map(fields))
    fits = rows[["cell", "method"]].drop_duplicates().set_index(["cell", "method"])
    for field, own in rows.set_index(["cell", "method"]).groupby("field"):
        fits[field] = own["estimate"]
        if field == "estimate" and study.kind != NUMBERS:
            fits["se"], fits["lower"], fits["upper"] = own["sd"], own["lower"], own["upper"]
    fits = fits.reindex(columns=list(FIELDS)).reset_index()
    return fits.assign(item=fits["cell"] // study.grid.width)


def _fields_of_outputs(labels: list[str]) -> dict[str, tuple[str, str]]:
    """The method and the field of each output that has them.

    >>> _fields_of_outputs(["t", "t_se", "lower[z]", "seconds"])
    {'t': ('t', 'estimate'), 't_se': ('t', 'se'), 'lower[z]': ('z', 'lower')}
    """
    named = {}
    for label in labels:
        if match := next(filter(None, (form.fullmatch(label) for form in _SPELLINGS)), None):
            field = _SYNONYMS.get(match["field"], match["field"])
            named[label] = match.groupdict().get("method", "estimate"), field
    methods = {method for method, _ in named.values()} or labels
    named = {x: named.get(x, (x, "estimate")) for x in labels if x in named or x in methods}
    owners: dict[tuple[str, str], str] = {}
    for label, pair in named.items():
        if (other := owners.setdefault(pair, label)) != label:
            raise InputError(f"run: both {other!r} and {label!r} could be the {pair[1]}.")
    if all(field == "se" for _, field in named.values()):  # an sd is an estimate like any other
        return {label: (label, "estimate") for label in labels}
    return named


def _with_truth(fits: pd.DataFrame, truth: Any, study: StoredStudy) -> pd.DataFrame:
    """Without the methods that a dict of truths leaves out."""
    methods, values = fits["method"].unique().tolist(), pd.Series(np.nan, fits.index)
    for key, given in truth.items() if isinstance(truth, Mapping) else [(None, truth)]:
        own = [one for one in methods if key is None or _is_of(one, str(key))]
        if not own:
            raise InputError(f"truth: the run estimates no {key!r}. {suggestion(key, methods)}")
        chosen = fits["method"].isin(own)
        items = fits["item"][chosen]
        values[chosen] = items.map({item: _truth(given, study, item) for item in items.unique()})
    if values.isna().all():
        raise InputError("truth is empty.")
    return fits.assign(truth=values)[values.notna()]


def _is_of(method: str, key: str) -> bool:
    return method == key or method.startswith(f"{key}[") or method.endswith(f"[{key}]")


def _truth(given: Any, study: StoredStudy, item: int) -> float:
    value, entry = given, study.entries[item]
    if isinstance(given, str):
        known = {study.grid.dimension: entry.label, **entry.fields()}
        if given not in known:
            raise InputError(
                f"truth: the items have no column {given!r}. {suggestion(given, known)}"
            )
        value = known[given]
    if not (is_number(value) and math.isfinite(value)):
        where = f" for {study.grid.dimension} {entry.label!r}" * isinstance(given, str)
        raise InputError(
            "truth must be a number, the name of a column of numbers, or a dict of them, but it "
            f"is {repr(value)[:80]}{where}."
        )
    return float(value)


def _completed(fits: pd.DataFrame, level: float, null: float) -> pd.DataFrame:
    """With a normal interval for a method that gives none, and a test for one that has none."""
    given = fits[["lower", "upper", "pvalue"]].notna().groupby(fits["method"]).transform("any")
    margin, bare = ndtri((1 + level) / 2) * fits["se"], ~(given["lower"] | given["upper"])
    for end, sign in (("lower", -1), ("upper", 1)):
        fits[end] = fits[end].where(given[end], sign * np.inf)  # a one-sided interval
        fits[end] = fits[end].mask(bare, fits["estimate"] + sign * margin)
    holds = ((fits["lower"] <= null) & (null <= fits["upper"])).astype(float)
    holds = holds.where(fits["lower"].notna() & fits["upper"].notna())
    return fits.assign(pvalue=fits["pvalue"].where(given["pvalue"], holds))


def _warn_of_gaps(study: StoredStudy, table: pd.DataFrame) -> None:
    short = table[table["replicates"] < study.grid.width][["item", "method", "replicates"]]
    counts = [f"{n:,} for {m} in {study.labels[i]!r}" for i, m, n in short.itertuples(False)]
    absent = np.setdiff1d(np.arange(study.grid.items), table["item"])
    if counts := counts + [f"0 in {study.labels[item]!r}" for item in absent]:
        warn(
            f"Not all {study.grid.width:,} replicates gave a result: {listed(counts)}. The "
            "measures rest on those that did, which flatters a method that fails on hard data."
        )
