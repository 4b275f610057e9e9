"""The points over which the hyperparameters are integrated out, chosen in waves.

`begin` and `absorb` give a `DesignState` whose `wave` holds the points that are wanted next;
`absorb` takes their log densities. The design is finished when the wave is empty.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import interpolate, stats

from compstat_dist.methods.inla.search import Mode
from compstat_dist.records import UNSET, record
from compstat_dist.stats.weights import effective_size, normalise

Modes = Sequence[Mode]  # the highest first


@record
class Cloud:
    """A weighted sample of the hyperparameters' posterior."""

    u: np.ndarray
    log_weights: np.ndarray  # their exponentials sum to the evidence
    owners: np.ndarray  # for each, the point of the design whose latent field goes with it


@record
class DesignState:
    wave: np.ndarray = UNSET
    u: np.ndarray = UNSET  # all the points so far
    log_weights: np.ndarray = UNSET  # their exponentials sum to the evidence
    used: np.ndarray = UNSET  # which points weigh enough to have their marginals computed
    doubt: str | None = None  # the kind of warning that the result needs
    # For a grid: its origin and spacing, and its cells with their log densities.
    centre: np.ndarray = UNSET
    widths: np.ndarray = UNSET
    step: np.ndarray = UNSET
    cells: np.ndarray = UNSET
    logs: np.ndarray = UNSET
    root: np.ndarray = UNSET  # the shear of a grid, or the shape of Sobol points' distribution
    volumes: np.ndarray = UNSET  # the log volume of each Sobol point
    cloud: Cloud | None = None  # at the end, of any design but a plain grid
    # For a lattice: its probes, in cells; their log densities; and those expected of the wave.
    probes: np.ndarray = UNSET
    probe_logs: np.ndarray = UNSET
    expected: np.ndarray = UNSET


class Grid:
    """The trapezoid rule, on a grid that grows from the modes until the density has died away.

    Its spacing widens smoothly far from the mode. Where alternate points disagree about the
    integral, the spacing is halved.
    """

    name, most_dimensions, needs_curvature = "grid", 3, False
    _STEPS: tuple[float, ...] = (
        1.0,
        0.5,
        0.75,
        1.0,
    )  # in sds given the other coordinates, by dimension
    _DEPTHS: tuple[float, ...] = (1.0, 14.0, 12.0, 9.0)  # of the log density below its peak
    _EVEN = 8.0  # the spacing is about even for this many sds
    _REACH = 25.0  # of a coordinate from its mode
    _IMBALANCE, _MOST_POINTS = 0.05, 30_000  # between alternate points; a bound on the time

    def __init__(self, unbounded: np.ndarray) -> None:
        self.unbounded, self.size = unbounded, len(unbounded)
        self.depth = self._DEPTHS[self.size]

    def _frame(self, modes: Modes) -> DesignState:
        return DesignState(centre=modes[0].u, widths=modes[0].widths, root=np.eye(self.size))

    def begin(self, modes: Modes) -> DesignState:
        best, step = modes[0], np.full(self.size, self._STEPS[self.size])
        state = replace(self._frame(modes), step=step, logs=np.zeros(0))
        found = np.array([mode.u for mode in modes if mode.peak > best.peak - self.depth])
        away = np.linalg.solve(state.root, (found - best.u).T).T
        far = self._EVEN * np.arcsinh(away / (self._EVEN * state.widths))
        cells = np.rint(far / step).astype(np.int64)
        return self._ask(replace(state, cells=cells[:0]), self._around(cells))

    def _locate(self, state: DesignState, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells' coordinates, and their widths."""
        z, widths = cells * state.step / self._EVEN, state.widths
        u = state.centre + (widths * self._EVEN * np.sinh(z)) @ state.root.T
        return u, widths * state.step * np.cosh(z)

    def _around(self, cells: np.ndarray) -> set[tuple[int, ...]]:
        moves = np.array(list(product((-1, 0, 1), repeat=self.size)), np.int64)
        return {tuple(cell) for move in moves for cell in (cells + move).tolist()}

    def _frontier(self, cells: np.ndarray, height: np.ndarray) -> set[tuple[int, ...]]:
        """The cells that must be known, given each one's log weight relative to the peak."""
        return self._around(cells[height > -self.depth])

    def _ask(self, state: DesignState, wanted: set[tuple[int, ...]]) -> DesignState:
        new = sorted(wanted - set(map(tuple, state.cells.tolist())))
        cells = np.array(new, np.int64).reshape(len(new), self.size)
        u = self._locate(state, cells)[0]
        near = (abs(u - state.centre) < self._REACH).all(axis=1)
        return replace(state, cells=np.concatenate([state.cells, cells[near]]), wave=u[near])

    def absorb(self, state: DesignState, logs: np.ndarray) -> DesignState:
        cells, logs = state.cells, np.concatenate([state.logs, logs])
        u, widths = self._locate(state, cells)
        log_weights = logs + np.log(widths).sum(axis=1)
        # An sd's upper tail is followed as far as it matters to that sd's own variance.
        tilt = 2 * ((u - u[logs.argmax()]) * self.unbounded).max(axis=1, initial=0)
        height = log_weights + tilt - log_weights.max()
        alive = height > -self.depth
        state = replace(state, logs=logs, u=u, log_weights=log_weights, used=alive)
        ended = replace(state, wave=u[:0])
        grown = self._ask(state, self._frontier(cells, height))
        if len(grown.wave):
            return grown if len(cells) < self._MOST_POINTS else replace(ended, doubt="unfinished")
        known = set(map(tuple, cells[np.isfinite(logs)].tolist()))
        if self._around(cells[height > -self.depth / 2]) - known:
            return replace(ended, doubt="open")
        if (factors := self._refinement(cells, normalise(log_weights)[0])).prod() == 1:
            return ended
        if len(cells) * factors.prod() > self._MOST_POINTS:
            return replace(ended, doubt="coarse")
        finer = replace(state, cells=cells * factors, step=state.step / factors)
        return self._ask(finer, self._frontier(finer.cells, height))

    def _refinement(self, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """2 for the axes of the simplest chequering whose two colours differ in weight, else 1."""
        for axes in sorted(product((0, 1), repeat=self.size), key=sum)[1:]:
            if abs(weights @ (1 - 2 * (cells @ axes % 2))) > self._IMBALANCE:
                return 1 + np.array(axes)
        return np.ones(self.size, np.int64)

    def marginal(self, state: DesignState, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Close values of one coordinate, and a multiple of its density there."""
        cells = state.cells[:, axis]
        masses = np.bincount(cells - cells.min(), normalise(state.log_weights)[0])
        knots = cells.min() + np.arange(len(masses))
        spline = interpolate.CubicSpline(knots, np.log(masses + 1e-12))
        fine = np.linspace(knots[0], knots[-1], 64 * len(knots))
        u, widths = self._locate(state, fine[:, None])
        return u[:, axis], np.exp(spline(fine)) / widths[:, axis]


class Scatter:
    """Importance sampling on Sobol points, for more dimensions than a grid can fill.

    Each wave is a Student distribution with the moments that the last one found.
    """

    name, needs_curvature = "sobol", True
    _FREEDOM, _FIRST, _LAST = 4, 9, 13  # waves have 2⁹ to 2¹³ points
    _WANTED, _FEW = 500, 200  # effective points

    def begin(self, modes: Modes) -> DesignState:
        best = modes[0]
        curvatures, axes = np.linalg.eigh(best.hessian)
        root = best.widths[:, None] * axes / np.sqrt(abs(curvatures).clip(0.05))
        rivals = [mode for mode in modes[1:] if mode.peak > best.peak - 5]
        apart = any(np.linalg.norm(np.linalg.solve(root, m.u - best.u)) > 4 for m in rivals)
        return self._ask(DesignState(doubt="modes" if apart else None), best.u, root, self._FIRST)

    def _ask(
        self, state: DesignState, centre: np.ndarray, root: np.ndarray, power: int
    ) -> DesignState:
        cube = stats.qmc.Sobol(len(centre) + 1, rng=power).random_base2(power) + 2.0**-31
        radii = np.sqrt(self._FREEDOM / stats.chi2.ppf(cube[:, :1], self._FREEDOM))
        z = stats.norm.ppf(cube[:, 1:]) * radii
        student = stats.multivariate_t(np.zeros(len(centre)), df=self._FREEDOM)
        volumes = np.linalg.slogdet(root)[1] - student.logpdf(z) - np.log(len(z))
        return replace(state, wave=centre + z @ root.T, volumes=volumes, root=root)

    def absorb(self, state: DesignState, logs: np.ndarray) -> DesignState:
        u, log_weights, power = state.wave, logs + state.volumes, len(logs).bit_length() - 1
        weights = normalise(log_weights)[0]
        effective = effective_size(weights)
        if effective < self._WANTED and power < self._LAST:
            centre, trust = weights @ u, effective / (effective + 2 * u.shape[1])
            seen = (weights * (u - centre).T) @ (u - centre)
            shape = trust * seen + (1 - trust) * state.root @ state.root.T
            return self._ask(state, centre, np.linalg.cholesky(shape), power + 1)
        doubt = "coarse" if effective < self._FEW else state.doubt
        used = weights > 1e-4 / len(weights)
        cloud = Cloud(u[used], log_weights[used], np.flatnonzero(used))
        return DesignState(u[:0], u, log_weights, used, doubt, cloud=cloud)
