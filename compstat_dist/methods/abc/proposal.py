"""The proposal of ABC-SMC: a normal mixture fitted to the population, widened, and the prior.

It lives in a *frame*: the model's unconstrained coordinates, with the discrete ones first and the
others bent so that their prior is close to a standard normal. Its density costs particles ×
components, and the prior's share bounds every importance weight.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from compstat_dist.methods.simulation.groups import join, take
from compstat_dist.models.calls import Draws
from compstat_dist.models.model import Model, allowed, sample_prior
from compstat_dist.models.space import Space
from compstat_dist.stats import mixtures
from compstat_dist.stats.mixtures import Mixture

Frame = dict[str, Any]
Proposal = dict[str, Any]
_SURVEY_DRAWS = 2048
_MOST_TRIALS = 2**22  # of the constraint, to find how much of the prior it allows
_BENDS = 2.0 ** np.arange(-20, 2.1, 0.25)
_NORMAL_TAILS = 2.3263 / 0.6745  # the range from 1% to 99% over the range between quartiles
# Each component comes in these widths, where the data have narrowed it, with these least shares.
_WIDTHS, _LEAST_SHARES = (1.0, 1.4, 2.5, 8.0), (0.0, 0.12, 0.08, 0.03)
_PRIOR_SHARE = 0.02
_TUNING_POINTS = 2000
_WEIGHTLESS = 40.0  # below a typical log weight: a share of 4e-18


def survey(model: Model, draws: int, rng: np.random.Generator) -> Frame:
    """The frame, from prior draws alone. `draws` sets how well a constraint is measured."""
    space = Space(model)
    positions = space.locate(sample_prior(model, _SURVEY_DRAWS, rng), rng)
    discrete = np.zeros(space.size, bool)
    for part in space.parts:
        discrete[part.coordinates] = part.parameter.discrete
    order, cells = np.argsort(~discrete, kind="stable"), int(discrete.sum())
    positions = positions[np.isfinite(positions).all(axis=1)][:, order]
    marks = np.quantile(positions, [0.01, 0.25, 0.5, 0.75, 0.99], axis=0)
    spread = (marks[3] - marks[1]) / 1.349
    spread = np.where(spread > 0, spread, 1.0)
    # The gentlest arcsinh under which the tails are not much heavier than a normal's.
    bent = np.arcsinh((marks - marks[2]) / spread / _BENDS[:, None, None])
    light = bent[:, 4] - bent[:, 0] <= 1.05 * _NORMAL_TAILS * (bent[:, 3] - bent[:, 1])
    choice = np.where(light, np.arange(len(_BENDS))[:, None], 0).max(axis=0)
    bend = np.where(choice == len(_BENDS) - 1, 2.0**20, _BENDS[choice])
    ends = np.arcsinh((marks[[1, 3]] - marks[2]) / spread / bend)
    gain = 1.349 / np.where(ends[1] > ends[0], ends[1] - ends[0], 1.349)
    share, error = _allowed_share(model, max(4096, 10 * draws), rng)
    return {
        "order": order,
        "cells": cells,
        "centre": marks[2, cells:],
        "unit": (spread * bend)[cells:],
        "gain": gain[cells:],
        "sd": np.append(spread[:cells].clip(0.5), np.ones(space.size - cells)),
        "log_allowed": math.log(share),
        "allowed_variance": error,
    }


def _allowed_share(model: Model, hits: int, rng: np.random.Generator) -> tuple[float, float]:
    """How much of the prior the constraint allows, and the variance of its logarithm."""
    if model.constraint is None:
        return 1.0, 0.0
    free, found, tried = Model(model.prior), 0, 0
    while found < hits and (tried < _MOST_TRIALS or not found):
        found += int(allowed(model, sample_prior(free, 4096, rng), 4096).sum())
        tried += 4096
    return found / tried, (1 - found / tried) / found


def enter(frame: Frame, positions: np.ndarray) -> np.ndarray:
    z, cells = positions[:, frame["order"]].copy(), frame["cells"]
    z[:, :cells] = np.floor(z[:, :cells] + 0.5)
    z[:, cells:] = frame["gain"] * np.arcsinh((z[:, cells:] - frame["centre"]) / frame["unit"])
    return z


def evaluate(frame: Frame, space: Space, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at points of the frame, and the prior's log density there."""
    cells, positions = frame["cells"], np.empty(z.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        angle = z[:, cells:] / frame["gain"]
        moved = frame["centre"] + frame["unit"] * np.sinh(angle)
        positions[:, frame["order"]] = np.hstack([z[:, :cells], moved])
        stretch = np.logaddexp(angle, -angle) + np.log(frame["unit"] / frame["gain"] / 2)
        values, log_prior, _ = space.evaluate(positions)
        log_prior = log_prior + stretch.sum(axis=1) - frame["log_allowed"]
    return values, np.where(np.isfinite(log_prior), log_prior, -np.inf)


def fit_proposal(frame: Frame, population: Draws, weights: np.ndarray, aim: np.ndarray) -> Proposal:
    """For a weighted `population`, with shares tuned to its members in `aim`.

    The effective draws a simulation go as 1 / E[prior / proposal] over the posterior (Alsing,
    Wandelt and Feeney, 2018). The shares minimise that mean, which is also returned, as `typical`.
    """
    fitted = mixtures.fit_mixture(population["z"], weights, frame["cells"])
    factors = fitted.factors / frame["sd"][:, None]
    axes, roots, _ = np.linalg.svd(factors)
    widened = []
    for width in _WIDTHS:
        stretch = np.sqrt(np.maximum(1, width / (1 + (width - 1) * roots**2)))
        stretch *= 1 + (width - 1) / (8 * math.sqrt(len(frame["sd"])))  # for the prior's own tails
        upper = np.linalg.qr((axes * (roots * stretch)[:, None]).mT, mode="r")
        signs = np.sign(np.diagonal(upper, axis1=1, axis2=2))
        widened.append(frame["sd"][:, None] * (upper * signs[:, :, None]).mT)
    least = np.append(np.outer(_LEAST_SHARES, fitted.shares), _PRIOR_SHARE)
    means = np.tile(fitted.means, (len(_WIDTHS), 1))
    mixture = Mixture(least[:-1], means, np.concatenate(widened), frame["cells"])

    aim = aim[:: -(-len(aim) // _TUNING_POINTS)]
    ratios = (
        mixtures.component_densities(mixture, population["z"][aim]) - population["log_prior"][aim]
    )
    ratios = np.vstack([ratios, np.zeros(len(aim))])  # each component's density over the prior's
    level = float(np.median(ratios.max(axis=0)))
    ratios = np.exp((ratios - level).clip(-150, 150))
    aimed, spare = weights[aim] / weights[aim].sum(), 1 - least.sum()
    tuned = np.append(np.tile(fitted.shares, len(_WIDTHS)), 1) * spare / (len(_WIDTHS) + 1)
    for _ in range(40):
        tuned *= np.sqrt(ratios @ (aimed / np.square((least + tuned) @ ratios)))
        tuned *= spare / tuned.sum()
    shares = least + tuned + 1e-300
    return {
        "mixture": tuple(mixture._replace(shares=shares[:-1], factors=mixture.factors.copy("C"))),
        "prior_share": float(shares[-1]),
        "typical": math.log(aimed @ (1 / (shares @ ratios))) - level,
        "components": len(fitted.shares),
    }


def log_weights(proposal: Proposal, z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """log(prior / proposal)."""
    fitted = mixtures.log_density(Mixture(*proposal["mixture"]), z)
    return -np.logaddexp(fitted - log_prior, math.log(proposal["prior_share"]))


@dataclass
class Proposer:
    """Draws until enough lie in the prior's support. A row's `tries` counts those it replaced."""

    space: Space
    frame: Frame
    proposal: Proposal

    def __call__(self, first: int, count: int, rng: np.random.Generator) -> tuple[Draws, Draws]:
        pieces, found, tried = [], 0, 0
        while found < count:
            size = min(
                4 * count + 64, 4 + math.ceil(1.05 * (count - found) * (tried + 1) / (found + 1))
            )
            z = self._draw(size, rng)
            values, log_prior = evaluate(self.frame, self.space, z)
            log_prior[self._is_weightless(z, log_prior)] = -np.inf
            piece = {
                "values": values,
                "z": z,
                "log_prior": log_prior,
                "tries": tried + np.arange(size),
            }
            pieces.append(take(piece, log_prior > -np.inf))
            found, tried = found + len(pieces[-1]["z"]), tried + size
        notes = take(join(pieces), slice(count))
        notes["tries"] = np.diff(notes["tries"], prepend=-1).astype(np.int32)
        return self.space.name(notes.pop("values")), notes

    def _is_weightless(self, z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        """Whether the prior all but excludes a point, which the simulator is then spared."""
        least = self.proposal["typical"] - _WEIGHTLESS
        suspect = (log_prior > -np.inf) & (log_prior < least - _WEIGHTLESS)
        if suspect.any():
            suspect[suspect] = log_weights(self.proposal, z[suspect], log_prior[suspect]) < least
        return suspect

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        mixture = Mixture(*self.proposal["mixture"])
        components = np.searchsorted(np.cumsum(mixture.shares), rng.random(count))
        from_prior = components == len(mixture.shares)
        z = mixtures.sample(mixture, np.where(from_prior, 0, components), rng)
        if from_prior.any():
            theta = sample_prior(self.space.model, int(from_prior.sum()), rng)
            z[from_prior] = enter(self.frame, self.space.locate(theta, rng))
        return z
