"""What no digest can see is caught by repeating stored calls, and that costs little."""

import os
import time

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.dispatch import OWN_ENTROPY
from tests.engine.models import accept_all, calls, logged
from tests.stores import arrays, assert_same_bits, attributes


def setting():
    return float(os.environ["COMPSTAT_TEST_SETTING"])


@pytest.fixture
def change(monkeypatch):
    def to(value):
        monkeypatch.setenv("COMPSTAT_TEST_SETTING", repr(value))

    to(1.0)
    return to


def shifted(theta, rng):
    return rng.normal(theta["p"] + setting())


def model(**parts):
    return cs.Model({"p": stats.uniform()}, **parts)


def level(theta):
    return cs.GaussianStateSpace(1, 1, 1, setting(), theta["p"], 1)


JOBS = {
    "abc": lambda n, **o: accept_all(shifted, n, **o),
    "counts": lambda n, **o: accept_all(lambda t, rng: rng.poisson(t["p"] * setting()), n, **o),
    "summaries": lambda n, **o: cs.abc_rejection(
        model(simulator=lambda t, rng: rng.normal()), 0, epsilon=9, draws=n,
        summaries=lambda y: y * setting(), **o,
    ),
    "derived": lambda n, **o: cs.simulate(
        model(simulator=lambda t, rng: 0, derived=lambda t: {"q": setting()}), draws=n, **o
    ),
    "small beside large": lambda n, **o: cs.simulate(
        model(simulator=lambda t, rng: [2e13 * t["p"], 0.01 * setting()]), draws=n, **o
    ),
    "mcmc": lambda n, **o: cs.mcmc(
        model(log_likelihood=lambda t: setting() * t["p"]), draws=n, warmup=10, chains=2, **o
    ),
    "parametric": lambda n, **o: cs.bootstrap(
        [1.0, 2, 4], "mean", simulator=lambda x, rng: rng.normal(x, setting()), n_resamples=n, **o
    ),
    "integrate": lambda n, **o: cs.integrate(
        lambda x: x * setting(), stats.uniform(), draws=n, **o
    ),
    "pmmh": lambda n, **o: cs.pmmh(
        model(derived=lambda t: {"q": setting()}), level, [1.0, 2.0], draws=n, warmup=5, chains=1,
        particles=5, **o,
    ),
    "build": lambda n, **o: cs.pmmh(
        {"p": stats.uniform()}, level, [1.0, 2.0], draws=n, warmup=5, chains=1, particles=5, **o
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", JOBS)
def test_a_changed_variable_is_refused_and_nothing_is_lost(name, store, change):
    options = {"store": store, "scheduler": "sync", "seed": 1}
    JOBS[name](30, **options)
    before, commit = arrays(store), attributes(store)["commit"]
    change(1.5)
    with pytest.raises(cs.InputError, match=r"was repeated, and now .*allow_changed_code"):
        JOBS[name](60, **options)
    assert_same_bits(arrays(store), before)
    assert (attributes(store)["commit"], attributes(store)["status"]) == (commit, "complete")
    change(1.0)
    assert not any("changed" in one for one in JOBS[name](60, **options).warnings)


def test_a_function_that_is_first_called_late_in_a_task_is_repeated(store, change):
    def log_likelihood(theta):
        if theta["p"] < 1e-5:
            raise KeyError("This stops the run, some rounds in")
        return -1e6 * theta["p"]

    late = model(log_likelihood=log_likelihood, derived=lambda t: {"q": setting()})
    options = {"live_points": 100, "store": store, "scheduler": "sync", "seed": 1}
    with pytest.raises(cs.UserCodeError, match="some rounds in"):
        cs.nested_sampling(late, **options)
    change(2.0)
    with pytest.raises(cs.InputError, match="now returns 2 in place of 1"):
        cs.nested_sampling(late, **options)


def test_an_allowed_change_is_recorded_and_becomes_the_standard(store, change):
    accept_all(shifted, 30, store=store)
    change(2.0)
    run = accept_all(shifted, 60, store=store, allow_changed_code=True)
    assert "resumed with changed code (a stored call of shifted" in run.warnings[0]
    assert accept_all(shifted, 90, store=store).status == "complete"
    change(1.0)
    with pytest.raises(cs.InputError, match="a stored call of shifted"):
        accept_all(shifted, 120, store=store)


def test_a_changed_or_missing_file_is_seen_on_the_workers(store, tmp_path, one_worker):
    def read(theta, rng):
        return float((tmp_path / "data").read_text())

    (tmp_path / "data").write_text("1")
    accept_all(read, 10, store=store, scheduler=one_worker)
    (tmp_path / "data").write_text("2")
    with pytest.raises(cs.InputError, match="now returns 2 in place of 1"):
        accept_all(read, 20, store=store, scheduler=one_worker)
    (tmp_path / "data").unlink()
    with pytest.raises(cs.InputError, match="now raises FileNotFoundError"):
        accept_all(read, 20, store=store, scheduler=one_worker)


def test_a_costly_simulator_is_repeated_once(store, tmp_path):
    costly = logged(tmp_path / "calls", lambda theta, rng: time.sleep(0.03) or 0.0)
    options = {"store": store, "scheduler": "sync"}
    for draws, made in ((8, 8), (12, 13), (16, 18), (16, 18)):
        cs.simulate(model(simulator=costly), draws=draws, **options)
        assert len(calls(tmp_path / "calls")) == made


def test_entropy_that_was_not_seen_at_first_is_no_refusal(store):
    def unseen(theta, rng):
        return int.from_bytes(os.urandom(3))

    assert OWN_ENTROPY not in accept_all(unseen, 30, store=store).warnings
    assert OWN_ENTROPY in accept_all(unseen, 60, store=store).warnings


def test_another_rounding_is_a_warning(store, change):
    accept_all(shifted, 30, store=store)
    change(float(np.nextafter(np.nextafter(1, 2), 2)))
    assert "in its last digits" in accept_all(shifted, 60, store=store).warnings[0]
