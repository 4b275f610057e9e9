"""The summary and warnings of `cross_validate`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.methods.validation.scores import TERMS, interval, pooled_mean
from compstat_dist.results.table import Row
from compstat_dist.store.reader import Snapshot

PLOTS = ("predictions",)
_FEW_GROUPS = 10  # from which a standard error is itself off by a quarter


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    if not snapshot.length("predictions/row"):
        return {score: {} for score in snapshot.settings["scoring"]}
    return {score: _row(snapshot, score, level) for score in snapshot.settings["scoring"]}


def _row(snapshot: Snapshot, score: str, level: float) -> Row:
    from scipy.special import stdtrit

    by_unit, by_replicate = _totals(snapshot, score)
    mean, sd = pooled_mean(*by_unit)
    margin = float(stdtrit(np.count_nonzero(by_unit[1]) - 1, (1 + level) / 2)) * sd
    lower, upper = interval(score, mean, margin)
    mcse = _split_error(snapshot, *by_replicate)
    if score == "rmse":  # errors by the delta method
        mean, lower, upper = np.sqrt([mean, lower, upper])
        sd, mcse = (error / (2 * mean) if mean else error for error in (sd, mcse))
    return {"estimate": mean, "sd": sd, "lower": lower, "upper": upper, "mcse": mcse}


def _totals(snapshot: Snapshot, score: str) -> tuple[np.ndarray, np.ndarray]:
    """The sums and the counts of the score's terms by unit, and by replicate of the splits."""
    result = snapshot.result
    kept, units = snapshot.read("observed_data/row"), snapshot.read("observed_data/unit")
    size, stride = result["folds_a_replicate"], result["folds_a_repeat"]
    if stride > size and not result["random"]:  # each repeat has the same few replicates
        stride = 0
    totals = np.zeros((2, units.max() + 1)), np.zeros((2, -(-result["folds"] // size)))
    for rows, repeats, folds, terms in _scan(snapshot, "row", "repeat", "fold", TERMS[score]):
        replicates = (repeats * stride + folds) // size
        owners = units[np.searchsorted(kept, rows)]
        for total, index in zip(totals, (owners, replicates), strict=True):
            total[0] += np.bincount(index, terms, total.shape[1])
            total[1] += np.bincount(index, None, total.shape[1])
    return totals[0], totals[1][:, : result["folds"] // size]


def _scan(snapshot: Snapshot, *names: str) -> Iterator[tuple[np.ndarray, ...]]:
    """Columns of 8-byte values, whose chunks therefore line up."""
    return zip(*(snapshot.scan(f"predictions/{name}") for name in names), strict=True)


def _split_error(snapshot: Snapshot, sums: np.ndarray, counts: np.ndarray) -> float:
    if np.count_nonzero(counts) < 2:
        return math.nan if snapshot.result["random"] or snapshot.result["unseeded"] else 0.0
    mean, error = pooled_mean(sums, counts)
    return 0.0 if error <= 1e-13 * abs(mean) else error  # equal repeats, summed in other pieces


def warnings(snapshot: Snapshot) -> list[str]:
    found = []
    if omitted := snapshot.result["omitted"]:
        total = omitted + snapshot.length("observed_data/row")
        found.append(
            f"{omitted:,} of the {total:,} rows were omitted because y is missing. The scores hold "
            "for rows like those that remain."
        )
    if not snapshot.length("predictions/row"):
        return found
    repeated = snapshot.result["folds"] > snapshot.result["folds_a_repeat"]
    if repeated and not snapshot.result["random"] and snapshot.settings["cv"] != "loo":
        found.append(
            "cv gave the same splits in every repeat, so the repeats say nothing of other splits. "
            "For fresh ones, give a count, or a splitter that shuffles and has no random_state."
        )
    if "observed_data/group" in snapshot:
        groups = int(snapshot.read("observed_data/unit").max()) + 1
        if groups < _FEW_GROUPS:
            found.append(f"With only {groups} groups, sd and the intervals are rough.")
    if "predictions/log_score" in snapshot:
        terms = snapshot.scan("predictions/log_score")
        if impossible := sum(int(np.isinf(part).sum()) for part in terms):
            found.append(
                f"{impossible:,} held-out outcomes were given probability 0, so log_score is -inf. "
                "Smooth the predictions, and check that every class is in every training set."
            )
    if "predictions/correct" in snapshot:
        right = sum(part.sum() for part in snapshot.scan("predictions/correct"))
        if right in (0, snapshot.length("predictions/correct")):
            found.append(
                f"Every held-out prediction was {'right' if right else 'wrong'}, so the sd of "
                "accuracy is 0 and says nothing. Check that no feature gives y away, and that "
                "the labels match."
            )
    return found
