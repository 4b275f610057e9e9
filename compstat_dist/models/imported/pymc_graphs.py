"""The graphs of a PyMC model that a `SplitProgram` needs, each from one vector to another."""

from collections.abc import Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import graph_replace

from compstat_dist.models.imported.program import Shapes, Variable, split_columns, width_of
from compstat_dist.models.imported.pytensor_data import with_variable_data
from compstat_dist.models.imported.pytensor_graphs import end_to_end, frozen

Graph = tuple[Any, Any]  # its input and its output


class PymcGraphs:
    """`free_shapes` are those of PyMC's value variables, which are unconstrained.

    The data of `reusable` graphs are shared variables, and those of others are constants.
    """

    def __init__(
        self, model: Any, variables: list[Variable], free_shapes: Shapes, reusable: bool
    ) -> None:
        self._reusable = reusable
        self._model, self._variables, self._free_shapes = model, variables, free_shapes
        self._free = [model.rvs_to_values[variable] for variable in model.free_RVs]
        self._natural = [variable.type() for variable in model.free_RVs]
        self._shapes = {variable.name: variable.shape for variable in variables}

    def density(self) -> Graph:
        log_density = rewrite_pregrad(self._with_data(self._model.logp()))
        return self._of_position([log_density, *_gradients(log_density, self._free)])

    def expand(self) -> Graph:
        quantities = self._model.replace_rvs_by_values(self._model.deterministics)
        return self._of_position([self._log_jacobian(), *self._values(), *quantities])

    def prior(self) -> Graph:
        given, found = self._of_position([self._log_prior(), self._log_jacobian(), *self._values()])
        for variable, part in zip(self._variables, self._parts(given), strict=True):
            if variable.discrete:
                inside = pt.all(pt.eq(_whole(part, variable), pt.floor(part + 0.5)))
                found = pt.switch(inside, found, float("nan"))
        return given, found

    def pullback(self) -> Graph:
        """From a position and then the slopes."""
        size = width_of(self._free_shapes)
        given = pt.vector(shape=(size + width_of(self._shapes),), dtype="float64")
        total = self._log_prior() + (end_to_end(self._values()) * given[size:]).sum()
        gradient = end_to_end(_gradients(rewrite_pregrad(self._with_data(total)), self._free))
        return given, self._replaced(gradient, self._free, self._parts(given))

    def unconstrain(self) -> Graph:
        model, free = self._model, []
        for variable, natural in zip(model.free_RVs, self._natural, strict=True):
            transform = model.rvs_to_transforms[variable]
            free.append(
                transform.forward(natural, *variable.owner.inputs) if transform else natural
            )
        return self._of_values(self.at_values(free))

    def likelihood(self) -> Graph:
        terms = self._terms()
        return self._of_values([self._log_likelihood(terms), *terms])

    def slopes(self) -> Graph:
        total = rewrite_pregrad(self._with_data(self._log_likelihood(self._terms())))
        return self._of_values(_gradients(total, self._natural))

    def derived(self) -> Graph:
        return self._of_values(self.at_values(self._model.deterministics))

    def at_values(self, outputs: Sequence[Any]) -> list[Any]:
        """With the parameters' natural values and the data in place of random variables."""
        return replace_rvs_by_values(outputs, rvs_to_values=self._natural_values())

    def _with_data(self, output: Any) -> Any:
        (output,) = frozen([output])
        return with_variable_data(output) if self._reusable else output

    def _natural_values(self) -> dict[Any, Any]:
        natural = dict(zip(self._model.free_RVs, self._natural, strict=True))
        return dict(self._model.rvs_to_values) | natural

    def _values(self) -> list[Any]:
        return self._model.replace_rvs_by_values(self._model.free_RVs)

    def _log_prior(self, jacobian: bool = True) -> Any:
        return self._model.logp(self._model.free_RVs, jacobian=jacobian)

    def _log_jacobian(self) -> Any:
        return self._log_prior() - self._log_prior(jacobian=False)

    def _terms(self) -> list[Any]:
        if not (observed := self._model.observed_RVs):
            return []
        values = self._natural_values()
        untransformed = dict.fromkeys(values)
        return transformed_conditional_logp(
            observed, rvs_to_values=values, rvs_to_transforms=untransformed
        )

    def _log_likelihood(self, terms: list[Any]) -> Any:
        return end_to_end([*terms, *self.at_values(self._model.potentials)]).sum()

    def _parts(self, position: Any) -> list[Any]:
        return list(split_columns(position, self._free_shapes).values())

    def _of_position(self, outputs: list[Any]) -> Graph:
        given = pt.vector(shape=(width_of(self._free_shapes),), dtype="float64")
        return given, self._replaced(end_to_end(outputs), self._free, self._parts(given))

    def _of_values(self, outputs: list[Any]) -> Graph:
        given = pt.vector(shape=(width_of(self._shapes),), dtype="float64")
        parts = list(split_columns(given, self._shapes).values())
        return given, self._replaced(end_to_end(outputs), self._natural, parts)

    def _replaced(self, output: Any, inputs: list[Any], parts: list[Any]) -> Any:
        replacements = {
            one: pt.cast(_whole(part, variable) if variable.discrete else part, one.dtype)
            for one, part, variable in zip(inputs, parts, self._variables, strict=True)
        }
        return graph_replace(output, replacements, strict=False)


def _whole(part: Any, variable: Variable) -> Any:
    """Rounded, and kept within its bounds, since it may be an index."""
    return pt.clip(pt.floor(part + 0.5), *variable.bounds)


def _gradients(total: Any, inputs: list[Any]) -> list[Any]:
    """They are zero for an integer."""
    smooth = [one for one in inputs if one.dtype.startswith("float")]
    found = iter(pytensor.grad(total, smooth, disconnected_inputs="ignore") if smooth else ())
    return [next(found) if one in smooth else pt.zeros_like(one) for one in inputs]
