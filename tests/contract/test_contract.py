"""The promises that every method keeps."""

import signal
import sys
import warnings

import numpy as np
import pytest
import xarray as xr

import compstat_dist as cs
from compstat_dist.catalog import METHODS
from compstat_dist.results.run import methods_of
from tests.contract.cases import CASES
from tests.contract.runs import each_case, each_case_if, each_case_mostly_slowly, unbroken
from tests.processes import ROOT
from tests.stores import arrays, assert_prefix, assert_same_bits, attributes, done, wait_until


def assert_same_run(run, name):
    assert run.status == "complete"
    assert_same_bits(arrays(run), arrays(unbroken(name)))
    assert run.summary().equals(unbroken(name).summary())
    assert run.warnings == unbroken(name).warnings


def assert_part_of(live, store, name):
    """A study's results come in any order, and are laid out by item only when it stops."""
    stored, whole = arrays(store), unbroken(name)
    if CASES[name].method == "for_each":
        label = live.summary().index[0][0]
        first = {"replicate": 0} if CASES[name].counter else {}
        assert live.sel(label, **first).summary().equals(whole.sel(label, **first).summary())
    assert_prefix({p: one for p, one in stored.items() if "running" not in p}, arrays(whole))


@each_case_mostly_slowly
def test_a_run_inside_a_study_gives_the_same_bits(name):
    case = CASES[name]
    if case.method in ("for_each", "sbc"):
        pytest.skip("a study cannot be an item")
    # Within a study, PyMC is compiled for any data, and an earlier fit's warnings are the item's.
    if "pymc" in name or name == "mcmc-warm" or case.method == "predict":
        case = case._replace(arguments=case.arguments().copy)
    inner = cs.for_each(lambda item, rng: case.run(), [0], scheduler="sync").sel(0)
    assert_same_run(inner, name)


def test_every_method_has_a_case():
    assert {case.method for case in CASES.values()} == set(METHODS)


@each_case_mostly_slowly
def test_one_worker_gives_the_same_bits(name, one_worker, store):
    assert_same_run(CASES[name].run(scheduler=one_worker, store=store), name)


@each_case
def test_three_workers_give_the_same_bits(name, three_workers, store):
    assert_same_run(CASES[name].run(scheduler=three_workers, store=store), name)


@each_case_if(lambda case: case.method not in ("kalman_filter", "unscented_filter"))
def test_another_seed_gives_other_draws(name):
    other = arrays(CASES[name].run(scheduler="sync", seed=8))
    same = all(np.array_equal(other[path], one) for path, one in arrays(unbroken(name)).items())
    assert same == (name in ("permutation-exact", "abc-stored"))


@each_case_mostly_slowly
def test_a_killed_run_is_readable_and_carries_on(name, store, processes):
    case = CASES[name]
    total = unbroken(name).tree.attrs["progress"]["total"]
    driver = processes.start(sys.executable, "-m", "tests.contract.slowly", name, store, cwd=ROOT)
    for share in (0.05, 0.5):  # for chains, in warm-up and after it
        driver.send_signal(signal.SIGCONT)
        wait_until(lambda: done(store) > share * total or driver.poll() is not None, every=0.001)  # noqa: B023
        driver.send_signal(signal.SIGSTOP)
        live = cs.open_run(store)
        assert_part_of(live, store, name)
        assert live.status == "running"
        assert list(live.summary().columns[:5]) == ["estimate", "sd", "lower", "upper", "mcse"]
    processes.kill(driver)
    assert 0 < done(store) < total
    assert live.status == "partial"
    assert_same_run(case.run(scheduler="sync", store=store), name)


@each_case_if(lambda case: case.counter)
def test_extension_gives_the_same_bits(name, store):
    case = CASES[name]
    first = arrays(case.run(case.count // 3 + 1, scheduler="sync", store=store))
    assert_same_run(case.run(scheduler="sync", store=store), name)
    if name != "permutation-exact":  # which was sampled at first
        kept = {path: one for path, one in first.items() if not path.startswith(case.derived)}
        assert_prefix(kept, arrays(store))

    commit = attributes(store)["commit"]
    assert_same_run(case.run(scheduler="sync", store=store), name)
    smaller = case.run(case.count // 2, scheduler="sync", store=store)
    assert "uncut" in smaller.warnings[0]
    assert attributes(store)["commit"] == commit


@each_case_mostly_slowly
def test_a_run_that_is_out_of_time_at_once_carries_on(name, store):
    run = CASES[name].run(scheduler="sync", store=store, max_time=1e-9)
    assert run.status == "partial"
    assert run.summary()["estimate"].isna().all()
    assert "stopped after 0" in run.warnings[0] and "stopped after 0" in methods_of(run)
    assert_same_run(CASES[name].run(scheduler="sync", store=store), name)


@each_case
def test_the_store_opens_in_xarray_and_arviz(name, store):
    run = CASES[name].run(scheduler="sync", store=store)
    assert_same_bits(arrays(store), arrays(run))
    tree = xr.open_datatree(store, engine="zarr").load()
    assert {"format_version", "method", "settings", "seed", "status", "versions"} <= {*tree.attrs}
    for group in tree.children:
        assert xr.open_zarr(store / group, chunks=None).identical(tree[group].to_dataset())

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ 0.23 announces its successor
        import arviz as az

        data = az.from_datatree(tree) if hasattr(az, "from_datatree") else tree
    assert set(tree.children) <= set(data.groups() if callable(data.groups) else data.children)
    if CASES[name].method == "inla":  # whose summary is exact, and not that of its draws
        theirs, ours = az.summary(data, kind="stats", round_to=12), run.summary().loc["x"]
        error = ours["sd"] / CASES[name].count ** 0.5
        assert abs(theirs.loc["coefficient[x]", "mean"] - ours["estimate"]) < 4 * error
    elif "posterior" in tree.children:
        theirs = az.summary(data, kind="stats", round_to=12)
        ours = run.summary().loc[theirs.index]
        # A weighted summary differs from the posterior's by the error of resampling.
        error = ours["sd"] / tree["posterior"].sizes["draw"] ** 0.5 * ("particles" in tree.children)
        assert ((theirs["mean"] - ours["estimate"]).abs() <= 4 * error + 1e-9).all()
