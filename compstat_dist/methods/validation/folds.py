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
from compstat_dist.methods.validation.scores import TERMS
from compstat_dist.methods.validation.splits import Splits
from compstat_dist.records import record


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
        repeats: int,
        facts: dict[str, Any],
    ) -> None:
        self.estimator, self.data, self.splits, self.scoring = estimator, data, splits, scoring
        self.total, self.facts = repeats * splits.count, facts

    def start(self) -> FoldState:
        return FoldState()

    def describe(self, tables: Tables) -> None:
        data = self.data
        columns = {"row": data.rows, "y": data.y, "unit": data.units}
        if data.groups is not None:
            columns["group"] = data.groups
        tables.put("observed_data", columns, ["observation"])

    def plan(self, state: FoldState) -> Round | None:
        return Round(0, range(state.folds, self.total)) if state.folds < self.total else None

    def advance(self, shared: None, carry: None, work: Work) -> tuple[None, Rows]:
        folds = [columns for fold, rng in work if (columns := self._fold(fold, rng, work))]
        return None, join(folds) if folds else {}

    def _fold(self, fold: int, rng: np.random.Generator, work: Work) -> Columns | None:
        data, (repeat, position) = self.data, divmod(fold, self.splits.count)
        train, test = self.splits.split(fold, work)
        inputs = {"repeat": repeat, "fold": position, "first_held_out_row": data.rows[test[0]]}
        role = "estimator's fit"
        try:
            estimator = seeded_copy(self.estimator, rng)
            work.watch(estimator.fit)(data.features(train, train), data.y[train])
            role = "estimator's prediction"
            held = data.features(test, train)
            forecast = self.scoring.forecast(estimator, held, data.y[train], work)
        except InputError:
            raise
        except Exception as error:
            work.fail(role, error, fold, inputs)
            return None
        columns = self.scoring.columns(forecast, data.y[test])
        for score in self.scoring.names:
            terms = columns[TERMS[score]]
            # A log score of -inf is a true result: the outcome was held to be impossible.
            if (bad := np.isnan(terms) | (terms == np.inf)).any():
                row = data.rows[test[bad.argmax()]]
                what = f"gave the row at index {row} a {score} of {terms[bad][0]}"
                work.fail(role, what, fold, inputs)
                return None
        places = {"repeat": np.full(len(test), repeat), "fold": np.full(len(test), position)}
        return {"row": data.rows[test], **places, **columns}

    def merge(self, state: FoldState, results: BlockResults, tables: Tables) -> None:
        (rows,) = results.rows
        end = min(results.blocks.stop, self.total)
        kept = rows["repeat"] < self.total // self.splits.count if rows else None
        for name, values in rows.items():
            dims = ["held_out", "class"] if name == "probability" else ["held_out"]
            tables.append("predictions", {name: values[kept]}, dims)
        if "probability" in rows and "predictions/class" not in tables:
            tables.put("predictions", {"class": self.scoring.classes}, ["class"])
        store_failures(tables, results.failures, range(end))
        require_success(tables, end, final=end == self.total)
        state.folds = end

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
