"""A latent Gaussian model, and its Laplace approximation at given hyperparameters.

The latent vector x holds the formula's coefficients, and then the nodes of each effect.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.fields import Field
from compstat_dist.methods.inla.gaussian import Gaussian, SparsityPattern
from compstat_dist.methods.inla.hyperparameters import Hyperparameter
from compstat_dist.methods.inla.likelihoods import ResponseFamily
from compstat_dist.methods.inla.triangles import row_numbers

_NEWTON_STEPS, _HALVINGS = 100, 60  # bounds that only a fit without a mode meets
# Squared lengths of a Newton step, in posterior sds.
_CONVERGED, _ROUNDING, _SAFE = 1e-14, 1e-5, 1e-3


class Coefficients(NamedTuple):
    """The formula's part. `root` @ β − `target` is standard normal; a flat prior has no row."""

    terms: list[str]
    design: sparse.csr_array
    root: sparse.csr_array
    target: np.ndarray
    sds: np.ndarray  # of the priors: infinite for a flat one
    defaulted: np.ndarray  # true where the user gave none
    start: np.ndarray


class Effect(NamedTuple):
    name: str
    levels: np.ndarray
    design: sparse.csr_array  # a row of the data by a node
    field: Field
    hyperparameters: list[Hyperparameter]  # the arguments of `field.at`


class Fit(NamedTuple):
    """The Gaussian approximation of x, and log p(u, y) by Laplace's method."""

    log_density: float
    mode: np.ndarray
    gaussian: Gaussian


class LatentModel:
    """`free` are the hyperparameters that are not known, and `u` holds a coordinate for each."""

    def __init__(
        self,
        likelihood: ResponseFamily,
        noise: Hyperparameter | None,
        coefficients: Coefficients,
        effects: Sequence[Effect],
    ) -> None:
        self.likelihood, self.noise = likelihood, noise
        self.coefficients, self.effects = coefficients, effects
        every = [one for effect in effects for one in effect.hyperparameters] + [noise]
        self.hyperparameters = [one for one in every if one is not None]
        self.free = [one for one in self.hyperparameters if one.known is None]

        fields, count = [effect.field for effect in effects], len(coefficients.terms)
        self.offsets = np.cumsum([count, *(field.root.shape[1] for field in fields)])
        designs = [coefficients.design, *(effect.design for effect in effects)]
        self.design = sparse.hstack(designs, format="csr")
        self.transposed, self.rows = sparse.csr_array(self.design.T), row_numbers(self.design)
        self._root = _diagonal([coefficients.root, *(field.root for field in fields)])
        self._target = np.zeros(self._root.shape[0])
        self._target[: len(coefficients.target)] = coefficients.target
        self.start = np.zeros(self.offsets[-1])
        self.start[:count] = coefficients.start

        pins = [field.pins + at for field, at in zip(fields, self.offsets, strict=False)]
        self._layout = SparsityPattern(
            sparse.vstack([self.design, self._root], format="csr"),
            _diagonal([sparse.csr_array((0, count)), *(field.constraints for field in fields)]),
            np.concatenate([np.zeros(0, np.int64), *pins]),
            stiff=any(field.stiff for field in fields),
        )
        flat = np.isinf(coefficients.sds)
        self._constant = flat.sum() * math.log(math.tau) / 2 - np.log(coefficients.sds[~flat]).sum()

    def nodes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The part of the last axis of `x` that belongs to each effect's levels."""
        return {
            effect.name: np.where(effect.field.active, x[..., at : at + len(effect.levels)], 0.0)
            for effect, at in zip(self.effects, self.offsets, strict=False)
        }

    def fit(self, u: np.ndarray, start: np.ndarray) -> Fit | None:
        """None where the arithmetic fails. `start` is an x that meets the constraints."""
        try:
            with np.errstate(all="ignore"):
                fit = self._fit(u, start)
        except np.linalg.LinAlgError:
            return None
        return fit if math.isfinite(fit.log_density) else None

    def _fit(self, u: np.ndarray, start: np.ndarray) -> Fit:
        values = {one.name: np.float64(one.known or 0) for one in self.hyperparameters}
        total = self._constant
        for one, coordinate in zip(self.free, u, strict=True):
            value, log_prior, _ = one.at(np.array([coordinate]))
            values[one.name], total = value[0], total + log_prior[0]
        entries, reaches = [self.coefficients.root.data], []
        for effect in self.effects:
            arguments = [values[one.name] for one in effect.hyperparameters]
            part, log_det = effect.field.at(*arguments)
            entries.append(part)
            total += log_det / 2
            reaches += [arguments[0] * effect.field.typical] * len(effect.field.pins)
        pattern = self._root
        root = sparse.csr_array(
            (np.concatenate(entries), pattern.indices, pattern.indptr), pattern.shape
        )
        noise = values[self.noise.name] if self.noise else math.nan
        height, mode, gaussian = self._climb(root, noise, np.array(reaches), start)
        return Fit(float(total + height - gaussian.log_det / 2), mode, gaussian)

    def _climb(self, root: sparse.csr_array, noise: float, reach: np.ndarray, x: np.ndarray) -> Fit:
        """Newton's method. For a Gaussian response, steps after the first only mend rounding."""
        likelihood, design, back = self.likelihood, self.design, root.T

        def height(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            eta, residuals = design @ x, root @ x - self._target
            return likelihood.log(eta, noise) - residuals @ residuals / 2, eta, residuals

        (level, eta, residuals), gaussian, before = height(x), None, math.inf
        for _ in range(_NEWTON_STEPS):
            gradient, weights = likelihood.slopes(eta, noise)
            if gaussian is None or not likelihood.quadratic:
                entries = np.concatenate([design.data * np.sqrt(weights)[self.rows], root.data])
                gaussian = Gaussian(self._layout, entries, np.sqrt(reach**-2.0 + weights.mean()))
            step = gaussian.solve(self.transposed @ gradient - back @ residuals)
            length = weights @ (design @ step) ** 2 + ((root @ step) ** 2).sum()
            if length < _CONVERGED or before / 2 < length < _ROUNDING:
                return Fit(level, x, gaussian)
            for _ in range(_HALVINGS):
                if (trial := height(x + step))[0] > level or length < _SAFE:
                    break
                step /= 2
            else:
                break
            x, (level, eta, residuals), before = x + step, trial, length
        raise np.linalg.LinAlgError("Newton's method found no mode")


def _diagonal(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The block-diagonal matrix, whose entries are the blocks' own in their stored order."""
    offsets = np.cumsum([0, *(block.shape[1] for block in blocks)])
    moved = [
        sparse.csr_array((b.data, b.indices + at, b.indptr), (b.shape[0], offsets[-1]))
        for b, at in zip(blocks, offsets, strict=False)
    ]
    return sparse.vstack(moved, format="csr")
