"""What is particular to NumPyro models and to `gradient="jax"`."""

import pickle

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.code.shipping import pack
from tests.models.imported.models import Y, assert_exact, numpyro, scores
from tests.stores import arrays, assert_same_bits

OPTIONS = {"seed": 1, "scheduler": "sync"}
QUICK = OPTIONS | {"draws": 30, "warmup": 40}


def test_a_rebuilt_model_resumes_and_changed_data_are_refused(store):
    cs.mcmc(numpyro(), **QUICK | {"draws": 10}, store=store)
    resumed = cs.mcmc(cs.Model.from_numpyro(scores, Y.copy(), sd=1.5), **QUICK, store=store)
    assert resumed.posterior.sizes["draw"] == 30
    with pytest.raises(cs.InputError, match="argument 1 of the NumPyro model differs"):
        changed = cs.Model.from_numpyro(scores, Y + 1, sd=1.5)
        cs.mcmc(changed, **QUICK, store=store, allow_changed_code=True)


def shifted(data, **options):
    def log_likelihood(theta):
        import jax.numpy as jnp

        return -0.5 * jnp.sum((data - theta["x"]) ** 2)

    return cs.Model({"x": cs.Flat()}, log_likelihood=log_likelihood, gradient="jax", **options)


def test_what_is_compiled_is_not_reused_for_other_data():
    data = np.zeros(10_000)
    for middle in (0, 5000):
        data[5000] = middle
        run = cs.mcmc(shifted(data), draws=200, **OPTIONS)
        assert_exact(run, {"x": stats.norm(data.mean(), 0.01)})


def test_it_computes_in_double_precision_and_leaves_jax_as_it_was():
    import jax

    with jax.enable_x64():
        wide = jax.numpy.array([1 + 1e-12])
    assert np.asarray(pickle.loads(pack(wide).data))[0] == 1 + 1e-12
    assert shifted(np.array([1 + 1e-12])).gradient({"x": 1.0})["x"] == pytest.approx(1e-12, 1e-3, 0)
    assert jax.numpy.ones(1).dtype == np.float32


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["auto", "nuts"])
def test_a_vectorized_model_is_still_written_for_one_theta(kernel):
    run = cs.mcmc(shifted(np.ones(4), vectorized=True), kernel=kernel, draws=200, **OPTIONS)
    assert_exact(run, {"x": stats.norm(1, 0.5)})


@pytest.mark.slow
def test_a_nan_is_a_failure_with_the_same_record_on_any_scheduler(three_workers):
    def log_likelihood(theta):
        import jax.numpy as jnp

        return 0 * jnp.log(1 - theta["x"])

    model = cs.Model({"x": stats.norm()}, log_likelihood=log_likelihood, gradient="jax")
    with pytest.raises(cs.UserCodeError, match="returned NaN"):
        cs.mcmc(model, **OPTIONS)
    run = cs.mcmc(model, on_error="record", **OPTIONS)
    assert_exact(run, {"x": stats.truncnorm(-np.inf, 1)})
    spread = cs.mcmc(model, on_error="record", seed=1, scheduler=three_workers)
    assert_same_bits(arrays(spread), arrays(run))


def test_bad_input_is_named():
    with pytest.raises(cs.InputError, match='must be a function or "jax"'):
        cs.Model({"x": stats.norm()}, log_likelihood=sum, gradient="torch")
    with pytest.raises(cs.InputError, match="log_likelihood must be a function"):
        cs.Model({"x": stats.norm()}, gradient="jax")
    in_numpy = cs.Model(
        {"x": stats.norm()}, log_likelihood=lambda t: np.cos(t["x"]), gradient="jax"
    )
    with pytest.raises(cs.UserCodeError, match="TracerArrayConversionError"):
        cs.mcmc(in_numpy, **QUICK)
    with pytest.raises(cs.UserCodeError, match="missing 1 required positional argument"):
        cs.Model.from_numpyro(scores)
    with pytest.raises(cs.InputError, match="no parameters"):
        cs.Model.from_numpyro(lambda: None)


@pytest.mark.slow
def test_plates_scans_factors_and_flat_priors():
    def function(y):
        import numpyro.distributions as dist
        from numpyro import factor, plate, sample
        from numpyro.contrib.control_flow import scan

        def step(level, _):
            level = sample("walk", dist.Normal(level, 1))
            return level, level

        scan(step, 0.0, None, length=3)
        mean = sample("mean", dist.ImproperUniform(dist.constraints.real, (), ()))
        factor("pull", -0.5 * mean**2)
        with plate("rows", len(y)):
            sample("y", dist.Normal(mean, 1), obs=y)

    model = cs.Model.from_numpyro(function, np.array([1.0, 2, 3]))
    exact = {"walk[2]": stats.norm(0, 3**0.5), "mean": stats.norm(1.5, 0.5)}
    assert_exact(cs.mcmc(model, **OPTIONS), exact)
    with pytest.raises(cs.InputError, match="that of 'mean' is improper"):
        cs.smc(model)
    with pytest.raises(cs.InputError, match="'pull' adds to the density"):
        cs.simulate(model)
