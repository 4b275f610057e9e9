"""Each move leaves the prior above a threshold unchanged, however poor its mixture."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.methods.nested import moves
from compstat_dist.methods.nested.warps import Warp
from compstat_dist.models.space import Space
from compstat_dist.stats.mixtures import Mixture

COUNT = 5000


WARPS = {
    "none": (np.zeros(2), np.zeros(2), np.ones(2)),
    "bent": (np.array([1, 2]), np.array([0, 0.5]), np.array([1.5, 0.7])),
}


def explore(move, warp="none"):
    """From exact draws of a quarter disc: the least p-value of the ends, and the share moved."""
    prior = {"x": stats.uniform(np.zeros(2))}
    space = Space(
        cs.Model(prior, log_likelihood=lambda t: -(t["x"] ** 2).sum(axis=-1), vectorized=True)
    )
    rng = np.random.default_rng(1)
    square, angle = rng.random(COUNT), rng.uniform(0, np.pi / 2, COUNT)
    x = np.sqrt(square)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    position = space.locate({"x": x}, rng)
    start = moves.LivePoints(position, x, space.evaluate(position)[1], -square)
    factors = np.array([[[1, 0], [0.5, 1]], [[2, 0], [-1, 0.7]]])
    kernel = moves.Proposals(
        warp=Warp(*WARPS[warp]),
        mixture=Mixture(np.array([0.3, 0.7]), np.array([[-1.0, 1], [0.5, -1]]), factors),
        uphill=np.array([[0.6, 0.8], [-1.0, 0]]),
        guides=rng.exponential(size=(20, 2)),
        features=moves.Features(np.zeros(2), np.ones(2), np.sort(-square)),
        shares=np.eye(5)[move],
        sizes=np.full(5, 0.5),
        steps=20,
    )
    likelihood = Likelihood(space, SimpleNamespace(watch=lambda f: f, remarks=None))
    ends, _ = moves.ConstrainedChains(space, likelihood, kernel)(start, -1.0, rng)
    uniforms = -ends.log_likelihood, np.arctan2(*ends.values.T) * 2 / np.pi
    return min(stats.kstest(u, "uniform").pvalue for u in uniforms), np.mean(ends.values != x)


@pytest.mark.parametrize("move", moves.MOVES)
@pytest.mark.parametrize("warp", WARPS)
def test_a_move_is_invariant(move, warp):
    pvalue, moved = explore(move, warp)
    assert pvalue > 1e-3
    assert moved > 0.5  # an ellipsoid proposal never leaves a point that its mixture does not reach


@pytest.mark.parametrize("move", [moves.INDEPENDENCE, moves.ELLIPSOID])
def test_it_is_so_with_many_tail_draws_too(move, monkeypatch):
    """Which holds only if the three densities are normalised alike."""
    monkeypatch.setattr(moves, "_TAIL_SHARE", 0.6)
    assert explore(move)[0] > 1e-3


@pytest.mark.parametrize("move", [moves.INDEPENDENCE, moves.ELLIPSOID, moves.PCN])
def test_the_check_catches_a_missing_proposal_density(move, monkeypatch):
    densities = moves.ConstrainedChains._densities
    monkeypatch.setattr(
        moves.ConstrainedChains,
        "_densities",
        lambda self, x: (densities(self, x)[0], np.zeros((len(x), 3))),
    )
    assert explore(move)[0] < 1e-6
