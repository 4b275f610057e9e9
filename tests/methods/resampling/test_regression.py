"""A formula as the statistic, against least squares done the long way."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling import least_squares
from compstat_dist.methods.resampling.clusters import Clusters
from compstat_dist.methods.resampling.wild import ClusterScores
from tests.methods.resampling.test_multiplicity import share_of, step_down

SYNC = {"seed": 1, "scheduler": "sync"}


def trial(rows, clusters=12, seed=0):
    rng = np.random.default_rng(seed)
    age, firm = rng.normal(size=rows), np.arange(rows) % clusters
    table = pd.DataFrame({"age": age, "dose": age / 2 + rng.normal(size=rows), "firm": firm})
    noise = rng.normal(size=(2, rows)) * (1 + abs(age)) + rng.normal(size=clusters)[firm]
    return table.assign(y=1 + 0.3 * table["dose"] + age + noise[0], z=noise[1])


def design_of(table):
    return np.column_stack([np.ones(len(table)), table["dose"], table["age"]])


def robust(x, y, clusters):
    """The coefficients, and their CR1 standard errors."""
    beta, count = np.linalg.lstsq(x, y)[0], clusters.max() + 1
    scores = pd.DataFrame((np.linalg.pinv(x) * (y - x @ beta)).T).groupby(clusters).sum()
    factor = count / (count - 1) * (len(x) - 1) / (len(x) - x.shape[1])
    return beta, np.sqrt(factor * np.square(scores.to_numpy()).sum(axis=0))


def plain_t(x, y):
    beta, squares = np.linalg.lstsq(x, y)[:2]
    return beta[1] / np.sqrt(squares / (len(x) - x.shape[1]) * np.linalg.inv(x.T @ x)[1, 1])


def restricted(x, y):
    others = np.delete(x, 1, axis=1)
    fitted = others @ np.linalg.lstsq(others, y)[0]
    return fitted, y - fitted


@pytest.mark.parametrize(
    "design", [{}, {"clusters": "firm"}, {"strata": "firm"}, {"block_length": 4}]
)
@pytest.mark.parametrize("held", [True, False])
def test_the_coefficients_are_those_of_a_function(design, held, monkeypatch):
    monkeypatch.setattr(least_squares, "_HELD_VALUES", 10**6 * held)
    table, options = trial(120), design | {"n_resamples": 1999, **SYNC}
    ours = cs.bootstrap(table, "y ~ dose + age", **options)
    plain = cs.bootstrap(table, lambda t: np.linalg.lstsq(design_of(t), t["y"])[0], **options)
    assert ours.summary().index.tolist() == ["Intercept", "dose", "age"]
    for path in ("original/statistic", "jackknife/statistic"):
        assert_allclose(ours.tree[path], plain.tree[path], rtol=1e-10)
    (sd, mcse), other = (
        ours.summary()[["sd", "mcse"]].to_numpy().T,
        plain.summary()["sd"].to_numpy(),
    )
    assert (abs(sd - other) < 4 * 2**0.5 * mcse).all()


def test_offsets_and_scales_cost_no_digits():
    table = trial(60)
    far = table.assign(dose=1e7 + table["dose"], age=1e-12 * table["age"], y=1e6 + table["y"])
    near, far = (cs.bootstrap(t, "y ~ dose + age", n_resamples=99, **SYNC) for t in (table, far))
    values = far.tree["replicates/statistic"][:, 1:] * [1, 1e-12]
    assert_allclose(values, near.tree["replicates/statistic"][:, 1:], atol=1e-6)


def test_a_level_that_a_resample_lacks_costs_only_its_own_coefficient():
    table = trial(60).assign(site=["rare", *"ab" * 29, "a"])
    with pytest.warns(cs.DiagnosticWarning, match=r"no value of 'site\[T.rare\]'"):
        run = cs.bootstrap(table, "y ~ dose + site", n_resamples=1999, **SYNC)
    missing = run.tree["replicates/statistic"].isnull().mean("replicate").to_series()
    assert missing.pop("site[T.rare]") == pytest.approx((59 / 60) ** 60, abs=0.045)
    assert not missing.any()
    values = run.tree["replicates/statistic"].to_pandas()
    found = run.summary(interval="percentile")
    assert_allclose(found["sd"], values.std())
    assert_allclose(found["upper"], values.quantile(0.975))
    for choices in ({}, {"simultaneous": True}):
        assert run.summary(**choices).notna().all(axis=None)


@pytest.mark.parametrize("responses", ["y", "y + z + w"])
def test_freedman_lane_agrees_with_enumeration(responses):
    table = trial(6).assign(w=lambda t: t["dose"] + t["z"] / 9)
    run = cs.permutation_test(
        table, f"{responses} ~ dose + age", term="dose", alternative="absolute"
    )
    x, y = design_of(table), table[responses.split(" + ")].to_numpy()
    fitted, residuals = restricted(x, y)
    t = np.array(
        [plain_t(x, fitted + residuals[list(o)]) for o in itertools.permutations(range(6))]
    )
    found = run.summary()
    assert_allclose(found["estimate"][::2], t[0])
    assert_allclose(found["coefficient"][::2], np.linalg.lstsq(x, y)[0][1])
    assert_allclose(found["estimate"][1::2], (abs(t) >= abs(t[0]) - 1e-9).mean(axis=0))
    if "fwer" in found:
        assert_allclose(found["fwer"][1::2], step_down(abs(t)))


def test_a_factor_is_tested_by_its_f():
    table = trial(9).assign(g=list("abc") * 3)
    by_formula = cs.permutation_test(table, "y ~ g", term="g").summary()
    assert_allclose(by_formula, cs.permutation_test(table, "f", value="y", by="g").summary())
    f = stats.f_oneway(*(one for _, one in table.groupby("g")["y"])).statistic
    assert by_formula["estimate"]["statistic"] == pytest.approx(f)


def test_flips_of_clusters_agree_with_enumeration():
    table = trial(50, clusters=7)
    x, firm = design_of(table), table["firm"].to_numpy()
    fitted, residuals = restricted(x, table["y"].to_numpy())
    flips = map(np.array, itertools.product([1, -1], repeat=7))
    t = np.array([np.divide(*robust(x, fitted + v[firm] * residuals, firm))[1] for v in flips])
    found = cs.permutation_test(table, "y ~ dose + age", term="dose", clusters="firm").summary()
    assert_allclose(found["estimate"], [t[0], np.mean(abs(t) >= abs(t[0]) - 1e-9)])


@pytest.mark.parametrize("null", [0, 0.7])
def test_wild_pivots_are_those_of_refitting_under_the_null(null):
    table, draws = trial(80), np.random.default_rng(1).normal(size=(5, 12))
    x, y, firm = design_of(table), table["y"].to_numpy(), table["firm"].to_numpy()
    scores = ClusterScores(least_squares.Regression(x, y[None], [], [], [1]), Clusters(firm))
    fitted, residuals = restricted(x, y - null * x[:, 1])
    expected = [np.divide(*robust(x, fitted + v[firm] * residuals, firm))[1] for v in draws]
    assert_allclose(scores.pivots(draws).at(scores.coefficients - null)[0], expected)


@pytest.mark.parametrize("clusters", ["firm", None])
def test_the_wild_interval_ends_where_its_test_rejects(clusters):
    table, options = trial(120), {"clusters": clusters, "wild": True, "n_resamples": 3999, **SYNC}
    found = cs.bootstrap(table, "y ~ dose + age", **options).summary()
    units = table["firm"].to_numpy() if clusters else np.arange(120)
    beta, errors = robust(design_of(table), table["y"].to_numpy(), units)
    assert_allclose(found["estimate"], beta)
    assert (abs(found["sd"] - errors) < 4 * found["mcse"]).all()
    for end in found.loc["dose", ["lower", "upper"]]:
        shifted = table.assign(y=table["y"] - end * table["dose"])
        row = cs.bootstrap(shifted, "y ~ dose + age", **options).summary().loc["dose"]
        assert row["pvalue"] == pytest.approx(0.05, abs=2 / 4000)


def test_few_clusters_are_told_the_remedy():
    table, options = trial(80, clusters=8), {"clusters": "firm", "n_resamples": 1999, **SYNC}
    assert "Use wild=True" in cs.bootstrap(table, "y ~ dose", **options).warnings[0]
    assert "with wild=True" in cs.bootstrap(table, "mean", columns="y", **options).warnings[0]
    assert cs.bootstrap(table, "y ~ dose", wild=True, **options).warnings == []
    lone = cs.bootstrap(table, "y ~ I(firm == 0)", wild=True, **options)
    assert "one or two clusters" in lone.warnings[0]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ doze", {}, "no column 'doze'. Did you mean 'dose'"),
        ("~ dose", {}, "no response"),
        ("y ~ dose", {"value": ["z"]}, "Keep one"),
        ("y ~ dose + I(2 * dose)", {}, r"'I\(2 \* dose\)' is collinear"),
        ("y ~ dose", {"term": "age"}, "no term 'age'"),
        ("y ~ C(dose)", {}, "need more rows"),
        ("np.log(y) ~ dose", {}, "must be a finite number"),
        ("gap ~ dose", {}, "row 4 .* of column 'gap' is NaN"),
        ("y ~ dose", {"wild": True, "strata": "firm"}, "wild and strata are different ways"),
        ("y - z ~ dose", {}, r"write I\(y - z\)"),
        ("(y / z) ~ dose", {}, "is no arithmetic"),
        ("y ~ I(firm^2) + C(firm > 5)", {}, "is no power"),
        ("y ~ dose", {"standard_error": np.std}, "cannot serve a formula"),
        ("mean", {"wild": True}, "wild needs a formula"),
    ],
)
def test_bad_formulas(formula, options, message):
    table = trial(30).assign(gap=lambda t: t["y"].mask(t.index == 3))
    with pytest.raises(cs.InputError, match=message):
        cs.bootstrap(table, formula, **options)


@pytest.mark.parametrize(
    ("formula", "design", "message"),
    [
        ("y ~ firm + age", {"term": "firm", "strata": "firm"}, "constant within each stratum"),
        ("y ~ 0 + C(firm)", {"term": "firm"}, "has no intercept"),
        ("y ~ age", {"term": "Intercept"}, 'kind="paired"'),
    ],
)
def test_a_term_that_no_order_could_show(formula, design, message):
    with pytest.raises(cs.InputError, match=message):
        cs.permutation_test(trial(60), formula, **design)


def test_only_the_columns_that_a_formula_reads_count_and_all_as_doubles():
    table = trial(60).assign(
        degree=np.nan, a=np.nan, t=lambda t: 2000.0 + t["firm"], g=list("ab") * 30
    )
    table["wt(kg)"] = 70 + table["age"]
    formula = "y ~ poly(dose, degree=2) + I(g == 'a') + np.log(`wt(kg)`) + t + I(t**3)"
    double, single = (
        cs.bootstrap(one, formula, n_resamples=9, **SYNC).summary()["estimate"]
        for one in (table, table.astype({"t": "float32"}))
    )
    assert single.equals(double)


def test_missing_values_in_other_columns_and_omitted_rows():
    table = trial(30).assign(gap=lambda t: t["y"].mask(t.index == 3), other=np.nan)
    options = {"n_resamples": 99, **SYNC}
    omitted = cs.bootstrap(table, "gap ~ dose", nan_policy="omit", **options)
    assert omitted.summary().equals(cs.bootstrap(table.drop(3), "y ~ dose", **options).summary())
    assert "1 row was left out" in omitted.warnings[0]


@pytest.mark.slow
def test_the_size_of_the_wild_test_with_eight_clusters():
    def study(_, rng):
        firm = np.arange(8).repeat(30)
        x, y = rng.normal(size=(2, 240)) + rng.normal(size=(2, 8))[:, firm]
        table, options = pd.DataFrame({"x": x, "y": y, "firm": firm}), {"clusters": "firm"}
        wild, cases = (
            cs.bootstrap(table, "y ~ x", term="x", wild=one, n_resamples=999, **options).summary()
            for one in (True, False)
        )
        flips = cs.permutation_test(table, "y ~ x", term="x", **options).summary()
        return {
            "wild": wild["pvalue"]["x"] <= 0.05,
            "flips": flips["estimate"]["pvalue"] <= 0.05,
            "cases": cases["lower"]["x"] * cases["upper"]["x"] > 0,
        }

    print(shares := share_of(study))
    assert (abs(shares[["wild", "flips"]] - 0.05) < 3 * (0.05 * 0.95 / 1000) ** 0.5).all()
    assert shares["cases"] > 0.1


def test_columns_may_have_numbers_for_names():
    table = trial(40)[["y", "dose", "age"]]
    numbered = table.rename(columns={"dose": 0, "age": 2})
    expected = cs.bootstrap(table, "y ~ dose + age", n_resamples=200, **SYNC).summary()
    for formula in ("y ~ `0` + `2`", "y ~ ."):
        found = cs.bootstrap(numbered, formula, n_resamples=200, **SYNC).summary()
        assert_allclose(found, expected)
    for formula in ("y ~ `1` + age", "y ~ ."):
        with pytest.raises(cs.InputError, match="named 1 would be read as the intercept"):
            cs.bootstrap(table.rename(columns={"dose": "1"}), formula)
