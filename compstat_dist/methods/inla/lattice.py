"""A design with a tenth of a grid's points, for models whose every fit is costly."""

from dataclasses import replace

import numpy as np
from scipy import interpolate, stats

from compstat_dist.methods.inla.designs import Cloud, DesignState, Grid, Modes, Scatter
from compstat_dist.methods.inla.model import LatentModel
from compstat_dist.stats.weights import normalise

_COSTLY = {2: 2e6, 3: 3e5, 4: 2e6}  # by dimension, the `cost` of a fit from which a lattice pays


def design_for(model: LatentModel) -> Grid | Scatter:
    """A grid gives only the marginals of its own axes, so none of a derived hyperparameter."""
    unbounded = np.array([one.unbounded for one in model.free], bool)
    if is_costly(model) and len(unbounded) in _COSTLY:
        return Lattice(unbounded)
    if len(unbounded) > Grid.most_dimensions:
        return Scatter()
    return Lattice(unbounded) if model.has_derived else Grid(unbounded)


def is_costly(model: LatentModel) -> bool:
    return model.cost > _COSTLY.get(len(model.free), _COSTLY[4])


class Lattice(Grid):
    """A coarse grid that is sheared to follow the correlations at the mode.

    The trapezoid rule on it is enough for the latent field. For the hyperparameters, the log
    density is interpolated at a cloud of Sobol points that fill its cells. Waves of probes test
    that interpolation against the truth, and join it, until it is good.
    """

    name, needs_curvature = "lattice", True
    _STEPS, _DEPTHS = (1.5,) * 5, (8.0,) * 5
    _EVEN = 6.0
    _IMBALANCE, _MOST_POINTS = 0.6, 3000  # that imbalance is a normal's at a spacing of 2 sds
    _CLOUD = 2**14  # at least, of points
    _FIRST_PROBES, _MOST_PROBES = 16, 250
    _GOOD, _POOR = 0.1, 0.3  # root mean square errors of the log density
    _FLOOR = 16.0  # below the peak by this much, the log density is flattened, lest it ring

    def _frame(self, modes: Modes) -> DesignState:
        best = modes[0]
        curvatures, axes = np.linalg.eigh(best.hessian)
        root = best.widths[:, None] * axes / np.sqrt(abs(curvatures).clip(1e-3))
        variances, axes = np.linalg.eigh(root @ root.T)
        root = np.linalg.qr((axes * np.sqrt(variances.clip(1e-30, 1))).T).R.T
        return DesignState(centre=best.u, widths=abs(root.diagonal()), root=root / root.diagonal())

    def _frontier(self, cells: np.ndarray, height: np.ndarray) -> set[tuple[int, ...]]:
        """In the tails, only the cells that share a face."""
        moves = np.vstack([sign * np.eye(self.size, dtype=np.int64) for sign in (1, -1)])
        beside = (cells[height > -self.depth, None] + moves).reshape(-1, self.size)
        return self._around(cells[height > -self.depth / 2]) | set(map(tuple, beside.tolist()))

    def absorb(self, state: DesignState, logs: np.ndarray) -> DesignState:
        if state.cloud is None:
            if len((state := super().absorb(state, logs)).wave):
                return state
            state = replace(state, probes=np.zeros((0, self.size)), probe_logs=np.zeros(0))
            return self._fill(state, self._FIRST_PROBES)
        error = np.sqrt(np.square((logs - state.expected).clip(-3, 3)).mean())
        state = replace(state, probe_logs=np.concatenate([state.probe_logs, logs]))
        if error > self._GOOD and len(state.probes) < self._MOST_PROBES:
            return self._fill(state, len(state.probes))
        doubt = state.doubt or ("coarse" if error > self._POOR else None)
        return self._fill(replace(state, doubt=doubt), 0)

    def _fill(self, state: DesignState, probes: int) -> DesignState:
        """Make the cloud anew, and ask for about that many of its points, picked by weight."""
        places = np.concatenate([state.cells, state.probes])
        logs = np.concatenate([state.logs, state.probe_logs])
        depths = (logs.max() - logs).clip(max=1e3)
        depths = np.minimum(depths, self._FLOOR + 4 * np.log1p((depths - self._FLOOR).clip(0) / 4))
        kept = np.argsort(depths, kind="stable")[: self._MOST_POINTS]
        spline = interpolate.RBFInterpolator(
            places[kept] * state.step, depths[kept], kernel="cubic", degree=2, smoothing=1e-6
        )

        cells = np.flatnonzero(state.used)
        each = 2 ** max(4, (self._CLOUD // len(cells)).bit_length())
        sobol = stats.qmc.Sobol(self.size, rng=len(state.probes))
        owners = np.repeat(cells, each)
        cube = sobol.random_base2((len(owners) - 1).bit_length())[: len(owners)]
        places = state.cells[owners] + cube - 0.5
        heights, (u, widths) = logs.max() - spline(places * state.step), self._locate(state, places)
        cloud = Cloud(u, heights + np.log(widths).sum(axis=1) - np.log(each), owners)

        shares = (np.arange(probes) + 0.5) / max(probes, 1)
        picked = np.unique(np.searchsorted(normalise(cloud.log_weights)[0].cumsum(), shares))
        asked = np.concatenate([state.probes, places[picked]])
        return replace(state, cloud=cloud, wave=u[picked], probes=asked, expected=heights[picked])
