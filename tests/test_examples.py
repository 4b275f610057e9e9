"""Each job in `examples/` gives its known answer."""

import io
import json
import runpy
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from tests.methods.abc.models import CUBIC
from tests.models.imported.models import require_stan
from tests.processes import ROOT, compstat, python


@pytest.fixture
def example(store):
    def run(name, doubts=0):
        job = ROOT / "examples" / f"{name}.toml"
        finished = compstat("run", job, "--json", "--store", store, cwd=store.parent)
        assert finished.returncode == 0, finished.stderr
        printed = json.loads(finished.stdout)
        assert len(printed["warnings"]) == doubts, printed["warnings"]
        return printed["summary"]

    return run


def assert_near(row, expected, column="estimate"):
    assert abs(row[column] - expected) < 4 * row["mcse"]


def test_cubic(example, store):
    rows = example("cubic")
    assert_near(rows["t"], -0.2729)
    assert_near(rows["log_evidence"], np.log(0.027329))
    printed = python(ROOT / "examples/analyse_store.py", store, cwd=store.parent).stdout
    assert f"mean {rows['t']['estimate']:.4f}" in printed


@pytest.mark.slow
def test_cubic_tolerances(tmp_path):
    printed = python(ROOT / "examples/cubic_tolerances.py", cwd=tmp_path).stdout
    found = np.loadtxt(printed.splitlines()[1:])
    for (epsilon, rate, mean, error, _), known in zip(found, CUBIC, strict=True):
        assert epsilon == known[0]
        assert abs(rate / known[1] - 1) < 4 / np.sqrt(10_000)
        assert abs(mean - known[2]) < 4 * error


@pytest.mark.slow
def test_influenza(example, store):
    rows = example("influenza")
    assert 3 < rows["R0"]["estimate"] < 5
    printed = python(ROOT / "examples/influenza_check.py", store, cwd=store.parent).stdout
    assert len(printed.splitlines()) == 2 + 14


@pytest.mark.slow
def test_influenza_parameters_are_recovered_from_simulated_outbreaks():
    model = runpy.run_path(str(ROOT / "examples/influenza.py"))["model"]
    truths = cs.simulate(model, draws=60, seed=1).tree["simulations"].to_dataset()
    truths = truths.isel(simulation=truths["in_bed"].max("in_bed_dim_0") >= 50)
    errors = []
    for seed in range(12):
        truth = truths.isel(simulation=seed)
        options = {"draws": 200, "simulations": 10_000, "seed": seed, "scheduler": "sync"}
        table = cs.abc_smc(model, {"in_bed": truth["in_bed"].values}, **options).summary()
        for name in model.prior:
            row = table.loc[name]
            assert row["sd"] < model.prior[name].std() / 2
            errors.append((row["estimate"] - truth[name].item()) / row["sd"])
    assert np.mean(np.square(errors)) < 1 + 4 * np.sqrt(2 / len(errors))


@pytest.mark.slow
def test_external(example):
    rows = example("external")
    assert_near(rows["survival"], 16 / 22)
    assert_near(rows["log_evidence"], -np.log(21))


def test_law_schools(example):
    row = example("law_schools")["statistic"]
    assert row["estimate"] == pytest.approx(0.776374, abs=1e-6)
    assert_near(row, 0.1336, "sd")


def test_diets(example):
    row = example("diets")["pvalue"]
    assert (row["estimate"], row["mcse"]) == (pytest.approx(874 / 12870), 0)


@pytest.mark.slow
def test_integral(example):
    row = example("integral")["integral"]
    assert_near(row, 0.9652009)
    assert row["mcse"] <= 0.001
    assert row["mcse"] * row["draws"] ** 0.5 == pytest.approx(1.0452, rel=0.005)


def test_coin(example):
    assert_near(example("coin")["p"], 0.75)


def test_coin_fit(example):
    row = example("coin_fit")["p"]
    found = [row[column] for column in ("estimate", "sd", "lower", "upper")]
    assert found == pytest.approx([0.8, 0.12649, 0.5006, 0.9636], abs=5e-5)


@pytest.mark.slow
def test_tuning_is_as_good_as_a_grid_of_fifty_times_the_calls(example):
    rows, error = example("tuning"), run_path(ROOT / "examples/tuning.py")["error"]
    grid = [
        error({"bumps": bumps, "width": width, "penalty": penalty})
        for bumps in range(2, 31, 2)
        for width in np.geomspace(0.01, 1, 20)
        for penalty in np.geomspace(1e-8, 100, 10)
    ]
    assert rows["best"]["estimate"] < 1.01 * min(grid)


@pytest.mark.slow
def test_trend(example):
    """The coefficients are normal and so is the noise, so the evidence is a normal density."""
    trend = run_path(ROOT / "examples/trend.py")
    powers = np.vander(trend["X"], 3)
    marginal = stats.multivariate_normal(cov=4 * powers @ powers.T + trend["SD"] ** 2 * np.eye(12))
    assert_near(example("trend")["log_evidence"], marginal.logpdf(trend["Y"]))


@pytest.mark.slow
def test_bimodal(example):
    """Modes at ±6 with weights 0.8 and 0.2."""
    row = next(iter(example("bimodal").values()))
    assert_near({**row, "estimate": abs(row["estimate"])}, 0.8 * 6 - 0.2 * 6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"), [("narrow", "steps are too small"), ("wide", "acceptance is too low")]
)
def test_a_bad_proposal_width_is_warned_of(name, words, store):
    job = ROOT / "examples" / f"coin_{name}.toml"
    finished = compstat("run", job, "--json", "--set", "draws=500", "--store", store, cwd=ROOT)
    assert any(words in sentence for sentence in json.loads(finished.stdout)["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("job", ["eight_schools", "schools"])
def test_eight_schools(job, example):
    """With the schools' effects integrated out, the posterior of mu and tau fits a grid."""
    if job == "schools":
        require_stan()
    rows, school = example(job), run_path(ROOT / "examples/eight_schools.py")
    mu, tau = np.meshgrid(np.linspace(-25, 35, 400), np.arange(0.025, 100, 0.05))
    sds = np.hypot(school["ERRORS"], tau[..., None])
    weights = stats.norm.pdf(school["EFFECTS"], mu[..., None], sds).prod(axis=-1)
    weights *= school["prior"]["mu"].pdf(mu) * school["prior"]["tau"].pdf(tau)
    assert_near(rows["mu"], np.average(mu, weights=weights))
    assert_near(rows["tau"], np.average(tau, weights=weights))
    assert job == "schools" or min(row["ess_bulk"] for row in rows.values()) >= 5000


@pytest.mark.slow
def test_final_size_matches_a_grid_and_a_block_beats_single_updates():
    epidemic = run_path(ROOT / "examples/final_size.py")
    grid = np.meshgrid(np.geomspace(1e-3, 10, 800), np.geomspace(1e-3, 3, 800))
    theta = dict(zip(epidemic["prior"], grid, strict=True))
    logs = epidemic["log_likelihood"](theta)
    logs += sum(epidemic["prior"][name].logpdf(x) + np.log(x) for name, x in theta.items())
    options = {"seed": 1, "scheduler": "sync", "draws": 2000}
    block, singly = (
        cs.mcmc(epidemic["model"], kernel=epidemic[kernel], **options).summary()
        for kernel in ("block", "one_at_a_time")
    )
    for name, values in (theta | epidemic["ratio"](theta)).items():
        assert_near(block.loc[name], np.average(values, weights=np.exp(logs - logs.max())))
    assert block["ess_bulk"].min() > 5 * singly["ess_bulk"].min()


@pytest.mark.slow
def test_clinics_recovers_what_was_simulated(example, store):
    rows = example("clinics")
    for name, truth in {"Intercept": -4, "screened": -0.3, "sd_clinic": 0.25}.items():
        assert abs(rows[name]["estimate"] - truth) < 3 * rows[name]["sd"]
    effects = cs.open_run(store).tree["effects"]
    season = 0.5 * np.cos(2 * np.pi * (effects["month_level"] - 1) / 12)
    assert (abs(effects["month_mean"] - season) < 4 * effects["month_sd"]).all()


@pytest.mark.slow
def test_birds_recovers_what_was_simulated(example, store):
    rows = example("birds")
    truths = {"rain": -0.4, "sd_observer": 0.3, "sd_field": 0.8, "range_field": 10, "size": 4}
    for name, truth in truths.items():
        assert abs(rows[name]["estimate"] - truth) < 3 * rows[name]["sd"]
    job, where = ROOT / "examples/birds_new.toml", ("--store", store.with_name("new.zarr"))
    printed = compstat("run", job, "--json", "--set", f"run={store}", *where, cwd=store.parent)
    rows = json.loads(printed.stdout)["summary"]
    assert rows["predictor[1]"]["sd"] > rows["predictor[0]"]["sd"]  # of a new observer


def test_bimodal_by_smc(example):
    rows = example("bimodal_smc")
    assert_near(rows["x"], 3.6)
    assert_near(rows["log_evidence"], -np.log(40))


def test_level(example, store):
    """The smoother's errors are the size that it states."""
    example("level")
    found, truth = (
        cs.open_run(store).tree["smoothed"],
        run_path(ROOT / "examples/level.py")["truth"],
    )
    assert (abs(found["mean"][:, 0] - truth) < 4 * found["sd"][:, 0]).all()


@pytest.mark.slow
def test_volatility(example, store):
    example("volatility")
    found = cs.open_run(store).tree["smoothed"]
    truth = np.ravel(run_path(ROOT / "examples/volatility.py")["path"])
    assert (abs(found["mean"][:, 0] - truth) < 4 * found["sd"][:, 0]).all()


@pytest.mark.slow
def test_level_by_smc2(example):
    """The readings are jointly normal, so the posterior and the evidence fit a grid."""
    rows, level = example("level_smc2"), run_path(ROOT / "examples/level.py")
    seen = ~np.isnan(level["observed"])
    y, t = level["observed"][seen], level["times"][seen] - level["times"][0]
    drift, error = np.meshgrid(np.arange(0.01, 1.5, 0.02), np.arange(0.41, 2, 0.02))
    logs = level["prior"]["drift"].logpdf(drift) + level["prior"]["error"].logpdf(error)
    for index in np.ndindex(logs.shape):
        cov = 25 + drift[index] ** 2 * np.minimum.outer(t, t) + error[index] ** 2 * np.eye(len(t))
        logs[index] += stats.multivariate_normal.logpdf(y, cov=cov)
    assert_near(rows["log_evidence"], np.log(np.exp(logs).sum() * 0.02**2))
    assert_near(rows["drift"], np.average(drift, weights=np.exp(logs)))
    assert_near(rows["error"], np.average(error, weights=np.exp(logs)))


@pytest.mark.slow
def test_influenza_by_pmmh(example, store):
    assert 3 < example("influenza_pmmh")["R0"]["estimate"] < 5
    tree = cs.open_run(store).tree
    susceptible, infectious = np.moveaxis(tree["trajectories/x"].values, -1, 0)
    assert (np.diff(susceptible) <= 0).all()
    means = infectious.mean(axis=(0, 1))
    assert (abs(tree["observed_data/y"] - means) < 3 * np.sqrt(means + means**2 / 10)).all()


@pytest.mark.slow
def test_genes(example, tmp_path):
    genes = example("genes", doubts=1)  # that the least p-values are rough
    pvalues = [rows["pvalue"]["estimate"] for rows in genes.values()]
    assert stats.kstest(pvalues[50:], "uniform").pvalue > 1e-3
    printed = python(ROOT / "examples/genes.py", cwd=tmp_path).stdout
    found = printed.splitlines()[0].partition(": ")[2].split()
    adjusted = stats.false_discovery_control(pvalues)
    assert found == [f"g{number:03}" for number in np.flatnonzero(adjusted <= 0.05)]
    assert (adjusted[:50] <= 0.05).mean() > 0.8


@pytest.mark.slow
def test_intervals(tmp_path):
    table = pd.read_csv(io.StringIO(python(ROOT / "examples/intervals.py", cwd=tmp_path).stdout))
    exact = np.where(table["method"] == "t", 0.95, 1 - 2 * stats.t.sf(1.959964, table["n"] - 1))
    assert len(table) == 8
    assert (abs(table["coverage"] - exact) < 4 * table["mcse_coverage"]).all()


@pytest.mark.slow
def test_ising(example):
    rows = example("ising")
    for name, (mean, sd) in run_path(ROOT / "examples/ising.py")["enumerated_posterior"]().items():
        assert_near(rows[name], mean)
        assert abs(rows[name]["sd"] / sd - 1) < 4 / (2 * rows[name]["ess_tail"]) ** 0.5
