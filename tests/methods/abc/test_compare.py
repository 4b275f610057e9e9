import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from tests.engine.models import coin, toss
from tests.methods.abc.models import FIXED, abc, batched, normal_mean, simulate, smc


def fair():
    return batched({"idle": stats.norm()}, lambda t, rng: rng.binomial(10, 0.5, len(t["idle"])))


def test_the_bayes_factor_of_a_coin(store):
    smc(coin(vectorized=True), 8, epsilon=0, draws=5000, store=store)
    stored = simulate(fair(), draws=150_000)
    with pytest.warns(cs.DiagnosticWarning, match="can still bias the choice"):
        table = cs.compare({"fair": abc(stored, 8.0, epsilon=0, draws=5000), "any": store})
    assert list(table.columns) == ["log_evidence", "mcse", "log_bayes_factor", "probability"]
    assert table.loc["any", "log_bayes_factor"] == 0
    factor = -table.loc["fair", "log_bayes_factor"]
    assert abs(factor - np.log(2.0687)) < 4 * np.hypot(*table["mcse"])
    assert table.loc["any", "probability"] == pytest.approx(1 / (1 + np.exp(-factor)))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"observed": 0.5}, "differ in their data"),
        ({}, {"epsilon": 0.2}, r"epsilon \(0.1 and 0.2\)"),
        ({"epsilon": None}, {"epsilon": None}, "differ in their epsilon"),
        ({"summaries": lambda y: y}, {"summaries": lambda y: 2 * y}, "differ in their summaries"),
        ({}, {"distance": lambda a, b: (a - b) ** 2}, "differ in their distance"),
        ({"distance": "mad"}, {"distance": "mad"}, "differ in their scales"),
        ({"summaries": "learned"}, {"summaries": "learned"}, "differ in their scales"),
        ({}, {"observed": 99, "simulations": 100}, "no estimate of its evidence"),
    ],
)
def test_abc_runs_of_different_events_are_refused(first, second, message):
    common = {"observed": 1, "epsilon": 0.1, "draws": 100}
    runs = {"a": abc(normal_mean(), **common | first), "b": abc(normal_mean(2), **common | second)}
    with pytest.raises(cs.InputError, match=message):
        cs.compare(runs)


def test_a_close_call_and_a_doubtful_run_are_said():
    runs = {seed: abc(coin(toss), 8, epsilon=0, draws=50, seed=seed) for seed in (1, 2)}
    with pytest.warns(cs.DiagnosticWarning) as caught:
        cs.compare(runs)
    said = " ".join(str(warning.message) for warning in caught)
    assert "Only 50 draws" in said
    assert "order may be chance" in said


@pytest.mark.slow
def test_runs_on_a_likelihood():
    def fit(sd):
        model = cs.Model(
            {"m": stats.norm(0, sd)},
            log_likelihood=lambda t: -0.5 * t["m"] ** 2 - 0.5 * np.log(2 * np.pi),
            vectorized=True,
        )
        return cs.parallel_tempering(model, draws=500, warmup=300, **FIXED)

    runs = {"wide": fit(10), "narrow": fit(1)}
    table = cs.compare(runs)
    errors = table["log_evidence"] - stats.norm(0, np.sqrt([101, 2])).logpdf(0)
    assert (errors.abs() < 4 * table["mcse"]).all()
    for others, message in [
        ({"abc": abc(normal_mean(), 0, draws=100)}, "Fit both in the same way"),
        ({"simulated": simulate(normal_mean())}, "gives no evidence"),
        ({"number": 3}, r"runs\['number'\] must be a run"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            cs.compare(runs | others)
    with pytest.raises(cs.InputError, match="two runs or more"):
        cs.compare(list(runs.values()))
