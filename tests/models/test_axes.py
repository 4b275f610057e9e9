"""`dims` and `coords`, and the labels of pandas and xarray objects, through every method."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from scipy import stats

import compstat_dist as cs
from compstat_dist.cli.main import main
from tests.stores import arrays, assert_same_bits

SYNC = {"seed": 1, "scheduler": "sync"}
CHAINS = {"draws": 40, "chains": 2, "warmup": 40}
COUNTIES = ["Aitkin", "St. Louis, MN", "100%"]
ROWS = [f"a[{county}]" for county in COUNTIES]
Y = np.array([-1.0, 0.0, 2.0])


def counties(**changes):
    arguments = {
        "prior": {"a": stats.norm(np.zeros(3), 2), "mu": stats.norm()},
        "log_likelihood": lambda theta: -0.5 * (Y - theta["a"]) ** 2,
        "simulator": lambda theta, rng: rng.normal(theta["a"]),
        "derived": lambda theta: {"twice": 2 * theta["a"]},
        "dims": {"a": "county", "twice": "county", "y": "county"},
        "coords": {"county": COUNTIES},
    }
    return cs.Model(**arguments | changes)


FITS = {
    "mcmc": lambda model: cs.mcmc(model, **CHAINS, **SYNC),
    "tempering": lambda model: cs.parallel_tempering(model, temperatures=2, **CHAINS, **SYNC),
    "smc": lambda model: cs.smc(model, draws=200, **SYNC),
    "nested": lambda model: cs.nested_sampling(model, live_points=50, dlogz=2, **SYNC),
    "fit": lambda model: cs.maximum_likelihood(model, starts=2, profile=False, **SYNC),
    "abc": lambda model: cs.abc_rejection(model, Y, draws=50, simulations=500, **SYNC),
    "abc_smc": lambda model: cs.abc_smc(model, Y, draws=50, simulations=500, **SYNC),
    "coverage": lambda model: cs.abc_coverage(
        model, Y, draws=20, simulations=200, replicates=5, **SYNC
    ),
    "sbc": lambda model: cs.sbc(
        model, lambda y, rng: cs.abc_rejection(model, y, draws=20, simulations=99), 3, **SYNC
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_every_method_labels_its_rows_and_arrays(name):
    run = FITS[name](counties())
    assert list(run.summary().index[:3]) == ROWS
    assert name == "coverage" or "twice[Aitkin]" in run.summary().index
    holders = [node for node in run.tree.children.values() if "a" in node]
    assert holders
    for node in holders:
        assert node["a"].dims[-1] == "county"
        assert node["county"].values.tolist() == COUNTIES


def test_variables_that_share_a_dimension_align(store, tmp_path):
    run = cs.mcmc(counties(), pointwise=True, store=store, **CHAINS, **SYNC)
    posterior = xr.open_datatree(store, engine="zarr")["posterior"]
    assert (posterior["twice"] / posterior["a"] == 2).dims == ("chain", "draw", "county")
    assert run.tree["log_likelihood/y"].sel(county="Aitkin").shape == (2, 40)
    assert "a[Aitkin]" in " ".join(run.warnings)
    assert run.posterior["a"].mean(["chain", "draw"]).idxmax() == "100%"
    CliRunner().invoke(main, ["export", str(store), str(tmp_path / "draws.csv")])
    assert list(pd.read_csv(tmp_path / "draws.csv"))[2:5] == ROWS


def test_simulations_keep_their_labels_for_abc():
    simulated = cs.simulate(counties(), draws=300, **SYNC)
    assert list(simulated.summary().index) == [f"output[{county}]" for county in COUNTIES]
    assert list(cs.abc_rejection(simulated, Y, draws=20, **SYNC).summary().index[:3]) == ROWS


def test_a_study_joins_its_items_labels():
    def fit(names, rng):
        return cs.mcmc(counties(coords={"county": names}), **CHAINS)

    run = cs.for_each(fit, {"north": COUNTIES, "south": ["Anoka", *COUNTIES[:2]]}, **SYNC)
    assert ("south", "a[Anoka]") in run.summary().index
    assert run.tree["posterior/a"].sel(item="north", county="Anoka").isnull().all()
    assert run.sel("south").posterior["county"].values.tolist()[0] == "Anoka"


def test_labels_on_series_and_data_arrays_are_kept(three_workers):
    index = pd.Index(COUNTIES, name="county")
    years = xr.DataArray(np.ones(2), coords={"day": pd.date_range("2020-03-01", periods=2)})
    model = cs.Model(
        {"a": stats.norm(pd.Series(0.0, index), 2), "b": stats.expon(scale=years)},
        log_likelihood=lambda theta: pd.Series(-0.5 * (Y - theta["a"]) ** 2, index),
        derived=lambda theta: {"gap": pd.Series(theta["a"][:2], ["x", "y"])},
    )
    run = cs.mcmc(model, pointwise=True, **CHAINS, **SYNC)
    days = ["b[2020-03-01]", "b[2020-03-02]"]
    assert list(run.summary().index) == [*ROWS, *days, "gap[x]", "gap[y]"]
    assert run.tree["log_likelihood/y"].dims == ("chain", "draw", "county")
    apart = cs.mcmc(model, pointwise=True, **CHAINS, seed=1, scheduler=three_workers)
    assert_same_bits(arrays(apart), arrays(run))
    assert "gap[y]" in cs.maximum_likelihood(model, starts=1, profile=False, **SYNC).summary().index


def test_labels_that_change_from_call_to_call_are_warned_of():
    def largest(theta):
        return {"top": pd.Series(theta["a"], COUNTIES).nlargest(1)}

    run = cs.simulate(counties(derived=largest), draws=30, **SYNC)
    assert "labels of 'top' change" in " ".join(run.warnings)


def test_a_dimension_may_repeat_be_unnamed_or_have_no_labels():
    prior = {"m": stats.norm(np.zeros((2, 2))), "w": stats.norm(np.zeros((1, 2)))}
    prior["v"] = stats.norm(np.zeros(4))
    dims = {"m": ("effect", "effect"), "w": (None, "effect"), "v": "lag"}
    model = cs.Model(
        prior, simulator=lambda theta, rng: 0.0, dims=dims, coords={"effect": ["level", "slope"]}
    )
    run = cs.abc_rejection(model, 0.0, epsilon=1, draws=20, **SYNC)
    assert run.posterior["m"].dims[2:] == ("effect", "effect_bis")
    assert {"m[level, slope]", "w[0, slope]", "v[3]"} <= {*run.summary().index}
    assert run.posterior["lag"].values.tolist() == [0, 1, 2, 3]


def test_a_correlation_is_picked_by_its_labels():
    labels = {"dims": {"R": ("x", "x")}, "coords": {"x": ["a", "b"]}}
    model = cs.Model({"R": cs.LKJ(2)}, simulator=lambda theta, rng: 0.0, **labels)
    run = cs.abc_rejection(model, 0.0, epsilon=1, draws=20, **SYNC)
    for own in (run, cs.predict(run, model, **SYNC)):
        assert list(own.summary(var_names="R[b, a]").index) == ["R[b, a]"]
        assert "R[a, a]" not in own.summary().index


def test_arviz_makes_a_frame_of_unlabelled_arrays():
    run = cs.mcmc(counties(dims=None, coords=None), **CHAINS, **SYNC)
    with warnings.catch_warnings(action="ignore"):
        import arviz as az

        if not hasattr(az, "from_datatree"):
            pytest.skip("ArviZ 1 has no to_dataframe")
        frame = az.from_datatree(run.tree.load()).to_dataframe(groups="posterior")
    assert frame.shape == (80, 2 + 7)


def test_other_labels_make_another_job(store):
    cs.mcmc(counties(), store=store, **CHAINS, **SYNC)
    with pytest.raises(cs.InputError, match="coords differs"):
        cs.mcmc(counties(coords={"county": COUNTIES[::-1]}), store=store, **CHAINS, **SYNC)


SHUFFLED = pd.Series([0.0, 1, 2], COUNTIES[::-1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dims": ["county"]}, "dims must be a dict"),
        ({"dims": {"a": "draw"}}, "use the name 'draw'"),
        ({"dims": {"a": "mu"}}, "'mu' names both a variable and a dimension"),
        ({"dims": {"a": ("county", "year")}}, r"'a' has shape \(3,\)"),
        ({"dims": {"a": "county", "twice": ("county", "year")}}, r"'twice' has shape \(3,\)"),
        ({"dims": {"a": "a/b"}}, "cannot be a name"),
        ({"coords": {"county": COUNTIES[:2]}}, "has 2 labels, but 'a' has 3"),
        ({"coords": {"county": ["x", "y", "x"]}}, "has 'x' twice"),
        ({"coords": {"county": [1, np.nan, 2]}}, "has a NaN"),
        ({"coords": {"county": "xyz"}}, "must be a list of labels"),
        ({"coords": {"county": set(COUNTIES)}}, "must be a list of labels"),
        ({"coords": {"counties": COUNTIES}}, "Did you mean 'county'"),
        ({"prior": {"a": stats.norm(SHUFFLED)}}, "in another order"),
        ({"prior": {"a": stats.norm(SHUFFLED, SHUFFLED[::-1] + 1)}}, "in different orders"),
        ({"derived": lambda theta: {"twice": SHUFFLED}}, "in another order"),
        ({"prior": {"a": stats.norm(SHUFFLED.rename({"100%": "Cook"}))}}, "in another order"),
        ({"prior": {"a": SHUFFLED, "mu": stats.norm()}}, "prior: 'a' has .* in another order"),
    ],
)
def test_labels_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(cs.InputError, match=message):
        cs.mcmc(counties(**changes), **CHAINS, **SYNC)


@pytest.mark.parametrize("initial", [{"a": SHUFFLED}, [{"a": Y}, {"a": SHUFFLED}]])
def test_a_start_in_another_order_is_refused(initial):
    with pytest.raises(cs.InputError, match="initial: 'a' has the model's labels in another order"):
        cs.mcmc(counties(), initial=initial, **CHAINS, **SYNC)


def test_groups_that_are_numbered_from_zero_keep_their_order():
    run = cs.smc(counties(coords={"county": [0, 1, 2]}), draws=100, **SYNC)
    with pytest.raises(cs.InputError, match=r"run has a\[0\] where the model has a\[2\]"):
        cs.predict(run, counties(coords={"county": [2, 0, 1]}))


def test_ten_thousand_labels():
    names = [f"gene {number}" for number in range(10_000)]
    model = cs.Model(
        {"effect": stats.norm(np.arange(10_000.0), 1e-6)},
        simulator=lambda theta, rng: 0.0,
        dims={"effect": "gene"},
        coords={"gene": names},
    )
    table = cs.abc_rejection(model, 0.0, epsilon=1, draws=20, **SYNC).summary()
    assert table.loc["effect[gene 9876]", "estimate"] == pytest.approx(9876)
