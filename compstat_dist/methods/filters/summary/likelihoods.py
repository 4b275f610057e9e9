"""The summary row and the warnings that the filters share."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.results.series import label_at
from compstat_dist.results.table import Row, describe_estimate
from compstat_dist.store.reader import Snapshot

STATISTIC = "replicates/statistic"
_WINDOW = 100  # observed values, over which the forecasts are judged
_TOO_FAR = 2.5  # times the squared error that the filter expects


def exact_summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    """The summary of a filter that draws nothing. It is empty until all the data are filtered."""
    if snapshot.length("filtered/time") < snapshot.length("observed_data/time"):
        return {"log_likelihood": {}}
    total = math.fsum(snapshot.read("filtered/log_likelihood"))
    row = dict.fromkeys(("estimate", "lower", "upper"), total)
    return {"log_likelihood": row | {"sd": 0.0, "mcse": 0.0}}


def replicated_row(logs: np.ndarray, estimate: float, error: float, level: float) -> Row:
    """A summary row with Student's interval, and the sd of one replicate's log-likelihood."""
    row, finite = describe_estimate(estimate, error, level, len(logs) - 1), logs[logs > -np.inf]
    return row | {"replicate_sd": finite.std(ddof=1) if len(finite) > 1 else math.nan}


def lone_warnings(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.settings["replicates"] == 1:
        yield "One replicate gives no Monte Carlo error. Raise replicates to have one."


def divergence_warnings(snapshot: Snapshot, mend: str) -> Iterator[str]:
    """A filter's squared Mahalanobis errors should be chi-squared, with a degree a value."""
    if not (count := snapshot.length("filtered/innovation")):
        return
    seen = [~np.isnan(y).reshape(len(y), -1) for y in snapshot.scan("observed_data/y")]
    degrees = np.concatenate([one.sum(axis=1) for one in seen])[:count]
    windows = (degrees.cumsum() - degrees) // _WINDOW
    errors = np.nan_to_num(snapshot.read("filtered/innovation"))
    expected, found = np.bincount(windows, degrees), np.bincount(windows, errors)
    far = found > np.maximum(_TOO_FAR * expected, expected + 8 * np.sqrt(2 * expected) + 8)
    if far.any():
        window = far.argmax()
        rows = np.flatnonzero(windows == window)
        worst = rows[np.argmax(errors[rows] > _TOO_FAR * degrees[rows])]
        yield (
            f"From about {label_at(snapshot, int(worst))}, the observations lie "
            f"{math.sqrt(found[window] / expected[window]):.2g} times as far from the forecasts as "
            f"the filter expects, so it has diverged or the model does not fit. {mend}."
        )
