"""`predict` for a run of `inla`: new rows, at each of its joint draws. A block is one draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from compstat_dist.inference.groups import append_draws
from compstat_dist.inference.method import (
    BlockResults,
    Method,
    Progress,
    ReadableTables,
    Round,
    Tables,
    Work,
)
from compstat_dist.methods.inla.cox import BASELINE, SurvivalCurves
from compstat_dist.methods.inla.families.base import ResponseFamily, Responses
from compstat_dist.methods.inla.fields import Field
from compstat_dist.methods.inla.gaussian import Gaussian, SparsityPattern
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.methods.inla.slopes import covariance_root
from compstat_dist.methods.inla.triangles import row_numbers
from compstat_dist.records import record

Draw = Mapping[str, Any]  # latent arrays by their names, and hyperparameters by the summary's
OUTPUTS = ("predictor", "mean", "response")


class Part(Protocol):
    """A summand of the new rows' predictor."""

    def at(self, draw: Draw, rng: np.random.Generator) -> np.ndarray: ...


@dataclass
class FittedPart:
    """The coefficients, or the nodes of an effect, that the posterior holds as `name`."""

    name: str
    design: sparse.csr_array

    def at(self, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        return self.design @ draw[self.name].ravel()


@dataclass
class NewLevels:
    """Those of a group, which are drawn from the population of its levels."""

    effect: EffectRecipe
    design: sparse.csr_array

    def at(self, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        values, side = (
            np.array([draw[n] for n in self.effect.hyperparameters]),
            len(self.effect.terms) or 1,
        )
        root = covariance_root(values[:side], self.effect.pairs, values[side:])
        nodes = rng.standard_normal((self.design.shape[1] // side, side)) @ root.T
        return self.design @ nodes.ravel()


class NewSteps:
    """Those of a walk or an autoregression, which are drawn given its fitted values.

    `field` is over all the steps, old and `new`. The `design` has a column for each new one.
    """

    def __init__(
        self, effect: EffectRecipe, field: Field, new: np.ndarray, design: sparse.csr_array
    ) -> None:
        self.effect, self.field, self.new, self.design = effect, field, new, design
        root = field.root
        self._own = new[root.indices]
        lengths = np.bincount(row_numbers(root)[self._own], minlength=root.shape[0])
        pattern = (new.cumsum() - 1)[root.indices[self._own]], np.append(0, lengths.cumsum())
        rows = sparse.csr_array((root.data[self._own], *pattern), (root.shape[0], new.sum()))
        self._layout = SparsityPattern(rows, rows[:0], np.zeros(0, np.int64), stiff=True)

    def at(self, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        entries, _ = self.field.at(*(draw[name] for name in self.effect.hyperparameters))
        pattern, x = self.field.root, np.zeros(len(self.new))
        root = sparse.csr_array((entries, pattern.indices, pattern.indptr), pattern.shape)
        gaussian = Gaussian(self._layout, entries[self._own], np.zeros(0))
        x[~self.new] = draw[self.effect.name]
        for _ in range(2):  # the second step mends the rounding of a long walk
            x[self.new] -= gaussian.solve((root @ x @ root)[self.new])
        return self.design @ (x[self.new] + gaussian.sample(rng))


@dataclass
class NewRows:
    """`parameters` name those of the family. A Cox model has the `starts` of its intervals."""

    parts: Sequence[Part]
    family: type[ResponseFamily]
    parameters: Sequence[str]
    sizes: np.ndarray
    starts: np.ndarray | None

    def at(self, draw: Draw, rng: np.random.Generator) -> list[np.ndarray]:
        """The `OUTPUTS`."""
        eta = sum((part.at(draw, rng) for part in self.parts), np.zeros(len(self.sizes)))
        response: ResponseFamily | SurvivalCurves
        if self.starts is None:
            unknown = Responses(np.full(len(eta), np.nan), self.sizes, self.sizes > 0)
            response = self.family(unknown, *(draw[name] for name in self.parameters))
        else:
            response = SurvivalCurves(self.starts, draw[BASELINE])
        with np.errstate(over="ignore"):
            return [eta, response.mean(eta), response.sample(eta, rng)]


class JointDraws(Protocol):
    """The fit's draws, which stay with the driver."""

    def between(self, start: int, stop: int) -> dict[str, np.ndarray]:
        """Those with these numbers, as a `Draw` with a leading axis."""


@record
class RowPredictionState:
    done: int = 0


@dataclass
class PredictRows(Method[RowPredictionState]):
    name = "predict"
    version = 1

    rows: NewRows
    fit: JointDraws | None  # None on a worker
    draws: int
    facts: dict[str, Any]

    def for_workers(self) -> "PredictRows":
        return replace(self, fit=None)

    def start(self) -> RowPredictionState:
        return RowPredictionState()

    def plan(self, state: RowPredictionState) -> Round | None:
        return Round(0, range(state.done, self.draws)) if state.done < self.draws else None

    def feed(self, round_: Round, blocks: range, tables: ReadableTables) -> tuple[int, Draw]:
        assert self.fit is not None
        return blocks.start, self.fit.between(blocks.start, blocks.stop)

    def advance(self, shared: None, carry: None, work: Work) -> tuple[None, np.ndarray]:
        first, draws = work.fed
        return None, np.array(
            [
                self.rows.at({name: one[block - first] for name, one in draws.items()}, rng)
                for block, rng in work
            ]
        )

    def merge(self, state: RowPredictionState, results: BlockResults, tables: Tables) -> None:
        columns = dict(zip(OUTPUTS, results.rows[0].swapaxes(0, 1)[:, None], strict=True))
        append_draws(tables, "posterior_predictive", columns, ["row"])
        state.done = results.blocks.stop

    def progress(self, state: RowPredictionState) -> Progress:
        return Progress(state.done, self.draws, "draws")

    def report(self, state: RowPredictionState) -> dict[str, Any]:
        return self.facts
