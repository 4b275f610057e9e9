"""What an evaluation at a place is worth, and climbing to where that is most."""

import numpy as np
from scipy.optimize import minimize

from compstat_dist.methods.optimisation.classification import Classifier
from compstat_dist.methods.optimisation.gaussian_process import Process
from compstat_dist.methods.optimisation.improvement import log_improvement

# Improvements differ by hundreds of orders of magnitude, so a small chance of success alone would
# not keep a search that has converged out of a failing region. Below this one, a barrier rises.
_LEAST_CHANCE, _BARRIER = np.log(0.55), 300


class Acquisition:
    """Log expected improvement on `best`, plus the log chance of success if any call has failed.

    It is discounted where the noise would drown what is left to learn (Huang and others, 2006).
    """

    def __init__(self, process: Process, best: float, successes: Classifier | None) -> None:
        self._process, self._best, self._successes = process, best, successes

    def expect(self, place: np.ndarray) -> None:
        """Allow for an evaluation that is under way, by believing the prediction of it."""
        self._best = min(self._best, self._process.believe(place))

    def __call__(self, places: np.ndarray, slopes: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The worth of each place, and its gradient if asked for."""
        mean, sd, mean_slope, sd_slope = self._process.predict(places, slopes)
        z, noise = (self._best - mean) / sd, self._process.noise
        (worth, by_z), total = log_improvement(z), np.hypot(sd, noise)
        worth += 3 * np.log(sd) - np.log(total * (total + noise))  # sd × (1 − noise / total)
        gradient = mean_slope
        if slopes:
            by_sd = (3 - z * by_z) / sd - sd / total * (1 / total + 1 / (total + noise))
            gradient = by_sd[:, None] * sd_slope - (by_z / sd)[:, None] * mean_slope
        if self._successes is not None:
            chance, slope = self._successes.log_chance(places)
            short = np.maximum(_LEAST_CHANCE - chance, 0)
            worth += chance - _BARRIER * short**2
            if slopes:
                gradient += (1 + 2 * _BARRIER * short)[:, None] * slope
        return worth, gradient

    def climb(self, places: np.ndarray, free: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """Places uphill of these, along the `free` axes and between the two `corners`.

        They climb as one, to share the calls.
        """
        moved = places.copy()
        # Small, so that first steps stay near; and powers of two, so that corners are met exactly.
        units = np.exp2(np.log2(np.minimum(self._process.scales[free], 1) / 10).round())

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            moved[:, free] = flat.reshape(len(places), -1) * units
            worth, gradient = self(moved, slopes=True)
            return -worth.sum(), -(gradient[:, free] * units).ravel()

        start = (places[:, free] / units).ravel()
        bounds = np.tile(corners[:, free] / units, len(places)).T
        options = {"maxfun": 50, "ftol": 1e-5}
        end = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        moved[:, free] = end.x.reshape(len(places), -1) * units
        return moved
