"""Run chains whose whole sweep is NUTS through a window, many iterations at a time."""

from dataclasses import replace

import numpy as np

from compstat_dist.inference.gradients import posterior_gradient
from compstat_dist.inference.method import Rows, Work
from compstat_dist.methods.mcmc.config import ChainConfig, WindowConfig
from compstat_dist.methods.mcmc.kernels.base import MoveConfig, Trace
from compstat_dist.methods.mcmc.kernels.mass_matrix import HamiltonianTuning
from compstat_dist.methods.mcmc.kernels.nuts_chains import NutsDraws
from compstat_dist.methods.mcmc.kernels.nuts_kernel import NutsKernel, random_keys
from compstat_dist.methods.mcmc.recording import StoredDraws, stored_rows
from compstat_dist.methods.mcmc.runner import ChainCarry, ChainRows
from compstat_dist.models.imported.program import split_columns
from compstat_dist.models.imported.space import ImportedSpace

_SUMMED = ("acceptance", "diverging", "n_steps")  # between thinned draws


class NutsRunner:
    """A batch of chains, numbered from `first`. Of a carry's point, only the position counts."""

    def __init__(
        self,
        config: ChainConfig,
        window: WindowConfig,
        carry: ChainCarry,
        tuning: HamiltonianTuning,
        work: Work,
        first: int,
    ) -> None:
        (kernel,), kind, start = config.kernels, window.window.kind, carry.point.position
        assert isinstance(kernel, NutsKernel)
        self._config, self._window, self._work, self._carry = config, window, work, carry
        (memory,), rng = carry.memory or [None], work.stream()
        if (steps := tuning.chain_steps) is not None:
            tuning = replace(tuning, step=steps[first : first + len(start)])
        self._chains = chains = kernel.chains(MoveConfig(kind, tuning, memory, start.shape, work))
        self._keys = random_keys(rng, len(start))
        likelihood = window.likelihood(config, work, pointwise=False)
        likelihood.lenient = likelihood.searching  # so that an overflow is a rejection
        likelihood.attempt = window.attempts + first
        likelihood.offsets = lambda: chains.iterations * window.width
        self._density = posterior_gradient(config.space, likelihood, work, len(start))
        if memory is None:
            chains.iterations[:] = window.window.iterations.start
            with np.errstate(all="ignore"):
                chains.put(*kernel.fetched(rng, start, self._density, tuning, kind))

    def run(self) -> tuple[ChainCarry, ChainRows]:
        """Make the iterations of the work."""
        spans = [whole := self._work.span()]
        numbers = np.arange(whole.start, whole.stop)
        if self._config.space.model.vectorized:  # no batch may depend on where tasks begin
            spans = [range(number, number + 1) for number in whole]
        with np.errstate(all="ignore"):
            pieces = [self._chains.run(self._density, span, self._keys) for span in spans]
        draws = pieces[0] if len(pieces) == 1 else NutsDraws(*map(np.concatenate, zip(*pieces)))  # noqa: B905
        made, trace = draws.transitions, None
        if shot := [one - whole.start for one in self._window.snapshots[::-1] if one in whole]:
            trace = Trace(draws.positions[shot], made["log_density"][shot], draws.gradients[shot])
        kept = np.flatnonzero((numbers + 1 - self._window.origin) % self._config.thin == 0)
        sums, left = self._sums(made, kept)
        rows = self._rows(draws.positions[kept], made[kept], sums) if len(kept) else {}
        point = self._carry.point._replace(position=self._chains.positions)
        return ChainCarry(point, [self._chains.memory()], left), ChainRows(rows, trace)

    def _sums(self, made: np.ndarray, kept: np.ndarray) -> tuple[Rows, Rows]:
        """The totals that end at each kept iteration, and those since the last of them."""
        if (thin := self._config.thin) == 1:
            return {name: made[name] for name in _SUMMED}, {}
        sums, left = {}, {}
        for name in _SUMMED:  # one by one, so that the order of a sum is the same in any task
            before = self._carry.sums.get(name, np.zeros(made.shape[1]))
            series = np.vstack([before, made[name]])  # in which iteration i has row i + 1
            groups = np.split(series, kept + 2)
            totals = [group.cumsum(axis=0)[-1] if len(group) else 0 * before for group in groups]
            sums[name], left[name] = np.array(totals[:-1]), totals[-1]
        sums["acceptance"] /= thin
        return sums, left

    def _rows(self, positions: np.ndarray, made: np.ndarray, sums: Rows) -> Rows:
        config, window, space = self._config, self._window, self._config.space
        derived, terms = None, np.empty((*positions.shape[:2], 0))
        if isinstance(space, ImportedSpace):
            found = space.program.expand(flat := positions.reshape(-1, space.size))
            if (lost := np.isnan(found[:, 1])).any():  # a derived quantity was rejected
                found = found.copy()
                found[lost, : 1 + space.width] = space.program.prior(flat[lost])[:, 1:]
            found = found.reshape(*positions.shape[:2], -1)
            log_jacobian, values = found[..., 0], found[..., 1 : 1 + space.width]
            derived = split_columns(found[..., 1 + space.width :], space.program.derived_shapes)
        else:
            values, log_jacobian = self._values(positions)
        if window.layout.terms and window.window.kind == "sample":
            likelihood = window.likelihood(config, self._work, pointwise=True)
            terms = np.array([likelihood.batch(v, np.ones(len(v), bool))[1] for v in values])
        statistics = {
            "lp": made["log_density"] - log_jacobian,
            "acceptance_rate": np.array(sums["acceptance"]),
            **{n: sums.get(n, made[n]).astype(kind) for n, kind in config.statistics.items()},
        }
        return stored_rows(
            config.space, window, StoredDraws(values, terms, statistics, derived), self._work
        )

    def _values(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An iteration at a time, as in the trajectories."""
        prior = self._config.space.buffers(positions.shape[1])
        values = np.empty((*positions.shape[:2], self._config.space.width))
        log_jacobian = np.empty(positions.shape[:2])
        for index, batch in enumerate(positions):
            prior.forward(batch)
            values[index], log_jacobian[index] = prior.values, prior.log_jacobian
        return values, log_jacobian
