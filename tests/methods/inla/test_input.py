import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.latent import AR1, BYM2, IID, RW1, RW2, Besag, Generic, Matern
from tests.methods.inla.dense import fit, table
from tests.stores import arrays

DATA = table(range(4), 12).assign(k=np.arange(12) % 3, word=list("ab") * 6)
PATH = [(0, 1), (1, 2), (2, 3)]
TIMES = "I(k + 1) ~ x"
CENTRING = np.eye(4) - 1 / 4


def spoilt(column, value, dtype=None):
    return DATA.assign(**{column: DATA[column].astype(dtype or float).mask(DATA.index == 2, value)})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"formula": "x"}, "one response on the left"),
        ({"formula": "y + k ~ x"}, "one response on the left"),
        ({"formula": "y ~ x | g"}, "written in brackets"),
        ({"formula": "y ~ wordd"}, "Did you mean 'word'"),
        ({"formula": "y ~ unknown(x)"}, "cannot be evaluated"),
        ({"formula": "y ~ C(word, levels=['a', 'c'])"}, "cannot be evaluated"),
        ({"formula": "y ~ log(k)"}, r"row 1 .* 'log\(k\)' is -inf"),
        ({"formula": "word ~ x"}, "must be numeric"),
        ({"formula": "y ~ x + y"}, "'y' is also a term"),
        ({"formula": "y ~ my x", "data": DATA.assign(**{"my x": 1})}, "as `my x`"),
        ({"data": DATA.assign(y=2.5)}, "2.5 in every row"),
        ({"data": DATA.assign(y=-1), "family": "poisson"}, "is -1.0.* must be a count"),
        ({"data": DATA.assign(y=0.25), "family": "binomial"}, "multiply a proportion"),
        ({"formula": "y ~ 0"}, "no terms"),
        ({"formula": "y ~ x + I(2 * x)", "priors": cs.Flat()}, "collinear"),
        ({"formula": "y ~ sd_noise", "data": DATA.assign(sd_noise=1)}, "Rename the column"),
        ({"data": "table.csv"}, "read_table"),
        ({"data": DATA[:0]}, "empty"),
        ({"data": spoilt("y", np.nan)}, "row 3 .* nan_policy"),
        ({"data": spoilt("y", np.inf)}, "row 3 .* finite"),
        ({"data": spoilt("x", np.nan), "nan_policy": "omit"}, "row 3 .*'x' is NaN"),
        ({"data": spoilt("x", "1,5", object)}, "row 3 .*'1,5'"),
        ({"data": spoilt("word", None, object), "formula": "y ~ C(word)"}, "row 3 .*'word'"),
        ({"data": spoilt("g", np.nan), "effects": [IID("g")]}, "row 3 .*'g' is NaN"),
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"family": "poisson"}, "must be a count"),
        ({"trials": "k"}, "belongs to family='binomial'"),
        ({"formula": "k ~ x", "family": "binomial"}, "more than its trials"),
        ({"formula": "k ~ x", "family": "binomial", "trials": 2.5}, "whole numbers"),
        ({"formula": "k ~ x", "family": "binomial", "trials": [3, 3]}, "12 values"),
        ({"formula": "k ~ x", "family": "poisson", "exposure": "x"}, "not negative"),
        ({"formula": "k ~ x", "family": "poisson", "exposure": 0}, "exposure above 0"),
        ({"formula": "k ~ x", "family": "poisson", "exposure": "word"}, "finite number"),
        ({"priors": {"intercept": cs.Flat()}}, "Did you mean 'Intercept'"),
        ({"priors": stats.cauchy()}, "must be a normal"),
        ({"priors": cs.Flat(lower=0)}, "must be a normal"),
        ({"noise_prior": 0}, "noise_prior must be"),
        ({"effects": ["g"]}, "effects must be a list"),
        ({"effects": [IID("G")]}, "Did you mean 'g'"),
        ({"effects": [IID("g"), RW1("g")]}, "another name"),
        ({"effects": [IID("g", name="../a")]}, "cannot name an array"),
        ({"effects": [IID("g", sd_prior=stats.norm())]}, "sd_prior must be"),
        ({"effects": [IID("g", levels=[0, 1, 2])]}, "row 4 .* not among the levels"),
        ({"effects": [RW1("word")]}, "ordered categorical"),
        ({"effects": [RW1("g", levels=[3, 2, 1, 0])]}, "rising order"),
        ({"effects": [RW1("g", cyclic="no")]}, "true or false"),
        ({"effects": [RW2("h")]}, "at least 3 levels"),
        ({"effects": [AR1("x")]}, "whole steps"),
        ({"effects": [AR1("g", rho_prior=1)]}, "rho_prior must be"),
        ({"effects": [BYM2("g", PATH, phi_prior=stats.expon())]}, "phi_prior must be"),
        ({"effects": [Besag("g", "edges.csv")]}, "read_table"),
        ({"effects": [Besag("g", [("0", "1")])]}, "Spell them alike"),
        ({"effects": [Besag("g", [*PATH, (2, 2)])]}, "2 its own neighbour"),
        ({"effects": [Besag("g", np.eye(4, k=1))]}, "symmetric"),
        ({"effects": [Besag("g", 1 - np.eye(5))]}, "there are 4 levels"),
        ({"effects": [Generic("g", np.diag([1, 1, 1, -1]))]}, "semidefinite"),
        ({"effects": [Generic("g", CENTRING)]}, "rank 3 of 4"),
        ({"effects": [Generic("g", CENTRING, constraints=[1, -1, 0, 0])]}, "rank 3 of 4"),
        ({"effects": [Generic("g", np.eye(4), constraints=np.ones((2, 4)))]}, "independent rows"),
        ({"formula": "y ~ x * (1 | g)"}, r"\(1 \| g\) must be added"),
        ({"formula": "y ~ (1 | g + k)"}, "a column after it"),
        ({"formula": "y ~ (1 | G)"}, "Did you mean 'g'"),
        ({"formula": "y ~ (0 | g)"}, "has no terms"),
        ({"formula": "y ~ (1 | g) + (x | g)"}, "Intercept varies by g in two bars"),
        ({"formula": "y ~ (word * x * k | g)"}, "8 terms vary by g, but at most 5"),
        ({"formula": "y ~ (I(0 * x) | g)"}, "is 0 in every row"),
        ({"formula": "y ~ (1 | g)", "effects": [IID("g")]}, "another name"),
        ({"formula": "y ~ (1 | k:g)", "data": spoilt("g", np.nan)}, "row 3 .*'g' is NaN"),
        ({"formula": "y ~ (1 | g)", "priors": {"sd_G": 1}}, "Did you mean 'sd_g'"),
        ({"formula": "y ~ (x + k | g)", "priors": {"corr_g": 0.5}}, r"cs.LKJ\(3, eta\)"),
        ({"formula": "y ~ (x | g)", "priors": {"corr_g": cs.LKJ(3)}}, r"cs.LKJ\(2, eta\)"),
        ({"family": "negative_binomial"}, "row 1 .*'y' .* must be a count"),
        ({"formula": "k ~ x", "family": "gamma"}, "row 1 .*'k' is 0.0.* above 0"),
        ({"formula": "k ~ x", "family": "cox"}, "row 1 .*'k' is 0.0.* above 0"),
        ({"family": "beta", "data": DATA.assign(y=[0.5, 1] * 6)}, "row 2 .* below 1"),
        ({"family": "gamma", "data": DATA.assign(y=2.5)}, "2.5 in every row"),
        ({"event": "k"}, "belongs to family='weibull' or 'cox'"),
        ({"formula": TIMES, "family": "weibull", "event": "k"}, "row 3 .*'k' is 2.0.* censored"),
        ({"formula": TIMES, "family": "weibull", "event": "word"}, "row 1 .*'word'.* censored"),
        ({"formula": TIMES, "family": "cox", "event": [False] * 12}, "every time is censored"),
        ({"formula": f"{TIMES} - 1", "family": "cox"}, "needs its intercept"),
        ({"noise_prior": 1, "priors": {"sd_noise": 1}}, "Drop one"),
        ({"priors": "norm(0, print(1))"}, "a prior in text"),
        ({"priors": "nrom(0, 1)"}, "Did you mean 'norm'"),
        ({"priors": "norm(0, 1, 2)"}, "wrong arguments"),
        ({"effects": [{"kind": "Matérn"}]}, "Did you mean 'Matern'"),
        ({"effects": [{"kind": "RW1"}]}, "needs the argument 'column'"),
        ({"effects": [{"kind": "RW1", "colum": "g"}]}, "Did you mean 'column'"),
        ({"effects": [Matern("x")]}, "two columns"),
        ({"effects": [Matern(["x", "word"])]}, "row 1 .*'word'"),
        ({"effects": [Matern(["x", "k"])], "data": spoilt("k", np.nan)}, "row 3 .*'k' is NaN"),
        ({"effects": [Matern(["g", "k"])], "data": DATA.assign(g=1, k=2)}, "'g' and 'k' put every"),
        ({"effects": [Matern(["x", "k"], range_prior=(1, 5))]}, "range_prior as a pair"),
        ({"effects": [Matern(["x", "k"], max_edge=1e-9)]}, "too short"),
        ({"effects": [Matern(["x", "k"], max_edge=50)]}, "may be at most"),
    ],
)
def test_bad_input_is_refused_before_a_store_is_made(arguments, words, store):
    with pytest.raises(cs.InputError, match=words):
        cs.inla(**{"formula": "y ~ x", "data": DATA, "store": store} | arguments)
    assert not store.exists()


def test_values_and_headers_are_neither_code_nor_paths(tmp_path, store):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    data = pd.DataFrame({"y": DATA["y"], "word": [code, "../a/b", "x"] * 4, code: DATA["x"]})
    run = fit(data, [IID("word", sd_prior=1)], "y ~ .", priors=None, noise_prior=1, store=store)
    assert list(tmp_path.iterdir()) == [store]
    assert list(run.summary().index[1:4]) == [f"word[T.{code}]", "word[T.x]", code]
    assert list(arrays(store)["posterior/word_level"]) == ["../a/b", code, "x"]


def test_an_ordered_category_is_a_walk_s_axis():
    names = ["spring", "summer", "autumn", "winter"]
    data = DATA.assign(season=pd.Categorical.from_codes(DATA["g"], names, ordered=True))
    coded, named = (fit(data, [RW1(c, sd_prior=1)], noise_prior=1) for c in ("g", "season"))
    assert coded.summary().equals(named.summary())
    assert list(named.posterior["season_level"]) == names


def test_values_that_differ_by_rounding_share_a_level():
    data = DATA.assign(t=[0.1 + 0.2, 0.3, 0.5, 0.9] * 3)
    assert fit(data, [RW2("t", sd_prior=1)], noise_prior=1).posterior.sizes["t_level"] == 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": spoilt("x", 0.0)}, "data differs"),
        ({"priors": None}, "priors differs"),
        ({"noise_prior": 2}, "prior of sd_noise differs"),
        ({"effects": [Besag("g", [*PATH, (3, 0)], sd_prior=1)]}, "effects differs"),
    ],
)
def test_a_changed_model_is_another_job(change, words, store):
    job = {"data": DATA, "effects": [Besag("g", PATH, sd_prior=1)], "noise_prior": 1}
    fit(**job, store=store)
    assert fit(**job | {"data": DATA.assign(unused=1)}, store=store).status == "complete"
    with pytest.raises(cs.InputError, match=words):
        fit(**job | change, store=store)
