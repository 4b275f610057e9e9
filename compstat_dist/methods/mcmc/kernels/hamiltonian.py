"""HMC as a kernel of a sweep, with its warm-up, much of which NUTS shares.

In place of Hoffman and Gelman's search for a first step size, each window starts at d^(-1/4) for d
coordinates. In place of their dual averaging, each chain then moves its log step size towards the
wanted acceptance by Robbins-Monro updates. Only the last window's result is kept: sampling uses the
median over the chains. Every step size is jittered, in sampling too.

`mass_matrix` fits the metric after each "search" and "covariance" window.
"""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from compstat_dist.inference.density import Moved, Point
from compstat_dist.inference.kernels.hmc import Dynamics, hmc, kinetic_limit
from compstat_dist.inference.kernels.metropolis import independence
from compstat_dist.inference.kernels.student import Student
from compstat_dist.methods.mcmc.kernels.base import Kernel, Move, MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.covariance import SIZES
from compstat_dist.methods.mcmc.kernels.mass_matrix import MOST_DENSE, HamiltonianTuning, fit_metric
from compstat_dist.methods.mcmc.kernels.search import AxisSearch, axis_lengths
from compstat_dist.methods.mcmc.kernels.specifications import Hamiltonian
from compstat_dist.methods.mcmc.kernels.walks import gain
from compstat_dist.methods.mcmc.windows import FINAL_WINDOWS
from compstat_dist.records import UNSET, record

_SEARCHED = 32  # axes an iteration, before any gradient is followed
_SEARCH_DEPTH = 6  # of a trajectory, while the metric is too poor for a long one to pay
_INDEPENDENCE_EVERY = 4  # iterations of early warm-up
_FEWEST_SNAPSHOTS = 8  # to fit a metric to
_ADAPTED = 10  # transitions, before which a chain's step size is mostly noise
_LAGS = 4.0, 16.0  # for HMC: median / least step, from which and up to which it lengthens
_HOPELESS, _RETREAT = 1e-3, -1.5  # an acceptance, and the change of the log step that it brings
_LARGEST_STEP = 2.0  # before jitter; beyond it, leapfrog is unstable on a standard normal
_JITTER = 0.2  # of the step size, which breaks resonances and lets a chain into narrow places


@record
class HamiltonianMemory:
    """By chain: its step size, its totals in this window, and its gradient at `place`."""

    step: np.ndarray
    transitions: np.ndarray
    acceptance: np.ndarray
    diverged: np.ndarray
    at_max_depth: np.ndarray
    gradient: np.ndarray = UNSET
    place: np.ndarray = UNSET


class _HamiltonianMove:
    """One transition an iteration; in warm-up, an update of each chain's step size too.

    Some iterations of early warm-up first try the kernel's independence `proposal`.
    """

    def __init__(self, kernel: "HamiltonianKernel", config: MoveConfig) -> None:
        tuning, (rows, size) = config.tuning, config.shape
        self._kernel, self._window, self._longest_sd = kernel, config.window, tuning.longest_sd
        self._metric = tuning.metric()
        self._final = config.window in FINAL_WINDOWS
        # A chain that falls in from far out gains much kinetic energy, so early on any is allowed.
        self._max_kinetic_energy = kinetic_limit(size) if self._final else math.inf
        self._proposal = kernel.proposal(tuning, config.window)
        self._memory = config.memory or HamiltonianMemory(
            np.full(rows, tuning.step), np.zeros(rows, np.int64), *np.zeros((3, rows))
        )
        self.info: dict[str, Any] = {}

    @property
    def gradient(self) -> np.ndarray:
        return self._memory.gradient

    def __call__(self, number: int, rng: np.random.Generator, point: Point, target: Any) -> Moved:
        memory, kernel = self._memory, self._kernel
        depth = min(kernel.depth, _SEARCH_DEPTH) if self._window == "search" else kernel.depth
        step = memory.step * rng.uniform(1 - _JITTER, 1 + _JITTER, len(point.position))
        dynamics = Dynamics(self._metric, step, self._max_kinetic_energy)
        target.likelihood.lenient = not self._final  # so that an overflow is a rejection
        with np.errstate(all="ignore"):
            if self._proposal is not None and number % _INDEPENDENCE_EVERY == 0:
                point, _ = independence(rng, point, target, self._proposal)
            if not np.array_equal(place_of(point), memory.place):
                memory.gradient = target.gradient(point)
            count = max(1, round(min(self._quarter_turn(step, rng), 2**depth - 1)))
            made = hmc(rng, point, memory.gradient, target, dynamics, count)
        target.likelihood.lenient = False
        self.info, informative = made.info | {"step_size": step}, ~np.isnan(made.acceptance)
        acceptance = np.where(informative, made.acceptance, 0)
        memory.gradient, memory.place = made.gradient, place_of(made.point)
        memory.transitions += 1
        memory.acceptance += acceptance
        memory.diverged += made.info["diverging"]
        memory.at_max_depth += made.info["n_steps"] >= 2**depth - 1
        if self._window != "sample":
            self._adapt_step_size(acceptance, informative)
        return made.point, acceptance

    def _adapt_step_size(self, acceptance: np.ndarray, informative: np.ndarray) -> None:
        memory, excess = self._memory, acceptance - self._kernel.target_accept
        change = gain(memory.transitions[0]) * informative * excess
        if self._window == "search":  # where a step may be wrong by many orders of magnitude
            change[informative & (acceptance < _HOPELESS)] = _RETREAT
        memory.step = (memory.step * np.exp(change)).clip(SIZES[0], _LARGEST_STEP)

    def _quarter_turn(self, step: np.ndarray, rng: np.random.Generator) -> float:
        """HMC's steps: about a quarter turn along the longest axis, jittered by half.

        Warm-up takes more while some chain is held to tiny steps. That chain is in a narrow place
        of high density, from which no independence proposal is accepted.
        """
        length, memory = self._longest_sd, self._memory
        if self._window == "covariance" and memory.transitions[0] >= _ADAPTED:
            lag = np.median(memory.step) / memory.step.min()
            length = length if lag < _LAGS[0] else length * min(lag, _LAGS[1])
        return math.pi / 2 * np.median(length / step) * rng.uniform(0.5, 1.5)

    def memory(self) -> HamiltonianMemory:
        return self._memory


def place_of(point: Point) -> np.ndarray:
    """What a gradient depends on. Another kernel may have moved the other parameters."""
    return np.concatenate([point.position, point.values], axis=1)


class HamiltonianKernel(Kernel):
    """HMC, with fewer than 2^`depth` steps in a trajectory."""

    label = "hmc"
    draws = 1000
    axes_at_any_size = False  # whether it can use a low-rank metric without writing it out
    statistics: ClassVar = {
        "diverging": bool,
        "n_steps": np.int64,
        "energy": float,
        "step_size": float,
    }

    def __init__(self, names: list[str], coordinates: np.ndarray, spec: Hamiltonian) -> None:
        super().__init__(names, coordinates)
        self.target_accept, self.depth = spec.target_accept, spec.max_depth

    def move(self, config: MoveConfig) -> Move:
        if config.window != "axes":
            return _HamiltonianMove(self, config)
        axes = config.tuning.scales[..., None] * np.eye(self.size)
        return AxisSearch(axes, config, min(self.size, _SEARCHED))

    def first_tuning(self, scales: np.ndarray) -> HamiltonianTuning:
        """The best step falls as the fourth root of the dimension (Beskos and others, 2013)."""
        return HamiltonianTuning.diagonal(scales, self.size**-0.25)

    def learn(self, tuning: Any, window: str, after: str, seen: Trace, memory: Any) -> Any:
        if window == "axes":
            return replace(tuning, scales=(tuning.scales * axis_lengths(memory)).clip(*SIZES))
        if window == "step_size":
            return replace(tuning, step=float(np.exp(np.median(np.log(memory.step)))))
        if len(seen.positions) < _FEWEST_SNAPSHOTS:
            return tuning
        with_axes = self.axes_at_any_size or self.size <= MOST_DENSE
        return fit_metric(tuning, seen, late=window == "covariance", with_axes=with_axes)

    def inherit(self, tuning: Any, seen: Trace, step_size: float | None, diverged: float) -> Any:
        fitted = fit_metric(tuning, seen, True, self.axes_at_any_size or self.size <= MOST_DENSE)
        return replace(fitted, step=step_size or fitted.step, diverged=diverged)

    def proposal(self, tuning: HamiltonianTuning, window: str) -> Student | None:
        """Between the first fit of the metric and the "step_size" window, a Student-t of its shape.

        It fetches a chain that is still far out, to which the metric is useless.
        """
        if window in FINAL_WINDOWS or tuning.centre is None or self.size > MOST_DENSE:
            return None
        return tuning.metric().student(tuning.centre)

    def report(self, memory: HamiltonianMemory) -> dict[str, np.ndarray]:
        return {
            "acceptance": memory.acceptance / memory.transitions,
            "divergence": memory.diverged / memory.transitions,
            "cut_short": memory.at_max_depth / memory.transitions,
            "step_size": memory.step,
        }
