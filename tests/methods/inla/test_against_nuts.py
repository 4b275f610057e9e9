"""Every family and new effect, against a long NUTS run of the same model, and against lme4."""

import json

import numpy as np
import pytest

from tests.methods.inla.problems import DATA, PROBLEMS, fitted

NUTS = json.loads((DATA / "nuts.json").read_text("utf-8"))
QUICK = ("negative_binomial", "cox", "slopes, poisson", "cbpp")
POOR = ("Laplace's approximation, which may bias", "far from normal")


def each(names):
    marked = [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in names]
    return pytest.mark.parametrize("name", marked)


def gaps(name):
    """The largest in a mean, in posterior sds; and in an sd, as a share."""
    run, theirs = fitted(name), NUTS[name]["mean and sd"]
    ours = {row: tuple(one) for row, one in run.summary()[["estimate", "sd"]].iterrows()}
    by_row = zip(*(run.tree["predictor"][key].to_numpy() for key in ("mean", "sd")), strict=True)
    ours |= {f"predictor[{row}]": one for row, one in enumerate(by_row)}
    (means, sds), (known, known_sds) = np.array([[ours[r], theirs[r]] for r in theirs]).transpose(
        1, 2, 0
    )
    return (abs(means - known) / known_sds).max(), abs(sds / known_sds - 1).max()


@each(name for name in PROBLEMS if "groups of 2" not in name)
def test_ordinary_problems_agree(name):
    assert NUTS[name]["least ess"] > 1000 and NUTS[name]["largest r_hat"] < 1.01
    mean, sd = gaps(name)
    assert mean < 0.15 and sd < 0.1
    assert fitted(name).warnings == []


@each(name for name in PROBLEMS if "groups of 2" in name)
def test_strained_problems_agree_or_warn(name):
    mean, sd = gaps(name)
    warned = any(words in sentence for sentence in fitted(name).warnings for words in POOR)
    assert warned or (mean < 0.15 and sd < 0.1)


@each(name for name in PROBLEMS if "groups of 2" not in name)
def test_the_criteria_agree(name):
    """Within 1, which would not change a choice of model. PSIS is too high where it fails."""
    ours, theirs = fitted(name).tree["criteria"]["estimate"].to_series(), NUTS[name]
    assert ours["elpd_waic"] == pytest.approx(theirs["elpd_waic"], abs=1)
    assert ours["waic"] == pytest.approx(-2 * ours["elpd_waic"])
    assert ours["elpd_loo"] < theirs["elpd_loo"] + 1
    assert ours["elpd_loo"] > theirs["elpd_loo"] - 1 or theirs["rows with pareto k over 0.7"]


LME4 = {  # lme4 2.0.6: the estimates, with the terms' standard errors
    "sleepstudy": {
        "Intercept": (251.405, 6.8246),
        "Days": (10.4673, 1.5458),
        "sd_Subject[Intercept]": (24.7407, None),
        "sd_Subject[Days]": (5.9221, None),
        "corr_Subject[Intercept, Days]": (0.0656, None),
        "sd_noise": (25.5918, None),
    },
    "cbpp": {
        "Intercept": (-1.39834, 0.23121),
        "C(period)[T.2]": (-0.99193, 0.30315),
        "C(period)[T.3]": (-1.12822, 0.32283),
        "C(period)[T.4]": (-1.57975, 0.42205),
        "sd_herd": (0.64207, None),
    },
}


@each(LME4)
def test_lme4_s_examples(name):
    """lme4 gives modes. Its errors take the variances as known, so they are a little smaller."""
    table = fitted(name).summary()
    assert list(table.index[:-1]) == list(LME4[name])
    for row, (estimate, error) in LME4[name].items():
        ours = table.loc[row]
        assert abs(ours["estimate"] - estimate) < (0.2 if error else 1) * ours["sd"]
        assert error is None or 1 < ours["sd"] / error < 1.25
