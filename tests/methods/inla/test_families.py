"""Each family's density, derivatives, distribution function and draws, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import compstat_dist as cs
from compstat_dist.methods.inla.cox import SurvivalCurves
from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.families.base import Responses
from tests.methods.inla.problems import OPTIONS, grouped

ETA, SIZE = np.array([-1.2, 0.3, 0.9, 1.7]), np.array([2.0, 3, 5, 9])
COUNTS, TIMES = [0, 3, 0, 8], [0.1, 0.5, 0.7, 0.95]
EVENT = np.array([True, False, True, False])


def negative_binomial(eta):
    return stats.nbinom(2.5, 2.5 / (2.5 + SIZE * np.exp(eta)))


CASES = {  # the parameters, the responses, and the distribution before any zero inflation
    "gaussian": ([0.7], TIMES, lambda eta: stats.norm(eta, 0.7)),
    "student_t": ([0.3, 4], TIMES, lambda eta: stats.t(4, eta, 0.3)),
    "gamma": ([3], TIMES, lambda eta: stats.gamma(3, scale=np.exp(eta) / 3)),
    "beta": ([6], TIMES, lambda eta: stats.beta(6 * special.expit(eta), 6 * special.expit(-eta))),
    "weibull": ([1.6], TIMES, lambda eta: stats.weibull_min(1.6, scale=np.exp(eta))),
    "cox": ([], TIMES, lambda eta: stats.expon(scale=np.exp(-eta))),
    "binomial": ([], COUNTS, lambda eta: stats.binom(SIZE.astype(int), special.expit(eta))),
    "poisson": ([], COUNTS, lambda eta: stats.poisson(SIZE * np.exp(eta))),
    "negative_binomial": ([2.5], COUNTS, negative_binomial),
    "zero_inflated_poisson": ([0.2], COUNTS, lambda eta: stats.poisson(SIZE * np.exp(eta))),
    "zero_inflated_negative_binomial": ([2.5, 0.2], COUNTS, negative_binomial),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_matches_scipy(name):
    parameters, y, theirs = CASES[name]
    y, zeros = np.array(y, float), 0.2 * ("zero" in name)
    ours = FAMILIES[name](Responses(y, SIZE, EVENT), *parameters)

    def log(eta):
        if ours.discrete:
            return np.log(zeros * (y == 0) + (1 - zeros) * theirs(eta).pmf(y))
        return np.where(EVENT | (not ours.censored), theirs(eta).logpdf(y), theirs(eta).logsf(y))

    assert_allclose(ours.log(ETA), log(ETA), rtol=1e-12)
    assert_allclose(ours.cdf(ETA), zeros + (1 - zeros) * theirs(ETA).cdf(y), rtol=1e-10)
    assert_allclose(ours.mean(ETA), (1 - zeros) * theirs(ETA).mean(), rtol=1e-12)

    steps = np.linspace(-0.1, 0.1, 21)
    taylor = np.polynomial.polynomial.polyfit(steps, [log(ETA + step) for step in steps], 8)
    first, weights = ours.slopes(ETA)
    found = np.array([first, -weights, *ours.higher(ETA)])
    assert_allclose(found, taylor[1:5] * special.factorial([[1], [2], [3], [4]]), 1e-3, 1e-5)

    draws = ours.sample(np.tile(ETA, (20_000, 1)), np.random.default_rng(0))
    assert_allclose((draws <= y).mean(axis=0), ours.cdf(ETA), atol=4 * 0.5 / len(draws) ** 0.5)
    assert (abs(draws.mean(axis=0) - ours.mean(ETA)) < 4 * stats.sem(draws)).all()


def test_a_negative_binomial_of_a_huge_size_is_a_poisson():
    data = Responses(np.array(COUNTS, float), SIZE, EVENT)
    limit = FAMILIES["poisson"](data).log(ETA)
    assert_allclose(FAMILIES["negative_binomial"](data, 1e12).log(ETA), limit, rtol=1e-8)


def test_survival_curves_have_their_means():
    starts, baseline, eta = np.array([0, 1, 3.0]), np.array([-1, 0.5, -2]), np.array([-0.5, 0.4])
    curves, times = SurvivalCurves(starts, baseline), np.linspace(0, 300, 300_001)
    hazard = np.exp(baseline)[np.searchsorted(starts, times, "right") - 1]
    survival = np.exp(
        -np.outer(np.exp(eta), integrate.cumulative_trapezoid(hazard, times, initial=0))
    )
    assert_allclose(curves.mean(eta), integrate.trapezoid(survival, times), rtol=3e-3)
    draws = curves.sample(np.tile(eta, (20_000, 1)), np.random.default_rng(0))
    assert (abs(draws.mean(axis=0) - curves.mean(eta)) < 4 * stats.sem(draws)).all()


@pytest.mark.parametrize("family", ["gamma", "weibull", "cox"])
def test_the_unit_of_the_response_moves_only_the_intercept(family):
    model = grouped(family, 6, 10) | {"formula": "y ~ x", "priors": None}
    moved = model | {"data": model["data"].eval("y = y * 1e6")}
    plain, scaled = (cs.inla(**one, **OPTIONS).summary()["estimate"] for one in (model, moved))
    shift = np.log(1e6) * (-1 if family == "cox" else 1)
    assert_allclose(scaled.iloc[:3] - [shift, 0, 0], plain.iloc[:3], rtol=1e-3)


def overdispersion(truth, family, seed=0, **sizes):
    model = grouped(truth, seed=seed, **sizes) | {"family": family, "priors": {"sd_g": 0.5}}
    return [one for one in cs.inla(**model, **OPTIONS).warnings if "overdispersed" in one]


@pytest.mark.parametrize(
    ("truth", "family"),
    [
        ("negative_binomial", "poisson"),
        ("zero_inflated_negative_binomial", "zero_inflated_poisson"),
    ],
)
def test_overdispersed_counts_are_told_what_to_try(truth, family):
    (sentence,) = overdispersion(truth, family)
    assert f'Try family="{truth}"' in sentence
    assert overdispersion(family, family) == []


def test_overdispersed_proportions_are_told_what_to_try():
    rng = np.random.default_rng(0)
    data = {"y": rng.binomial(30, special.expit(rng.normal(size=60))), "row": range(60)}
    options = {"family": "binomial", "trials": 30, **OPTIONS}
    assert "(1 | row)" in cs.inla("y ~ 1", data, **options).warnings[0]
    assert cs.inla("y ~ (1 | row)", data, **options).warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("family", ["poisson", "binomial", "zero_inflated_poisson"])
def test_the_right_family_is_seldom_called_overdispersed(family):
    """The test's level is 0.001, at which 3 alarms in 100 have the chance 0.0002."""
    sizes = [{"groups": 10, "each": 4}, {"groups": 20, "each": 12}]
    alarms = [overdispersion(family, family, seed, **sizes[seed % 2]) for seed in range(100)]
    assert sum(map(len, alarms)) < 3
