"""Many outcomes at once: adjusted p-values, counts in place of replicates, and bands."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.resampling import sign_flips, significance
from compstat_dist.methods.resampling.pvalues import ALTERNATIVES
from tests.stores import arrays, assert_same_bits

SYNC = {"seed": 1, "scheduler": "sync"}
RNG = np.random.default_rng(0)
OUTCOMES = RNG.normal(size=(9, 1)) + RNG.normal(size=(9, 6)) + [2, 1, 0, 0, -1, -2.5]
SIGNS = np.array(list(itertools.product([1, -1], repeat=9)))[..., None]


def pvalue_rows(run):
    return run.summary().iloc[1::2]


def step_down(scores):
    """Westfall and Young's, from all arrangements' scores, of which the first are observed."""
    order = np.argsort(-scores[0])
    each = [
        np.mean(scores[:, order[i:]].max(axis=1) >= scores[0, j] - 1e-9)
        for i, j in enumerate(order)
    ]
    return np.maximum.accumulate(each)[np.argsort(order)]


def t_of(x):
    return x.mean(axis=-2) / stats.sem(x, axis=-2)


@pytest.mark.parametrize("statistic", ["t", t_of])
@pytest.mark.parametrize(
    ("alternative", "score"),
    [("two-sided", abs), ("absolute", abs), ("greater", np.positive), ("less", np.negative)],
)
def test_sign_flips_agree_with_enumeration(statistic, alternative, score):
    run = cs.permutation_test(
        (OUTCOMES,), statistic, kind="paired", alternative=alternative, **SYNC
    )
    scores, rows = score(t_of(SIGNS * OUTCOMES)), pvalue_rows(run)
    assert_allclose(run.summary()["estimate"][::2], t_of(OUTCOMES))
    assert_allclose(rows["estimate"], (scores >= scores[0] - 1e-9).mean(axis=0))
    assert_allclose(rows["fwer"], step_down(scores))
    assert_allclose(rows["fdr"], stats.false_discovery_control(rows["estimate"]))
    assert not rows[["mcse_fwer", "mcse_fdr"]].any(axis=None)


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("welch_t", lambda a, b: abs(stats.ttest_ind(a, b, equal_var=False).statistic)),
        ("auc", lambda a, b: abs(stats.mannwhitneyu(a, b).statistic - 8)),
        ("f", lambda a, b: stats.f_oneway(a, b).statistic),
        ("kruskal", lambda a, b: stats.kruskal(a, b).statistic),
    ],
)
def test_two_groups_agree_with_enumeration(name, score):
    x = OUTCOMES[:8] + np.outer([1] * 4 + [0] * 4, [4, -3, 1, 0, 0, 0])
    table = pd.DataFrame(x, columns=list("abcdef")).assign(arm=list("ppppqqqq"))
    rows = pvalue_rows(cs.permutation_test(table, name, value=list("abcdef"), by="arm", **SYNC))
    splits = map(list, itertools.combinations(range(8), 4))
    scores = np.array([score(x[own], np.delete(x, own, axis=0)) for own in splits])
    assert rows.index[0] == "pvalue[a]"
    assert_allclose(rows["estimate"], (scores >= scores[0] - 1e-9).mean(axis=0))
    assert_allclose(rows["fwer"], step_down(scores))


@pytest.mark.parametrize(
    ("name", "plain"), [("corr", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_each_column_is_associated_with_one(name, plain):
    table = pd.DataFrame(OUTCOMES[:6], columns=list("abcdef"))
    options = {"kind": "association", "by": "f", **SYNC}
    together = cs.permutation_test(table, name, value=list("abc"), **options).summary()["estimate"]
    for column in "abc":
        alone = cs.permutation_test(table, name, value=column, **options).summary()["estimate"]
        assert alone["statistic"] == pytest.approx(plain(table[column], table["f"]).statistic)
        assert_allclose(together[[f"statistic[{column}]", f"pvalue[{column}]"]], alone)


def test_a_paired_t_is_that_of_the_differences():
    before, after = OUTCOMES[:, 0], OUTCOMES[:, 1]
    long = pd.DataFrame({"y": [*before, *after], "when": [0] * 9 + [1] * 9, "id": [*range(9)] * 2})
    expected = cs.permutation_test(before - after, "t").summary()
    assert expected["estimate"]["statistic"] == pytest.approx(stats.ttest_rel(before, after)[0])
    for data, design in [
        ((before, after), {}),
        (OUTCOMES[:, :2], {}),
        (long.sample(frac=1, random_state=0), {"value": "y", "by": "when", "strata": "id"}),
    ]:
        assert_allclose(cs.permutation_test(data, "t", kind="paired", **design).summary(), expected)


def test_a_function_that_is_not_centred_on_zero_finds_effects_of_either_sign():
    a, b = np.exp(np.random.default_rng(1).normal(0, 0.2, size=(2, 15, 3)))
    data = a * [2, 0.5, 1], b
    run = cs.permutation_test(
        data, lambda x, y: np.exp(np.log(x / y).mean(0)), n_resamples=999, **SYNC
    )
    assert (pvalue_rows(run)["fwer"] < 0.05).tolist() == [True, True, False]


@pytest.mark.parametrize("gap", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("name", ["t", "welch_t", "f"])
def test_a_huge_effect_still_counts_the_observed_arrangement(name, gap):
    a, b = OUTCOMES[:4] + gap, OUTCOMES[4:8]
    run = cs.permutation_test((a,) if name == "t" else (a, b), name, alternative="greater", **SYNC)
    plain = t_of(a - gap) + gap / stats.sem(a - gap) if name == "t" else stats.ttest_ind(a, b)[0]
    assert_allclose(run.summary()["estimate"][::2], plain ** (2 if name == "f" else 1), rtol=1e-5)
    assert_allclose(
        pvalue_rows(run)["estimate"], {"t": 1 / 16, "welch_t": 1 / 70, "f": 2 / 70}[name]
    )


def test_a_constant_column_costs_only_itself():
    padded = np.column_stack([np.zeros(9), OUTCOMES])
    with pytest.warns(cs.DiagnosticWarning, match=r"undefined for 'statistic\[0\]'"):
        rows = pvalue_rows(cs.permutation_test(padded, "t", **SYNC))
    assert rows.iloc[0].isna().all()
    assert_allclose(rows.iloc[1:], pvalue_rows(cs.permutation_test(OUTCOMES, "t", **SYNC)))


def test_the_adjusted_errors_are_those_between_seeds():
    x = np.random.default_rng(2).normal(size=(30, 20)) + np.linspace(0, 0.6, 20)
    runs = [pvalue_rows(cs.permutation_test(x, "t", n_resamples=999, seed=k)) for k in range(60)]
    for name in ("fwer", "fdr"):
        values, errors = (np.array([one[n] for one in runs]) for n in (name, f"mcse_{name}"))
        middling = (values.mean(axis=0) > 0.02) & (values.mean(axis=0) < 0.8)
        assert 0.7 < np.median((values.std(axis=0) / errors.mean(axis=0))[middling]) < 1.2


WIDE = np.random.default_rng(3).normal(size=(24, 3000)) + (np.arange(3000) < 5) * 2


def test_chance_findings_and_unstored_replicates_are_said():
    run = cs.permutation_test(WIDE, "t", n_resamples=1999, **SYNC)
    said = " ".join(run.warnings)
    assert "leaves 5 by the column `fwer`" in said
    stored = run.tree["replicates"].sizes["replicate"]
    assert f"only the first {stored:,} replicates are stored" in said
    assert stored < run.tree["maxima"].sizes["replicate"] == 1999
    assert_allclose(
        run.tree["maxima/score"][:stored], abs(run.tree["replicates/statistic"]).max("output")
    )


# Ties, a column of zeros, and columns whose t is infinite as observed or for some flip.
AWKWARD = np.column_stack(
    [
        WIDE[:10, :150].round(),
        np.outer(np.ones(10), [0, 0.3, -0.3]),
        np.resize([0.1, -0.1], 10),
        WIDE[:10, :3] + [1e3, -1e6, 1e9],
    ]
)


@pytest.mark.filterwarnings("ignore::compstat_dist.DiagnosticWarning")
@pytest.mark.parametrize(
    ("data", "statistic", "design"),
    [
        (WIDE[:10, :200], t_of, {}),
        (WIDE[:10, :200], "t", {}),
        (WIDE[:20, :200], "t", {"clusters": np.arange(20) // 2}),
        *((AWKWARD, "t", {"alternative": one}) for one in ALTERNATIVES),
    ],
)
def test_counts_give_what_all_the_replicates_would(data, statistic, design, monkeypatch):
    def summary():
        run = cs.permutation_test((data,), statistic, kind="paired", **design, **SYNC)
        return run.summary(), "counts" in run.tree.children

    whole, counted = summary()
    assert not counted
    for name in ("_STORED_VALUES", "_STORED_OF_FUNCTION"):
        monkeypatch.setattr(significance, name, 0)
    monkeypatch.setattr(
        "compstat_dist.methods.resampling.compiled_statistic._PRODUCT_LINES", (8, 8)
    )
    part, counted = summary()
    assert counted
    assert_allclose(part, whole)


@pytest.mark.parametrize("rows", [21, 400])
def test_listed_sums_count_as_a_matrix_product_does(rows, monkeypatch):
    x = np.random.default_rng(rows).normal(size=(rows, 300))
    monkeypatch.setattr(significance, "_STORED_VALUES", 0)
    listed = cs.permutation_test(x, "t", n_resamples=4000, **SYNC)
    monkeypatch.setattr(sign_flips, "_MOST_UNITS", 0)
    product = cs.permutation_test(x, "t", n_resamples=4000, **SYNC)
    assert listed.tree["counts"].identical(product.tree["counts"])
    assert_allclose(listed.tree["maxima/score"], product.tree["maxima/score"])


def test_a_counted_run_is_extended_and_stops_at_its_goal(store):
    for count in (100, 901, 1500):
        grown = cs.permutation_test(WIDE, "t", n_resamples=count, store=store, **SYNC)
    assert_same_bits(
        arrays(grown), arrays(cs.permutation_test(WIDE, "t", n_resamples=1500, **SYNC))
    )
    precise = cs.permutation_test(WIDE, "t", mcse=0.02, **SYNC)
    assert 0.02 / 1.2 < precise.summary()["mcse"].max() <= 0.02


def test_a_band_of_independent_means_is_sidaks():
    x = np.random.default_rng(4).normal(size=(2000, 10)) * np.geomspace(1e-3, 1e3, 10)
    table = cs.bootstrap(x, "mean", **SYNC).summary(simultaneous=True)
    reach = stats.norm.isf((1 - 0.95**0.1) / 2) * stats.sem(x)
    error = np.hypot(table["mcse_upper"], 2.8 * table["mcse"])
    assert (abs(table["upper"] - x.mean(axis=0) - reach) < 4 * error).all()
    with pytest.raises(cs.InputError, match="simultaneous does not apply to permutation_test"):
        cs.permutation_test(OUTCOMES, "t").summary(simultaneous=True)


def test_a_band_of_skewed_means_leans_and_says_so():
    run = cs.bootstrap(np.random.default_rng(5).exponential(size=(30, 50)), "mean", **SYNC)
    with pytest.warns(cs.DiagnosticWarning, match="skewed"):
        table = run.summary(simultaneous=True)
    assert (table["upper"] + table["lower"] > 2 * table["estimate"]).mean() > 0.9


def test_an_area_is_far_from_a_half_in_either_direction():
    low, high = OUTCOMES[:5], OUTCOMES[4:] + 20
    for data in ((low, high), (low[:, 0], high[:, 0])):
        run = cs.permutation_test(data, "auc", alternative="absolute")
        assert_allclose(pvalue_rows(run)["estimate"], 2 / 252)


def share_of(study, replicates=1000):
    table = cs.for_each(study, [0], replicates=replicates, seed=1, scheduler="sync").summary()
    return table.loc[0, "estimate"]


def correlated(rng, rows, columns):
    return rng.normal(size=(rows, 1)) / 2 + rng.normal(size=(rows, columns))


@pytest.mark.slow
def test_the_family_wise_error_of_null_data_sets():
    def study(_, rng):
        x, covariates = correlated(rng, 20, 50), rng.normal(size=(20, 2)) @ [[1, 0.7], [0, 0.7]]
        table = pd.DataFrame(x + 2 * covariates[:, :1]).add_prefix("y")
        responses, options = list(table), {"n_resamples": 499}
        table[["age", "dose"]] = covariates
        runs = {
            "flips": cs.permutation_test(x, "t", **options),
            "groups": cs.permutation_test((x[:8], x[8:]), "rank_sum", **options),
            "term": cs.permutation_test(
                table, "~ dose + age", value=responses, term="dose", **options
            ),
        }
        return {name: run.summary()["fwer"].min() <= 0.05 for name, run in runs.items()}

    shares, error = share_of(study), (0.05 * 0.95 / 1000) ** 0.5
    print(shares)
    assert (abs(shares[["flips", "term"]] - 0.05) < 3 * error).all()
    assert 0.02 < shares["groups"] < 0.05 + 3 * error  # ranks of 20 rows are coarse


@pytest.mark.slow
def test_the_coverage_of_bands():
    def study(_, rng):
        x, skewed = correlated(rng, 40, 20), rng.exponential(size=(40, 20)) - 1
        runs = {
            "plain": cs.bootstrap(x, "mean", n_resamples=999),
            "studentized": cs.bootstrap(x, "mean", n_resamples=999, standard_error="jackknife"),
            "skewed": cs.bootstrap(skewed, "mean", n_resamples=999),
            "both": cs.bootstrap(skewed, "mean", n_resamples=999, standard_error="jackknife"),
        }
        bands = {name: run.summary(simultaneous=True) for name, run in runs.items()}
        return {name: bool((one["lower"] * one["upper"] < 0).all()) for name, one in bands.items()}

    print(shares := share_of(study))
    assert (abs(shares - 0.95) < 3 * (0.05 * 0.95 / 1000) ** 0.5).all()
