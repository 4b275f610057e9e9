"""A latent Gaussian model, and its Laplace approximation at given hyperparameters.

The latent vector x holds the formula's coefficients, and then the nodes of each effect.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from compstat_dist.methods.inla.families.base import ResponseFamily
from compstat_dist.methods.inla.fields import Field
from compstat_dist.methods.inla.gaussian import Gaussian, SparsityPattern
from compstat_dist.methods.inla.hyperparameters import Hyperparameter
from compstat_dist.methods.inla.likelihood import Likelihood
from compstat_dist.methods.inla.triangles import row_numbers

_NEWTON_STEPS, _HALVINGS = 100, 60  # bounds that only a fit without a mode meets
# Squared lengths of a Newton step, in posterior sds.
_CONVERGED, _ROUNDING, _SAFE = 1e-14, 1e-5, 1e-3
_MOST_CANCELLED = 0.5
_ENTRY_COST, _USUAL_STEPS = 100, 4  # operations for an entry of the design; Newton steps a fit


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
    """Its nodes are a value for each of the `levels`; with `terms`, a row of values for each."""

    name: str  # of its arrays
    levels: np.ndarray
    design: sparse.csr_array  # a row of the data by a node
    field: Field
    hyperparameters: list[Hyperparameter]  # the arguments of `field.at`
    terms: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.levels), len(self.terms)) if self.terms else (len(self.levels),)


class Fit(NamedTuple):
    """The Gaussian approximation of x, and log p(u, y) by Laplace's method."""

    log_density: float
    mode: np.ndarray
    gaussian: Gaussian
    family: ResponseFamily  # of the rows of the design that are `seen`


class LatentModel:
    """`free` are the hyperparameters that are not known, and `u` holds a coordinate for each.

    The `design` has a row for each row of the data, and then any that the likelihood adds.
    """

    def __init__(
        self, likelihood: Likelihood, coefficients: Coefficients, effects: Sequence[Effect]
    ) -> None:
        self.likelihood, self.coefficients, self.effects = likelihood, coefficients, effects
        self.hyperparameters = [one for effect in effects for one in effect.hyperparameters]
        self.hyperparameters += likelihood.hyperparameters
        self.free = [one for one in self.hyperparameters if one.known is None]

        fields, count = [effect.field for effect in effects], len(coefficients.terms)
        self.offsets = np.cumsum([count, *(field.root.shape[1] for field in fields)])
        designs = [coefficients.design, *(effect.design for effect in effects)]
        self.design = likelihood.extended(sparse.hstack(designs, format="csr"))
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

    @property
    def cost(self) -> float:
        """Roughly the arithmetic operations of one `fit`."""
        step = self._layout.triangle.operations + _ENTRY_COST * self._layout.rows.nnz
        return step * (1 if self.likelihood.family.quadratic else _USUAL_STEPS)

    @property
    def has_derived(self) -> bool:
        """Whether a hyperparameter that is reported depends on several coordinates."""
        return any(effect.field.derived for effect in self.effects)

    def values(self, u: np.ndarray) -> dict[str, np.ndarray]:
        """Each hyperparameter's values, known or not, for rows of coordinates."""
        found = {one.name: np.full(len(u), one.known or 0.0) for one in self.hyperparameters}
        return found | {one.name: one.at(u[:, j])[0] for j, one in enumerate(self.free)}

    def reported(self, u: np.ndarray) -> np.ndarray:
        """Rows of coordinates, changed so that their values are those that the user sees."""
        values, u = self.values(u), u.copy()
        for effect in (one for one in self.effects if one.field.derived):
            own = effect.hyperparameters
            seen = effect.field.reported(np.column_stack([values[one.name] for one in own]))
            for j in effect.field.derived:
                u[:, self.free.index(own[j])] = own[j].locate(seen[:, j])
        return u

    def nodes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The part of the last axis of `x` that belongs to each effect, in that effect's shape."""
        found = {}
        for effect, at in zip(self.effects, self.offsets, strict=False):
            own = np.where(effect.field.active, x[..., at : at + math.prod(effect.shape)], 0.0)
            found[effect.name] = own.reshape(*x.shape[:-1], *effect.shape)
        return found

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
        family = self.likelihood.at(values)
        height, mode, gaussian, _ = self._climb(root, family, np.array(reaches), start)
        return Fit(float(total + height - gaussian.log_det / 2), mode, gaussian, family)

    def _climb(
        self, root: sparse.csr_array, family: ResponseFamily, reach: np.ndarray, x: np.ndarray
    ) -> Fit:
        """Newton's method. For a Gaussian response, steps after the first only mend rounding."""
        likelihood, design, back = self.likelihood, self.design, root.T

        def height(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            eta, residuals = (design @ x)[likelihood.seen], root @ x - self._target
            return family.log(eta).sum() - residuals @ residuals / 2, eta, residuals

        (level, eta, residuals), gaussian, before = height(x), None, math.inf
        for _ in range(_NEWTON_STEPS):
            gradient, weights = map(likelihood.scattered, family.slopes(eta))
            if gaussian is None or not family.quadratic:
                gaussian, weights = self._gaussian(root, weights, reach)
            step = gaussian.solve(self.transposed @ gradient - back @ residuals)
            length = weights @ (design @ step) ** 2 + ((root @ step) ** 2).sum()
            if length < _CONVERGED or before / 2 < length < _ROUNDING:
                if (weights < 0).any() and (damped := self._damped(root, weights)) is not None:
                    gaussian, _ = self._gaussian(root, damped, reach)
                return Fit(level, x, gaussian, family)
            for _ in range(_HALVINGS):
                safe = length < (_SAFE if family.concave else _ROUNDING)
                if (trial := height(x + step))[0] > level or safe:
                    break
                step /= 2
            else:
                break
            x, (level, eta, residuals), before = x + step, trial, length
        raise np.linalg.LinAlgError("Newton's method found no mode")

    def _gaussian(
        self, root: sparse.csr_array, weights: np.ndarray, reach: np.ndarray
    ) -> tuple[Gaussian, np.ndarray]:
        """That with the rows' `weights`, or far from a mode with their sizes; and those it has.

        A weight is negative where the log-likelihood is not concave.
        """
        sizes = abs(weights)
        entries = np.concatenate([self.design.data * np.sqrt(sizes)[self.rows], root.data])
        grips = np.sqrt(reach**-2.0 + sizes.mean())
        if (negative := weights < 0).any():
            with suppress(np.linalg.LinAlgError):
                return Gaussian(self._layout, entries, grips, negative[self.rows]), weights
        return Gaussian(self._layout, entries, grips), sizes

    def _damped(self, root: sparse.csr_array, weights: np.ndarray) -> np.ndarray | None:
        """Weights whose negative ones cancel at most half of a node's precision; None if needless.

        A mode that is nearly flat, as for a group with only zeros under zero inflation, would
        otherwise get an enormous variance, and put a spike in the hyperparameters' posterior.
        """
        squares = self.transposed**2
        held = squares @ weights.clip(0) + np.bincount(root.indices, root.data**2, root.shape[1])
        cancelled = squares @ (-weights).clip(0) / held
        if not cancelled.max() > _MOST_CANCELLED / 4:
            return None
        worst = np.zeros(len(weights))
        np.maximum.at(worst, self.rows, cancelled[self.design.indices] * (self.design.data != 0))
        return np.where(
            weights < 0, weights / (1 + (worst / _MOST_CANCELLED) ** 8) ** 0.125, weights
        )


def _diagonal(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The block-diagonal matrix, whose entries are the blocks' own in their stored order."""
    offsets = np.cumsum([0, *(block.shape[1] for block in blocks)])
    moved = [
        sparse.csr_array((b.data, b.indices + at, b.indptr), (b.shape[0], offsets[-1]))
        for b, at in zip(blocks, offsets, strict=False)
    ]
    return sparse.vstack(moved, format="csr")
