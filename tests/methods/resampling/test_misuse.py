"""Calls that run, but do not ask what the user meant."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs

RNG = np.random.default_rng(0)
SCORE = RNG.normal(size=60)
LABEL = (SCORE + RNG.normal(size=60) > 0).astype(int)
GROUPS = tuple(x - x.mean() + 0.01 * j for j, x in enumerate(RNG.normal(size=(3, 8))))
ONE_SIDED = {
    "f": (GROUPS, lambda *groups: stats.f_oneway(*groups, axis=-1).statistic, "greater"),
    "distance": (GROUPS[:2], lambda a, b: abs(a.mean() - b.mean()), "greater"),
    "ks": (GROUPS[:2], lambda a, b: stats.ks_2samp(a, b, method="asymp").statistic, "greater"),
    "negated": (GROUPS[:2], lambda a, b: -((a.mean() - b.mean()) ** 2), "less"),
}


def said(run, words):
    return any(words in sentence for sentence in run.warnings)


@pytest.mark.parametrize("name", ONE_SIDED)
def test_a_one_sided_statistic_is_not_doubled_in_silence(name):
    data, statistic, side = ONE_SIDED[name]
    options = {"n_resamples": 300, "seed": 1, "scheduler": "sync"}
    assert said(cs.permutation_test(data, statistic, **options), f'alternative="{side}"')
    run = cs.permutation_test(data, statistic, alternative=side, **options)
    assert run.summary().loc["pvalue", "estimate"] > 0.5 and not said(run, "alternative=")


def test_the_same_in_a_monte_carlo_test():
    run = cs.monte_carlo_test(
        GROUPS[0], lambda x: x.mean() ** 2, lambda x, rng: rng.normal(size=len(x)), n_resamples=300
    )
    assert said(run, 'alternative="greater"')


@pytest.mark.parametrize(
    "statistic",
    [
        lambda a, b: a.mean() - b.mean(),
        lambda a, b: a.var() / b.var(),
        lambda a, b: (a[:, None] > b).sum(),
    ],
)
def test_a_statistic_with_two_sides_is_not_warned_of(statistic):
    assert not said(cs.permutation_test(GROUPS[:2], statistic, seed=1), "alternative=")


def auc(y, score):
    return (score[y == 1, None] > score[y == 0]).mean()


@pytest.mark.parametrize("statistic", [auc, lambda x, y: np.corrcoef(x, y)[0, 1]])
@pytest.mark.parametrize("on_error", ["raise", "record"])
def test_paired_columns_as_a_tuple_are_refused(statistic, on_error):
    with pytest.raises(cs.InputError, match="drawn independently"):
        cs.bootstrap((LABEL, SCORE), statistic, on_error=on_error, scheduler="sync")


def test_pairs_that_the_statistic_or_the_data_show_are_warned_of():
    options = {"n_resamples": 500, "seed": 1}
    after, other = SCORE + 0.3 * RNG.normal(size=60), RNG.normal(size=60)
    assert said(cs.bootstrap((SCORE, after), "mean_difference", **options), "drawn independently")
    run = cs.permutation_test((SCORE, other), lambda a, b: np.median(a - b), **options)
    assert said(run, 'kind="paired"')
    for run in (
        cs.permutation_test((SCORE, after), kind="paired", **options),
        cs.bootstrap((SCORE, other), lambda a, b: a.mean() - b.mean(), **options),
        cs.bootstrap((np.sort(SCORE), np.sort(other)), "mean_difference", **options),
    ):
        assert not said(run, "drawn independently")
