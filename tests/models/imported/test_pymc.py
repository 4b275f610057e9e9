import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.inference.starts import prior_draws
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.prior_draws import sample_prior
from tests.models.imported.models import Y, assert_exact, built_in_pymc, pymc
from tests.processes import ROOT, compstat, write
from tests.stores import arrays, assert_same_bits

QUICK = {"seed": 1, "scheduler": "sync", "draws": 30, "chains": 2, "warmup": 40}


@pytest.fixture
def pm():
    import pymc

    return pymc


@pytest.mark.slow
def test_a_rebuilt_model_resumes_and_changed_data_are_refused(pm, store):
    cs.mcmc(pymc(), **QUICK | {"draws": 10}, store=store)
    rebuilt = cs.Model.from_pymc(original := built_in_pymc())
    pm.set_data({"scores": Y + 1}, original)  # too late for `rebuilt`
    assert_same_bits(
        arrays(cs.mcmc(rebuilt, **QUICK, store=store)), arrays(cs.mcmc(pymc(), **QUICK))
    )
    with pytest.raises(cs.InputError, match="the PyMC model, or its data, differs"):
        cs.mcmc(cs.Model.from_pymc(original), **QUICK, store=store, allow_changed_code=True)


@pytest.mark.slow
def test_a_job_file_names_it_and_resumes_in_another_process(tmp_path, one_worker):
    script = f"import sys; sys.path.append({str(ROOT)!r})\n"
    script += "from tests.models.imported.models import built_in_pymc\nmodel = built_in_pymc()"
    write(tmp_path / "scores.py", script)
    keys = QUICK | {"method": "mcmc", "model": "scores.py:model", "scheduler": one_worker}
    write(tmp_path / "job.toml", "\n".join(f"{k} = {v!r}" for k, v in keys.items()))
    for draws in (10, 30):
        finished = compstat("run", "job.toml", "--set", f"draws={draws}", cwd=tmp_path)
        assert finished.returncode == 0, finished.stderr
    assert_same_bits(arrays(tmp_path / "job.zarr"), arrays(cs.mcmc(pymc(), **QUICK)))


def test_what_cannot_be_drawn_or_simulated_is_refused(pm):
    with pm.Model() as model:
        x = pm.Normal("x", [-1, 1], transform=pm.distributions.transforms.ordered)
        pm.Normal("y", x, observed=[0.0, 1.0])
    with pytest.raises(cs.InputError, match="that of 'x' is improper"):
        cs.smc(cs.Model.from_pymc(model))
    with model:
        pm.Potential("pull", -(x.sum() ** 2))
    with pytest.raises(cs.InputError, match="'pull' is a potential"):
        cs.simulate(cs.Model.from_pymc(model))
    with pytest.raises(cs.InputError, match=r"Wrap it in cs\.Model\.from_pymc"):
        cs.mcmc(model)


def test_bad_models_are_named(pm):
    with pytest.raises(cs.InputError, match=r"takes a pymc\.Model"):
        cs.Model.from_pymc(built_in_pymc)
    with pytest.raises(cs.InputError, match="no parameters"):
        cs.Model.from_pymc(pm.Model())
    with pm.Model() as indexed:
        pm.Normal("y", pm.Normal("x", shape=2)[pm.Data("row", [0, 2])], observed=[0.0, 1.0])
    with pytest.raises(cs.InputError, match="IndexError: index 2 is out of bounds"):
        cs.Model.from_pymc(indexed)
    with pm.Model() as batched:
        pm.Normal(
            "y", pm.Normal("x"), observed=pm.Minibatch(Y.ravel(), batch_size=4), total_size=24
        )
    with pytest.raises(cs.InputError, match="Minibatch"):
        cs.Model.from_pymc(batched)


@pytest.mark.slow
def test_an_operation_in_python_needs_no_gradient_and_travels(pm, one_worker):
    import pytensor.tensor as pt
    from pytensor.compile.ops import wrap_py

    @wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def doubled(x):
        return np.asarray(2 * x)

    with pm.Model() as model:
        pm.Normal("y", doubled(pm.Normal("x")), 1, observed=1.0)
    run = cs.mcmc(cs.Model.from_pymc(model), seed=1, chains=4, draws=1000, scheduler=one_worker)
    assert_exact(run, {"x": stats.norm(0.4, 0.2**0.5)})


@pytest.mark.slow
def test_hierarchies_missing_data_and_covariances_keep_their_priors(pm):
    with pm.Model() as model:
        x = pm.Normal("x", pm.Normal("mean", 1, 1), 2, shape=2)
        pm.Normal("y", 0 * x.sum() + 3, 1, observed=np.ma.masked_invalid([1.0, np.nan]))
        pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Gamma.dist(4, 2))
        pm.ZeroSumNormal("effects", shape=3)
    run = cs.mcmc(cs.Model.from_pymc(model), seed=1, scheduler="sync")
    exact = {"x[1]": stats.norm(1, 5**0.5), "y_unobserved[0]": stats.norm(3)}
    exact |= {
        "chol_stds[1]": stats.gamma(4, scale=0.5),
        "effects[2]": stats.norm(0, (2 / 3) ** 0.5),
    }
    assert_exact(run, exact)
    assert stats.kstest(run.tree["prior/x"].values[0, :, 1], exact["x[1]"].cdf).pvalue > 1e-3


def test_code_and_lags_inside_operations_tell_models_apart(pm):
    import pytensor

    def digest(factor=1.0, lag=-1):
        with pm.Model() as model:
            x = pm.Normal("x", shape=3)
            start = {"initial": x, "taps": [-3, lag]}
            series = pytensor.scan(
                lambda a, b: a + 2 * b, outputs_info=start, n_steps=4, return_updates=False
            )
            pm.Normal("y", pytensor.wrap_jax(lambda z: factor * z)(series[-1]), observed=1.0)
        return Fingerprint(cs.Model.from_pymc(model).program.identity).whole

    assert len({digest(), digest(), digest(factor=5.0), digest(lag=-2)}) == 3


def test_variables_that_share_a_component_are_drawn_independently(pm):
    with pm.Model() as model:
        components = pm.Normal.dist(0, pm.HalfNormal("s"), shape=2)
        for name in "ab":
            pm.Mixture(name, [0.5, 0.5], components)
    draws = sample_prior(cs.Model.from_pymc(model), 50, np.random.default_rng(1))
    assert (draws["a"] != draws["b"]).all()


@pytest.mark.filterwarnings("ignore:Data in")
def test_priors_whose_draws_mislead_or_fail_are_refused(pm):
    with pm.Model() as gaps:
        observed = np.ma.masked_invalid([[1, np.nan], [0, 0.5]])
        pm.MvNormal("y", pm.Normal("mu", shape=2), np.eye(2) + 1, observed=observed)
    with pm.Model() as censored:
        pm.Normal("y", pm.Censored("x", pm.Normal.dist(), lower=0, upper=None), observed=1.0)
    for model in (gaps, censored):
        with pytest.raises(cs.InputError, match="has no draws"):
            cs.smc(cs.Model.from_pymc(model))
    with pm.Model() as custom:
        pm.Normal("y", pm.CustomDist("x", logp=lambda x: -(x**2)), observed=1.0)
    with pytest.raises(cs.InputError, match="PyMC cannot draw from the prior"):
        cs.simulate(model := cs.Model.from_pymc(custom), scheduler="sync")
    assert prior_draws(space_of(model), np.random.default_rng(1)) == {}
