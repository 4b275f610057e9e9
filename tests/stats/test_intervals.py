import numpy as np
import pytest

from compstat_dist.stats import intervals


def test_bca_levels_stay_ordered_past_the_pole():
    lower, upper = intervals.bca_levels(1 - 1e-12, below=0.7, acceleration=0.16)
    assert 0 < lower < 0.5
    assert upper == 1


def spread(*pieces, estimate=0.0):
    return intervals.spread_of(lambda: pieces, np.full(pieces[0].shape[1], estimate))


def test_the_error_of_sd_matches_its_spread_for_skewed_replicates():
    runs = np.random.default_rng(0).gamma(4, size=(1000, 2000))
    _, _, sd, mcse = spread(runs.T[:700], runs.T[700:])
    ratio = np.sqrt(np.mean(mcse**2)) / sd.std(ddof=1)
    assert abs(ratio - 1) < 4 / np.sqrt(2 * len(runs))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_replicates_are_described_at_any_scale(scale):
    x = np.array([1.0, 2, 4, 9])
    _, (bias,), (sd,), _ = spread(x[:, None] * scale, estimate=3 * scale)
    assert (bias / scale, sd / scale) == pytest.approx((1, x.std(ddof=1)))


@pytest.mark.parametrize("kind", ["percentile", "bca", "studentized"])
def test_the_errors_of_the_ends_match_their_spread(kind):
    rng = np.random.default_rng(0)

    def ends(x):
        if kind == "bca":
            return intervals.bca(lambda: [x], 3000, 0.9, np.mean(x < 4, axis=1), 0.05)
        if kind == "studentized":
            return intervals.studentized(lambda: [x], lambda: [x**0.5], 3000, np.r_[4], 2, 0.9)
        return intervals.percentile(lambda: [x], 3000, 0.9)

    values, errors = ends(rng.gamma(4, size=(1000, 3000)))
    ratios = errors.mean(axis=1) / values.std(axis=1, ddof=1)
    assert (abs(ratios - 1) < 4 / np.sqrt(2 * 1000)).all()


def test_standard_errors_of_zero_give_an_unbounded_end_and_no_nan():
    replicates, errors = np.tile([[0.0, 1, 2]], 100), np.tile([[0.0, 0, 1]], 100)
    ends = intervals.studentized(lambda: [replicates], lambda: [errors], 300, np.ones(1), 1, 0.9)
    assert ends.values.tolist() == [[0], [np.inf]]
