"""The parts that need no training."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.simulation.sources import unknowns_of
from compstat_dist.methods.neural.priors import FittedPrior, ModelPrior
from compstat_dist.methods.neural.redundancy import Redundancy
from compstat_dist.methods.neural.scaling import SummaryScaling
from compstat_dist.methods.neural.tempering import sample
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_counts_proportions_and_censored_values_stand_for_intervals(rng):
    x = rng.normal(size=300)
    counts, shares = rng.poisson(3, 300), rng.binomial(7, 0.5, 300) / 7
    scaling = SummaryScaling.of(np.column_stack([x, counts, shares, x.clip(0), x.clip(max=1)]))
    np.testing.assert_allclose(scaling.step, [0, 1, 1 / 7, 0, 0])
    lower, upper = scaling(np.array([0.5, 2, 3 / 7, 0, 1]))
    assert (upper > lower).tolist() == [False, True, True, True, True]
    assert (lower[3], upper[4]) == (-np.inf, np.inf)
    assert scaling(np.array([0.5, 3, 4 / 7, 0, 1]))[0, 1:3] == pytest.approx(upper[1:3])


def test_summaries_that_others_determine_are_left_out(rng):
    counts, x = rng.multinomial(30, [0.2, 0.3, 0.5], 200), rng.standard_cauchy((200, 2)) ** 3
    rare = np.arange(200) == 7
    values = np.column_stack([counts, x, np.arctan(x[:, 0] / 1e3), rare, 2 * rare, np.ones(200)])
    found = Redundancy.of(values)
    assert np.flatnonzero(~found.needed).tolist() == [2, 5]
    assert not any(map(found.is_broken_by, values))
    assert found.is_broken_by(values[3] + np.eye(9)[0])


def test_more_summaries_than_simulations_are_all_needed(rng):
    assert Redundancy.of(rng.normal(size=(60, 200))).needed.all()


def test_a_prior_is_recovered_from_its_draws(rng):
    prior = {"u": stats.uniform(2, 3), "g": stats.gamma(3), "n": stats.randint(1, 5)}
    model = cs.Model(prior | {"b": stats.weibull_max(2)}, simulator=lambda t, rng: 0)
    fitted = FittedPrior.of(unknowns_of(model), sample_prior(model, 3000, rng), rng)
    draws = fitted.name(fitted.evaluate(fitted.draw(20_000, rng))[0])
    assert np.bincount(draws["n"]) / 20_000 == pytest.approx([0, *[0.25] * 4], abs=0.03)
    for name in "ugb":
        assert stats.kstest(draws[name], model.prior[name].cdf).statistic < 0.05


def test_the_sampler_weighs_far_modes_rightly(rng):
    def log_likelihood(theta):
        x = theta["x"]
        return np.logaddexp(stats.norm(-50, 0.1).logpdf(x), np.log(3) + stats.norm(50, 1).logpdf(x))

    model = cs.Model({"x": stats.norm(0, 100)}, log_likelihood=log_likelihood, vectorized=True)
    draws, memory = sample(ModelPrior(Space(model)), log_likelihood, 2000, rng, polish=2)
    upper = draws["x"][draws["x"] > 0]
    assert len(upper) / 2000 == pytest.approx(0.75, abs=4 * (0.75 * 0.25 / 2000) ** 0.5)
    assert stats.kstest(upper, stats.norm(50).cdf).pvalue > 0.001
    assert memory < 0.2
