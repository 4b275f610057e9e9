"""`rejection_sample` against SciPy's distributions."""

import math
import re

import numpy as np
import pytest
from scipy import special, stats

import compstat_dist as cs
from compstat_dist.engine import driver, sizing

TIGHT = math.log(2 * math.pi) - 0.5  # for the normal kernel under a Cauchy, reached at ±1


def normal(x):
    return -0.5 * x**2


def sample(log_density=normal, proposal=None, **arguments):
    defaults = {"seed": 1, "scheduler": "sync", "log_bound": TIGHT, "draws": 20_000}
    return cs.rejection_sample(log_density, proposal or stats.cauchy(), **defaults | arguments)


def assert_near(run, label, expected):
    row = run.summary().loc[label]
    assert abs(row["estimate"] - expected) < 4 * row["mcse"]


def test_draws_rate_and_constant():
    run = sample()
    x = run.posterior["x"].values
    assert x.shape == (1, 20_000)
    assert stats.kstest(x[0], "norm").pvalue > 0.001
    assert_near(run, "acceptance_rate", math.sqrt(math.e / (2 * math.pi)))
    assert_near(run, "log_evidence", 0.5 * math.log(2 * math.pi))
    assert run.warnings == []


def test_a_bounded_proposal():
    def kernel(x):
        return 8 * np.log(x) + 2 * np.log1p(-x)

    run = sample(kernel, stats.uniform(), log_bound=kernel(0.8))
    assert_near(run, "x", 0.75)
    assert_near(run, "log_evidence", special.betaln(9, 3))
    assert run.warnings == []


def test_vectors_and_counts():
    square = [stats.uniform(-1, 2)] * 2
    run = sample(lambda x: np.where((x**2).sum(-1) < 1, 0, -np.inf), square, log_bound=math.log(4))
    assert_near(run, "x[1]", 0)
    assert_near(run, "log_evidence", math.log(math.pi))
    run = sample(stats.poisson(2).logpmf, stats.geom(0.3, loc=-1), log_bound=0.7)
    assert run.posterior["x"].dtype == np.int64
    assert_near(run, "x", 2)


def test_a_bound_that_is_tight_everywhere_survives_rounding():
    run = sample(lambda x: 1e12 + normal(x), stats.norm(), log_bound=1e12 + math.log(math.tau) / 2)
    assert run.summary().loc["acceptance_rate", "estimate"] > 0.999


def test_a_failed_bound_names_the_point_and_the_bound_needed():
    with pytest.raises(cs.InputError) as caught:
        sample(log_bound=TIGHT - 0.001, draws=1)
    x, needed = re.search(r"at x = (\S+),.*at least (\S+),", str(caught.value)).groups()
    assert abs(float(x)) == pytest.approx(1, abs=0.01)
    assert float(needed) == pytest.approx(TIGHT, abs=1e-4)


def test_a_bound_that_fails_late_withdraws_the_draws(store, monkeypatch):
    job = {"proposal": stats.norm(0, 0.95), "log_bound": 1.7, "batch": 64}  # fails beyond ±3.9
    assert sample(**job, draws=100, store=store).status == "complete"
    messages = set()
    for where, seconds in ((store, 1), (store, 1), (None, 1e-9)):
        monkeypatch.setattr(sizing, "_TASK_SECONDS", seconds)
        with pytest.raises(cs.InputError, match="heavier tails") as caught:
            sample(**job, draws=10**6, store=where)
        messages.add(str(caught.value))
    assert len(messages) == 1
    failed = cs.open_run(store)
    assert failed.status == "failed"
    assert "posterior" not in failed.tree.children
    assert not (store / "posterior").exists()
    assert failed.summary().isna().all(axis=None)
    with pytest.raises(cs.InputError, match="fails at"):
        sample(**job, draws=100, store=store)


def test_a_hopeless_rate_warns_early_and_stops_at_the_cap(monkeypatch):
    monkeypatch.setattr(driver, "_EARLY_WARNING_SECONDS", 0)
    with pytest.warns(cs.DiagnosticWarning, match="Only 0 of the first 8,192 .* cap of 1,000,000"):
        run = sample(log_bound=50)
    assert run.status == "partial"
    assert "cap of 1,000,000 proposals with 0" in run.warnings[0]


def test_a_larger_cap_carries_on(store):
    assert sample(proposals=5000, store=store).status == "partial"
    assert sample(store=store).posterior.equals(sample().posterior)


def test_a_proposal_that_cuts_the_density_short():
    box = stats.uniform(-1, 2)
    assert "truncated" in sample(proposal=box, log_bound=math.log(2)).warnings[0]
    meant = sample(lambda x: np.where(abs(x) <= 1, normal(x), -np.inf), box, log_bound=math.log(2))
    assert meant.warnings == []


def test_failures():
    def fragile(x):
        return np.where(x < 0, np.nan, normal(x))

    with pytest.raises(cs.UserCodeError, match=r"NaN\nInputs.*x = \[-"):
        sample(fragile)
    run = sample(fragile, on_error="record", draws=2000)
    assert_near(run, "x", math.sqrt(2 / math.pi))
    assert (run.tree["failures"]["x"] < 0).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"log_density": lambda x: 0.0 if x > 0 else -math.inf}, "np.vectorize"),
        ({"log_density": lambda x: np.sum(x)}, r"returned shape \(\)"),
        ({"log_density": lambda x: np.where(x > 3, np.inf, normal(x))}, "No bound can hold"),
        ({"log_bound": math.inf}, "log_bound must be"),
        ({"proposal": "cauchy"}, "proposal must be"),
        ({"proposal": stats.ortho_group(2)}, "density is needed"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(cs.InputError, match=words):
        sample(**arguments)


@pytest.mark.slow
def test_errors_match_the_spread():
    seeds, truth = 400, [0, math.sqrt(math.e / math.tau), 0.5 * math.log(math.tau)]
    tables = [sample(seed=seed, draws=500).summary() for seed in range(seeds)]
    z = np.array([(table["estimate"] - truth) / table["mcse"] for table in tables])
    assert (abs(z.std(axis=0) - 1) < 4 / math.sqrt(2 * seeds)).all()
    assert (abs((abs(z) < 1.96).mean(axis=0) - 0.95) < 4 * math.sqrt(0.95 * 0.05 / seeds)).all()
