import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.code.shipping import pack, unpack
from compstat_dist.models.prior_draws import sample_prior

NORMAL = stats.Normal(mu=5, sigma=2)


@pytest.mark.parametrize(
    "prior", [NORMAL, stats.truncate(NORMAL, lb=4), stats.Mixture([NORMAL, stats.Normal()])]
)
def test_new_style_normals_reach_a_worker_with_their_arguments(prior):
    model = cs.Model({"x": prior})
    shipped, _ = unpack(pack(model, modules=True).data)
    here, there = (sample_prior(m, 5, np.random.default_rng(1))["x"] for m in (model, shipped))
    np.testing.assert_array_equal(there, here)


@pytest.mark.parametrize(
    "prior", [stats.gamma(0.001), stats.invgamma(0.001), stats.beta(0.01, 0.01)]
)
def test_no_draw_lies_on_a_bound(prior):
    x = sample_prior(cs.Model({"x": prior}), 2000, np.random.default_rng(1))["x"]
    lower, upper = prior.support()
    assert ((lower < x) & (x < upper)).all()


@pytest.mark.parametrize("family", [stats.vonmises, stats.vonmises_line, stats.wrapcauchy])
def test_circular_priors_have_one_turn_about_their_location(family):
    prior = family(0.6, loc=3, scale=2)
    line = stats.vonmises_line(0.6, loc=3, scale=2) if family is stats.vonmises else prior
    model = cs.Model({"x": prior}, log_likelihood=lambda t: 0 * t["x"], vectorized=True)
    x = sample_prior(model, 5000, np.random.default_rng(1))["x"]
    assert stats.kstest(x, line.cdf).pvalue > 1e-4
    row = cs.mcmc(model, draws=300, warmup=300, seed=1, scheduler="sync").summary().loc["x"]
    assert abs(row["estimate"] - line.mean()) < 4 * row["mcse"]
    assert row["sd"] == pytest.approx(line.std(), rel=0.1)


def test_a_function_with_other_arguments_is_refused_before_any_run():
    prior = {"mu": stats.norm()}
    with pytest.raises(cs.InputError, match=r"simulator must be a function of \(theta, rng\)"):
        cs.Model(prior, simulator=lambda theta: 0)
    with pytest.raises(cs.InputError, match=r"takes \(theta, data\).*closure"):
        cs.Model(prior, log_likelihood=lambda theta, data: 0)
