"""The `Space` of an imported model, whose coordinates are those of its own library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.models.bijectors import Evaluated
from compstat_dist.models.buffers import PriorBuffers
from compstat_dist.models.calls import Draws, Theta, each_theta
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.model import Model
from compstat_dist.models.space import Part, Space


class ImportedSpace(Space):
    """No part has a bijector of its own: any may depend on the others."""

    model: ImportedModel
    is_tied = True

    def __init__(self, model: ImportedModel) -> None:
        self.model, self.program, self.parameters = model, model.program, model._parameters
        self.parts, self.size, self.width = [], 0, 0
        for variable in self.parameters:
            coordinates = slice(self.size, self.size + model.prior[variable.name].coordinates)
            elements = slice(self.width, self.width + variable.size)
            self.parts.append(Part(variable, coordinates, elements, None))
            self.size, self.width = coordinates.stop, elements.stop

    def buffers(self, rows: int) -> PriorBuffers:
        return PriorBuffers(self, rows)

    def evaluate_one(self, position: np.ndarray) -> tuple[Theta, list[float], float, float]:
        values, (log_prior,), (log_jacobian,) = self.evaluate(position[None])
        if log_prior == -np.inf:
            return {}, [], -np.inf, 0.0
        (theta,) = each_theta(self.name(values), 1)
        return theta, values[0].tolist(), float(log_prior), float(log_jacobian)

    def evaluate(self, positions: np.ndarray) -> Evaluated:
        found, usable = np.zeros((len(positions), 2 + self.width)), _finite(positions)
        found[usable] = self.program.prior(positions[usable])
        found[~(usable & _finite(found))] = [-np.inf, *[0.0] * (1 + self.width)]
        return found[:, 2:], found[:, 0], found[:, 1]

    def log_priors(self, theta: Mapping[str, np.ndarray]) -> Draws:
        """A program gives only their sum."""
        _, density, log_jacobian = self.evaluate(self.locate(theta, np.random.default_rng(0)))
        return {"joint": density - log_jacobian}

    def relocate(
        self, positions: np.ndarray, values: np.ndarray, changed: Any, rng: np.random.Generator
    ) -> np.ndarray:
        moved = self.program.unconstrain(values).copy()
        for parameter, coordinates, _, _ in self.parts:
            if parameter.discrete:
                own, whole = moved[:, coordinates], moved[:, coordinates] % 1 == 0
                own += np.where(whole, rng.uniform(-0.5, 0.5, own.shape), np.nan)
        moved[~_finite(moved)] = np.nan
        return moved

    def gradient(self, positions: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        gradient, usable = np.full(positions.shape, np.nan), _finite(positions) & _finite(slopes)
        gradient[usable] = self.program.pullback(np.hstack([positions, slopes])[usable])
        return gradient


def space_of(model: Model, unrolled: bool = False) -> Space:
    return ImportedSpace(model) if isinstance(model, ImportedModel) else Space(model, unrolled)


def _finite(rows: np.ndarray) -> np.ndarray:
    return np.isfinite(rows).all(axis=1)
