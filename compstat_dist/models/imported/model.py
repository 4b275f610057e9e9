"""An imported program as a `Model`, whose functions call the program's."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws, Theta
from compstat_dist.models.imported.program import Program, SplitProgram, one_row, split_columns
from compstat_dist.models.labels import EVIDENCE_ROWS, require_name
from compstat_dist.models.model import STORE_NAMES, Model


class ImportedModel(Model):
    """`prior` maps the parameters' names to `Variable`s. Its functions take one `theta` a call."""

    def __init__(self, program: Program) -> None:
        if not program.variables:
            raise InputError(f"The {program.language} model has no parameters to fit.")
        self.program, self.vectorized, self.constraint = program, False, None
        self.prior = {variable.name: variable for variable in program.variables}
        self._parameters = list(self.prior.values())
        self._labelling = program.labelling
        _require_names(program)
        split = isinstance(program, SplitProgram)
        self.log_likelihood = self._log_likelihood if split else None
        self.gradient = self._gradient if program.differentiable else None
        self.derived = self._derived if program.derived_shapes else None
        self.simulator = None
        if (
            isinstance(program, SplitProgram)
            and program.observed_shapes
            and not program.unsimulated
        ):
            self.simulator = self._simulate

    def __repr__(self) -> str:
        return f"Model({', '.join(self.prior)}; from {self.program.language})"

    @property
    def split(self) -> SplitProgram:
        assert isinstance(self.program, SplitProgram)
        return self.program

    def _identity(self) -> dict[str, Any]:
        labels = {
            name: axes for name, axes in self._labelling.seen.items() if any(a.labels for a in axes)
        }
        return self.program.identity | ({"coords": labels} if labels else {})

    def _lack(self, method: str, role: str) -> str:
        if not isinstance(self.program, SplitProgram):
            return (
                f"{method} needs a {role}, but a Stan program is one density, with no split into "
                "prior and likelihood. Use mcmc, or write the model in PyMC, NumPyro or cs.Model"
            )
        if self.program.unsimulated:
            return (
                f"{method} needs a {role}, but {self.program.unsimulated[0]!r} is a potential, "
                "or is weighted or masked, and so cannot be simulated"
            )
        return f"{method} needs a {role}, but the model has no observed variable"

    def _draw(self, count: int, rng: np.random.Generator, given: Mapping[str, Any]) -> Draws:
        given = {name: given[name] for name in self.prior if name in given}
        try:
            drawn = self.split.draw(count, rng, given) if len(given) < len(self.prior) else {}
        except Exception as error:
            said = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise InputError(
                f"model: {self.program.language} cannot draw from the prior: {said}"
            ) from None
        return {name: (given | drawn)[name] for name in self.prior}

    def _values(self, theta: Theta) -> np.ndarray:
        return one_row(theta[name] for name in self.prior)

    def _log_likelihood(self, theta: Theta) -> float:
        return float(self.split.likelihood(self._values(theta))[0, 0])

    def _gradient(self, theta: Theta) -> Draws:
        values = self._values(theta)
        slopes = self.split.slopes(values) if self.log_likelihood else np.zeros_like(values)
        return split_columns(slopes[0], self.program.shapes)

    def _derived(self, theta: Theta) -> Draws:
        found = self.program.derived(self._values(theta))
        return split_columns(found[0], self.program.derived_shapes)

    def _simulate(self, theta: Theta, rng: np.random.Generator) -> Draws:
        return self.split.simulate(self._values(theta)[0], rng)

    def _simulate_unnamed(self, theta: Theta, rng: np.random.Generator) -> np.ndarray:
        (output,) = self._simulate(theta, rng).values()
        return output

    def pointwise(self, values: np.ndarray) -> Draws:
        """Each observed variable's log densities, for values with any leading axes."""
        found = self.split.likelihood(values.reshape(-1, values.shape[-1]))[:, 1:]
        return split_columns(found.reshape(*values.shape[:-1], -1), self.split.term_shapes)

    def simulating_like(self, observed: Any) -> "ImportedModel":
        """This model; but if `observed` is its one observed variable unnamed, so is its output."""
        if not self.simulator or isinstance(observed, Mapping) or len(self.split.term_shapes) > 1:
            return self
        other = copy(self)
        other.simulator = other._simulate_unnamed
        return other


def _require_names(program: Program) -> None:
    shapes = program.shapes | program.derived_shapes | getattr(program, "observed_shapes", {})
    axes = [f"{name}_dim_{axis}" for name, shape in shapes.items() for axis in range(len(shape))]
    taken = {*STORE_NAMES, *EVIDENCE_ROWS, *axes}
    for name in shapes:
        if "/" in name:
            raise InputError(
                f"model: a store cannot have a slash in the name {name!r}. Rename it; NumPyro's "
                'scope takes divider=".".'
            )
        if require_name("model", name) in taken:
            raise InputError(f"model: the results use the name {name!r}; rename that variable.")
