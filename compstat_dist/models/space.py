"""A model's parameters as one unconstrained vector.

A *position* is that vector. Its *values* are the same parameters on their natural scale, laid out
the same way, and `theta` is those values by name.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.models.densities import density_of
from compstat_dist.models.model import Model, Theta, parameters
from compstat_dist.models.transforms import FLOATS

_LARGEST_INTEGER = 2.0**53


class Space:
    """`log_prior` is always the density of the position, so it includes the log Jacobian.

    It is -inf wherever user code must not be called; the other results then mean nothing.
    """

    def __init__(self, model: Model) -> None:
        self.parameters = parameters(model)
        ends = np.cumsum([p.size for p in self.parameters]).tolist()
        self.size: int = ends[-1]
        self._parts = [
            (p, slice(end - p.size, end), density_of(p))
            for p, end in zip(self.parameters, ends, strict=True)
        ]
        self._needs_numpy = any(p.shape or not density.on_floats for p, _, density in self._parts)

    def evaluate_one(self, position: np.ndarray) -> tuple[Theta, list[float], float, float]:
        """`theta`, the values, `log_prior` and the log Jacobian at one position."""
        try:
            if not self._needs_numpy:
                return self._evaluate_one(position)
            with np.errstate(all="ignore"):
                return self._evaluate_one(position)
        except OverflowError:
            return {}, [], -math.inf, 0.0

    def _evaluate_one(self, position: np.ndarray) -> tuple[Theta, list[float], float, float]:
        theta: Theta = {}
        values: list[float] = []
        log_prior = log_jacobian = 0.0
        for parameter, part, density in self._parts:
            if parameter.shape:
                x, prior, jacobian = density(np, position[part].reshape(parameter.shape))
                values += x.ravel().tolist()
                x = x.astype(np.int64) if parameter.discrete else x
                prior, jacobian = _total(prior, x.size), _total(jacobian, x.size)
            else:
                x, prior, jacobian = density(FLOATS, position.item(part.start))
                values.append(x)
            theta[parameter.name] = x
            log_prior += prior
            log_jacobian += jacobian
        if not math.isfinite(log_prior + sum(values)):
            return {}, [], -math.inf, 0.0
        return theta, values, float(log_prior), float(log_jacobian)

    def evaluate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, `log_prior` and the log Jacobian at each row of `positions`."""
        count = len(positions)
        values, log_prior, log_jacobian = np.empty(positions.shape), *np.zeros((2, count))
        with np.errstate(all="ignore"):
            for parameter, part, density in self._parts:
                shape = (count, *parameter.shape)
                x, prior, jacobian = density(np, positions[:, part].reshape(shape))
                values[:, part] = x.reshape(count, -1)
                log_prior += _totals(prior, shape, count) if parameter.shape else prior
                log_jacobian += _totals(jacobian, shape, count) if parameter.shape else jacobian
                if parameter.discrete:
                    log_prior[np.abs(values[:, part]).max(axis=1) > _LARGEST_INTEGER] = -np.inf
            log_prior[~np.isfinite(log_prior + values.sum(axis=1))] = -np.inf
        return values, log_prior, log_jacobian

    def name(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Fresh arrays by name, from values with any leading axes."""
        return {
            p.name: values[..., part]
            .reshape((*values.shape[:-1], *p.shape))
            .astype(np.int64 if p.discrete else float, order="C")
            for p, part, _ in self._parts
        }

    def locate(self, theta: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Positions for a batch of named values; an integer gets a random place in its cell."""
        columns = []
        for parameter, _, density in self._parts:
            with np.errstate(all="ignore"):
                u = density.transform.inverse(theta[parameter.name]).reshape(-1, parameter.size)
            columns.append(u + rng.uniform(-0.5, 0.5, u.shape) if parameter.discrete else u)
        return np.concatenate(columns, axis=1)


def _total(terms: Any, size: int) -> float:
    """The sum of `terms` once broadcast to `size` elements. For a few, Python beats NumPy."""
    if isinstance(terms, float):
        return terms * size
    return sum(terms.ravel().tolist()) * (size // terms.size)


def _totals(terms: Any, shape: tuple[int, ...], rows: int) -> np.ndarray:
    """The sum over each of `rows` equal parts of `terms`, which broadcast to `shape`."""
    if np.shape(terms) != shape:
        terms = terms + np.zeros(shape)
    return terms.reshape(rows, -1).sum(axis=1)
