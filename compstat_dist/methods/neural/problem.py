"""The inputs of neural inference, and the calls of the user's simulator and summaries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.inference.calls import CallError, call_or_raise
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import join, take
from compstat_dist.inference.simulation.groups import Group, Propose
from compstat_dist.inference.simulation.observed import Observed
from compstat_dist.inference.simulation.sources import SimulationSource
from compstat_dist.methods.neural.examples import Summarised
from compstat_dist.methods.neural.priors import FittedPrior, ModelPrior, PriorOfPositions
from compstat_dist.models.calls import copied, each_theta
from compstat_dist.models.imported.space import space_of
from compstat_dist.stats.mixtures import Mixture

BLOCK = 2500  # posterior draws from one run of the sampler


@dataclass
class NeuralProblem:
    """`batch` is the simulations in a block: 1 unless the `source` is batched.

    `observed` are the flat summaries, which the networks know by their `labels`.
    """

    source: SimulationSource
    target: Observed
    summaries: Callable[[Any], Any] | None
    batch: int
    observed: np.ndarray
    labels: list[str]

    def prior(self, fitted: Mixture | None) -> PriorOfPositions:
        if self.source.model is not None:
            return ModelPrior(space_of(self.source.model))
        assert fitted is not None
        return FittedPrior(self.source.unknowns, fitted)

    def simulate(self, propose: Propose | None, work: Work) -> Summarised:
        """The simulations of `work`, at parameters from `propose`, or else from the prior."""
        pieces = []
        for group in self.source.groups(work, self.batch, propose):
            summaries = np.vstack(list(self._summaries(group, work)))
            pieces.append(Summarised(take(group.draws, slice(len(summaries))), summaries))
        return join(pieces)

    def _summaries(self, group: Group, work: Work) -> Iterator[np.ndarray]:
        batched, size = self.source.batched, group.size
        thetas = [copied(group.draws)] if batched else each_theta(group.draws, size)
        for call, ((_, rng), theta) in enumerate(zip(group.calls, thetas, strict=False)):
            rows = np.arange(size) if batched else np.array([call])
            try:
                output = call_or_raise("simulator", group.simulator, theta, rng)
                if self.summaries is not None:
                    output = call_or_raise("summaries function", work.watch(self.summaries), output)
            except CallError as error:
                work.fail(error.role, error.cause, group.first + rows, take(group.draws, rows))
                yield np.full((len(rows), len(self.observed)), np.nan)
                continue
            flat = self.target.rows(output, size) if batched else self.target.row(output)[None]
            if len(bad := rows[np.isnan(flat).any(axis=1)]):
                inputs = take(group.draws, bad)
                work.fail(self.target.role, "returned NaN", group.first + bad, inputs)
            yield flat.astype(float)
