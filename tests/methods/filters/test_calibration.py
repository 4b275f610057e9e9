"""`pmmh` and `smc2`, against MCMC and quadrature on the exact likelihood of a linear model."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import compstat_dist as cs
from tests.methods.filters.models import level, row, simulated, walk
from tests.methods.mcmc.models import assert_mean, assert_row, log_normal, warned

PRIOR = {"drift": stats.lognorm(0.7), "error": stats.lognorm(0.7)}


def build(theta):
    return level(lambda t, dt: theta["drift"] ** 2 * dt, theta["error"] ** 2)


DATA = simulated(build({"drift": 1.5, "error": 0.7}), 14)


def quick(theta):
    """`build`, as a `StateSpace`."""
    drift, error = theta["drift"], theta["error"]
    return walk(
        transition=lambda x, t, dt, rng: x + rng.normal(0, drift * dt**0.5, x.shape),
        log_observation=lambda y, x, t: log_normal(y[0], x[:, 0], error**2),
    )


def exact_terms(theta):
    mean, variance, terms = 0.0, 1.0, []
    for (y,), dt in zip(DATA["observed"], np.diff(DATA["times"], prepend=0), strict=True):
        variance = variance + theta["drift"] ** 2 * dt
        forecast = variance + theta["error"] ** 2
        terms.append(0 * forecast if np.isnan(y) else log_normal(y, mean, forecast))
        if not np.isnan(y):
            mean = mean + variance / forecast * (y - mean)
            variance = variance * theta["error"] ** 2 / forecast
    return np.stack(terms, axis=-1)


@cache
def by_mcmc():
    model = cs.Model(PRIOR, log_likelihood=exact_terms, vectorized=True)
    return cs.mcmc(model, draws=500, seed=1)


@cache
def evidences():
    """After each observation, by Gauss-Hermite quadrature over the prior."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    theta = dict(zip(PRIOR, np.exp(0.7 * np.array(np.meshgrid(nodes, nodes))), strict=True))
    weights = np.outer(weights, weights)[..., None] / (2 * np.pi)
    return logsumexp(exact_terms(theta).cumsum(axis=-1), axis=(0, 1), b=weights)


def assert_like_mcmc(run):
    ours, theirs = run.summary().loc[list(PRIOR)], by_mcmc().summary()
    errors = np.hypot(ours["mcse"], theirs["mcse"])
    assert (abs(ours["estimate"] - theirs["estimate"]) < 4 * errors).all()
    assert (abs(ours["sd"] - theirs["sd"]) < 4 * errors).all()


def test_the_exact_likelihood_is_the_kalman_filters():
    theta = {"drift": 0.4, "error": 1.3}
    found = row(cs.kalman_filter(build(theta), **DATA))["estimate"]
    assert exact_terms(theta).sum() == pytest.approx(found)


def test_pmmh_matches_mcmc_on_the_exact_likelihood():
    run = cs.pmmh(PRIOR, quick, **DATA, draws=1200, seed=1)
    assert_like_mcmc(run)
    assert run.warnings == []
    assert stats.kstest(run.tree["prior/drift"][0], PRIOR["drift"].cdf).pvalue > 0.001


@pytest.mark.slow
def test_smc2_matches_mcmc_and_has_the_evidence_after_each_observation():
    run = cs.smc2(PRIOR, build, **DATA, seed=1)
    assert_like_mcmc(run)
    found = run.tree["evidence"]
    assert (abs(found["log_evidence"] - evidences()) < 4 * found["mcse"]).all()
    np.testing.assert_array_equal(found["time"], DATA["times"])
    assert run.summary().loc["log_evidence", "estimate"] == found["log_evidence"][-1]
    assert run.warnings == []
    assert run.tree["prior/drift"].shape == (1, 1000)


@pytest.mark.slow
def test_smc2_grows_its_filters_and_stays_right():
    run = cs.smc2(PRIOR, quick, **DATA, particles=2, draws=500, seed=1)
    counts = run.tree["generations/particles"].values
    assert counts[0] == 2 < counts[-1]
    assert (np.diff(counts) >= 0).all()
    assert_like_mcmc(run)
    assert_row(run, "log_evidence", evidences()[-1])


def shifted(theta):
    return walk(initial=lambda n, rng: rng.normal(theta["mu"], 1, (n, 1)))


@pytest.mark.slow
def test_pmmh_draws_states_jointly_even_with_three_particles():
    """mu, x and y each add a variance of 1, so given y = 3 the first two covary by 1/3."""
    run = cs.pmmh({"mu": stats.norm()}, shifted, [3, np.nan], particles=3, states=True, seed=1)
    paths, mu = run.tree["trajectories/x"], run.posterior["mu"].values
    assert paths.sizes == {"chain": 4, "draw": 2000, "time": 2, "state": 1}
    x = paths.values[..., 0]
    assert_mean(mu, 1)
    assert_mean(x[..., 0], 2)
    assert_mean((mu - 1) * (x[..., 0] - 2), 1 / 3)
    assert_mean((x[..., 1] - 2) ** 2, 2 / 3 + 1)
    np.testing.assert_allclose(run.tree["smoothed/mean"][:, 0], x.mean(axis=(0, 1)))
    np.testing.assert_allclose(run.tree["smoothed/sd"][:, 0], x.std(axis=(0, 1)))


@pytest.mark.slow
def test_the_first_observation_counts_once():
    def constant(theta):
        return cs.GaussianStateSpace(1, 1, 0, 1, theta["mu"], 0)

    run = cs.smc2({"mu": stats.norm()}, constant, [1, 2], particles=1, seed=1)
    found = run.tree["evidence"]
    assert (abs(found["log_evidence"] - [-1.51551, -3.38718]) < 4 * found["mcse"]).all()
    assert_row(run, "mu", 1)
    mu = run.summary().loc["mu"]
    assert abs(mu["sd"] - 3**-0.5) < 4 * mu["mcse"]


@pytest.mark.slow
def test_smc2_tempers_an_observation_that_says_too_much():
    run = cs.smc2({"mu": stats.norm(0, 300)}, shifted, [3, np.nan], draws=400, seed=1)
    assert (run.tree["generations/observation"] == 0).sum() > 3
    assert_row(run, "log_evidence", log_normal(3, 0, 300**2 + 2))
    assert_row(run, "mu", 3)


def test_pmmh_advises_on_the_particles():
    def noisy(theta):
        """Whatever mu is, the log-likelihood's estimate has a variance of 400 / particles."""
        return walk(
            initial=lambda n, rng: np.full((n, 1), rng.normal(0, 20 / n**0.5)),
            log_observation=lambda y, x, t: x[:, 0] + log_normal(y, theta["mu"], 1),
        )

    run = cs.pmmh({"mu": stats.norm()}, noisy, [1], particles=50, draws=1000, seed=1)
    advice = run.tree.attrs["result"]["advised_particles"]
    assert abs(advice / 400 - 1) < 4 * (2 / 100) ** 0.5  # from 100 pairs
    assert f"Raise particles to about {advice}" in run.warnings[0]
    run = cs.smc2({"mu": stats.norm()}, noisy, [1], particles=1, draws=32, seed=1)
    assert warned(run, "By observation 0 (time 0), the log-likelihood's estimate had an sd")


def boxed(theta):
    return walk(
        initial=lambda n, rng: rng.normal(theta["mu"], 1, (n, 1)),
        log_observation=lambda y, x, t: np.where(abs(y - x[:, 0]) < 0.5, 0.0, -np.inf),
    )


@pytest.mark.slow
def test_zero_weights_are_a_rejection():
    mu = np.linspace(-8, 8, 2001)
    joint = stats.norm.pdf(mu) * (stats.norm.cdf(2.5 - mu) - stats.norm.cdf(1.5 - mu))
    job = {"prior": {"mu": stats.norm()}, "build": boxed, "observed": [2], "particles": 2}
    chains, population = cs.pmmh(**job, draws=1500, seed=1), cs.smc2(**job, draws=500, seed=1)
    for run in (chains, population):
        assert_row(run, "mu", np.average(mu, weights=joint))
        assert "failures" not in run.tree.children
    assert chains.tree.attrs["result"]["lost_share"] > 0.3
    assert_row(population, "log_evidence", np.log(np.trapezoid(joint, mu)))


both = pytest.mark.parametrize("method", [cs.pmmh, cs.smc2])


@both
def test_an_impossible_observation_is_named(method):
    with pytest.raises(cs.InputError, match=r"weight zero (at|by) observation 2 \(time 2\)"):
        method({"mu": stats.norm()}, boxed, [0, 0, 50, 0], draws=50, seed=1)


@both
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": [0, 2, 1]}, "times must increase"),
        ({"times": [0, 1]}, "observed has 3 rows"),
        ({"build": level()}, "build must be a function"),
        ({"build": lambda theta, rng: None}, "build must be a function of theta alone"),
        ({"prior": [stats.norm()]}, "prior must be a dict"),
        ({"particles": 0}, "particles must be"),
        ({"proposal": "optimal"}, "proposal cannot be"),
    ],
)
def test_bad_input_starts_no_run(method, change, message, store):
    with pytest.raises(cs.InputError, match=message):
        method(**{"prior": PRIOR, "build": build, "observed": [1, 2, 3]} | change, store=store)
    assert not store.exists()


@both
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda theta: None, "build must return a cs.StateSpace"),
        (lambda theta: level(-theta["drift"]), r"(?s)not positive semi-definite.*drift = "),
        (lambda theta: theta["nothing"], "The build function raised KeyError"),
        (lambda theta: cs.GaussianStateSpace(1, [[1], [1]], 1, 1, 0, 1), "observed has shape"),
        (lambda theta: walk(transition=lambda x, t, dt, rng: x[:, 0]), "transition returned shape"),
        (
            lambda theta: walk(transition=lambda x, t, dt, rng: x * (1, np.nan)[int(t)]),
            r"(?s)transition, at observation 2 \(time 2\), returned NaN.*drift = ",
        ),
    ],
)
def test_a_bad_state_space_is_named_at_the_first_call(method, wrong, message):
    with pytest.raises(cs.CompstatError, match=message):
        method(PRIOR, wrong, [1, 2, 3], seed=1)


def test_only_pmmh_takes_an_improper_prior():
    with pytest.raises(cs.InputError, match=r"'mu' is improper.*use pmmh"):
        cs.smc2({"mu": cs.Flat()}, shifted, [3])
    assert_row(cs.pmmh({"mu": cs.Flat()}, shifted, [3], chains=2, draws=500, seed=1), "mu", 3)


@both
def test_a_model_brings_its_constraint_and_failures_count_as_zero(method):
    def fragile(theta):
        assert theta["mu"] < 2
        return shifted(theta)

    model = cs.Model(
        {"mu": stats.norm()},
        constraint=lambda theta: theta["mu"] > 0,
        derived=lambda theta: {"twice": 2 * theta["mu"]},
        vectorized=True,
    )
    run = method(model, fragile, [3], particles=20, draws=400, on_error="record", seed=1)
    sd = (2 / 3) ** 0.5
    assert_row(run, "twice", 2 * stats.truncnorm.mean(-1 / sd, 1 / sd, 1, sd))
    assert (run.tree["failures/mu"] >= 2).all()


@both
def test_matrices_over_uneven_steps_are_flagged(method):
    short = {"chains": 1, "warmup": 0} if method is cs.pmmh else {}
    job = {"observed": [1, 2, 3], "times": [0, 1, 5], "draws": 32, "seed": 1} | short
    assert warned(method(PRIOR, lambda t: level(t["drift"]), **job), "a function of dt")


def test_compare_takes_smc2_beside_smc_and_refuses_other_data():
    prior, options = {"mu": stats.norm()}, {"draws": 200, "seed": 1}
    model = cs.Model(prior, log_likelihood=lambda theta: log_normal(3, theta["mu"], 1))
    runs = {"hidden": cs.smc2(prior, shifted, [3], **options), "plain": cs.smc(model, **options)}
    table = cs.compare(runs)
    assert (
        abs(table["log_evidence"] - log_normal(3, 0, np.array([3, 2]))) < 4 * table["mcse"]
    ).all()
    with pytest.raises(cs.InputError, match="differ in their responses"):
        cs.compare(runs | {"other": cs.smc2(prior, shifted, [2], **options)})


@pytest.mark.slow
def test_smc2s_errors_match_the_spread_over_seeds():
    """From so few particles that every run grows its filters."""
    runs = [cs.smc2(PRIOR, quick, **DATA, particles=4, draws=200, seed=s) for s in range(30)]
    truths = {
        "log_evidence": evidences()[-1],
        "error": by_mcmc().summary().loc["error", "estimate"],
    }
    for label, truth in truths.items():
        rows = [run.summary().loc[label] for run in runs]
        scores = np.array([(one["estimate"] - truth) / one["mcse"] for one in rows])
        print(f"{label}: the scores have a mean of {scores.mean():.2f}, sd {scores.std():.2f}")
        assert abs(np.mean(scores**2) - 1) < 3 * (2 / len(runs)) ** 0.5
