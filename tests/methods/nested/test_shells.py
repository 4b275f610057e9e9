import numpy as np
import pytest
from scipy.special import gammaln

from compstat_dist.methods.nested.shells import Families, log_share, log_shells
from compstat_dist.stats.weights import normalise

LIVE, BATCH, ROUNDS = 300, 100, 45


def ideal_run(rng, stuck):
    """A ten-dimensional normal, whose new points are exact draws, or copies of their parents.

    Returns the error of log Z, and the two standard errors.
    """
    mass, number = rng.random(LIVE), np.arange(LIVE)
    points, dead = np.array([mass, 0 * number, number, 0 * number - 1]), []
    for round_ in range(ROUNDS + 1):
        points = points[:, np.argsort(-points[0])]
        count = BATCH if round_ < ROUNDS else LIVE
        dead.append(np.vstack([points[0, :count], LIVE - np.arange(count), points[1:, :count]]))
        parents = points[:, BATCH + rng.permutation(LIVE - BATCH)[:BATCH]]
        mass = np.where(
            rng.random(BATCH) < stuck, parents[0], rng.random(BATCH) * points[0, BATCH - 1]
        )
        born = np.full(BATCH, (round_ + 1) * BATCH)
        points[:, :BATCH] = mass, born, born + LIVE - BATCH + np.arange(BATCH), parents[2]
    mass, *counts = np.hstack(dead)
    live, *rest = np.array(counts, int)
    weights, log_evidence = normalise(-60 * mass**0.2 + log_shells(live, 0.0)[0])
    return log_evidence - gammaln(6) + 5 * np.log(60), *Families(live, *rest).errors(weights)


@pytest.mark.parametrize("stuck", [0, 0.3])
def test_the_error_by_families_counts_what_points_remember(stuck):
    rng, runs = np.random.default_rng(1), 300
    errors, alone, related = np.array([ideal_run(rng, stuck) for _ in range(runs)]).T
    margin = 3 / (2 * runs) ** 0.5
    assert abs(errors.mean()) < 4 * errors.std() / runs**0.5
    assert abs(errors.std() / related.mean() - 1) < margin
    assert (abs(errors.std() / alone.mean() - 1) < margin) == (not stuck)


def test_a_share_is_what_single_deaths_would_leave():
    live = np.arange(1000, 40, -1)
    assert log_share(40, 1000) == pytest.approx((log_shells(live, 0.0)[1], (1 / live**2).sum()))
