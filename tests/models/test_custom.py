"""Priors that are the user's own objects."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space, log_prior
from tests.models.answers import SYNC, assert_near, slow
from tests.models.test_joint import differences


class Exponential:
    def __init__(self, rate):
        self.rate = rate

    def support(self):
        return 0 * self.rate, math.inf

    def rvs(self, size, random_state):
        return random_state.exponential(1 / self.rate, size)

    def logpdf(self, x):
        assert np.all(x > 0)
        return np.log(self.rate) - self.rate * x


def like(frozen, **parts):
    own = {"rvs": frozen.rvs, "logpdf": frozen.logpdf, "support": (-math.inf, math.inf)}
    return SimpleNamespace(**own | parts)


NORMAL, PAIR = stats.norm(), stats.multivariate_normal([1, 2], [[1, 0.8], [0.8, 2]])
RATES, FAR = np.array([[1.0, 2.0], [3.0, 4.0]]), stats.norm(1e3, 1e-3)
KINDS = {
    "scalar": (Exponential(2.0), stats.expon(0, 0.5)),
    "array": (Exponential(RATES), stats.expon(0, 1 / RATES)),
    "far and narrow": (like(FAR), FAR),
    "numbers only": (like(NORMAL, logpdf=lambda x: -math.pow(x, 2) / 2 - 0.9189385332), NORMAL),
    "joint": (like(PAIR), PAIR),
    "one vector": (like(PAIR, logpdf=lambda x: PAIR.logpdf([x[0], x[1]])), PAIR),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("error")
def test_each_convention_gives_the_density_and_its_gradient(kind):
    rng, (own, known) = np.random.default_rng(1), KINDS[kind]
    space = Space(model := cs.Model({"x": own}))
    draws = sample_prior(model, 3, rng)
    expected = known.logpdf(draws["x"]).reshape(3, -1).sum(axis=1)
    np.testing.assert_allclose(log_prior(model, draws), expected, atol=1e-8)
    assert sample_prior(model, 1, rng)["x"].shape[1:] == draws["x"].shape[1:]
    positions = space.locate(draws, rng)
    values, density, _ = space.evaluate(positions)
    assert space.evaluate_one(positions[0])[2] == pytest.approx(density[0])
    slopes = differences(lambda u: space.evaluate(u)[1], positions)
    np.testing.assert_allclose(space.gradient(positions, values, 0 * values), slopes, atol=1e-3)
    for u in (-np.inf, -800, 800, 1e300, np.nan):
        assert space.evaluate(np.full((1, space.size), u))[1][0] < density.min()


def counts(prior=None, smooth=False, vectorized=True):
    """Three events in unit time, so that the posterior is Gamma(4, rate 3)."""
    return cs.Model(
        {"x": prior or Exponential(2.0)},
        log_likelihood=lambda t: 3 * np.log(t["x"]) - t["x"] - math.log(6),
        gradient=(lambda t: {"x": 3 / t["x"] - 1}) if smooth else None,
        simulator=lambda t, rng: rng.poisson(t["x"]),
        vectorized=vectorized,
    )


FITS = {
    "smc": lambda: cs.smc(counts(), draws=1000, **SYNC),
    "walk": lambda: cs.mcmc(counts(vectorized=False), chains=4, draws=1000, **SYNC),
    "nuts": lambda: cs.mcmc(counts(smooth=True, vectorized=False), chains=4, draws=500, **SYNC),
    "tempering": lambda: cs.parallel_tempering(counts(), temperatures=4, draws=500, **SYNC),
    "nested": lambda: cs.nested_sampling(counts(), **SYNC),
    "abc": lambda: cs.abc_rejection(counts(), 3, epsilon=0, **SYNC),
    "abc_smc": lambda: cs.abc_smc(counts(), 3, epsilon=0, **SYNC),
    "dependent": lambda: cs.smc(counts(lambda theta: Exponential(2.0)), draws=400, **SYNC),
}


@pytest.mark.parametrize("method", [m if m == "smc" else pytest.param(m, marks=slow) for m in FITS])
def test_posterior_and_evidence(method):
    summary = FITS[method]().summary()
    assert_near(summary.loc["x"], 4 / 3)
    if "log_evidence" in summary.index:
        assert_near(summary.loc["log_evidence"], math.log(2 / 3**4))


def test_maximum_likelihood():
    run = cs.maximum_likelihood(counts(), starts=2, profile=False, **SYNC)
    assert run.summary()["estimate"]["x"] == pytest.approx(3, abs=1e-3)


@slow
def test_nuts_on_a_joint_density_and_a_wide_array():
    rates = np.linspace(1, 5, 100)
    model = cs.Model(
        {"pair": like(PAIR), "x": Exponential(rates)},
        log_likelihood=lambda t: t["pair"][0] - t["x"].sum(),
        gradient=lambda t: {"pair": np.array([1.0, 0.0]), "x": -np.ones(100)},
    )
    summary = cs.mcmc(model, chains=2, draws=400, warmup=200, **SYNC).summary()
    for (_, row), mean in zip(summary.iterrows(), [2, 2.8, *1 / (rates + 1)], strict=True):
        assert_near(row, mean)


def test_a_change_of_the_object_is_noticed(store):
    cs.simulate(counts(), draws=2, store=store, **SYNC)
    cs.simulate(counts(), draws=4, store=store, **SYNC)
    with pytest.raises(cs.InputError, match="the prior of x differs"):
        cs.simulate(counts(Exponential(3.0)), draws=4, store=store, **SYNC)


@pytest.mark.parametrize("logpdf", [lambda x: -x * x / 2, stats.norm(0, 3).logpdf])
def test_a_density_that_is_not_that_of_the_draws_is_warned_of(logpdf):
    with pytest.warns(cs.DiagnosticWarning, match="not the density of its rvs"):
        cs.Model({"x": like(NORMAL, logpdf=logpdf)})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "frozen", [stats.cauchy(), stats.gamma(0.01), stats.beta(0.1, 0.1), stats.dgamma(30)]
)
def test_awkward_densities_that_are_right_are_not(frozen):
    cs.Model({"x": like(frozen, support=frozen.support)})


def unseeded(size, random_state):
    return np.random.default_rng().normal(size=size)


@pytest.mark.parametrize(
    ("prior", "error", "message"),
    [
        (SimpleNamespace(rvs=NORMAL.rvs, support=(0, 1)), cs.InputError, "lacks logpdf"),
        (SimpleNamespace(logpdf=NORMAL.logpdf, support=(0, 1)), cs.InputError, "lacks rvs"),
        (SimpleNamespace(logpdf=NORMAL.logpdf, rvs=NORMAL.rvs), cs.InputError, "lacks support"),
        (like(NORMAL, support="positive"), cs.InputError, r"support \(lower, upper\)"),
        (like(NORMAL, support=(1, 0)), cs.InputError, "no values"),
        (like(NORMAL, support=(0, math.inf)), cs.InputError, "drew -.*outside its support"),
        (like(NORMAL, rvs=lambda n: 0), cs.UserCodeError, r"rvs\(size=, random_state=\) of the"),
        (like(NORMAL, rvs=lambda size, random_state: 0), cs.InputError, r"shape \(\) from rvs"),
        (like(NORMAL, rvs=unseeded), cs.InputError, "other draws for the same seed"),
        (like(NORMAL, logpdf=np.log), cs.InputError, "logpdf of nan at its own draw"),
        (like(NORMAL, logpdf=lambda x: None), cs.InputError, "None from logpdf"),
        (like(NORMAL, logpdf=lambda x: [x, x]), cs.InputError, r"shape \(2,\) from logpdf"),
        (like(NORMAL, logpdf=lambda x: {}[0]), cs.UserCodeError, "logpdf of the prior of x raised"),
    ],
)
def test_objects_that_misbehave(prior, error, message):
    with pytest.raises(error, match=message):
        Space(cs.Model({"x": prior}))
