"""Tempered SMC, against known posteriors and evidences."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.levels import Level, next_levels
from compstat_dist.methods.smc import lineages
from compstat_dist.stats.weights import effective_size, normalise
from tests.methods.mcmc.models import (
    assert_row,
    coin,
    cubic,
    log_normal,
    normal_mean,
    two_modes,
    warned,
)
from tests.methods.nested.models import bananas, correlated, separated
from tests.methods.smc.models import PINE, pine, sloped, smc

KNOWN = {
    "coin": (coin(vectorized=True), -2.39790, "p", 0.75),
    "cubic": (cubic(), -4.30275, "t", -0.2668),
    "wide prior": (normal_mean(stats.norm(0, 10), [0]), -3.22650, "mu", 0),
    "scalar coin": (coin(79, 100), -4.61512, "p", 0.78431),
    "two observations": (normal_mean(stats.norm(), [1, 2]), -3.38718, "mu", 1),
    "two modes": (two_modes(), -np.log(100), "x", 3.6),
    "vague prior": (normal_mean(stats.norm(0, 1e30), [3]), -np.log(1e30) - 0.91894, "mu", 3),
    "correlated": (*correlated(8), "x[3]", None),
    "separated": (*separated(5), "right", 0.8),
    "gradient": (*sloped(12), "x[11]", 0.8),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(name):
    model, log_evidence, label, mean = KNOWN[name]
    run = smc(model)
    assert_row(run, "log_evidence", log_evidence)
    assert run.summary().loc["log_evidence", "mcse"] < 0.2
    if mean is not None:
        assert_row(run, label, mean)
    assert run.warnings == []


def test_the_two_modes_have_their_weights():
    run = smc(two_modes(vectorized=True), draws=10_000)
    error = (0.8 * 0.2 / run.summary().loc["x", "ess"]) ** 0.5
    assert abs((run.posterior["x"] > 0).mean() - 0.8) < 4 * error < 0.03


def test_the_store():
    run = smc(coin(), draws=1001)
    assert run.posterior["p"].shape == (1, 1001)
    assert stats.kstest(run.posterior["p"][0, ::8], stats.beta(9, 3).cdf).pvalue > 0.001
    assert stats.kstest(run.tree["prior/p"][0], "uniform").pvalue > 0.001
    p, betas = run.posterior["p"].values, run.tree["generations/beta"].values
    np.testing.assert_allclose(run.tree["sample_stats/lp"], stats.binom.logpmf(8, 10, p))
    assert (betas[0], betas[-1]) == (0, 1)
    assert (np.diff(betas) > 0).all()
    assert np.exp(run.tree["particles/log_weight"].values).sum() == pytest.approx(1)


def test_the_radiata_pine_bayes_factor(reference):
    table = cs.compare({column: smc(pine(reference, column)) for column in PINE})
    assert (abs(table["log_evidence"] - list(PINE.values())) < 4 * table["mcse"]).all()
    assert abs(table.loc["x", "log_bayes_factor"] + np.log(4553.65)) < 4 * np.hypot(*table["mcse"])


@pytest.mark.slow
def test_integers_dependent_priors_and_a_constraint():
    def log_likelihood(theta):
        return stats.binom.logpmf(3, theta["n"], theta["p"])

    prior = {"n": stats.randint(1, 9), "p": lambda theta: stats.beta(theta["n"], 4)}
    model = cs.Model(prior, log_likelihood=log_likelihood, constraint=lambda t: t["n"] != 5)
    n = np.array([1, 2, 3, 4, 6, 7, 8])
    joint = stats.betabinom.pmf(3, n, n, 4) / len(n)
    run = smc(model, draws=400)
    assert_row(run, "log_evidence", np.log(joint.sum()))
    assert_row(run, "n", np.average(n, weights=joint))
    assert run.posterior["n"].dtype == np.int64


def boxed(width):
    return cs.Model(
        {"x": stats.uniform()},
        log_likelihood=lambda theta: np.where(theta["x"] < width, 0.0, -np.inf),
        vectorized=True,
    )


def test_a_likelihood_that_is_mostly_zero():
    run = smc(boxed(0.05))
    assert_row(run, "log_evidence", np.log(0.05))
    assert_row(run, "x", 0.025)
    assert run.warnings == []
    assert warned(smc(boxed(0.002)), "descends from only")
    with pytest.raises(cs.InputError, match=r"-inf, or overflowed, at all of 4,000 draws"):
        smc(boxed(-1))


def test_chains_that_cannot_move_are_flagged():
    def ring(theta):
        return log_normal(np.linalg.norm(theta["x"], axis=-1), 1, 1e-12)

    model = cs.Model({"x": stats.norm([0, 0])}, log_likelihood=ring, vectorized=True)
    assert warned(smc(model, draws=200), "hardly moved")


@pytest.mark.slow
def test_failures():
    def fragile(theta):
        return np.nan if theta["p"] > 0.8 else coin().log_likelihood(theta)

    model = cs.Model({"p": stats.uniform()}, log_likelihood=fragile)
    with pytest.raises(cs.UserCodeError, match=r"returned NaN\nInputs: p = 0\.[89]"):
        smc(model)
    run = smc(model, draws=1000, on_error="record")
    assert_row(run, "log_evidence", -2.39790 + stats.beta.logcdf(0.8, 9, 3))
    assert warned(run, "conditional on success")
    assert (run.tree["failures/p"] > 0.8).all()
    with pytest.raises(cs.UserCodeError, match="first 100 calls all failed"):
        smc(cs.Model(model.prior, log_likelihood=lambda theta: np.nan), on_error="record")


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (normal_mean(cs.Flat(), [0]), {}, "'mu' is improper"),
        (cs.Model({"p": stats.uniform()}), {}, "smc needs a log_likelihood"),
        (cs.Model({"log_evidence": stats.norm()}, log_likelihood=len), {}, "rename"),
        (coin(), {"draws": 5}, "draws must be a whole number of at least 32"),
        (coin(), {"batch": 0}, "batch must be"),
    ],
)
def test_bad_input_starts_no_run(model, arguments, message, store):
    with pytest.raises(cs.InputError, match=message):
        smc(model, **arguments, store=store)
    assert not store.exists()


def test_a_wrong_gradient_is_refused():
    model, _ = sloped(2)
    model.gradient = lambda theta: {"x": theta["x"]}
    with pytest.raises(cs.InputError, match="gradient"):
        smc(model)


def test_the_population_is_part_of_the_job(store):
    smc(coin(), draws=100, store=store)
    with pytest.raises(cs.InputError, match="draws was 100 and is now 200"):
        smc(coin(), draws=200, store=store)


def test_a_level_keeps_half_and_counts_each_part_once():
    ahead = np.random.default_rng(1).normal(size=(1000, 3)) * [0.1, 0.1, 5]
    *passed, (level, log_weights) = next_levels(Level(4, 0.25), ahead)
    assert [one for one, _ in passed] == [(4, 1), (5, 1)]
    np.testing.assert_allclose(log_weights, ahead @ [0.75, 1, level.beta])
    assert effective_size(normalise(log_weights)[0]) == pytest.approx(500, rel=1e-3)


def test_chains_that_repeat_their_ancestors_errors_count_them_together():
    shares = lineages.excess(normalise(np.random.default_rng(1).normal(size=50))[0], 50)
    history, variances = [], np.zeros(2)
    for _ in range(3):
        variances += lineages.added_variance(history, shares)
        history.append((shares, np.arange(50)))
    assert variances[1] == pytest.approx(3 * variances[0])


def assert_covers(model, log_evidence):
    """Within three binomial errors of 95 in 100; and the errors are no larger than they need be."""
    rows = [smc(model, seed=seed, draws=2000).summary().iloc[-1] for seed in range(100)]
    covered = sum(row["lower"] < log_evidence < row["upper"] for row in rows)
    scores = np.array([(row["estimate"] - log_evidence) / row["mcse"] for row in rows])
    print(f"{covered} of 100 cover; the scores have an sd of {scores.std():.2f}")
    assert covered >= 95 - 3 * (100 * 0.95 * 0.05) ** 0.5
    assert abs(np.mean(scores**2) - 1) < 3 * (2 / 100) ** 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["coin", "cubic", "wide prior"])
def test_the_evidences_error_covers(name):
    assert_covers(*KNOWN[name][:2])


@pytest.mark.slow
@pytest.mark.parametrize("column", PINE)
def test_the_evidences_error_covers_on_radiata_pine(column, reference):
    assert_covers(pine(reference, column), PINE[column])


@pytest.mark.slow
@pytest.mark.parametrize("problem", [bananas(4), correlated(30), sloped(60)])
def test_harder_evidences(problem):
    run = smc(problem[0])
    assert_row(run, "log_evidence", problem[1])
    assert run.warnings == []
