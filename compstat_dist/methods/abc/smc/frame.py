"""The coordinates in which ABC-SMC fits its proposal.

They are the model's unconstrained coordinates, with the discrete ones first. Each of the others
goes through an arcsinh that gives its prior a standard normal's median and quartiles, and shortens
heavy tails, so that a normal mixture can cover them.
"""

import math

import numpy as np

from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model, whole_prior
from compstat_dist.models.prior_draws import allowed, sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import record

_PRIOR_DRAWS = 2048  # enough for quantiles at 1% and 99%
_NORMAL_IQR = 1.349
_MOST_TRIALS = 2**22  # of the constraint, to find how much of the prior it allows
_BENDS = 2.0 ** np.arange(-20, 2.1, 0.25)  # the units that are tried, in sds of the prior
_NORMAL_TAILS = 2.3263 / 0.6745  # the range from 1% to 99% over the range between quartiles


@record
class Frame:
    """A continuous coordinate x becomes z = gain × arcsinh((x − centre) / unit)."""

    order: np.ndarray  # of the model's coordinates
    cells: int  # how many are discrete
    centre: np.ndarray
    unit: np.ndarray
    gain: np.ndarray
    sd: np.ndarray  # of the prior, in this frame
    log_allowed: float  # the log of the prior's share that a constraint allows
    allowed_variance: float  # of that estimate

    def enter(self, positions: np.ndarray) -> np.ndarray:
        z, cells = positions[:, self.order].copy(), self.cells
        z[:, :cells] = np.floor(z[:, :cells] + 0.5)
        z[:, cells:] = self.gain * np.arcsinh((z[:, cells:] - self.centre) / self.unit)
        return z

    def evaluate(self, space: Space, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parameters' values at the rows of `z`, and the prior's log density of `z`."""
        cells, positions = self.cells, np.empty(z.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            angle = z[:, cells:] / self.gain
            positions[:, self.order] = np.hstack(
                [z[:, :cells], self.centre + self.unit * np.sinh(angle)]
            )
            log_jacobian = np.logaddexp(angle, -angle) + np.log(self.unit / self.gain / 2)
            values, log_prior, _ = space.evaluate(positions)
            log_prior = log_prior + log_jacobian.sum(axis=1) - self.log_allowed
        return values, np.where(np.isfinite(log_prior), log_prior, -np.inf)


def fit_frame(model: Model, draws: int, rng: np.random.Generator) -> Frame:
    """The frame, from prior draws alone. `draws` sets how well a constraint is measured."""
    space = space_of(model)
    positions = space.locate(sample_prior(model, _PRIOR_DRAWS, rng), rng)
    discrete = np.zeros(space.size, bool)
    for part in space.parts:
        discrete[part.coordinates] = part.parameter.discrete
    order, cells = np.argsort(~discrete, kind="stable"), int(discrete.sum())
    positions = positions[np.isfinite(positions).all(axis=1)][:, order]
    marks = np.quantile(positions, [0.01, 0.25, 0.5, 0.75, 0.99], axis=0)
    spread = (marks[3] - marks[1]) / _NORMAL_IQR
    spread = np.where(spread > 0, spread, 1.0)
    # The gentlest arcsinh under which the tails are not much heavier than a normal's.
    bent = np.arcsinh((marks - marks[2]) / spread / _BENDS[:, None, None])
    light = bent[:, 4] - bent[:, 0] <= 1.05 * _NORMAL_TAILS * (bent[:, 3] - bent[:, 1])
    choice = np.where(light, np.arange(len(_BENDS))[:, None], 0).max(axis=0)
    bend = np.where(choice == len(_BENDS) - 1, 2.0**20, _BENDS[choice])  # as good as linear
    ends = np.arcsinh((marks[[1, 3]] - marks[2]) / spread / bend)
    gain = _NORMAL_IQR / np.where(ends[1] > ends[0], ends[1] - ends[0], _NORMAL_IQR)
    share, variance = _allowed_share(model, max(4096, 10 * draws), rng)
    sd = np.append(spread[:cells].clip(0.5), np.ones(space.size - cells))
    curve = marks[2, cells:], (spread * bend)[cells:], gain[cells:]
    return Frame(order, cells, *curve, sd, math.log(share), variance)


def _allowed_share(model: Model, hits: int, rng: np.random.Generator) -> tuple[float, float]:
    """How much of the prior the constraint allows, and the variance of its logarithm."""
    if model.constraint is None:
        return 1.0, 0.0
    free, found, tried = Model(whole_prior(model)), 0, 0
    while found < hits and (tried < _MOST_TRIALS or not found):
        found += int(allowed(model, sample_prior(free, 4096, rng), 4096).sum())
        tried += 4096
    return found / tried, (1 - found / tried) / found
