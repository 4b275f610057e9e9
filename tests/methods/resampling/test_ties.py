"""Exact p-values against rational arithmetic, in which a tie is a tie."""

from fractions import Fraction
from itertools import combinations, permutations, product
from statistics import mean, median, variance

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import compstat_dist as cs

ORDINARY = st.integers(-30, 30).map(lambda tenths: Fraction(tenths, 10))
OUTLIER = st.builds(
    lambda m, e: Fraction(m * 10**e), st.sampled_from([-3, 1, 7]), st.integers(2, 11)
)
ALTERNATIVES = st.sampled_from(["less", "greater", "two-sided", "absolute"])


def samples(*sizes):
    """Tenths, of which up to two are replaced by outliers."""

    def split(values, outliers, places):
        for outlier, place in zip(outliers, places, strict=False):
            values[place] = outlier
        return np.split(np.array(values, object), np.cumsum(sizes)[:-1])

    count = sum(sizes)
    values = st.lists(ORDINARY, min_size=count, max_size=count)
    return st.builds(split, values, st.lists(OUTLIER, max_size=2), st.permutations(range(count)))


def signed_square(top, bottom):
    """It orders like top / √bottom, and is rational."""
    return top * abs(top) / bottom


def welch(a, b):
    return signed_square(mean(a) - mean(b), variance(a) / len(a) + variance(b) / len(b))


def covariance(x, y):
    return sum((a - mean(x)) * (b - mean(y)) for a, b in zip(x, y, strict=True))


INDEPENDENT = {
    "mean_difference": ("mean_difference", lambda a, b: mean(a) - mean(b)),
    "welch_t": ("welch_t", welch),
    "means": (lambda a, b: a.mean() - b.mean(), lambda a, b: mean(a) - mean(b)),
    "medians": (lambda a, b: np.median(a) - np.median(b), lambda a, b: median(a) - median(b)),
    "variances": (
        lambda a, b: a.var(ddof=1) / b.var(ddof=1),
        lambda a, b: variance(a) / variance(b),
    ),
}


def assert_exact(data, statistic, observed, values, alternative, **design):
    """Equal, unless values differ by less than doubles can hold, or a warning says they may."""
    if alternative == "absolute":
        observed, values = abs(observed), list(map(abs, values))
    margin = abs(observed) * Fraction(1, 10**13)

    def pvalue(slack):
        tails = [sum(sign * (v - observed) >= -slack for v in values) for sign in (1, -1)]
        hits = {"less": tails[1], "two-sided": 2 * min(tails)}.get(alternative, tails[0])
        return min(1, hits / len(values))

    floats = tuple(sample.astype(float) for sample in data)
    run = cs.permutation_test(
        floats, statistic, alternative=alternative, scheduler="sync", **design
    )
    found = run.summary().loc["pvalue", "estimate"]
    assert found >= pvalue(0) - 1e-12  # no tie is ever split
    assert found <= pvalue(margin) + 1e-12 or any("count as ties" in w for w in run.warnings)


def independent(name, data, alternative):
    (statistic, rational), pool = INDEPENDENT[name], np.concatenate(data)
    assume(name not in ("welch_t", "variances") or max(map(list(pool).count, pool)) < 3)
    splits = map(list, combinations(range(len(pool)), len(data[0])))
    values = [rational(pool[rows], np.delete(pool, rows)) for rows in splits]
    assert_exact(data, statistic, rational(*data), values, alternative)


def paired(data, alternative):
    differences = data[0] - data[1]
    values = [mean(differences * signs) for signs in product((1, -1), repeat=len(differences))]
    assert_exact(data, "mean_difference", mean(differences), values, alternative, kind="paired")


def associated(data, alternative):
    assume(all(len(set(sample)) > 1 for sample in data))
    values = [covariance(data[0], order) for order in permutations(data[1])]
    assert_exact(data, "corr", covariance(*data), values, alternative, kind="association")


@pytest.mark.parametrize("examples", [15, pytest.param(500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [*INDEPENDENT, "paired", "associated"])
def test_exact_tests_agree_with_rational_arithmetic(name, examples):
    others = {"paired": (paired, (6, 6)), "associated": (associated, (5, 5))}
    check, sizes = others.get(name, (lambda *case: independent(name, *case), (4, 5)))

    @settings(derandomize=True, deadline=None, max_examples=examples, database=None)
    @given(samples(*sizes), ALTERNATIVES)
    def each(data, alternative):
        check(data, alternative)

    each()


@pytest.mark.parametrize("outlier", [1e4, 1e8, 1e12])
def test_one_large_value_does_not_widen_the_ties(outlier):
    data = [1, 1.1, 1.2, 0.9, 0.8, 1.05], [-3, 5, 9, -7, 14, outlier]
    run = cs.permutation_test(data, lambda x, y: x.var() / y.var(), alternative="less")
    assert run.summary().loc["pvalue", "estimate"] == 1 / 924


def test_differences_that_an_outlier_shrinks_to_the_tolerance_are_warned_of():
    data = [-3e9, 0, 0, 0, -0.1], [0, 0, 0, 0.1, -0.1]
    assert "count as ties" in cs.permutation_test(data, "corr", kind="association").warnings[0]
    assert not cs.permutation_test(([0.1, 0.2, 0.4, 1e9], [0.3, 0.5, 0.6, 0.7])).warnings


def test_a_value_that_swallows_the_others_is_warned_of():
    run = cs.permutation_test(([0.1, 0.2, 0.4, 1e18], [0.3, 0.5, 0.6, 0.7]))
    assert "so much larger than the rest" in run.warnings[0]
