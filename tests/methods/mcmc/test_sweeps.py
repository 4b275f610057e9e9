"""Each kernel through the public function, and what it refuses or warns of."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.kernels import HMC, NUTS, Gibbs, Metropolis, Slice
from tests.methods.mcmc.models import assert_mean, assert_row, coin, mcmc, temper, warned

both = pytest.mark.parametrize("vectorized", [False, True])
DATA = np.array([4.1, 5.3, 2.8, 6.0, 4.9, 5.5, 3.7, 4.4])
PRECISION = stats.gamma(3.5, scale=2 / (8 * DATA.var()))  # a posteriori, under the prior 1/x


def log_likelihood(theta):
    squares = 8 * (DATA.var() + (DATA.mean() - theta["mu"]) ** 2)
    return 3 * np.log(theta["precision"]) - theta["precision"] * squares / 2


def gradient(theta):
    gap, precision = DATA.mean() - theta["mu"], theta["precision"]
    return {"mu": 8 * precision * gap, "precision": 3 / precision - 4 * (DATA.var() + gap**2)}


def normal(vectorized=False, **parts):
    prior = {"mu": cs.Flat(), "precision": cs.Flat(lower=0)}
    parts = {"log_likelihood": log_likelihood, "gradient": gradient} | parts
    return cs.Model(prior, vectorized=vectorized, **parts)


def draw_mu(theta, rng):
    return {"mu": rng.normal(DATA.mean(), (8 * theta["precision"]) ** -0.5)}


def draw_precision(theta, rng):
    return {"precision": rng.gamma(4, 1 / (4 * (DATA.var() + (DATA.mean() - theta["mu"]) ** 2)))}


def stretch(theta, rng):
    log = rng.normal(0, 1, np.shape(theta["precision"]))
    return {"precision": theta["precision"] * np.exp(log)}, log


def assert_posterior(run):
    assert_row(run, "mu", DATA.mean())
    assert_row(run, "precision", PRECISION.mean())
    assert_mean(run.posterior["precision"] < PRECISION.ppf(0.1), 0.1)


@pytest.mark.slow
@both
@pytest.mark.parametrize(
    ("kernel", "names"),
    [
        ("slice", ["slice"]),
        ("hmc", ["hmc"]),
        ("nuts", ["nuts"]),
        (Metropolis(block=False), ["metropolis"] * 2),
        (Metropolis(scale={"mu": 0.6, "precision": 0.7}), ["metropolis with a fixed scale"]),
        (
            [Gibbs("mu", draw_mu), Metropolis("precision", propose=stretch)],
            ["gibbs", "metropolis with your proposal"],
        ),
        ([HMC("mu"), Slice("precision")], ["hmc", "slice"]),
    ],
)
def test_a_normal_sample(kernel, names, vectorized):
    run = mcmc(normal(vectorized), kernel=kernel, chains=2, warmup=200, draws=500)
    assert [facts["kernel"] for facts in run.tree.attrs["result"]["kernels"]] == names
    assert_posterior(run)


@both
def test_gibbs_alone_needs_no_likelihood(vectorized):
    kernel = [Gibbs("mu", draw_mu), Gibbs("precision", draw_precision)]
    model = normal(vectorized, log_likelihood=None, gradient=None)
    run = mcmc(model, kernel=kernel, chains=4, warmup=20, draws=500)
    assert_posterior(run)
    assert run.warnings == []


@both
def test_auto_follows_a_gradient_and_walks_the_integers(vectorized):
    """The count is Poisson with mean 3/e, and x is normal about it with variance 1."""
    model = cs.Model(
        {"x": cs.Flat(), "count": stats.poisson(3)},
        log_likelihood=lambda t: -0.5 * (t["x"] - t["count"]) ** 2 - t["count"],
        gradient=lambda t: {"x": t["count"] - t["x"]},
        vectorized=vectorized,
    )
    run = mcmc(model, chains=3, warmup=300, draws=800)
    kernels = [facts["kernel"] for facts in run.tree.attrs["result"]["kernels"]]
    assert kernels == ["hmc" if vectorized else "nuts", "metropolis"]
    assert_row(run, "count", 3 / np.e)
    assert_mean((run.posterior["x"] - run.posterior["count"]) ** 2, 1)


@pytest.mark.parametrize(
    ("kernel", "vectorized"), [("auto", True), ("slice", True), ("nuts", False)]
)
def test_tempering_takes_the_same_kernels(kernel, vectorized):
    model = cs.Model(
        {"mu": stats.norm(0, 10)},
        log_likelihood=lambda t: -0.5 * (t["mu"] ** 2 + np.log(2 * np.pi)),
        gradient=lambda t: {"mu": -t["mu"]},
        vectorized=vectorized,
    )
    run = temper(model, kernel=kernel, chains=2, temperatures=4, warmup=150, draws=300)
    assert_row(run, "log_evidence", -3.22650)
    assert_mean(run.posterior["mu"] ** 2, 100 / 101)


@both
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda t: gradient(t) | {"mu": -gradient(t)["mu"]}, "along mu, but finite differences"),
        (lambda t: gradient(t) | {"precision": 1.1 * gradient(t)["precision"]}, "along precision"),
        (lambda t: gradient(t) | {"mu": np.nan * t["mu"]}, "NaN for 'mu'"),
        (lambda t: {"mu": t["mu"]}, "dict with the key 'precision'"),
        (lambda t: gradient(t) | {"mu": np.zeros((2, 2))}, r"shape \(2, 2\) for 'mu'"),
    ],
)
def test_a_wrong_gradient_is_refused_before_the_run(wrong, message, vectorized):
    with pytest.raises(cs.InputError, match=message):
        mcmc(normal(vectorized, gradient=wrong))


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda: "nuts", "needs a gradient"),
        (lambda: ["slice"], "must be a name such as"),
        (lambda: Slice("P"), "no parameter 'P'. Did you mean 'p'"),
        (lambda: Slice([]), "names must be"),
        (lambda: Metropolis(scale=-1), "must be a positive number"),
        (lambda: Metropolis(scale={"q": 1}), "must have the keys"),
        (lambda: Metropolis(scale=1, propose=stretch), "leave out scale"),
        (lambda: Metropolis(propose=lambda t, rng: t), "and the number log q"),
        (lambda: NUTS(target_accept=1), "between 0 and 1"),
        (lambda: Gibbs("p", lambda t, rng: 0.5), "dict with the key 'p'"),
        (lambda: Gibbs("p", lambda t, rng: {"p": np.nan}), "not numbers"),
        (lambda: Gibbs("p", lambda t, rng: {"p": 1.5}), "p = 1.5, where the posterior is zero"),
    ],
)
def test_bad_kernels(kernel, message):
    with pytest.raises(cs.InputError, match=message):
        mcmc(coin(), kernel=kernel())


def test_tempering_refuses_gibbs():
    with pytest.raises(cs.InputError, match="not from a tempered one"):
        temper(coin(), kernel=Gibbs("p", lambda theta, rng: {"p": rng.beta(9, 3)}))


@pytest.mark.slow
def test_a_funnel_s_divergences_are_recorded_and_warned_of():
    def squares(t):
        return (t["x"] ** 2).sum(axis=-1) * np.exp(-t["v"])

    model = cs.Model(
        {"v": stats.norm(0, 3), "x": cs.Flat(shape=4)},
        log_likelihood=lambda t: -0.5 * squares(t) - 2 * t["v"],
        gradient=lambda t: {"v": 0.5 * squares(t) - 2, "x": -t["x"] * np.exp(-t["v"])[:, None]},
        vectorized=True,
    )
    run = mcmc(model, chains=16, warmup=300, draws=200)
    diverging, v = run.tree["sample_stats/diverging"].values, run.posterior["v"].values
    assert warned(run, "divergences") and v[diverging].mean() < v.mean()
