"""The proposal of ABC-SMC: a normal mixture fitted to the population, widened, and the prior.

Its density costs particles × components, and the prior's share bounds every importance weight.
"""

import math
from dataclasses import dataclass

import numpy as np

from compstat_dist.inference.rows import join, take
from compstat_dist.methods.abc.smc.frame import Frame
from compstat_dist.methods.abc.state import Accepted
from compstat_dist.models.calls import Draws
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space
from compstat_dist.records import record
from compstat_dist.stats import mixtures
from compstat_dist.stats.mixtures import Mixture

# Each component comes in copies that are tempered by T: in units of the prior's sd, a precision p
# above 1 becomes 1 + (p − 1) / T. The hotter ones keep these shares, to guard the tails.
_TEMPERATURES, _LEAST_SHARES = (1.0, 1.4, 2.5, 8.0), (0.0, 0.12, 0.08, 0.03)
_PRIOR_SHARE = 0.02  # the least, so that no weight exceeds 50
_TUNING_POINTS, _TUNING_STEPS = 2000, 40  # after which the shares hardly change
_WEIGHTLESS = 40.0  # below a typical log weight: a share of 4e-18


@record
class Proposal:
    mixture: Mixture
    prior_share: float
    log_mean_weight: float  # of prior / proposal, over the particles that it was tuned to
    components: int  # before they were widened

    def log_weights(self, z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """The importance weights, log(prior / proposal)."""
        fitted = mixtures.log_density(self.mixture, z)
        return -np.logaddexp(fitted - log_prior, math.log(self.prior_share))


def fit_proposal(
    frame: Frame, population: Accepted, weights: np.ndarray, aim: np.ndarray
) -> Proposal:
    """Fit the weighted `population`, and tune the components' shares to its rows in `aim`.

    The effective sample size that a proposal yields is proportional to 1 / E[prior / proposal] over
    the posterior (compare Alsing, Wandelt and Feeney, 2018). The shares minimise that mean, by a
    fixed-point iteration.
    """
    fitted = mixtures.fit_mixture(population.z, weights, frame.cells)
    factors = fitted.factors / frame.sd[:, None]
    axes, roots, _ = np.linalg.svd(factors)
    widened = []
    for temperature in _TEMPERATURES:
        stretch = np.sqrt(np.maximum(1, temperature / (1 + (temperature - 1) * roots**2)))
        # Every axis gets a little more, for the prior's own tails; less in many dimensions.
        stretch *= 1 + (temperature - 1) / (8 * math.sqrt(len(frame.sd)))
        upper = np.linalg.qr((axes * (roots * stretch)[:, None]).mT, mode="r")
        signs = np.sign(np.diagonal(upper, axis1=1, axis2=2))
        widened.append(frame.sd[:, None] * (upper * signs[:, :, None]).mT)
    least = np.append(np.outer(_LEAST_SHARES, fitted.shares), _PRIOR_SHARE)
    means = np.tile(fitted.means, (len(_TEMPERATURES), 1))
    mixture = Mixture(least[:-1], means, np.concatenate(widened), frame.cells)

    aim = aim[:: -(-len(aim) // _TUNING_POINTS)]
    ratios = mixtures.component_densities(mixture, population.z[aim]) - population.log_prior[aim]
    ratios = np.vstack([ratios, np.zeros(len(aim))])  # each component's density over the prior's
    level = float(np.median(ratios.max(axis=0)))
    ratios = np.exp((ratios - level).clip(-150, 150))
    aimed, spare = weights[aim] / weights[aim].sum(), 1 - least.sum()
    copies = len(_TEMPERATURES)
    tuned = np.append(np.tile(fitted.shares, copies), 1) * spare / (copies + 1)
    for _ in range(_TUNING_STEPS):
        tuned *= np.sqrt(ratios @ (aimed / np.square((least + tuned) @ ratios)))
        tuned *= spare / tuned.sum()
    shares = least + tuned + 1e-300
    mixture = mixture._replace(shares=shares[:-1], factors=mixture.factors.copy("C"))
    log_mean_weight = math.log(aimed @ (1 / (shares @ ratios))) - level
    return Proposal(mixture, float(shares[-1]), log_mean_weight, len(fitted.shares))


@dataclass
class Proposer:
    """Draws parameters from the proposal, again and again until enough lie in the prior's support.

    Beside each it notes `z`, `log_prior`, and the `tries` that it took, which the weights must
    count.
    """

    space: Space
    frame: Frame
    proposal: Proposal

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> tuple[Draws, Draws]:
        pieces, found, tried = [], 0, 0
        while found < count:
            likely = 4 + math.ceil(1.05 * (count - found) * (tried + 1) / (found + 1))
            size = min(4 * count + 64, likely)
            z = self._draw(size, rng)
            values, log_prior = self.frame.evaluate(self.space, z)
            log_prior[self._is_weightless(z, log_prior)] = -np.inf
            tries = tried + np.arange(size)
            piece = {"values": values, "z": z, "log_prior": log_prior, "tries": tries}
            pieces.append(take(piece, log_prior > -np.inf))
            found, tried = found + len(pieces[-1]["z"]), tried + size
        notes = take(join(pieces), slice(count))
        notes["tries"] = np.diff(notes["tries"], prepend=-1).astype(np.int32)
        return self.space.name(notes.pop("values")), notes

    def _is_weightless(self, z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """Whether the prior all but excludes a point, which the simulator is then spared."""
        least = self.proposal.log_mean_weight - _WEIGHTLESS
        # As a cheap screen, weights are computed only where the prior density is tiny.
        suspect = (log_prior > -np.inf) & (log_prior < least - _WEIGHTLESS)
        if suspect.any():
            suspect[suspect] = self.proposal.log_weights(z[suspect], log_prior[suspect]) < least
        return suspect

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        mixture = self.proposal.mixture
        components = np.searchsorted(np.cumsum(mixture.shares), rng.random(count))
        from_prior = components == len(mixture.shares)
        z = mixtures.sample(mixture, np.where(from_prior, 0, components), rng)
        if from_prior.any():
            theta = sample_prior(self.space.model, int(from_prior.sum()), rng)
            z[from_prior] = self.frame.enter(self.space.locate(theta, rng))
        return z
