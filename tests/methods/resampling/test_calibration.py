"""Coverage of the intervals and size of the tests, each counted over 1,000 data sets.

The bootstrap undercovers with few units, so a count is held to what theory or SciPy gives for
its design, which need not be 95%. `pytest -m slow -s` prints the counts.
"""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import compstat_dist as cs

pytestmark = pytest.mark.slow
SETS = 1000
Z = stats.norm.ppf(0.975)
UNSTUDENTIZED = ("normal", "basic", "percentile", "bca")
EVERY = (*UNSTUDENTIZED, "studentized")


def data_sets():
    """For each, the options of its run and an independent generator for its data."""
    for seed in range(SETS):
        yield {"seed": seed, "scheduler": "sync"}, np.random.default_rng([1, seed])


def errors_from(share, expected):
    """The distance in binomial standard errors."""
    return (share - expected) / math.sqrt(expected * (1 - expected) / SETS)


def assert_shares(found, expected):
    print({name: f"{found[name]:.3f} for {share:.3f}" for name, share in expected.items()})
    for name, share in expected.items():
        assert abs(errors_from(found[name], share)) < 4, name


def coverage(draw, statistic, truth, intervals, **design):
    if "studentized" in intervals:
        design.setdefault("standard_error", "jackknife")
    design.setdefault("n_resamples", 999)
    hits = dict.fromkeys(intervals, 0)
    for options, rng in data_sets():
        run = cs.bootstrap(draw(rng), statistic, **design, **options)
        for interval in intervals:
            row = run.summary(interval=interval).iloc[0]
            hits[interval] += row["lower"] <= truth <= row["upper"]
    return {interval: count / SETS for interval, count in hits.items()}


def t_coverage(width, freedom):
    """Of a normal mean ± `width` standard errors, which have that many degrees of `freedom`."""
    return 2 * stats.t.cdf(width, freedom) - 1


def normal_theory(units, strata=1):
    """The bootstrap's variance lacks Bessel's correction, and only studentising allows for t."""
    narrow = t_coverage(Z * math.sqrt(1 - strata / units), units - strata)
    return dict.fromkeys(UNSTUDENTIZED, narrow) | {"studentized": 0.95}


def test_a_normal_mean_of_ten_rows():
    assert_shares(coverage(lambda rng: rng.normal(size=10), "mean", 0, EVERY), normal_theory(10))


def test_a_skewed_mean_is_undercovered_as_in_scipy_unless_studentised():
    def draw(rng):
        return rng.exponential(size=20)

    theirs = dict.fromkeys(("basic", "bca"), 0)
    for _, rng in data_sets():
        x = draw(rng)
        for method in theirs:
            result = stats.bootstrap((x,), np.mean, n_resamples=999, method=method, rng=rng)
            low, high = result.confidence_interval
            theirs[method] += (low <= 1 <= high) / SETS
    found = coverage(draw, "mean", 1, [*theirs, "studentized"])
    assert_shares(found, theirs | {"studentized": 0.95})
    assert found["basic"] < found["bca"] < found["studentized"]


def test_strata():
    strata = np.arange(40) % 4
    found = coverage(lambda rng: rng.normal(10 * strata), "mean", 15, ["bca"], strata=strata)
    assert_shares(found, {"bca": normal_theory(40, strata=4)["bca"]})


def clustered(rng, clusters):
    return rng.normal(rng.normal(size=clusters.max() + 1)[clusters])


def test_clusters():
    clusters = np.arange(50).repeat(6)
    found = coverage(lambda rng: clustered(rng, clusters), "mean", 0, ["bca"], clusters=clusters)
    assert_shares(found, {"bca": normal_theory(50)["bca"]})


@pytest.mark.parametrize("kind", ["circular", "stationary"])
def test_blocks(kind):
    """The variance is that of a lag window, which loses some of the autocorrelation."""
    rows, length, phi = 200, 10, 0.4

    def draw(rng):
        return signal.lfilter([1], [1, -phi], rng.normal(size=rows + 50))[50:]

    lags = abs(np.arange(1 - rows, rows))
    window = (1 - 1 / length) ** lags if kind == "stationary" else (1 - lags / length).clip(0)
    kept = window @ phi**lags / (phi**lags).sum()
    centred = kept - window.sum() / rows
    narrow = t_coverage(Z * math.sqrt(centred), rows / (window @ window))
    freedom = rows // length - 1
    studentized = t_coverage(stats.t.ppf(0.975, freedom) * math.sqrt(kept), freedom)
    expected = {"bca": narrow} | ({"studentized": studentized} if kind == "circular" else {})
    design = {"block_length": length, "block_kind": kind, "n_resamples": 599}
    assert_shares(coverage(draw, "mean", 0, expected, **design), expected)


def test_the_parametric_bootstrap():
    """The mean of ten exponentials over their true mean is a pivot, with a gamma distribution."""
    pivot, count = stats.gamma(10, scale=0.1), 99
    tail = (1 + 0.025 * (count - 1)) / (count + 1)  # the mean level of an interpolated quantile
    low, high = pivot.cdf(1 / pivot.ppf([1 - tail, tail]))
    expected = {"percentile": high - low, "studentized": 1 - 2 * tail}
    found = coverage(
        lambda rng: rng.exponential(size=10),
        lambda x: x.mean(),
        1,
        expected,
        simulator=lambda x, rng: rng.exponential(x.mean(), 10),
        standard_error=lambda x: x.mean() / math.sqrt(10),
        n_resamples=count,
    )
    assert_shares(found, expected)


# Null data, as the arguments of a test. Strata and clusters are such that ignoring them misleads.
SITES = np.arange(40) // 10
TREATED = np.arange(40) % 10 < 2 + 2 * SITES
WARDS = np.arange(16).repeat([2, 3, 5, 8] * 4)


def skewed(rng, *sizes):
    return tuple(rng.exponential(size=size) for size in sizes)


def confounded(rng):
    return pd.DataFrame({"y": rng.normal(SITES), "treated": TREATED})


def in_wards(rng):
    return tuple(np.split(clustered(rng, WARDS), [np.searchsorted(WARDS, 7)]))


def paired(rng):
    return tuple(rng.normal(0, 3, 20) + rng.exponential(size=(2, 20)))


NULLS = {
    "independent": (lambda rng: skewed(rng, 10, 25), {}),
    "strata": (confounded, {"value": "y", "by": "treated", "strata": SITES}),
    "clusters": (in_wards, {"clusters": WARDS, "statistic": "welch_t", "alternative": "absolute"}),
    "paired": (paired, {"kind": "paired", "alternative": "less"}),
    "association": (lambda rng: skewed(rng, 20, 20), {"kind": "association", "statistic": "corr"}),
}


def size(test, draw, **design):
    runs = (
        test(draw(rng), **{"n_resamples": 199} | design, **options) for options, rng in data_sets()
    )
    return np.mean([run.summary().loc["pvalue", "estimate"] <= 0.05 for run in runs])


@pytest.mark.parametrize("name", NULLS)
def test_the_size_of_a_permutation_test(name):
    draw, design = NULLS[name]
    assert_shares({name: size(cs.permutation_test, draw, **design)}, {name: 0.05})


def test_a_test_that_ignores_clusters_fails_the_count():
    print(found := size(cs.permutation_test, in_wards))
    assert errors_from(found, 0.05) > 4


def test_the_size_of_a_monte_carlo_test():
    found = size(
        cs.monte_carlo_test,
        lambda rng: rng.exponential(size=15),
        statistic=lambda x: x.std() / x.mean(),
        simulator=lambda x, rng: rng.exponential(x.mean(), len(x)),
        n_resamples=39,
    )
    assert_shares({"simulated": found}, {"simulated": 0.05})
