"""`initial=run`."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.methods.prediction.models import X, Y, posterior

SYNC = {"seed": 1, "scheduler": "sync"}
# Scales that differ a thousandfold, and a correlation of 0.99.
HARD = np.column_stack([X[:, 0], X[:, 0] + X[:, 1] / 7, 1000 * X[:, 2]])


def line(y=Y, x=HARD, smooth=True, **more):
    return cs.Model(
        {"beta": stats.norm(np.zeros(3), 2), **more},
        log_likelihood=lambda theta: -0.5 * (y - theta["beta"] @ x.T) ** 2,
        gradient=(
            lambda t: dict.fromkeys(t, 0 * t["beta"][..., 0]) | {"beta": (y - t["beta"] @ x.T) @ x}
        )
        if smooth
        else None,
        vectorized=smooth is not True,
    )


def assert_exact(run, y=Y, x=HARD):
    table, (mean, covariance) = run.summary()[:3], posterior(x, y)
    assert (abs(table["estimate"] - mean) < 4 * table["mcse"]).all()
    assert (abs(table["sd"] - np.diag(covariance) ** 0.5) < 6 * table["mcse"]).all()


def warmup_of(run):
    return run.tree.attrs["result"]["warmup"]


@pytest.mark.parametrize(
    ("kernel", "smooth", "usual"),
    [("nuts", True, 200), ("hmc", "batch", 1000), ("auto", False, 1200), ("slice", False, 1000)],
)
def test_a_slightly_changed_model_needs_a_fifth_of_the_warm_up(kernel, smooth, usual):
    options = {"kernel": kernel, "draws": 300, "chains": 8, **SYNC}
    first, changed = cs.mcmc(line(smooth=smooth), **options), Y + 0.1 * X[:, 0]
    run = cs.mcmc(line(changed, smooth=smooth), initial=first, **options)
    assert warmup_of(run) == usual // 5
    assert_exact(run, changed)
    assert run.summary()["ess_bulk"].min() > 0.5 * first.summary()["ess_bulk"].min()


@pytest.fixture(scope="module")
def first():
    return cs.mcmc(line(), draws=300, **SYNC)


def test_with_no_warm_up_the_chains_go_on_from_the_last_draws(first):
    run = cs.mcmc(line(), initial=first, warmup=0, draws=300, chains=12, seed=2)
    assert_exact(run)
    assert run.summary()["ess_bulk"].min() > 1500


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize(("y", "x"), [(Y + 30 * X[:, 0], HARD), (Y, HARD * [1, 1, 1e-3])])
def test_a_posterior_that_has_moved_or_widened_gets_the_whole_warm_up(first, y, x, smooth):
    run = cs.mcmc(line(y, x, smooth), initial=first, draws=300, **SYNC)
    assert warmup_of(run) >= (240 if smooth else 1200)
    assert_exact(run, y, x)


def test_a_new_parameter_gets_the_whole_warm_up(first):
    run = cs.mcmc(line(extra=stats.norm()), initial=first, draws=300, **SYNC)
    assert warmup_of(run) == 200
    assert_exact(run)


def test_any_sampler_or_a_best_fit_gives_the_starts(store):
    model = line(smooth=False)
    cs.smc(model, draws=500, store=store, **SYNC)
    for initial in (store, cs.maximum_likelihood(model, starts=2, profile=False, **SYNC)):
        assert_exact(run := cs.mcmc(model, initial=initial, draws=300, **SYNC))
        assert warmup_of(run) == (200 if initial is store else 1000)


def test_a_narrower_prior_uses_the_draws_inside_it(first):
    def truncated(lower):
        return line(beta=stats.uniform([lower, -20, -20], 40))

    middle = first.summary().loc["beta[0]", "estimate"]
    run = cs.mcmc(truncated(middle), initial=first, draws=300, **SYNC)
    assert run.posterior["beta"][..., 0].min() > middle
    with pytest.raises(cs.InputError, match="no draw of that run lies inside the prior of 'beta'"):
        cs.mcmc(truncated(20), initial=first)


def test_a_run_without_those_parameters_is_refused(first):
    other = cs.Model({"mu": stats.norm()}, log_likelihood=lambda theta: 0.0)
    with pytest.raises(cs.InputError, match="has no draws of mu"):
        cs.mcmc(other, initial=first)


@pytest.mark.parametrize(
    ("before", "after", "constraint", "bounds"),
    [
        (stats.norm(23), stats.norm(23), lambda theta: theta["x"] > 23.1, (23.1, 24)),
        (cs.Circular(0, 24), cs.Circular(-12, 12), None, (-2, 0)),
    ],
)
def test_starts_suit_a_new_constraint_or_seam(before, after, constraint, bounds):
    def log_likelihood(theta):
        return 1000 * np.cos((theta["x"] - 23) * np.pi / 12)

    parts = {"log_likelihood": log_likelihood, "vectorized": True}
    first = cs.smc(cs.Model({"x": before}, **parts), draws=300, **SYNC)
    model = cs.Model({"x": after}, constraint=constraint, **parts)
    draws = cs.mcmc(model, initial=first, draws=5, warmup=0, **SYNC).posterior["x"]
    assert bounds[0] < draws.min() < draws.max() < bounds[1]
