"""Cross-validation: a block is one fold, which fits a fresh copy of the estimator."""

from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.failures import require_success, store_failures
from compstat_dist.inference.method import BlockResults, Method, Progress, Round, Rows, Tables, Work
from compstat_dist.inference.rows import join
from compstat_dist.methods.validation.copies import seeded_copy
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.predictions import Columns, Scoring
from compstat_dist.methods.validation.routing import Route
from compstat_dist.methods.validation.scorers import score_fold
from compstat_dist.methods.validation.scores import TERMS, fold_value
from compstat_dist.methods.validation.splits import Splits
from compstat_dist.methods.validation.tuning import tuned_values
from compstat_dist.records import record

_ALONG = {"predictions": "held_out", "folds": "split", "tuning": "choice"}  # each group's dimension
_ACROSS = {"probability": "class", "score": "scoring"}  # the second one, of arrays that have two
_AS_ARRAY = " (given X as an array; for a DataFrame, let y name a column of X)"


@record
class FoldState:
    folds: int = 0


class CrossValidation(Method[FoldState]):
    """Stores the held-out predictions of `repeats` passes. `facts` go into the report."""

    name = "cross_validate"
    version = 1

    def __init__(
        self,
        estimator: Any,
        data: Supervised,
        splits: Splits,
        scoring: Scoring,
        route: Route,
        repeats: int,
        facts: dict[str, Any],
    ) -> None:
        self.estimator, self.data, self.splits, self.scoring = estimator, data, splits, scoring
        self.route, self.total, self.facts = route, repeats * splits.count, facts

    def start(self) -> FoldState:
        return FoldState()

    def describe(self, tables: Tables) -> None:
        data = self.data
        columns = {"row": data.rows, "y": data.y, "unit": data.units}
        if data.groups is not None:
            columns["group"] = data.groups
        if data.weights is not None:
            columns["sample_weight"] = data.weights
        tables.put("observed_data", columns, ["observation"])

    def plan(self, state: FoldState) -> Round | None:
        return Round(0, range(state.folds, self.total)) if state.folds < self.total else None

    def advance(self, shared: None, carry: None, work: Work) -> tuple[None, Rows]:
        folds = [columns for fold, rng in work if (columns := self._fold(fold, rng, work))]
        return None, join(folds) if folds else {}

    def _fold(self, fold: int, rng: np.random.Generator, work: Work) -> Rows | None:
        """The columns of `predictions`, and under the names of the other groups, theirs."""
        data, (repeat, position) = self.data, divmod(fold, self.splits.count)
        train, test = self.splits.split(fold, work)
        place = {"repeat": repeat, "fold": position}
        _require_weight(data, train, test, place)
        inputs = place | {"first_held_out_row": data.rows[test[0]]}
        role, scored = "estimator's fit", {}
        try:
            estimator = self._fitted(train, rng, work)
            role = "estimator's prediction"
            held = data.features(test, train)
            forecast = self.scoring.forecast(estimator, held, data.y[train], work)
            for label, scorer in self.scoring.scorers.items():
                role = f"scorer {label}"
                # Each gets its own copies, since an estimator may transform X in place.
                given = data.features(test, train), data.y[test], data.weights_of(test)
                with self.route.setting():
                    value = score_fold(label, seeded_copy(scorer, rng), estimator, *given, work)
                scored[label] = value
        except InputError:
            raise
        except Exception as error:
            work.fail(role + (_AS_ARRAY if data.unlabelled else ""), error, fold, inputs)
            return None
        columns = self.scoring.columns(forecast, data.y[test])
        if fault := self._fault(columns, scored, test):
            work.fail(*fault, fold, inputs)
            return None
        rows: Rows = {"row": data.rows[test], **_placed(place, columns)}
        rows["tuning"] = _placed(place, tuned_values(estimator))
        if scored:
            rows["folds"] = _placed(place, {"score": self._fold_scores(columns, scored, test)})
        return rows

    def _fitted(self, train: np.ndarray, rng: np.random.Generator, work: Work) -> Any:
        data, estimator = self.data, seeded_copy(self.estimator, rng)
        with self.route.setting():
            self.route.prepare(estimator)
            keywords = self.route.keywords(data, train)
            work.watch(estimator.fit)(data.features(train, train), data.y[train], **keywords)
        return estimator

    def _fault(
        self, columns: Columns, scored: dict[str, float], test: np.ndarray
    ) -> tuple[str, str] | None:
        """Who gave a score of NaN or +inf, and what it was.

        A score of -inf is a true result: the outcome was held to be impossible.
        """
        for score in self.scoring.names:
            terms = columns[TERMS[score]]
            if (bad := np.isnan(terms) | (terms == np.inf)).any():
                row = self.data.rows[test[bad.argmax()]]
                what = f"gave the row at index {row} a {score} of {terms[bad][0]}"
                return "estimator's prediction", what
        for label, value in scored.items():
            if not value < np.inf:
                return f"scorer {label}", f"returned {value} for a fold of size {len(test):,}"
        return None

    def _fold_scores(
        self, columns: Columns, scored: dict[str, float], test: np.ndarray
    ) -> np.ndarray:
        """One row, with a value for each score."""
        weights = self.data.weights_of(test)
        values = [
            fold_value(name, columns[TERMS[name]], weights) if name in TERMS else scored[label]
            for label, name in self.scoring.scores
        ]
        return np.array([values])

    def merge(self, state: FoldState, results: BlockResults, tables: Tables) -> None:
        (rows,) = results.rows
        end = min(results.blocks.stop, self.total)
        others = {group: rows[group] for group in ("folds", "tuning") if group in rows}
        predictions = {name: values for name, values in rows.items() if name not in others}
        for group, columns in {"predictions": predictions, **others}.items():
            if columns:
                self._append(tables, group, columns)
        if "predictions/probability" in tables and "predictions/class" not in tables:
            tables.put("predictions", {"class": self.scoring.classes}, ["class"])
        if "folds/score" in tables and "folds/scoring" not in tables:
            labels = [score.label for score in self.scoring.scores]
            tables.put("folds", {"scoring": labels}, ["scoring"])
        store_failures(tables, results.failures, range(end))
        require_success(tables, end, final=end == self.total)
        state.folds = end

    def _append(self, tables: Tables, group: str, columns: Columns) -> None:
        kept = columns["repeat"] < self.total // self.splits.count
        for name, values in columns.items() if kept.any() else ():
            dims = [_ALONG[group], _ACROSS[name]] if name in _ACROSS else [_ALONG[group]]
            tables.append(group, {name: values[kept]}, dims)

    def progress(self, state: FoldState) -> Progress:
        return Progress(state.folds, self.total, "folds")

    def report(self, state: FoldState) -> dict[str, Any]:
        splits = self.splits
        return self.facts | {
            "folds": state.folds,
            "folds_a_repeat": splits.count,
            "folds_a_replicate": splits.replicate,
            "random": splits.random,
        }


def _placed(place: dict[str, int], columns: Columns) -> Columns:
    """`columns`, after the repeat and the fold of each of their rows."""
    length = len(next(iter(columns.values())))
    return {name: np.full(length, number) for name, number in place.items()} | columns


def _require_weight(
    data: Supervised, train: np.ndarray, test: np.ndarray, place: dict[str, int]
) -> None:
    for side, rows in (("training", train), ("held-out", test)):
        if data.weights is not None and not data.weights[rows].any():
            raise InputError(
                f"sample_weight is 0 in all the {side} rows of fold {place['fold']} of repeat "
                f"{place['repeat']}, the first of which is at index {data.rows[rows[0]]}. Leave "
                "out the rows that have no weight, or use other folds."
            )
