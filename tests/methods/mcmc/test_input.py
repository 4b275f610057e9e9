"""Bad arguments, bad starts and failing likelihoods."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.execution import clusters
from tests.methods.mcmc.models import assert_mean, coin, mcmc, normal_mean, temper, warned

both = pytest.mark.parametrize("vectorized", [False, True])


def uniform(log_likelihood, vectorized=False):
    return cs.Model({"p": stats.uniform()}, log_likelihood=log_likelihood, vectorized=vectorized)


@pytest.fixture
def local(monkeypatch):
    """Options under which a cluster would start after the first task."""
    monkeypatch.setattr(clusters, "start_local", lambda *_: pytest.fail("a cluster started"))
    return {"scheduler": "local"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"draws": 0}, "draws must be a whole number"),
        ({"chains": 1.5}, "chains must be a whole number"),
        ({"warmup": -1}, "warmup must be a whole number of at least 0"),
        ({"thin": 0}, "thin must be a whole number"),
        ({"kernel": "metropolos"}, "Did you mean 'metropolis'"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"initial": 0.5}, "initial must be a dict"),
        ({"initial": []}, "initial must be a dict"),
        ({"initial": {"P": 0.5}}, "no parameter 'P'. Did you mean 'p'"),
        ({"initial": {"p": "half"}}, "'p' must be a number"),
        ({"initial": {"p": [0.1, 0.2]}}, r"shape \(8,\) for a start a chain, not shape \(2,\)"),
        ({"initial": {"p": 1.0}}, "p = 1 is not inside its prior.*strictly between 0 and 1"),
        ({"initial": {"p": np.nan}}, "p = nan is not inside"),
        ({"initial": [{"p": 0.5}], "chains": 2}, "lists 1 starts, but chains=2"),
        ({"initial": [{"p": 0.5}, {}]}, "same parameters for every chain"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cs.InputError, match=message):
        mcmc(coin(), **arguments)


def test_bad_models():
    with pytest.raises(cs.InputError, match="mcmc needs a log_likelihood"):
        mcmc(cs.Model({"p": stats.uniform()}))
    with pytest.raises(cs.InputError, match="'mu' is improper"):
        temper(normal_mean(cs.Flat(), [0.0]))
    with pytest.raises(cs.InputError, match="the name 'log_evidence'"):
        temper(cs.Model({"log_evidence": stats.norm()}, log_likelihood=lambda theta: 0.0))
    with pytest.raises(cs.InputError, match="temperatures must be a whole number of at least 2"):
        temper(coin(), temperatures=1)


@pytest.mark.parametrize(
    ("log_likelihood", "vectorized", "message"),
    [
        (lambda t: None, False, "returned None"),
        (lambda t: 1j, False, "returned 1j"),
        (lambda t: {"y": None}, False, "returned None"),
        (lambda t: t["p"].sum(), True, r"shape \(\) for a batch of 7"),
        (lambda t: t["p"] - np.zeros(8), True, r"shape \(8,\) for a batch of 1"),
        (lambda t: np.zeros((2, 2, len(t["p"]))), True, r"shape \(2, 2, 1\)"),
    ],
)
def test_a_wrong_shape_is_refused_before_a_cluster(log_likelihood, vectorized, message, local):
    with pytest.raises(cs.InputError, match=message):
        mcmc(uniform(log_likelihood, vectorized), chains=8, **local)


@both
def test_a_start_of_zero_density_is_refused_before_a_cluster(vectorized, local):
    model = uniform(lambda t: np.where(t["p"] < 0.5, 0.0, -np.inf), vectorized)
    with pytest.raises(cs.InputError, match=r"initial: .* -inf at the start of chain 2 \(p = 0.9"):
        mcmc(model, initial=[{"p": 0.1}, {"p": 0.2}, {"p": 0.9}], **local)


@pytest.mark.parametrize("method", [mcmc, temper])
def test_no_start_anywhere(method, local):
    with pytest.raises(cs.InputError, match=r"-inf at all of .* draws from the prior"):
        method(uniform(lambda theta: -np.inf), **local)


def test_a_partial_start():
    prior = {"a": stats.norm(), "b": stats.norm([0, 0])}
    model = cs.Model(prior, log_likelihood=lambda t: 0.0 if t["a"] < 50 else -np.inf)
    first = mcmc(model, initial={"a": 40}, warmup=0, draws=1).posterior
    assert (abs(first["a"] - 40) < 1).all() and first["b"].std() > 0.5
    with pytest.raises(cs.InputError, match=r"initial: with a = 60.*every draw of the other"):
        mcmc(model, initial={"a": 60})


def test_starts_that_had_to_be_copied_are_warned_of():
    model = uniform(lambda t: np.where(t["p"] < 0.002, 0.0, -np.inf), vectorized=True)
    assert warned(mcmc(model, warmup=50, draws=10), "copies of others")


def raising(theta):
    if np.any(theta["p"] > 0.8):
        raise ValueError("too likely")
    return 0.0 * theta["p"]


FAILING = {
    "raised ValueError: too likely": raising,
    "returned NaN": lambda theta: np.where(theta["p"] > 0.8, np.nan, 0.0),
    "returned +inf": lambda theta: np.where(theta["p"] > 0.8, np.inf, 0.0),
}


@both
@pytest.mark.parametrize("what", FAILING)
def test_a_failure_stops_the_run_or_is_recorded_as_a_rejection(what, vectorized):
    model = uniform(FAILING[what], vectorized)
    with pytest.raises(cs.UserCodeError, match=r"p = \[?0\.[89]") as caught:
        mcmc(model, initial={"p": 0.5})
    assert f"The log_likelihood {what}" in str(caught.value)
    run = mcmc(model, on_error="record", chains=4, warmup=200, draws=500)
    failures = run.tree["failures"]
    assert (failures["p"] > 0.8).all() and failures["message"][0] == f"the log_likelihood {what}"
    assert run.posterior["p"].max() <= 0.8 and warned(run, "conditional on success")
    assert_mean(run.posterior["p"], 0.4)


def test_a_likelihood_that_is_not_vectorised_shows_its_own_error():
    model = uniform(lambda theta: 0.0 if theta["p"] > 0 else -np.inf, vectorized=True)
    with pytest.raises(cs.UserCodeError, match="truth value of an array"):
        mcmc(model)


@both
def test_a_likelihood_that_always_fails_stops_a_recording_run(vectorized):
    with pytest.raises(cs.UserCodeError, match=r"calls all failed.*returned NaN"):
        mcmc(uniform(lambda theta: np.nan * theta["p"], vectorized), on_error="record")
