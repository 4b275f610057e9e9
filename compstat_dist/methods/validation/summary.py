"""The summary and warnings of `cross_validate`."""

import math
from collections.abc import Iterator

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.validation.scores import (
    TERMS,
    interval,
    mean_of_folds,
    pooled_mean,
    weighted_terms,
)
from compstat_dist.results.table import Row, describe_estimate, listed
from compstat_dist.results.wording import counted, joined, percent
from compstat_dist.store.reader import Snapshot

PLOTS = ("predictions",)
_FEW_GROUPS = 10  # from which a standard error is itself off by a quarter


def summary(snapshot: Snapshot, level: float) -> dict[str, Row]:
    labels = snapshot.settings["scoring"]
    if not snapshot.length("predictions/row"):
        return {label: {} for label in labels}
    names = snapshot.settings.get("scoring_names") or labels
    return {
        label: _row(snapshot, name, level) if name in TERMS else _scorer_row(snapshot, place, level)
        for place, (label, name) in enumerate(zip(labels, names, strict=True))
    }


def _scorer_row(snapshot: Snapshot, place: int, level: float) -> Row:
    """The mean over folds of the score at that `place` among the scores."""
    values, disjoint = _fold_scores(snapshot, place)
    mean, sd = mean_of_folds(values, disjoint)
    replicates = _replicates(snapshot, snapshot.read("folds/repeat"), snapshot.read("folds/fold"))
    whole = snapshot.result["folds"] // snapshot.result["folds_a_replicate"]
    sums, counts = (np.bincount(replicates, terms)[:whole] for terms in (values, None))
    mcse = _split_error(snapshot, sums, counts)
    return describe_estimate(mean, sd, level, disjoint - 1) | {"mcse": mcse}


def _fold_scores(snapshot: Snapshot, place: int) -> tuple[np.ndarray, float]:
    """With the number of folds that the held-out rows would fill if none were repeated."""
    values = np.concatenate([part[:, place] for part in snapshot.scan("folds/score")])
    held = np.zeros(snapshot.read("observed_data/row")[-1] + 1, bool)
    for rows in snapshot.scan("predictions/row"):
        held[rows] = True
    return values, int(held.sum()) * len(values) / snapshot.length("predictions/row")


def _place_and_name(snapshot: Snapshot, label: str) -> tuple[int, str | None]:
    labels = snapshot.settings["scoring"]
    place = labels.index(label)
    return place, (snapshot.settings.get("scoring_names") or labels)[place]


def is_loss(snapshot: Snapshot, label: str) -> bool:
    """Whether less is better. Of scikit-learn's scorers, more always is."""
    return _place_and_name(snapshot, label)[1] in ("rmse", "mae", "crps")


def paired_error(snapshot: Snapshot, other: Snapshot, label: str) -> float:
    """The standard error of the difference in a score, between runs on the same folds."""
    runs = [(one, *_place_and_name(one, label)) for one in (snapshot, other)]
    if (name := runs[0][2]) != runs[1][2]:
        raise InputError(f"by: the runs' scores called {label!r} are not the same score.")
    if name not in TERMS:
        (ours, disjoint), (theirs, _) = (_fold_scores(one, place) for one, place, _ in runs)
        return mean_of_folds(ours - theirs, disjoint)[1]
    (ours, counts), (theirs, _) = (_totals(one, name)[0] for one, *_ in runs)
    if name == "rmse":  # by the delta method
        ours, theirs = (x / (2 * math.sqrt(x.sum() / counts.sum()) or 1) for x in (ours, theirs))
    return pooled_mean(ours - theirs, counts)[1]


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
    """The sums of the score's weighted terms and of the weights, by unit and by replicate."""
    folds, size = snapshot.result["folds"], snapshot.result["folds_a_replicate"]
    kept, units = snapshot.read("observed_data/row"), snapshot.read("observed_data/unit")
    weights = _weights(snapshot)
    totals = np.zeros((2, units.max() + 1)), np.zeros((2, -(-folds // size)))
    for rows, *where, terms in _scan(snapshot, "row", "repeat", "fold", TERMS[score]):
        places = np.searchsorted(kept, rows)
        terms = weighted_terms(terms, weights[places])
        indices = units[places], _replicates(snapshot, *where)
        for total, index in zip(totals, indices, strict=True):
            total[0] += np.bincount(index, terms, total.shape[1])
            total[1] += np.bincount(index, weights[places], total.shape[1])
    return totals[0], totals[1][:, : folds // size]


def _replicates(snapshot: Snapshot, repeats: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The number of the independent replicate of the splits to which each fold belongs."""
    size, stride = snapshot.result["folds_a_replicate"], snapshot.result["folds_a_repeat"]
    if stride > size and not snapshot.result["random"]:  # each repeat has the same few replicates
        stride = 0
    return (repeats * stride + folds) // size


def _weights(snapshot: Snapshot) -> np.ndarray:
    """Each observation's weight, as a share of the largest."""
    if "observed_data/sample_weight" not in snapshot:
        return np.ones(snapshot.length("observed_data/row"))
    weights = snapshot.read("observed_data/sample_weight")
    return weights / weights.max()


def _counted(snapshot: Snapshot, term: str) -> Iterator[np.ndarray]:
    """The terms of the rows that have any weight."""
    kept, weights = snapshot.read("observed_data/row"), _weights(snapshot)
    for rows, terms in _scan(snapshot, "row", term):
        yield terms[weights[np.searchsorted(kept, rows)] > 0]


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
    if names := snapshot.result.get("splitting_groups"):
        found.append(
            f"The inner splits of {listed(names)} do not keep groups together, as the outer folds "
            "do. The scores are still held-out ones, but the tuning may favour a model that "
            "memorises groups. Give it a cv that heeds groups, such as GroupKFold."
        )
    if names := snapshot.result.get("unweighted"):
        found.append(
            f"sample_weight did not reach the fit of {listed(names)}, where all rows counted "
            "alike. Every score is weighted."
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
        terms = _counted(snapshot, "log_score")
        if impossible := sum(int(np.isinf(part).sum()) for part in terms):
            found.append(
                f"{impossible:,} held-out outcomes were given probability 0, so log_score is -inf. "
                "Smooth the predictions, and check that every class is in every training set."
            )
    if "predictions/correct" in snapshot:
        right, total = np.sum([(t.sum(), len(t)) for t in _counted(snapshot, "correct")], axis=0)
        if right in (0, total):
            found.append(
                f"Every held-out prediction was {'right' if right else 'wrong'}, so the sd of "
                "accuracy is 0 and says nothing. Check that no feature gives y away, and that "
                "the labels match."
            )
    return found


def methods_text(snapshot: Snapshot, level: float) -> Iterator[str]:
    settings, result = snapshot.settings, snapshot.result
    if rows := snapshot.length("observed_data/row"):
        groups = ""
        if "observed_data/group" in snapshot:
            groups = f" in {counted(int(snapshot.read('observed_data/unit').max()) + 1, 'group')}"
        omitted = f", after leaving out {result['omitted']:,} without an outcome" * bool(
            result["omitted"]
        )
        weighted = ", with sample weights" * ("observed_data/sample_weight" in snapshot)
        yield f"The data were {counted(rows, 'observation')}{groups}{weighted}{omitted}."
    name = f" {result['estimator']}" if "estimator" in result else ""
    repeats = f" in {settings['repeats']:,} repeats" * (
        settings["repeats"] > 1 and snapshot.attributes["status"] == "complete"
    )
    yield (
        f"The estimator{name} was assessed by {_splits(snapshot)}, over "
        f"{counted(result['folds'], 'fit')}{repeats}."
    )
    names = settings.get("scoring_names") or settings["scoring"]
    pooled = [
        label for label, name in zip(settings["scoring"], names, strict=True) if name in TERMS
    ]
    if pooled:
        unit = "groups" if "observed_data/group" in snapshot else "observations"
        yield (
            f"Scores pooled over the held-out predictions ({joined(pooled)}) have {percent(level)} "
            f"Student intervals from their standard error over {unit}, on a log or logit scale if "
            "they are bounded."
        )
    if averaged := [label for label in settings["scoring"] if label not in pooled]:
        yield (
            f"Scores averaged over the folds ({joined(averaged)}) have {percent(level)} Student "
            "intervals from their spread between folds."
        )


def _splits(snapshot: Snapshot) -> str:
    cv, count = snapshot.settings["cv"], snapshot.result["folds_a_repeat"]
    grouped = "observed_data/group" in snapshot
    if cv == "loo":
        return f"leave-one-{'group-' * grouped}out cross-validation"
    whole = ", with every group kept whole" * grouped
    if isinstance(cv, str):
        origin = "listed by the analyst" if cv == "listed" else f"from {cv}"
        return f"cross-validation on {counted(count, 'split')} {origin}{whole}"
    stratified = ", stratified by class" * snapshot.result.get("stratified", False)
    random = "random " * snapshot.result["random"]
    return f"{random}{cv:,}-fold cross-validation{stratified}{whole}"
