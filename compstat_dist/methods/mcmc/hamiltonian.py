"""The tuning of HMC and NUTS.

A tuning holds the metric's `scales` and `mixing`, the `step` size, the `reach` of the longest
whitened axis, from which HMC takes its length, and once it is known the posterior's `centre`.
"""

import math
from typing import Any, ClassVar

import numpy as np

from compstat_dist.methods.mcmc.metric import Metric, first_metric, fit_metric
from compstat_dist.methods.mcmc.metropolis import independence
from compstat_dist.methods.mcmc.steps import Memory, Move, Moved, Setting, Step, Trace, Tuning
from compstat_dist.methods.mcmc.target import BatchTarget, Point
from compstat_dist.methods.mcmc.trajectories import DIVERGENCE, Dynamics, Flight, hmc, nuts
from compstat_dist.methods.mcmc.tuning import SIZES
from compstat_dist.methods.mcmc.walks import Search, gain, stretch_of
from compstat_dist.methods.mcmc.windows import SETTLED

_SEARCHED = 32  # axes an iteration, before any gradient is followed
_SEARCH_DEPTH = 6
_FETCH = 4  # iterations between the jumps of warm-up
_ADAPTED = 10  # flights, before which a chain's step size is mostly noise
_LAGS = 4.0, 16.0  # of a step behind the median: the least and the most that are made up for
_LARGEST_STEP = 2.0  # beyond which the leapfrog scheme is unstable on a standard normal
_JITTER = 0.2  # of the step size, which breaks resonances and lets a chain into narrow places


class _Flights:
    """In warm-up, each chain moves its step size towards the wanted acceptance.

    It is also offered jumps to where the others are, since a metric that suits those can be
    useless to a chain that is still far out.
    """

    def __init__(self, owner: "GradientStep", setting: Setting) -> None:
        tuning, memory, (rows, size) = setting.tuning, setting.memory, setting.shape
        self._owner, self._window, self._tuning = owner, setting.window, tuning
        self._metric = Metric(tuning["scales"], tuning["mixing"])
        # Until then a chain may be far out, and rightly fast.
        self._tame = setting.window in SETTLED
        self._fastest = DIVERGENCE + 2 * size if self._tame else math.inf
        self._fit = None
        if not self._tame and "centre" in tuning and self._metric.factor.size:
            self._fit = self._metric.student(tuning["centre"])
        self._memory = memory or {
            "step": np.full(rows, tuning["step"]),
            "flights": np.zeros(rows, np.int64),
            "accepted": np.zeros(rows),
            "diverged": np.zeros(rows, np.int64),
            "cut_short": np.zeros(rows, np.int64),
        }
        self.info: dict[str, Any] = {}

    @property
    def gradient(self) -> np.ndarray:
        return self._memory["gradient"]

    def __call__(
        self, number: int, rng: np.random.Generator, point: Point, target: BatchTarget
    ) -> Moved:
        memory, owner = self._memory, self._owner
        depth = min(owner.depth, _SEARCH_DEPTH) if self._window == "search" else owner.depth
        step = memory["step"] * rng.uniform(1 - _JITTER, 1 + _JITTER, len(point.position))
        target.likelihood.lenient = not self._tame
        with np.errstate(all="ignore"):
            if self._fit is not None and number % _FETCH == 0:
                point, _ = independence(rng, point, target, self._fit)
            if not np.array_equal(_place(point), memory.get("place", ())):
                memory["gradient"] = target.gradient(point)
            dynamics = Dynamics(self._metric, step, self._fastest)
            flight = owner.fly(rng, point, self.gradient, target, dynamics, depth, self._paced())
        target.likelihood.lenient = False
        self.info = flight.info | {"step_size": step}
        judged = ~np.isnan(flight.acceptance)
        acceptance = np.where(judged, flight.acceptance, 0)
        memory["gradient"], memory["place"] = flight.gradient, _place(flight.point)
        memory["flights"] += 1
        memory["accepted"] += acceptance
        memory["diverged"] += flight.info["diverging"]
        memory["cut_short"] += flight.info["n_steps"] >= 2**depth - 1
        if self._window != "sample":
            change = gain(memory["flights"][0]) * judged * (acceptance - owner.target_accept)
            if self._window == "search":  # where a step may be wrong by many orders of magnitude
                change[judged & (acceptance < 1e-3)] = -1.5
            memory["step"] = (memory["step"] * np.exp(change)).clip(SIZES[0], _LARGEST_STEP)
        return flight.point, acceptance

    def _paced(self) -> Tuning:
        """The tuning, with longer trajectories while some chain is held to tiny steps.

        It is in a narrow place of high density, from which no jump is accepted.
        """
        steps, tuning = self._memory["step"], self._tuning
        if self._window != "shape" or self._memory["flights"][0] < _ADAPTED or len(steps) == 1:
            return tuning
        lag = np.median(steps) / steps.min()
        return (
            tuning if lag < _LAGS[0] else tuning | {"reach": tuning["reach"] * min(lag, _LAGS[1])}
        )

    def memory(self) -> Memory:
        return self._memory


def _place(point: Point) -> np.ndarray:
    """What a gradient depends on. Another kernel may have moved the other parameters."""
    return np.concatenate([point.position, point.values], axis=1)


class GradientStep(Step):
    """A trajectory has fewer than 2^`depth` steps."""

    draws = 1000
    statistics: ClassVar[dict[str, type]] = {
        "diverging": bool,
        "n_steps": np.int64,
        "energy": float,
        "step_size": float,
    }

    def __init__(
        self, names: list[str], coordinates: np.ndarray, target_accept: float, depth: int
    ) -> None:
        super().__init__(names, coordinates)
        self.target_accept, self.depth = target_accept, depth

    def fly(
        self,
        rng: np.random.Generator,
        point: Point,
        gradient: np.ndarray,
        target: BatchTarget,
        dynamics: Dynamics,
        depth: int,
        tuning: Tuning,
    ) -> Flight:
        """HMC, for about a quarter turn along the longest axis, jittered by half."""
        wanted = math.pi / 2 * np.median(tuning["reach"] / dynamics.step) * rng.uniform(0.5, 1.5)
        count = max(1, round(min(wanted, 2**depth - 1)))
        return hmc(rng, point, gradient, target, dynamics, count)

    def move(self, setting: Setting) -> Move:
        if setting.window != "reach":
            return _Flights(self, setting)
        axes = setting.tuning["scales"][..., None] * np.eye(self.size)
        return Search(axes, setting, min(self.size, _SEARCHED))

    def first_tuning(self, scales: np.ndarray) -> Tuning:
        return first_metric(scales) | {"step": self.size**-0.25}

    def learn(self, tuning: Tuning, window: str, after: str, seen: Trace) -> Tuning:
        if window == "reach":
            return {"scales": (tuning["scales"] * stretch_of(seen)).clip(*SIZES)}
        if window == "scale":
            return {"step": float(np.exp(np.median(np.log(seen.memory["step"]))))}
        if len(seen.positions) < 8:
            return {}
        return fit_metric(tuning["scales"], seen, mixed=window == "shape")

    def report(self, memory: Memory) -> dict[str, np.ndarray]:
        names = {"acceptance": "accepted", "divergence": "diverged", "cut_short": "cut_short"}
        rates = {name: memory[count] / memory["flights"] for name, count in names.items()}
        return rates | {"step_size": memory["step"]}


class HMCStep(GradientStep):
    kernel = "hmc"


class NUTSStep(GradientStep):
    kernel = "nuts"
    statistics: ClassVar[dict[str, type]] = GradientStep.statistics | {"tree_depth": np.int64}

    def fly(
        self,
        rng: np.random.Generator,
        point: Point,
        gradient: np.ndarray,
        target: BatchTarget,
        dynamics: Dynamics,
        depth: int,
        tuning: Tuning,
    ) -> Flight:
        return nuts(rng, point, gradient, target, dynamics, depth)
