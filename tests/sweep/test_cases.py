"""Single problems at the extremes, on which some method was once wrong without a word."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.integrate import solve_ivp

import compstat_dist as cs
from compstat_dist.methods.nested import moves
from compstat_dist.models.prior_draws import sample_prior
from compstat_dist.models.space import Space

OPTIONS = {"seed": 1, "scheduler": "sync"}


def errors(run, label, exact):
    row = run.summary().loc[label]
    return (row["estimate"] - exact) / row["mcse"]


def said(run, words):
    return any(words in sentence for sentence in run.warnings)


def model_of(prior, log_likelihood):
    return cs.Model({"x": prior}, log_likelihood=lambda t: log_likelihood(t["x"]), vectorized=True)


FAR_OUT = model_of(stats.norm(), lambda x: -50 * (x - 8) ** 2 - np.log(0.1 * np.sqrt(2 * np.pi)))
FAR_EVIDENCE = stats.norm.logpdf(8, 0, np.hypot(1, 0.1))


def test_nested_sampling_reaches_data_far_out_in_the_prior():
    run = cs.nested_sampling(FAR_OUT, **OPTIONS)
    assert abs(errors(run, "log_evidence", FAR_EVIDENCE)) < 4 > abs(errors(run, "x", 8 / 1.01))
    assert not run.warnings


@pytest.mark.slow
def test_its_errors_there_match_their_spread():
    runs = (cs.nested_sampling(FAR_OUT, seed=seed, scheduler="sync") for seed in range(40))
    scores = [errors(run, "log_evidence", FAR_EVIDENCE) for run in runs]
    assert abs(np.mean(scores)) < 4 / 40**0.5 and abs(np.std(scores) - 1) < 4 / 80**0.5


def test_chains_that_miss_the_tail_fail_the_insertion_test_and_lengthen(monkeypatch):
    monkeypatch.setattr(moves, "_TAIL_SHARE", 1e-12)
    short = cs.nested_sampling(FAR_OUT, steps=3, **OPTIONS)
    assert errors(short, "log_evidence", FAR_EVIDENCE) < -5 and said(short, "insertion-rank test")
    steps = cs.nested_sampling(FAR_OUT, **OPTIONS).tree["rounds/steps"].values
    assert steps[20:].max() > 3 * np.median(steps[2:12])


SPARSE = model_of(stats.dirichlet([0.01] * 4), lambda w: np.log(w[:, :2]) @ [6, 3])


@pytest.mark.parametrize(
    "method",
    [cs.smc, cs.nested_sampling, pytest.param(cs.parallel_tempering, marks=pytest.mark.slow)],
)
def test_the_evidence_under_a_prior_whose_draws_underflow(method):
    exact = special.gammaln([6.01, 3.01, 0.04]).sum() - special.gammaln([0.01, 0.01, 9.04]).sum()
    assert round(exact, 3) == -11.185
    seeds = range(1 if method is cs.parallel_tempering else 4)
    runs = [method(SPARSE, seed=seed, scheduler="sync") for seed in seeds]
    assert abs(np.mean([errors(run, "log_evidence", exact) for run in runs])) < 4 / len(runs) ** 0.5


def trigamma(a):
    return special.polygamma(1, a)


@pytest.mark.parametrize(
    ("prior", "mean", "variance"),
    [
        (stats.gamma(0.001), special.digamma(0.001), trigamma(0.001)),
        (stats.gamma(0.01, 5), special.digamma(0.01), trigamma(0.01)),
        (stats.chi2(0.002), special.digamma(0.001) + np.log(2), trigamma(0.001)),
        (stats.beta(0.01, 0.01), 0, 2 * trigamma(0.01)),
        (stats.dirichlet([0.002, 0.002]), 0, 2 * trigamma(0.002)),
        (stats.lognorm(1000), 0, 1000**2),
        (stats.invgamma(0.001), -special.digamma(0.001), trigamma(0.001)),
        (stats.lomax(0.002), special.digamma(1) - special.digamma(0.002), trigamma(0.002)),
    ],
)
def test_coordinates_follow_the_prior_beyond_the_edge_of_floats(prior, mean, variance):
    model, rng, count = cs.Model({"x": prior}), np.random.default_rng(0), 20_000
    with np.errstate(all="ignore"):
        positions = Space(model).locate(sample_prior(model, count, rng), rng)
    u = positions[:, 0]
    assert np.isfinite(Space(model).evaluate(positions)[1]).all()
    assert abs(u.mean() - mean) < 4 * (variance / count) ** 0.5
    assert abs(u.var() / variance - 1) < 4 * (8 / count) ** 0.5


@pytest.mark.parametrize("method", [cs.smc, cs.nested_sampling])
def test_the_evidence_under_a_prior_whose_draws_overflow(method):
    """The likelihood is exp(-1 / x), so the evidence is a Gamma's Laplace transform."""
    run = method(model_of(stats.invgamma(0.001, scale=0.001), lambda x: -1 / x), **OPTIONS)
    assert abs(errors(run, "log_evidence", -0.001 * np.log(1001))) < 4


@pytest.mark.parametrize("prior", [stats.invgamma(0.001, scale=0.001), stats.t(0.001)])
def test_tempering_draws_from_such_a_prior(prior):
    model = cs.Model({"x": prior}, log_likelihood=lambda t: -0.5 * min(abs(t["x"] - 5), 1e9) ** 2)
    run = cs.parallel_tempering(model, draws=200, warmup=200, chains=2, temperatures=6, **OPTIONS)
    assert 4 < run.summary().loc["x", "estimate"] < 5.2 or said(run, "R-hat")


def test_a_mean_that_rests_on_rare_draws_is_warned_of():
    vague = stats.gamma(0.001, scale=1000)
    run = cs.mcmc(cs.Model({"x": vague}, log_likelihood=lambda t: -5 * t["x"]), **OPTIONS)
    assert said(run, "extreme draws") and said(run, "edge of what floating point can hold")
    counts = cs.Model({"x": stats.gamma(0.01)}, simulator=lambda t, rng: rng.poisson(5 * t["x"]))
    assert said(cs.abc_rejection(counts, 0, epsilon=0, **OPTIONS), "extreme draws")


def test_abc_smc_spares_the_simulator_what_the_prior_excludes():
    prior = {"rate": stats.gamma(0.01, scale=100)}
    model = cs.Model(prior, simulator=lambda t, rng: rng.poisson(5 * t["rate"]), vectorized=True)
    assert abs(errors(cs.abc_smc(model, 7, epsilon=0, **OPTIONS), "rate", 7.01 / 5.01)) < 4


def giving_up(failure):
    """A solver that fails far from a posterior near N(1, 0.1²)."""

    def log_likelihood(theta):
        return failure() if abs(theta["x"] - 1) > 3 else -50 * (theta["x"] - 1) ** 2

    return cs.Model({"x": stats.norm(1, 3)}, log_likelihood=log_likelihood)


@pytest.mark.parametrize(
    ("method", "sizes"),
    [
        (cs.mcmc, {"draws": 1000}),
        (cs.parallel_tempering, {"draws": 300, "warmup": 300, "temperatures": 4}),
        (cs.smc, {"draws": 2000}),
        (cs.nested_sampling, {"live_points": 200}),
        (cs.maximum_likelihood, {}),
    ],
)
def test_a_nan_far_from_the_posterior_is_a_recorded_rejection(method, sizes):
    run = method(giving_up(lambda: np.nan), **sizes, **OPTIONS)
    row = run.summary().loc["x"]
    assert abs(row["estimate"] - 1) < 4 * row["mcse"] + 1e-6
    assert said(run, "returned NaN") and (abs(run.tree["failures/x"] - 1) > 3).all()


def test_so_is_a_value_error_but_no_other_exception():
    run = cs.mcmc(giving_up(lambda: np.ones(2) + np.ones(3)), draws=200, **OPTIONS)
    assert said(run, "raised ValueError")
    with pytest.raises(cs.UserCodeError, match="KeyError"):
        cs.mcmc(giving_up(lambda: {}["typo"]), draws=200, **OPTIONS)


@pytest.mark.slow
def test_lotka_volterra_by_an_ode_solver():
    times, truth = np.arange(1.0, 9), np.array([0.55, 0.028, 0.8, 0.024])

    def log_sizes(rates):
        def slopes(t, z):
            return z[0] * (rates[0] - rates[1] * z[1]), z[1] * (rates[3] * z[0] - rates[2])

        path = solve_ivp(slopes, (0, times[-1]), [30, 4], t_eval=times)
        with np.errstate(invalid="ignore"):  # the solver may overshoot to below zero
            return np.log(path.y)

    data = np.random.default_rng(0).normal(log_sizes(truth), 0.1)
    model = cs.Model(
        {"rates": stats.lognorm(1.5, scale=[1, 0.05, 1, 0.05])},
        log_likelihood=lambda t: -50 * np.square(log_sizes(t["rates"]) - data).sum(),
    )
    run = cs.mcmc(model, chains=4, draws=1000, **OPTIONS)
    assert run.status == "complete" and said(run, "returned NaN")
    draws = run.posterior["rates"].values
    best = draws[run.tree["sample_stats/lp"].mean("draw").argmax("chain").item()]
    assert (abs(best.mean(axis=0) - truth) < 4 * best.std(axis=0)).all()


@pytest.mark.parametrize("rows", [100, 10_000])
@pytest.mark.parametrize("total", [np.float32, np.float64])
def test_a_likelihood_in_single_precision_has_its_standard_errors(rows, total):
    y = np.random.default_rng(0).normal(3, 2, rows).astype(np.float32)

    def fit(kind, total):
        def log_likelihood(theta):
            mu, sigma = kind(theta["mu"]), kind(theta["sigma"])
            return float(
                (-0.5 * ((y.astype(kind) - mu) / sigma) ** 2 - np.log(sigma)).sum(dtype=total)
            )

        prior = {"mu": stats.norm(0, 10), "sigma": stats.halfnorm(0, 10)}
        return cs.maximum_likelihood(
            cs.Model(prior, log_likelihood=log_likelihood), starts=4, **OPTIONS
        )

    single, double = fit(np.float32, total), fit(np.float64, np.float64)
    found, expected = (run.summary().loc[["mu", "sigma"]] for run in (single, double))
    assert not single.warnings
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.02)
    for column in ("estimate", "lower", "upper"):
        assert (abs(found[column] - expected[column]) < 0.1 * expected["sd"]).all()
    assert single.tree["starts/calls"].sum() < 3 * double.tree["starts/calls"].sum()
