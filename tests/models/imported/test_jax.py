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
    with pytest.raises(cs.InputError, match="'pull' is a potential"):
        cs.simulate(model)


def one_site(observe):
    """A model of `x`, with the sites that `observe(x, numpyro, dist)` adds."""
    import numpyro
    import numpyro.distributions as dist

    return cs.Model.from_numpyro(lambda: observe(numpyro.sample("x", dist.Normal()), numpyro, dist))


def test_weighted_or_masked_data_have_no_simulator_and_names_are_checked():
    def scaled(x, numpyro, dist):
        with numpyro.handlers.scale(scale=100):
            numpyro.sample("y", dist.Normal(x), obs=2.0)

    def masked(x, numpyro, dist):
        numpyro.sample("y", dist.Normal(x).mask(np.array([True, False])), obs=np.ones(2))

    for observe in (scaled, masked):
        with pytest.raises(cs.InputError, match="'y' is a potential, or is weighted or masked"):
            cs.abc_rejection(one_site(observe), 2.0)
    with pytest.raises(cs.InputError, match="use the name 'draw'"):
        one_site(lambda x, numpyro, dist: numpyro.sample("draw", dist.Normal(x), obs=1.0))
    with pytest.raises(cs.InputError, match="divider"):
        one_site(lambda x, numpyro, dist: numpyro.deterministic("a/y", x))


@pytest.mark.slow
def test_a_nan_density_is_warned_of():
    import jax.numpy as jnp

    run = cs.mcmc(one_site(lambda x, numpyro, _: numpyro.factor("f", 0 * jnp.log(1 - x))), **QUICK)
    assert any("gave NaN" in warning for warning in run.warnings)


@pytest.mark.slow
def test_a_callback_gets_no_nan_and_its_failure_is_its_own_chains(three_workers):
    def fragile(x):
        assert np.isfinite(x).all()
        if (x > 1).any():
            raise RuntimeError("too large")
        return 0 * x

    def observe(x, numpyro, dist):
        import jax

        held = jax.lax.stop_gradient(x)
        numpyro.factor("f", jax.pure_callback(fragile, held, held, vmap_method="expand_dims"))

    options = QUICK | {"on_error": "record", "initial": {"x": 0.0}}
    run = cs.mcmc(one_site(observe), **options)
    assert (run.tree["failures/x"] > 1).all()
    spread = cs.mcmc(one_site(observe), **options | {"scheduler": three_workers})
    assert_same_bits(
        *({k: v for k, v in arrays(one).items() if "message" not in k} for one in (run, spread))
    )


@pytest.mark.slow
def test_a_partial_start_under_a_moving_bound_and_a_loop_over_single_precision():
    import jax
    import numpyro
    import numpyro.distributions as dist

    def function(y):
        x = numpyro.sample("x", dist.Uniform(0, numpyro.sample("top", dist.Uniform(1, 2))))
        total, _ = jax.lax.scan(lambda level, one: (x * level + one, None), y[0], y)
        numpyro.sample("y", dist.Normal(total, 10), obs=np.ones(3), sample_shape=(3,))

    model = cs.Model.from_numpyro(function, jax.numpy.arange(4.0))
    assert cs.mcmc(model, initial={"x": 1.6}, **QUICK).status == "complete"
    assert cs.simulate(model, draws=5, **OPTIONS).tree["simulations/y"].shape == (5, 3)
