"""`performance` against what is known of a normal mean."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import stdtr, stdtrit

import compstat_dist as cs

SCENARIOS = pd.DataFrame({"n": [5, 5, 20], "mu": [0.0, 1.0, 0.5]})
SYNC = {"seed": 1, "scheduler": "sync"}
COUNT = 3000


def intervals(scenario, rng):
    n = scenario["n"]
    sample = rng.normal(scenario["mu"], size=n)
    mean, se = sample.mean(), sample.std(ddof=1) / n**0.5
    margin, pvalue = stdtrit(n - 1, 0.975) * se, 2 * stdtr(n - 1, -abs(mean / se))
    t = {"lower": mean - margin, "upper": mean + margin, "pvalue": pvalue}
    return {"t": {"estimate": mean, "se": se} | t, "z": {"estimate": mean, "se": se}}


@pytest.fixture(scope="module")
def study():
    return cs.for_each(intervals, SCENARIOS, replicates=COUNT, **SYNC)


@pytest.mark.parametrize("item", SCENARIOS.index)
def test_the_t_and_z_intervals_have_their_known_performance(study, item):
    table = cs.performance(study, "mu").loc[item]
    n, mu = SCENARIOS["n"][item], SCENARIOS["mu"][item]
    for method, critical in (("t", stats.t.isf(0.025, n - 1)), ("z", stats.norm.isf(0.025))):
        shifted = stats.nct(n - 1, mu * n**0.5)
        known = {"bias": 0, "coverage": 1 - 2 * stats.t.sf(critical, n - 1)}
        known |= {"power": shifted.sf(critical) + shifted.cdf(-critical)}
        known |= dict.fromkeys(("empirical_se", "model_se", "rmse"), n**-0.5)
        row = table.loc[method]
        assert (row["n"], row["truth"], row["replicates"]) == (n, mu, COUNT)
        for name, value in known.items():
            assert abs(row[name] - value) < 4 * row[f"mcse_{name}"], (method, name)


def test_the_monte_carlo_errors_are_the_known_ones(study):
    row, sd = cs.performance(study, "mu").loc[0, "t"], 5**-0.5
    known = {
        "bias": sd,
        "empirical_se": sd / 2**0.5,
        "rmse": sd / 2**0.5,
        "model_se": sd / (2 * 4) ** 0.5,  # a variance on 4 degrees of freedom
        "coverage": (0.95 * 0.05) ** 0.5,
    }
    for name, each in known.items():
        assert row[f"mcse_{name}"] == pytest.approx(each / COUNT**0.5, rel=0.15), name


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: {"estimate": x, "sd": 1},
        lambda x: {"mean": x, "mean_se": 1, "seconds": 3},
        lambda x: {"estimate_a": x, "lower_a": x - 1.959964, "upper_a": x + 1.959964},
        lambda x: pd.DataFrame({"method": ["a"], "estimate": [x], "se": [1]}),
        lambda x: {"a": pd.Series({"estimate": x, "standard_error": 1})},
    ],
)
def test_ways_to_name_the_outputs(spell):
    run = cs.for_each(lambda item, rng: spell(item), [1.5, 2.5], replicates=3, **SYNC)
    table = cs.performance(run, 1)
    assert table[["bias", "coverage", "power"]].values.tolist() == [[0.5, 1, 0], [1.5, 1, 1]]
    assert (table["mcse_coverage"] > 0).all()


def test_bare_outputs_are_estimates_and_a_gap_costs_only_its_own():
    def estimates(item, rng):
        return {"mean": 2, "sd": 3 if rng.random() < 0.5 else np.nan}

    run = cs.for_each(estimates, [0], replicates=40, **SYNC)
    with pytest.warns(cs.DiagnosticWarning, match="Not all 40 replicates .* for sd in 0"):
        table = cs.performance(run, {"mean": 2, "sd": 1}).loc[0]
    assert table["bias"].to_dict() == {"mean": 0, "sd": 2}
    assert table.loc["sd", "replicates"] < table.loc["mean", "replicates"] == 40
    assert table["coverage"].isna().all()


def test_runs_give_their_intervals_and_pvalues():
    def interval(mu, rng):
        return cs.bootstrap(rng.normal(mu, size=30), "mean", n_resamples=999)

    def test(mu, rng):
        return cs.permutation_test((rng.normal(mu, size=9), rng.normal(size=9)), n_resamples=199)

    run = cs.for_each(interval, {0: 0}, replicates=50, **SYNC)
    ends = np.array([run.sel(0, replicate=k).summary(0.5).iloc[0, 2:4] for k in range(50)])
    covered = ((ends[:, 0] <= 0) & (ends[:, 1] >= 0)).mean()
    assert cs.performance(run, "item", level=0.5)["coverage"].item() == pytest.approx(covered)
    run = cs.for_each(test, {1: 1}, replicates=50, **SYNC)
    pvalues = run.tree["summary/estimate"].sel(quantity="pvalue")
    assert cs.performance(run, 1)["power"].item() == pytest.approx(float((pvalues <= 0.05).mean()))


@pytest.mark.parametrize(
    ("truth", "message"),
    [("m", "no column 'm'. Did you mean 'mu'"), ({"w": 0}, "no 'w'"), (None, "must be a number")],
)
def test_a_bad_truth_is_refused(study, truth, message):
    with pytest.raises(cs.InputError, match=message):
        cs.performance(study, truth)


def test_other_runs_are_refused():
    with pytest.raises(cs.InputError, match="has none"):
        cs.performance(cs.for_each(lambda item, rng: 1, [1], **SYNC), 0)
    with pytest.raises(cs.InputError, match="Give one of for_each"):
        cs.performance(cs.bootstrap(np.arange(30), "mean", **SYNC), 0)
