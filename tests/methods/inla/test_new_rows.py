"""`predict(run, data=…)`, against fits that had the new rows without their responses."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.latent import AR1, IID, RW1, RW2, Besag
from compstat_dist.results.run import methods_of
from tests.methods.inla.dense import fit, table
from tests.methods.inla.problems import grouped
from tests.processes import compstat
from tests.released.test_stores import HERE, unpacked

OPTIONS = {"seed": 1, "scheduler": "sync"}
DATA = table(range(0, 16, 2)).assign(site=list("abcd") * 10, old=np.arange(40) % 3 == 0)
NEW = pd.DataFrame({"x": [0.5, -1, 2, 2], "g": [4, 20, 20, -4], "h": [0, 1, 9, 9]})
NEW = NEW.assign(site=list("dbba"), old=[True, False, False, True])


def predicted(run, rows=NEW):
    return cs.predict(run, data=rows, **OPTIONS).tree["posterior_predictive"].isel(chain=0)


@pytest.mark.parametrize(
    ("formula", "effects", "priors"),
    [
        ("y ~ x + (x | g)", [], {"sd_g[Intercept]": 1, "sd_g[x]": 0.5, "corr_g": -0.8}),
        ("y ~ x + (1 | h/site)", [], {"sd_h": 1}),
        ("y ~ x", [IID("g", weights="x", sd_prior=1)], {}),
        ("y ~ x", [RW1("g", sd_prior=0.5)], {}),
        ("y ~ x", [RW2("g", sd_prior=0.1)], {}),
        ("y ~ x", [AR1("g", sd_prior=1, rho_prior=0.8)], {}),
    ],
    ids=["slopes", "nested", "weighted", "RW1", "RW2", "AR1"],
)
def test_old_levels_and_new(formula, effects, priors):
    priors = priors | {"Intercept": cs.Flat(), "x": stats.norm(0, 2)}
    model = {"priors": priors, "noise_prior": 0.5, "nan_policy": "omit"}
    draws = predicted(fit(DATA, effects, formula, draws=600, **model))
    exact = fit(pd.concat([DATA, NEW]), effects, formula, **model).tree["predictor"]
    mean, sd = (exact[key].to_numpy()[40:] for key in ("mean", "sd"))
    assert (abs(draws["predictor"].mean("draw") - mean) < 4 * sd / 600**0.5).all()
    assert_allclose(draws["predictor"].std("draw"), sd, rtol=4 / 1200**0.5)
    assert_allclose((draws["response"] - draws["mean"]).std(), 0.5, rtol=4 / 4800**0.5)


def test_rows_of_one_new_level_share_its_effect():
    run = fit(DATA, [], "y ~ (1 | site)", priors={"sd_site": 1}, noise_prior=1, draws=5)
    found = cs.predict(run, data={"site": ["x", "x", "A", "a"]}, **OPTIONS)
    eta = found.tree["posterior_predictive"]["predictor"].to_numpy()[0].T
    assert (eta[0] == eta[1]).all() and (eta[1] != eta[2]).all()
    assert "For 2 levels of “site” that the fit had not seen" in methods_of(found)
    assert "'A' of site were taken as new" in found.warnings[0]


def test_new_rows_are_coded_as_the_fitted_ones_were(store):
    formula = "y ~ bs(x, df=4) + center(x):site + old + C(h, contr.sum) + np.log1p(`my g`)"
    data = DATA.assign(**{"my g": DATA["g"]}, site=pd.Categorical(DATA["site"], list("dcba")))
    run = fit(data, [], formula, priors=None, noise_prior=1, draws=3, store=store)
    whole = predicted(run, data.drop(columns="y"))["predictor"]
    some = data.iloc[[7, 2]].astype({"site": str, "h": float, "old": int})
    assert_allclose(predicted(store, some)["predictor"], whole[:, [7, 2]])
    design = formulaic.model_matrix(formula, data).rhs
    assert_allclose(whole, run.posterior["coefficient"][0].to_numpy() @ design.to_numpy().T)


@pytest.mark.parametrize("family", ["negative_binomial", "cox"])
def test_new_responses_look_like_the_old(family):
    model = grouped(family, 8, 40)
    model["priors"]["sd_g"], data = 0.5, model["data"]
    draws = predicted(cs.inla(**model, draws=200, **OPTIONS), data)
    gaps = (draws["response"] - draws["mean"]).mean("row")
    assert abs(gaps.mean()) < 4 * stats.sem(gaps)
    if family == "cox":  # whose new times are not censored
        middle = stats.ecdf(stats.CensoredData.right_censored(data["y"], ~data["seen"])).cdf
        shares = (draws["response"] < 0.5).mean("row")
        assert abs(shares.mean() - middle.evaluate(0.5)) < 2 * shares.std()
    else:
        assert_allclose(draws["mean"], np.exp(draws["predictor"]) * data["n"].to_numpy())
        assert (
            abs(draws["response"].mean() - data["y"].mean())
            < 2 * draws["response"].mean("row").std()
        )


PATH = [(k, k + 2) for k in range(0, 14, 2)]


@pytest.mark.parametrize(
    ("model", "rows", "words"),
    [
        ({"formula": "y ~ site"}, NEW.assign(site=list("abze")), "row 3 .*'site' is 'z'.* no such"),
        ({"formula": "y ~ C(h)"}, NEW, "row 3 .*'h' is 9.* no such level"),
        ({"effects": [Besag("g", PATH, sd_prior=1)]}, NEW, "row 2 .*'g' is 20.* no such level"),
        ({"effects": [AR1("g", sd_prior=1, rho_prior=0.5)]}, NEW.assign(g=3), "multiples of 2"),
        ({}, NEW.drop(columns="x"), "no column 'x'"),
        ({}, NEW.assign(x=[1, np.nan, 1, 1]), "row 2 .*'x' is NaN"),
        ({}, None, "give the new rows as data"),
        ({"formula": "y ~ I(x - x.mean())"}, NEW, "may depend on the other rows"),
        ({"formula": "y ~ I(x * len(str(__import__('math'))))"}, NEW, "more than arithmetic"),
        (
            {
                "formula": "g ~ x",
                "family": "poisson",
                "exposure": DATA["g"] + 1,
                "noise_prior": None,
            },
            NEW,
            "each new row's exposure",
        ),
    ],
)
def test_bad_rows_are_refused(model, rows, words):
    run = fit(DATA, **{"effects": [], "priors": None, "noise_prior": 1} | model)
    with pytest.raises(cs.InputError, match=words):
        cs.predict(run, data=rows)


def test_other_methods_need_a_model():
    with pytest.raises(cs.InputError, match="needs a model for a run of bootstrap"):
        cs.predict(cs.bootstrap(DATA["x"], "mean", n_resamples=100, **OPTIONS), data=NEW)


def test_a_store_of_the_first_release_is_told_to_fit_again(tmp_path):
    store, _ = unpacked(HERE / "format-1/inla.inla.zip", tmp_path)
    with pytest.raises(cs.InputError, match=r"earlier version.* predict needs"):
        cs.predict(store, data=NEW)
    with pytest.raises(cs.InputError, match=r"earlier version.* leave-one-out needs"):
        cs.compare({"a": store, "b": store}, by="loo")


@pytest.mark.slow
def test_job_files_need_no_python(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    pd.DataFrame(PATH, columns=["a", "b"]).to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / "fit.toml").write_text(
        'method = "inla"\nformula = "y ~ x + (1 | site)"\ndata = "data.csv"\nnoise_prior = 0.5\n'
        'priors = {x = "norm(0, 2)", sd_site = 1}\n'
        'effects = [{kind = "Besag", column = "g", graph = "edges.csv", sd_prior = "expon()"}]\n'
    )
    (tmp_path / "new.toml").write_text('method = "predict"\nrun = "fit.zarr"\ndata = "data.csv"\n')
    fitted, new = (
        json.loads(compstat("run", tmp_path / job, "--json", cwd=tmp_path.parent).stdout)["summary"]
        for job in ("fit.toml", "new.toml")
    )
    model = {"priors": {"x": stats.norm(0, 2), "sd_site": 1}, "noise_prior": 0.5}
    run = fit(DATA, [Besag("g", PATH, sd_prior=stats.expon())], "y ~ x + (1 | site)", **model)
    assert fitted["sd_g"]["estimate"] == pytest.approx(run.summary().loc["sd_g", "estimate"])
    row = new["predictor[0]"]
    assert abs(row["estimate"] - run.tree["predictor"]["mean"][0]) < 4 * row["mcse"]


def test_a_covariate_that_is_called_exposure_is_no_exposure():
    def means(name, **sizes):
        data, options = (
            {"y": [7, 9, 10, 12, 13, 15], name: [0, 0, 1, 1, 2, 2]},
            {"seed": 1, "scheduler": "sync"},
        )
        fit = cs.inla(f"y ~ {name}", data, family="poisson", draws=50, **sizes, **options)
        return cs.predict(fit, data={name: [0, 1, 2]}, **options).tree["posterior_predictive/mean"]

    np.testing.assert_allclose(means("exposure"), means("dose"))
    with pytest.raises(cs.InputError, match="'exposure' is a covariate"):
        means("exposure", exposure=[1, 2, 1, 2, 1, 2])
