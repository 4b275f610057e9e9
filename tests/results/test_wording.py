"""The sentences for a paper's methods."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.results.run import methods_of, snapshot_of
from compstat_dist.results.wording import model_sentences
from compstat_dist.version import __version__

OPTIONS = {"seed": 5, "scheduler": "sync"}
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)), columns=["y", "x"]).assign(
    arm=["placebo"] * 12 + ["drug"] * 12,
    ward=np.arange(24) // 3,
    site=np.arange(24) // 3 % 2,
    patient=np.arange(24) % 12,
    w=2.0,
)
ARMS = {"value": "y", "by": "arm"}


def assert_says(run, *phrases, **choices):
    text = methods_of(run, **choices)
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_the_direction_is_that_of_the_estimate():
    table = TABLE.iloc[2:].assign(y=TABLE["y"].mask(TABLE.index == 23))
    options = {"alternative": "less", "nan_policy": "omit", "n_resamples": 99} | OPTIONS
    run = cs.permutation_test(table, **ARMS, **options)
    means = table.groupby("arm")["y"].mean()
    assert run.summary().loc["statistic", "estimate"] == pytest.approx(
        means["drug"] - means["placebo"]
    )
    assert_says(
        run,
        "21 observations of “y”, in 2 groups by “arm”: “drug” (n = 11) and “placebo” (n = 10)",
        "leaving out 1 row",
        "(“drug” minus “placebo”)",
        "99 random permutations",
        "on the lower tail",
        f"compstat-dist {__version__} with the seed 5.",
    )


def difference(a, b):
    return a.mean() - b.mean()


@pytest.mark.parametrize(
    ("statistic", "arguments", "phrases"),
    [
        ("f", ARMS, ["one-sided, on the upper tail"]),
        (
            "auc",
            ARMS | {"alternative": "absolute"},
            ["“drug” exceeds one of “placebo”", "from 0.5"],
        ),
        (
            difference,
            ARMS | {"clusters": "ward", "strata": "site"},
            [
                "within 2 strata defined by “site”",
                "8 clusters defined by “ward”",
                "arrangement (36)",
            ],
        ),
        (
            "t",
            ARMS | {"kind": "paired", "strata": "patient"},
            ["paired t statistic (“drug” minus “placebo”)", "12 pairs matched by “patient”"],
        ),
        (
            "mean_difference",
            {"columns": ["y", "x"], "kind": "paired"},
            ["“y” minus “x”", "24 pairs"],
        ),
        ("mean_difference", {"columns": ["y"], "kind": "paired"}, ["was the mean.", "signs"]),
        (
            "corr",
            {"value": "y", "by": "x", "kind": "association"},
            ["24 joint observations", "correlation of “y” and “x”", "permuting “x” against"],
        ),
        ("y ~ x + C(ward)", {"term": "C(ward)"}, ["the F of the term", "Freedman", "upper tail"]),
    ],
)
def test_the_design_of_a_test(statistic, arguments, phrases):
    assert_says(
        cs.permutation_test(TABLE, statistic, n_resamples=50, **arguments, **OPTIONS), *phrases
    )


@pytest.mark.parametrize(
    ("statistic", "arguments", "phrases"),
    [
        (
            "ratio_of_means",
            {"columns": ["y", "w"]},
            ["(“y” over “w”)", "50 resamples", "95% bias-"],
        ),
        ("mean_difference", ARMS | {"clusters": "ward"}, ["the 8 clusters", "for each group"]),
        ("mean", {"columns": "y", "block_length": 3}, ["blocks of length 3 (the circular"]),
        (
            "mean",
            {"columns": "y", "weights": "w", "strata": "site", "clusters": "patient"},
            ["weights from “w”", "the 12 clusters", "within 2 strata", "one fewer"],
        ),
        ("y ~ x", {"wild": True, "clusters": "ward"}, ["Webb's", "8 clusters", "inverting"]),
        (lambda y: y.nunique(), {"columns": "y"}, ["BCa is undefined, and percentiles are used"]),
    ],
)
def test_the_design_of_a_bootstrap(statistic, arguments, phrases):
    assert_says(cs.bootstrap(TABLE, statistic, n_resamples=50, **arguments, **OPTIONS), *phrases)


def test_the_interval_is_the_one_asked_for_and_an_item_has_its_own_text():
    def analyse(rows, rng):
        return cs.bootstrap(rows[["y", "x"]], "mean", n_resamples=50)

    run = cs.for_each(analyse, TABLE.iloc[3:], by="arm", **OPTIONS)
    assert_says(
        run,
        "2 items by “arm”",
        "describes “drug”",
        "12 observations",
        "90% basic",
        level=0.9,
        interval="basic",
    )
    item = run.sel("placebo")
    seed = f"seed {item.tree.attrs['seed']}."
    assert_says(item, "9 observations", "simultaneous 95% band", seed, simultaneous=True)


def test_chains_are_counted_as_stored():
    model = cs.Model({"m": stats.norm()}, log_likelihood=lambda t: -(t["m"] ** 2))
    sizes = {"chains": 2, "warmup": 30, "draws": 20, "thin": 3, "kernel": "slice"} | OPTIONS
    assert_says(
        cs.mcmc(model, **sizes),
        "using slice sampling",
        "2 chains made 30 warm-up iterations and then kept 20 draws, one in every 3 iterations",
    )
    assert_says(
        cs.mcmc(model, max_time=1e-9, **sizes), "stopped after 0 of 90", "yet to give a draw"
    )


def test_hundreds_of_priors_make_a_short_sentence():
    snapshot = snapshot_of(cs.bootstrap([1, 2], "mean", n_resamples=2, **OPTIONS))
    priors = {f"b{j}": "Normal(0, 1)" for j in range(300)}
    priors |= {f"c{j}": f"Normal({j}, 2)" for j in range(300)}
    snapshot.attributes["model"] = {"priors": priors, "fixed": {"nu": "4"}, "language": "PyMC"}
    language, said, fixed = model_sentences(snapshot)
    assert (language, fixed) == ("The model was written in PyMC.", "The fixed value was 4 for nu.")
    assert said.startswith("The priors were Normal(0, 1) for b0, b1, b2 and 297 more; Normal(0, 2)")
    assert said.endswith("others for 293 more parameters.") and len(said) < 300


def test_the_priors_of_inla():
    priors = {"Intercept": cs.Flat(), "x": stats.norm(-1, 2)}
    run = cs.inla("y ~ x + site", TABLE, priors=priors, noise_prior=1.5, draws=1, **OPTIONS)
    assert_says(
        run, "Flat for Intercept; Normal(-1, 2) for x", "default for site", "1.5 for sd_noise"
    )


def test_an_item_keeps_the_description_of_its_model():
    model = cs.Model({"m": stats.norm()}, simulator=lambda t, rng: t["m"])

    def simulate(item, rng):
        return cs.simulate(model, draws=3)

    item = cs.for_each(simulate, ["a"], **OPTIONS).sel(0)
    assert item.tree.attrs["model"] == cs.simulate(model, draws=3, **OPTIONS).tree.attrs["model"]
    assert_says(item, "run 3 times, with parameters drawn from the prior")
