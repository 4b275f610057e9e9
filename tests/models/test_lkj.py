"""`cs.LKJ`."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import compstat_dist as cs
from compstat_dist.models.space import Space
from tests.models.answers import SYNC, assert_near, slow
from tests.models.test_joint import differences
from tests.results.figures import labels

COUNT, SCATTER = 12, np.array([[12.0, 7.0], [7.0, 11.0]])  # of standardised pairs
CORRELATIONS = ["R[0, 1]", "R[1, 0]"]


def log_likelihood(theta):
    matrix = theta["R"]
    trace = (np.linalg.inv(matrix) * SCATTER).sum(axis=(-1, -2))
    return -0.5 * (COUNT * np.linalg.slogdet(matrix)[1] + trace) + 10


def gradient(theta):
    inverse = np.linalg.inv(theta["R"])
    return {"R": 0.5 * (inverse @ SCATTER @ inverse - COUNT * inverse)}


def exact(power):
    """The integral of r^power × prior × likelihood."""

    def integrand(r):
        height = log_likelihood({"R": np.array([[1, r], [r, 1]])})
        return r**power * 0.75 * (1 - r * r) * math.exp(height)

    return integrate.quad(integrand, -1, 1)[0]


def pairs(**parts):
    return cs.Model({"R": cs.LKJ(2, eta=2)}, log_likelihood=log_likelihood, **parts)


@pytest.mark.parametrize(("n", "eta"), [(2, 1), (3, 0.6), (6, 3), (50, 1)])
def test_every_correlation_has_its_beta_distribution(n, eta):
    draws, shape = cs.LKJ(n, eta).rvs(500, np.random.default_rng(1)), eta - 1 + n / 2
    assert (draws == draws.mT).all() and (draws.diagonal(axis1=1, axis2=2) == 1).all()
    for i, j in [(1, 0), (n - 1, 0), (n - 1, n - 2)]:
        assert stats.kstest(draws[:, i, j], stats.beta(shape, shape, -1, 2).cdf).pvalue > 1e-4


def test_the_density_is_normalised():
    matrix = np.array([[1, 0.3, -0.2], [0.3, 1, 0.5], [-0.2, 0.5, 1]])
    assert cs.LKJ(3).logpdf(matrix) == pytest.approx(-math.log(math.pi**2 / 2))  # by the volume
    assert cs.LKJ(4).logpdf(np.eye(4)) == pytest.approx(-math.log(32 * math.pi**2 / 27))
    prior, uniform = cs.LKJ(3, 2.5), cs.LKJ(3).rvs(5000, np.random.default_rng(1))
    rise = prior.logpdf(matrix) - prior.logpdf(np.eye(3))
    assert rise == pytest.approx(1.5 * np.linalg.slogdet(matrix)[1])
    ratios = np.exp(prior.logpdf(uniform) - cs.LKJ(3).logpdf(uniform))
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios)
    others = [2 * matrix, np.triu(matrix), 1.9 * np.eye(3) - 0.9, np.full((3, 3), np.nan)]
    assert np.isneginf(prior.logpdf([matrix, *others])).tolist() == [False, *[True] * 4]


@pytest.mark.parametrize("n", [2, 5])
def test_jacobian_inverse_and_pullback(n):
    rng, prior = np.random.default_rng(1), cs.LKJ(n, 1.7)
    space = Space(cs.Model({"R": prior}))
    positions, slopes = rng.uniform(-1, 1, (4, space.size)), rng.normal(size=(4, n * n))
    values, density, log_jacobian = space.evaluate(positions)
    np.testing.assert_allclose(density - log_jacobian, prior.logpdf(space.name(values)["R"]))
    free = np.ravel_multi_index(np.tril_indices(n, -1), (n, n))
    jacobian = differences(lambda u: space.evaluate(u)[0][:, free], positions)
    np.testing.assert_allclose(log_jacobian, np.linalg.slogdet(jacobian)[1], atol=1e-6)
    np.testing.assert_allclose(space.locate(space.name(values), rng), positions, atol=1e-9)
    expected = differences(
        lambda u: space.evaluate(u)[1] + np.vecdot(space.evaluate(u)[0], slopes), positions
    )
    np.testing.assert_allclose(space.gradient(positions, values, slopes), expected, atol=1e-6)


def test_nearly_singular_draws_can_be_factored_and_located():
    rng, prior = np.random.default_rng(1), cs.LKJ(2, 0.02)
    draws = prior.rvs(2000, rng)
    np.linalg.cholesky(draws)
    np.linalg.cholesky(cs.LKJ(8, 0.001).rvs(200, rng))
    u = Space(cs.Model({"R": prior})).locate({"R": draws}, rng)[:, 0]
    tails = stats.beta(0.02, 0.02).cdf(1 / (1 + np.exp(2 * abs(u).clip(max=300))))
    assert stats.kstest(2 * tails, "uniform").pvalue > 1e-4


FITS = {
    "auto": lambda: cs.mcmc(pairs(vectorized=True), chains=16, draws=300, warmup=300, **SYNC),
    "metropolis": lambda: cs.mcmc(pairs(), kernel="metropolis", chains=4, ess=1000, **SYNC),
    "slice": lambda: cs.mcmc(pairs(), kernel="slice", chains=4, draws=400, warmup=200, **SYNC),
    "nuts": lambda: cs.mcmc(pairs(gradient=gradient), chains=4, **SYNC),
    "tempering": lambda: cs.parallel_tempering(
        pairs(vectorized=True), temperatures=5, draws=500, warmup=300, **SYNC
    ),
    "smc": lambda: cs.smc(pairs(vectorized=True), draws=2000, **SYNC),
    "nested": lambda: cs.nested_sampling(pairs(vectorized=True), **SYNC),
}


@pytest.mark.parametrize(
    "method", [m if m in ("auto", "smc") else pytest.param(m, marks=slow) for m in FITS]
)
def test_posterior_and_evidence(method):
    run = FITS[method]()
    summary = run.summary()
    assert [label for label in summary.index if label.startswith("R")] == CORRELATIONS
    assert_near(summary.loc["R[0, 1]"], exact(1) / exact(0))
    if "log_evidence" in summary.index:
        assert_near(summary.loc["log_evidence"], math.log(exact(0)))
    assert not run.warnings
    assert run.posterior["R"].shape[2:] == (2, 2)


def test_maximum_likelihood():
    run = cs.maximum_likelihood(pairs(gradient=gradient), starts=2, **SYNC)
    summary, roots = run.summary(), np.roots([12, -7, 11, -7])  # of the score
    assert list(summary.index) == [*CORRELATIONS, "log_likelihood", "aic", "bic"]
    row, best = summary.loc["R[0, 1]"], summary["estimate"]["log_likelihood"]
    assert row["estimate"] == pytest.approx(roots[roots.imag == 0].real[0], abs=1e-4)
    for r in row[["lower", "upper"]]:
        fall = best - log_likelihood({"R": np.array([[1, r], [r, 1]])})
        assert fall == pytest.approx(1.92, abs=0.01)
    assert summary["estimate"]["aic"] == pytest.approx(2 - 2 * best) and not run.warnings


def noisy():
    def simulator(theta, rng):
        return rng.normal(theta["R"][:, 0, 1], 0.2)

    return cs.Model({"R": cs.LKJ(2)}, simulator=simulator, vectorized=True)


@pytest.mark.parametrize(
    "fit",
    [
        lambda m: cs.abc_rejection(m, 0.7, draws=500, epsilon=0.05, adjust="linear", **SYNC),
        pytest.param(lambda m: cs.abc_smc(m, 0.7, epsilon=0.03, **SYNC), marks=slow),
        pytest.param(lambda m: cs.abc_rejection(m, 0.7, summaries="learned", **SYNC), marks=slow),
    ],
)
def test_abc(fit):
    run = fit(noisy())
    assert_near(run.summary().loc["R[1, 0]"], stats.truncnorm(-8.5, 1.5, 0.7, 0.2).mean())
    assert list(run.summary().index[:-1]) == CORRELATIONS and not run.warnings


def test_stored_simulations_cannot_be_adjusted():
    stored = cs.simulate(noisy(), draws=500, **SYNC)
    assert list(cs.abc_rejection(stored, 0.7, draws=20, **SYNC).summary().index[:2]) == CORRELATIONS
    with pytest.raises(cs.InputError, match="tied together"):
        cs.abc_rejection(stored, 0.7, draws=20, adjust="linear")


@slow
def test_sbc():
    def fit(data, rng):
        return cs.abc_rejection(noisy(), data, draws=99, simulations=5000)

    run = cs.sbc(noisy(), fit, 100, **SYNC)
    assert list(run.summary().index) == CORRELATIONS
    assert not any("not calibrated" in warning for warning in run.warnings)


@slow
def test_a_dependent_eta():
    prior = {"eta": stats.uniform(0.5, 4), "R": lambda t: cs.LKJ(2, t["eta"])}
    model = cs.Model(
        prior, log_likelihood=log_likelihood, gradient=lambda t: gradient(t) | {"eta": 0}
    )

    def moment(power):
        def integrand(r, eta):
            height = log_likelihood({"R": np.array([[1, r], [r, 1]])})
            return eta**power * stats.beta.pdf(r, eta, eta, -1, 2) * math.exp(height)

        return integrate.dblquad(integrand, 0.5, 4.5, -0.999, 0.999, epsrel=1e-4)[0]

    run = cs.mcmc(model, chains=2, draws=400, warmup=200, **SYNC)
    assert_near(run.summary().loc["eta"], moment(1) / moment(0))
    assert list(run.summary().index) == ["eta", *CORRELATIONS]


@slow
def test_a_large_matrix_keeps_its_prior():
    model = cs.Model(
        {"R": cs.LKJ(20, 2)}, log_likelihood=lambda t: 0.0, gradient=lambda t: {"R": 0 * t["R"]}
    )
    run = cs.mcmc(model, chains=4, draws=300, **SYNC)
    squares = np.square(run.posterior["R"].values[..., *np.tril_indices(20, -1)]).mean(axis=2)
    batches = squares.reshape(24, -1).mean(axis=1)
    assert abs(batches.mean() - 1 / 23) < 4 * stats.sem(batches)
    assert len(run.summary()) == 380 and np.isfinite(run.summary().to_numpy()).all()


@slow
def test_correlated_intercepts_and_slopes():
    """Against importance sampling of the model with its effects integrated out."""
    jnp = pytest.importorskip("jax.numpy")
    rng, groups, noise = np.random.default_rng(1), 15, 0.7
    y = rng.multivariate_normal([0, 0], [[2, 0.9], [0.9, 1.2]], groups)  # each group's estimates
    tau, matrices = abs(rng.normal(size=(10**5, 2))), cs.LKJ(2, 2).rvs(10**5, rng)
    cov = tau[:, :, None] * matrices * tau[:, None] + noise**2 * np.eye(2)
    trace = (np.linalg.inv(cov) * (y.T @ y)).sum(axis=(1, 2))
    weights = np.exp(-0.5 * (groups * np.linalg.slogdet(cov)[1] + trace))

    def terms(theta):
        effects = theta["z"] @ jnp.linalg.cholesky(theta["R"]).T * theta["tau"]
        return -0.5 * jnp.sum(((y - effects) / noise) ** 2)

    prior = {"R": cs.LKJ(2, 2), "tau": stats.halfnorm(0, [1, 1]), "z": stats.norm(0 * y)}
    run = cs.mcmc(cs.Model(prior, log_likelihood=terms, gradient="jax"), chains=4, **SYNC)
    assert_near(run.summary().loc["R[0, 1]"], np.average(matrices[:, 0, 1], weights=weights))
    assert_near(run.summary().loc["tau[1]"], np.average(tau[:, 1], weights=weights))
    assert not run.warnings


@slow
def test_a_dependent_multivariate_normal():
    def effects(theta):
        return stats.multivariate_normal([0, 0], theta["R"])

    y = np.array([2.0, 1.8])
    model = cs.Model(
        {"R": cs.LKJ(2), "b": effects},
        log_likelihood=lambda t: -2 * np.square(y - t["b"]).sum(),
        gradient=lambda t: {"R": np.zeros((2, 2)), "b": 4 * (y - t["b"])},
    )
    r = np.linspace(-0.9995, 0.9995, 2000)
    weights = [stats.multivariate_normal.pdf(y, cov=[[1.25, x], [x, 1.25]]) for x in r]
    run = cs.mcmc(model, chains=2, draws=300, warmup=200, **SYNC)
    assert_near(run.summary().loc["R[0, 1]"], np.average(r, weights=weights))


def test_initial():
    options = SYNC | {"chains": 1, "draws": 1, "warmup": 0}
    assert cs.mcmc(pairs(), initial={"R": np.eye(2)}, **options).status == "complete"
    with pytest.raises(cs.InputError, match="initial: the prior density is zero"):
        cs.mcmc(pairs(), initial={"R": [[1, 0.2], [0.3, 1]]}, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1,), "n must"),
        ((2.5,), "n must"),
        ((10**5,), "n must"),
        ((2, 0), "eta must be a positive"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cs.InputError, match=f"LKJ: {message}"):
        cs.LKJ(*arguments)


def test_plots_leave_out_the_diagonal():
    run = cs.smc(pairs(vectorized=True), draws=200, **SYNC)
    assert labels(run.plot("posterior"), "x") == CORRELATIONS
    assert set(labels(run.plot("pairs"), "x")) == set(CORRELATIONS)


def test_a_matrix_without_its_diagonal_is_not_cut_into_curves():
    coords = {"dims": {"R": ("depth", "depth")}, "coords": {"depth": np.linspace(0.5, 1, 12)}}
    model = cs.Model({"R": cs.LKJ(12)}, simulator=lambda theta, rng: 0.0, **coords)
    figure = cs.abc_rejection(model, 0.0, epsilon=0, draws=20, simulations=20, **SYNC).plot(
        "forest"
    )
    assert sum(len(axes.get_yticks()) for axes in figure.axes) == 12 * 11
