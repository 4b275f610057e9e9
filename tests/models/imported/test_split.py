"""PyMC, NumPyro and JAX models, in every method that takes them."""

import sys

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.density import ModelDensity
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.models.imported.space import space_of
from tests.methods.mcmc.test_kernels import WORK
from tests.models.imported import models
from tests.models.imported.models import EXACT, LOG_EVIDENCE, MEANS, Y, assert_exact

OPTIONS = {"seed": 1, "scheduler": "sync"}
MU = {name: one for name, one in EXACT.items() if name.startswith("mu")}
slow = pytest.mark.slow
each_kind = pytest.mark.parametrize("build", [models.pymc, models.numpyro, models.jax])
each_library = pytest.mark.parametrize("build", [models.pymc, models.numpyro])


@each_kind
def test_nuts_finds_the_posterior(build):
    run = cs.mcmc(build(), **OPTIONS, draws=500)
    assert_exact(run)
    draw = {name: run.posterior[name].values[1, 7] for name in ("mu", "shares", "rate")}
    prior = stats.norm(0, 2).logpdf(draw["mu"]).sum() + EXACT["rate"].logpdf(draw["rate"])
    prior += stats.dirichlet([2, 3, 5]).logpdf(draw["shares"])
    lp = prior + stats.norm(draw["mu"], 1.5).logpdf(Y).sum()
    assert run.tree["sample_stats/lp"].values[1, 7] == pytest.approx(lp, abs=1e-6)
    assert stats.kstest(run.tree["prior/rate"].values[0], EXACT["rate"].cdf).pvalue > 1e-3


@slow
@each_kind
def test_pointwise_terms_are_stored(build):
    run = cs.mcmc(build(), **OPTIONS, draws=20, pointwise=True)
    terms = stats.norm(run.posterior["mu"].values[:, :, None], 1.5).logpdf(Y)
    stored = run.tree["log_likelihood/y"].values
    np.testing.assert_allclose(stored, terms.reshape(8, 20, -1) if build is models.jax else terms)


@slow
@each_library
def test_the_split_adds_up_to_the_joint_density(build):
    space, rng = space_of(model := build()), np.random.default_rng(1)
    target = ModelDensity(space, Likelihood(space, WORK, None, list(model.prior)))
    point = target(positions := rng.normal(size=(8, space.size)))
    joint = model.program.density(positions)
    np.testing.assert_allclose(target.log_density(point), joint[:, 0])
    np.testing.assert_allclose(target.gradient(point), joint[:, 1:], atol=1e-9)
    np.testing.assert_allclose(space.locate(space.name(point.values), rng), positions)


@slow
@each_kind
@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        (cs.smc, {"draws": 1000}),
        (cs.nested_sampling, {"live_points": 200}),
        (cs.parallel_tempering, {"chains": 2, "temperatures": 6, "draws": 400}),
    ],
)
def test_the_evidence_is_exact(build, method, arguments):
    run = method(build(), **arguments, **OPTIONS)
    row = run.summary().loc["log_evidence"]
    assert abs(row["estimate"] - LOG_EVIDENCE) < 4 * row["mcse"]
    assert_exact(run)


@slow
@each_kind
def test_the_maximum_likelihood_is_at_the_mean(build):
    table = cs.maximum_likelihood(build(), starts=2, **OPTIONS).summary().loc[list(MU)]
    np.testing.assert_allclose(table["estimate"], Y.mean(axis=0).ravel(), atol=1e-4)


@each_library
def test_the_simulator_draws_the_observed_variable(build):
    tree = cs.simulate(build(), draws=400, **OPTIONS).tree
    mu, y = tree["simulations/mu"].values, tree["simulations/y"].values
    assert stats.kstest(mu.ravel(), stats.norm(0, 2).cdf).pvalue > 1e-3
    assert stats.kstest((y - mu[:, None]).ravel(), stats.norm(0, 1.5).cdf).pvalue > 1e-3


@slow
@each_library
@pytest.mark.parametrize("named", [False, True])
def test_abc_takes_the_data_with_or_without_their_name(build, named):
    def summaries(output):
        return (output["y"] if named else output).mean(axis=0).ravel()

    observed, common = {"y": Y} if named else Y, {"summaries": summaries, "adjust": "linear"}
    method = cs.abc_smc if named else cs.abc_rejection
    table = method(build(), observed, draws=500, simulations=5000, **common, **OPTIONS).summary()
    assert (
        abs(table.loc[list(MU), "estimate"] - MEANS.ravel()) < 0.3 * table.loc[list(MU), "sd"]
    ).all()


def labelled_in_pymc():
    import pymc as pm

    with pm.Model() as model:
        k, x = pm.Categorical("k", [0.2, 0.3, 0.5]), pm.Uniform("x", 0, pm.Uniform("top", 1, 2))
        pm.Normal("y", pm.math.constant([-1.0, 0, 1])[k] + 0 * x, 1, observed=-0.5)
        pm.Normal("z", pm.Poisson("n", 3), 1, observed=5.0)
    return cs.Model.from_pymc(model)


def labelled_in_numpyro():
    def function():
        import jax.numpy as jnp
        import numpyro.distributions as dist
        from numpyro import sample

        k = sample("k", dist.Categorical(np.array([0.2, 0.3, 0.5])))
        sample("x", dist.Uniform(0, sample("top", dist.Uniform(1, 2))))
        sample("y", dist.Normal(jnp.array([-1.0, 0, 1])[k], 1), obs=-0.5)
        sample("z", dist.Normal(sample("n", dist.Poisson(3)), 1), obs=5.0)

    return cs.Model.from_numpyro(function)


@slow
@pytest.mark.parametrize("build", [labelled_in_pymc, labelled_in_numpyro])
def test_discrete_variables_use_other_kernels(build):
    def posterior(values, weights):
        return stats.rv_discrete(values=(values, weights / weights.sum()))

    run, counts = cs.mcmc(build(), chains=4, draws=1500, warmup=400, **OPTIONS), np.arange(30)
    k = posterior([0, 1, 2], np.array([0.2, 0.3, 0.5]) * stats.norm([-1, 0, 1]).pdf(-0.5))
    n = posterior(counts, stats.poisson(3).pmf(counts) * stats.norm(counts).pdf(5))
    assert_exact(run, {"k": k, "n": n, "top": stats.uniform(1, 1)})
    x = run.summary().loc["x"]
    assert abs(x["estimate"] - 0.75) < 4 * x["mcse"]
    assert run.posterior["k"].dtype == np.int64
    assert [one["kernel"] for one in run.tree.attrs["result"]["kernels"]][:2] == [
        "nuts",
        "metropolis",
    ]


@pytest.mark.parametrize(
    ("extra", "call"),
    [
        ("pymc", lambda: cs.Model.from_pymc(None)),
        ("numpyro", lambda: cs.Model.from_numpyro(models.scores, Y)),
        ("jax", models.jax),
    ],
)
def test_a_missing_extra_is_named(extra, call, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(cs.InputError, match=rf"pip install 'compstat-dist\[{extra}\]'"):
        call()
