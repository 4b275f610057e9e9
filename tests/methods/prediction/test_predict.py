import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.run import snapshot_of
from compstat_dist.results.wording import methods_paragraph
from tests.methods.prediction.models import X, Y, exact_loo, fit, predictive, regression
from tests.models.imported import models as imported

SYNC = {"seed": 1, "scheduler": "sync"}
BRIEF = {"thin": 50, **SYNC}


@pytest.fixture(scope="module")
def fitted():
    return fit()


@pytest.mark.parametrize("vectorized", [True, False])
def test_predictions_for_new_rows_are_the_exact_ones(fitted, vectorized):
    new = np.array([[0.0, 0, 0], [5, -5, 5]])
    model = regression(new, log_likelihood=None, vectorized=vectorized)
    run, exact = cs.predict(fitted, model, **SYNC), predictive(new)
    assert run.posterior.identical(fitted.posterior)
    assert run.tree["posterior_predictive/y"].shape == (16, 500, 2)
    rows = run.summary().loc[["y[0]", "y[1]"]]
    assert (abs(rows["estimate"] - exact.mean()) < 4 * rows["mcse"]).all()
    assert (abs(rows["sd"] - exact.std()) < 4 * rows["mcse"]).all()
    assert_allclose(run.summary()[:3].iloc[:, :5], fitted.summary().iloc[:, :5], rtol=1e-3)


def test_each_group_is_of_the_same_draws(fitted):
    model = regression(derived=lambda theta: {"fitted": theta["beta"] @ X.T})
    tree = cs.predict(fitted, model, Y, thin=7, **SYNC).tree
    beta = fitted.posterior["beta"].values[:, ::7]
    assert_allclose(tree["posterior/fitted"], beta @ X.T)
    assert_allclose(tree["log_likelihood/y"], stats.norm(beta @ X.T).logpdf(Y))
    assert_allclose(tree["log_prior/beta"], stats.norm(0, 2).logpdf(beta).sum(axis=-1))
    total = tree["log_prior/beta"] + tree["log_likelihood/y"].sum("y_dim_0")
    assert_allclose(total, tree["sample_stats/lp"])
    assert (
        stats.kstest((tree["posterior_predictive/y"] - beta @ X.T).values.ravel(), "norm")[1]
        > 0.001
    )
    assert_allclose(tree["observed_data/y"], Y)


def test_arviz_checks_predictions_and_sensitivity(fitted):
    tree = cs.predict(fitted, regression(), Y, thin=2, **SYNC).tree.load()
    with warnings.catch_warnings(action="ignore"):
        import arviz as az
        from matplotlib import pyplot

        if not hasattr(az, "from_datatree"):
            pytest.skip("these are the names of ArviZ 0.23")
        data = az.from_datatree(tree)
        assert az.loo(data).elpd_loo == pytest.approx(exact_loo().sum(), abs=0.3)
        assert stats.kstest(az.loo_pit(data, y="y"), "uniform")[1] > 0.001
        prior, likelihood = (az.psens(data, component=c)["beta"] for c in ("prior", "likelihood"))
        assert (prior < 0.05).all() and (likelihood > 0.05).all()
        assert az.plot_ppc(data, num_pp_samples=5).has_data()
        pyplot.close("all")


def test_a_new_group_is_drawn_at_each_draw(fitted):
    prior = regression().prior | {"new": lambda theta: stats.norm(100 * theta["beta"][0], 0.1)}
    run = cs.predict(fitted, cs.Model(prior), **BRIEF)
    gaps = run.tree["posterior_predictive/new"] - 100 * run.posterior["beta"][..., 0]
    assert gaps.std() == pytest.approx(0.1, rel=4 / (2 * gaps.size) ** 0.5)
    assert run.warnings == []
    with pytest.warns(cs.DiagnosticWarning, match="has no bta, so that was drawn from its prior"):
        cs.predict(fitted, cs.Model(regression().prior | {"bta": stats.norm()}), **BRIEF)


def test_a_new_group_meets_the_constraint(fitted, monkeypatch):
    prior = regression().prior | {"new": lambda theta: stats.norm(theta["beta"][0])}
    above = cs.Model(prior, constraint=lambda t: t["new"] > t["beta"][:, 0], vectorized=True)
    run = cs.predict(fitted, above, **BRIEF)
    gaps = run.tree["posterior_predictive/new"] - run.posterior["beta"][..., 0]
    assert stats.kstest(gaps.values.ravel(), "halfnorm")[1] > 0.001
    monkeypatch.setattr("compstat_dist.methods.prediction.evaluation._TRIES", 10)
    with pytest.raises(cs.InputError, match="constraint allowed none of 10 draws"):
        cs.predict(fitted, cs.Model(prior, constraint=lambda t: t["beta"][0] < 0), **BRIEF)


def test_data_share_a_name_and_labels(fitted):
    index = pd.Index([f"p{row}" for row in range(30)], name="patient")
    model = regression(
        simulator=lambda theta, rng: pd.Series(rng.poisson(3, 30), index), vectorized=False
    )
    run = cs.predict(fitted, model, {"score": pd.Series(Y, index)[::-1]}, **BRIEF)
    for group in ("observed_data", "posterior_predictive", "log_likelihood"):
        assert run.tree[group]["score"].dims[-1] == "patient"
    assert run.tree["posterior_predictive/score"].dtype == np.int64
    assert run.summary().loc["score[p2]", "observed"] == Y[2]


BY_PATIENT = pd.Series(Y, [f"p{row}" for row in range(30)])


def test_observed_dates_move_with_their_values(fitted):
    series = pd.Series(Y, pd.date_range("2020-01-01", periods=30))
    model = regression(simulator=lambda theta, rng: series, vectorized=False)
    row = cs.predict(fitted, model, series[::-1], **BRIEF).summary().loc["y[2020-01-03]"]
    assert_allclose(row[["estimate", "observed"]], Y[2])


@pytest.mark.parametrize(
    ("changes", "observed", "message"),
    [
        (
            {"log_likelihood": lambda theta: -BY_PATIENT},
            BY_PATIENT[::-1],
            "likelihood and observed",
        ),
        (
            {"log_likelihood": lambda t: -BY_PATIENT, "simulator": lambda t, rng: BY_PATIENT[::-1]},
            None,
            "likelihood and simulator",
        ),
        (
            {"simulator": lambda theta, rng: BY_PATIENT},
            BY_PATIENT[::-1].rename({"p0": "p30"}),
            "simulator and observed",
        ),
        (
            {"dims": {"y": "patient"}, "coords": {"patient": BY_PATIENT.index}},
            BY_PATIENT[::-1],
            "observed: 'y' has the model's labels in another order",
        ),
    ],
)
def test_data_whose_labels_disagree_are_refused(fitted, changes, observed, message):
    model = regression(**{"simulator": None, "vectorized": False} | changes)
    with pytest.raises(cs.InputError, match=message):
        cs.predict(fitted, model, observed, **BRIEF)


def test_a_fitted_parameter_that_is_now_fixed_is_named():
    prior = regression().prior
    fitted = cs.smc(regression(prior=prior | {"s": stats.expon()}), draws=100, **SYNC)
    with pytest.warns(cs.DiagnosticWarning, match="fixes s, so the posterior's draws of that"):
        run = cs.predict(fitted, regression(prior=prior | {"s": 9.0}), **BRIEF)
    assert "That evaluation fixed s at 9." in methods_paragraph(snapshot_of(run), 0.95)


@pytest.mark.parametrize("vectorized", [True, False])
def test_terms_may_be_a_dict_of_any_shapes(vectorized):
    def terms(theta):
        each = regression().log_likelihood(theta)
        grid = each[..., :24].reshape(*each.shape[:-1], 2, 3, 4)
        return {"grid": grid, "rest": each[..., 24:29], "last": each[..., 29]}

    split, whole = (
        regression(vectorized=vectorized, **own) for own in ({"log_likelihood": terms}, {})
    )
    options = {"draws": 30, "chains": 2, "warmup": 60, "pointwise": True, **SYNC}
    with warnings.catch_warnings(action="ignore"):
        run, plain = cs.mcmc(split, **options), cs.mcmc(whole, **options)
        again = cs.predict(run, split, **SYNC)
    assert run.posterior.identical(plain.posterior)
    assert_allclose(run.tree["log_likelihood/last"], plain.tree["log_likelihood/y"][..., 29])
    for name in ("grid", "rest", "last"):
        assert_allclose(again.tree["log_likelihood"][name], run.tree["log_likelihood"][name])
    assert run.tree["log_likelihood/grid"].shape == (2, 30, 2, 3, 4)


@pytest.mark.parametrize("method", [cs.smc, cs.maximum_likelihood])
def test_a_square_of_terms_is_doubted_unless_its_axes_are_named(method):
    def square(theta):
        return -0.5 * (Y[:4, None] - theta["mu"] * X[:4, 0]) ** 2

    own = {"draws": 200} if method is cs.smc else {"starts": 2}
    with pytest.warns(cs.DiagnosticWarning, match=r"terms of shape \(4, 4\)"):
        method(cs.Model({"mu": stats.norm()}, log_likelihood=square), **own, **SYNC)
    named = cs.Model({"mu": stats.norm()}, log_likelihood=square, dims={"y": ("from", "to")})
    assert "terms of shape" not in " ".join(method(named, **own, **SYNC).warnings)


def fragile(theta, rng):
    if theta["beta"][0] > 1:
        raise ValueError("too steep")
    return rng.poisson(3, 2)


def test_a_failed_simulation_is_a_gap(fitted):
    model = regression(simulator=fragile, vectorized=False)
    with pytest.raises(cs.UserCodeError, match="too steep"):
        cs.predict(fitted, model, **BRIEF)
    with pytest.warns(cs.DiagnosticWarning, match="conditional on success"):
        run = cs.predict(fitted, model, on_error="record", **BRIEF)
    steep = run.posterior["beta"].values[..., 0] > 1
    assert (np.isnan(run.tree["posterior_predictive/y"].values[..., 0]) == steep).all()
    assert run.tree["failures"].sizes["failure"] == steep.sum() > 0
    row = run.summary().loc["y[0]"]
    assert abs(row["estimate"] - 3) < 4 * row["mcse"]


def test_the_errors_of_a_weighted_fit_carry_over():
    model = regression(derived=lambda theta: {"same": theta["beta"][:, 0]})
    fitted = cs.smc(regression(), draws=500, **SYNC)
    table = cs.predict(fitted, model, **SYNC).summary()
    assert table.loc["same", "mcse"] > 0.9 * fitted.summary().loc["beta[0]", "mcse"]


@pytest.mark.parametrize(
    ("model", "observed", "message"),
    [
        (cs.Model({"mu": stats.norm()}), None, "has those of beta"),
        (regression(X[:, :2]), None, r"shape \(2,\), but \(3,\) in the posterior"),
        (regression(prior={"beta": stats.expon(np.zeros(3))}), None, "outside the support"),
        (regression(prior=regression().prior | {"s": cs.Flat()}), None, "'s' is improper"),
        (regression(), Y[:5], r"shape \(5,\), but the simulator gives \(30,\)"),
        (regression(), {"a": Y, "b": Y}, "observed has 'a', but the model's data are y"),
        (regression(), "y.csv", "observed must be a number"),
        (regression(simulator=lambda theta, rng: theta), None, "has the name of a parameter"),
        (regression(dims={"y": "row"}, coords={"row": [1, 2]}), None, "has 2 labels"),
    ],
)
def test_bad_input(fitted, model, observed, message):
    with pytest.raises(cs.InputError, match=message):
        cs.predict(fitted, model, observed, **BRIEF)


def test_the_fit_is_kept_safe_and_known(store, tmp_path):
    labelled = {"dims": {"beta": "term"}, "coords": {"term": ["a", "b", "c"]}}
    cs.smc(regression(**labelled), draws=200, store=store, **SYNC)
    with pytest.raises(cs.InputError, match="holds the draws"):
        cs.predict(store, regression(), store=store, overwrite=True)
    with pytest.raises(cs.InputError, match=r"run has beta\[a\] where the model has beta\[c\]"):
        cs.predict(store, regression(**labelled | {"coords": {"term": ["c", "b", "a"]}}))
    options = {"store": tmp_path / "predicted.zarr", **SYNC}
    assert "beta[b]" in cs.predict(store, regression(), **options).summary().index
    with pytest.raises(cs.InputError, match="the posterior differs"):
        cs.predict(cs.smc(regression(), draws=200, seed=2), regression(), **options)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["pymc", "numpyro"])
def test_an_imported_model_brings_its_data(library):
    model = getattr(imported, library)()
    run = cs.predict(cs.mcmc(model, draws=100, chains=2, **SYNC), model, **SYNC)
    mu = run.posterior["mu"].values[:, :, None]
    assert_allclose(run.tree["observed_data/y"], imported.Y)
    assert_allclose(run.tree["log_likelihood/y"], stats.norm(mu, 1.5).logpdf(imported.Y))
    total = run.tree["log_prior/joint"] + run.tree["log_likelihood/y"].values.sum(axis=(2, 3, 4))
    assert_allclose(total, run.tree["sample_stats/lp"])
    assert (
        stats.kstest((run.tree["posterior_predictive/y"] - mu).values.ravel() / 1.5, "norm")[1]
        > 0.001
    )


def test_imported_models_bring_their_labels():
    import numpyro
    import numpyro.distributions as dist
    import pymc as pm

    with pm.Model(coords={"county": ["Aitkin", "Anoka"]}) as built:
        pm.Normal("a", dims="county")
        pm.Normal("y", built["a"], observed=[0.0, 1.0], dims="county")

    def plates():
        with numpyro.plate("county", 2):
            a = numpyro.sample("a", dist.Normal(np.zeros(3)).to_event(1))
            numpyro.sample("y", dist.Normal(a.sum(-1)), obs=np.zeros(2))

    simulated = cs.simulate(cs.Model.from_pymc(built), draws=5, **SYNC)
    assert list(simulated.summary().index) == ["y[Aitkin]", "y[Anoka]"]
    assert simulated.tree["simulations/a"].dims == ("simulation", "county")
    tree = cs.simulate(cs.Model.from_numpyro(plates), draws=5, **SYNC).tree
    assert tree["simulations/a"].dims == ("simulation", "county", "a_dim_1")


@pytest.mark.slow
def test_stans_generated_quantities_are_its_predictions(tmp_path):
    imported.require_stan()
    (path := tmp_path / "line.stan").write_text("""
        data { int N; int K; matrix[N, K] x; vector[N] y; }
        parameters { vector[K] beta; }
        model { beta ~ normal(0, 2); y ~ normal(x * beta, 1); }
        generated quantities {
          array[N] real y_rep = normal_rng(x * beta, 1);
          vector[N] log_lik;
          for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | x[n] * beta, 1);
        }""")

    def model(x, y):
        return cs.Model.from_stan(path, {"N": len(y), "K": x.shape[1], "x": x, "y": y})

    runs = {k: cs.mcmc(model(X[:, :k], Y), **SYNC) for k in (1, 3)}
    table = cs.compare(runs)
    assert abs(table.loc[3, "elpd_loo"] - exact_loo().sum()) < 4 * table.loc[3, "mcse"]
    run = cs.predict(runs[3], model(5 * X[:2], Y[:2]), **SYNC)
    rows = run.summary().loc[["y[0]", "y[1]"]]
    assert (abs(rows["estimate"] - predictive(5 * X[:2]).mean()) < 4 * rows["mcse"]).all()
    assert_allclose(rows["observed"], Y[:2])
    assert run.tree["log_likelihood/y"].shape == (8, 1000, 2)
