"""From points to the terms that are averaged: the calls of the user's function and controls."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, UserCodeError
from compstat_dist.inference.failures import HOPELESS
from compstat_dist.inference.method import Work
from compstat_dist.methods.integration.calls import BatchFunction
from compstat_dist.models.distributions import Distribution

Shape = tuple[int, ...]
_PROBES, _PROBE_VALUES, _PROBE_CALLS = 8192, 2**21, 1024  # points, their numbers, and calls
_NOT_FINITE = "returned NaN or infinity"
_DEPTH = 35.0  # probes reach tail probabilities of exp(-_DEPTH) / 2


@dataclass(frozen=True)
class Integrand:
    """`known` are the means of the `controls` under `target`."""

    function: BatchFunction
    target: Distribution
    proposal: Distribution | None
    controls: BatchFunction | None
    known: np.ndarray

    def terms(self, x: np.ndarray, attempts: np.ndarray, shape: Shape, work: Work) -> np.ndarray:
        """A column for each point, times its weight, with these rows:

        the outputs, 0 where the function failed; with a proposal, whether any output is not 0;
        the controls; and whether the function failed.
        """
        outputs = math.prod(shape)
        terms = np.zeros((outputs + (self.proposal is not None) + len(self.known) + 1, len(x)))
        inside: Any = slice(None)
        if self.proposal is not None:
            weights = self._weights(self.proposal, x)
            inside = np.flatnonzero(weights)  # the function never sees a point outside the support
            x, attempts = x[inside], attempts[inside]
            if not len(x):
                return terms
        values, failed = self._outputs(x, attempts, shape, work)
        terms[:outputs, inside] = values.T
        if failed is not None:
            terms[-1, inside] = failed
        if self.controls is not None:
            terms[-1 - len(self.known) : -1, inside] = self._controls(self.controls, x, work).T
        if self.proposal is not None:
            terms[outputs] = terms[:outputs].any(axis=0)
            terms *= weights
        return terms

    def _weights(self, proposal: Distribution, x: np.ndarray) -> np.ndarray:
        log_target, log_proposal = self.target.log_density(x), proposal.log_density(x)
        with np.errstate(all="ignore"):
            weights = np.where(log_target == -np.inf, 0.0, np.exp(log_target - log_proposal))
        if not np.isfinite(weights).all():
            row = np.isfinite(weights).argmin()
            raise InputError(
                f"proposal: the weight at x = {x[row]} is not finite: the log density of the "
                f"distribution is {log_target[row]:.6g}, and of the proposal "
                f"{log_proposal[row]:.6g}. Use a proposal that puts no draws on a pole."
            )
        return weights

    def _outputs(
        self, x: np.ndarray, attempts: np.ndarray, shape: Shape, work: Work
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`(points, outputs)` values, and where the function failed, if anywhere."""
        result = self.function(x, shape, work)
        if isinstance(result, Exception):
            work.fail("function", result, attempts, {"x": x})
            return np.zeros((len(x), math.prod(shape))), np.ones(len(x), bool)
        values = result.reshape(len(x), -1)
        if np.isfinite(values).all():
            return values, None
        failed = ~np.isfinite(values).all(axis=1)
        work.fail("function", _NOT_FINITE, attempts[failed], {"x": x[failed]})
        return np.where(failed[:, None], 0.0, values), failed

    def _controls(self, controls: BatchFunction, x: np.ndarray, work: Work) -> np.ndarray:
        """Their known means hold only over all points, so a failure is always fatal."""
        result = controls(x, None, work)
        if isinstance(result, Exception):
            work.fail("controls function", result, np.arange(len(x)), {"x": x}, fatal=True)
        values = np.reshape(np.asarray(result), (len(x), -1))
        if values.shape[1] != len(self.known):
            raise InputError(
                f"controls: the function returned shape {np.shape(values)}, but there are "
                f"{len(self.known)} means. Return a column for each mean."
            )
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            work.fail("controls function", _NOT_FINITE, bad, {"x": x[bad]}, fatal=True)
        return values

    def output_shape(self, batch: int, rng: np.random.Generator, work: Work) -> Shape:
        """Found from a few draws, whose number cannot be mistaken for an axis of a point."""
        count = min(batch, next(n for n in range(3, 99) if n not in self.target.shape))
        for _ in range(0, HOPELESS, count):
            x = self.target.sample(count, rng)
            result = self.function(x, None, work)
            if isinstance(result, Exception):
                cause: Exception | str = result
            elif np.isfinite(result).reshape(count, -1).all(axis=1).any():
                return result.shape[1:]
            else:
                cause = _NOT_FINITE
            work.fail("function", cause, np.arange(count), {"x": x})
        raise UserCodeError(
            f"The first {HOPELESS} draws all failed, so there is nothing to carry on with. The "
            f'last: {cause!s}. Run with on_error="raise" to see its inputs and traceback.'
        )

    def missed(self, shape: Shape, batch: int, rng: np.random.Generator, work: Work) -> np.ndarray:
        """A rough integral of each |output| over where the proposal has no density.

        A proposal may leave out whatever part of the support the function is 0 on.
        """
        total = np.zeros(math.prod(shape))
        if self.proposal is None:
            return total
        x, masses = _probes(self.target, rng)
        outside = self.proposal.log_density(x) == -np.inf
        rows = np.flatnonzero(outside & np.isfinite(self.target.log_density(x)))
        tried = rows[:_PROBE_CALLS]
        for start in range(0, len(tried), batch):
            part = tried[start : start + batch]
            values, _ = self._outputs(x[part], part, shape, work)
            total += masses[part] @ np.abs(values) * (len(rows) / len(tried))
        return total


def _probes(target: Distribution, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Weighted draws, half of which have one coordinate log-uniformly far into a tail."""
    count = max(64, min(_PROBES, _PROBE_VALUES // target.size))
    if not target.invertible:
        return target.sample(count, rng), np.full(count, 1 / count)
    tail = 0.5 * rng.uniform(math.exp(-_DEPTH), 1, (count, target.size))
    far = np.flatnonzero(rng.random(count) < 0.5)
    depths = rng.uniform(0, _DEPTH, len(far))
    tail[far, rng.integers(target.size, size=len(far))] = 0.5 * np.exp(-depths)
    density = 0.5 + 0.5 * np.mean(1 / (2 * _DEPTH * tail), axis=1)
    u = np.where(rng.random(tail.shape) < 0.5, tail, 1 - tail)
    return target.quantile(u), 1 / (count * density)
