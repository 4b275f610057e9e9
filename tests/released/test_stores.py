"""Stores that releases wrote, which every later release opens whole.

Each archive holds a store, and what was read from it when it was new. They are never rewritten.
`python -m tests.released.test_stores` adds those that are lacking, in `format-N/VERSION`: one for
each layout of groups and checkpoint that a method writes, and a partial run. Those that lie in
`format-1` itself are of version 0.1.0.
"""

import hashlib
import io
import json
import platform
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compstat_dist as cs
from compstat_dist.catalog import METHODS
from compstat_dist.results.run import methods_of, snapshot_of
from compstat_dist.store.state import STATE
from compstat_dist.store.verify import faults
from tests.contract.cases import CASES
from tests.stores import arrays, assert_prefix, attributes

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("format-*/**/*.zip"))
SMALL = {"simulations": 2000, "replicates": 6, "repeats": 3}
THINNED = {"predict-rows": {"thin": 50}}
COMPILED = ("mcmc-stan", "mcmc-pymc", "mcmc-numpyro")


def archives(slow=()):
    cases = [
        pytest.param(
            path,
            id=f"{path.parent.name}-{path.stem}",
            marks=[pytest.mark.slow] * path.stem.endswith(slow),
        )
        for path in ARCHIVES
    ]
    return pytest.mark.parametrize("archive", cases)


each_archive = archives()


def digests(source):
    return {
        path: hashlib.sha256(json.dumps(values.tolist()).encode()).hexdigest()[:16]
        for path, values in arrays(source).items()
    }


def unpacked(archive, folder):
    shutil.unpack_archive(archive, folder)
    return folder / "run.zarr", json.loads((folder / "read.json").read_text("utf-8"))


@each_archive
def test_it_opens_whole(archive, tmp_path):
    store, read = unpacked(archive, tmp_path)
    run = cs.open_run(store)
    assert run.status == read["status"]
    assert digests(store) == read["arrays"]
    assert list(faults(snapshot_of(run))) == []
    levels = list(range(run.summary().index.nlevels))
    then, now = (
        pd.read_csv(io.StringIO(text), index_col=levels, dtype=dict.fromkeys(levels, str))
        for text in (read["summary"], run.summary().to_csv())
    )
    now = now.loc[then.index, then.columns]
    pd.testing.assert_frame_equal(now, then, check_index_type=False, check_dtype=False, rtol=1e-6)
    assert run.status in repr(run)
    assert f"compstat-dist {attributes(store)['versions']['compstat-dist']} with" in methods_of(run)


def same_call(archive, store, **options):
    name = archive.stem.partition(".")[2]
    if name == "partial":
        return CASES["abc-scalar"].run(10**6, simulations=3000, store=store, **options)
    if name == "predict-rows":
        pytest.skip("the archive lacks the fit, and a new one may round otherwise")
    if CASES[name].method == "predict":  # a new fit would round otherwise on another processor
        options["run"] = shutil.copytree(store, store.with_name("fit.zarr"), dirs_exist_ok=True)
    return CASES[name].run(count_of(CASES[name]), store=store, **options)


def count_of(case):
    if case is CASES["permutation-counted"]:  # which stores more than 64 before it counts
        return 700
    return min(case.count, SMALL.get(case.counter, 64))


def skip_another_python(store):
    """Code is known by its bytecode."""
    python = attributes(store)["versions"]["python"]
    if python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        pytest.skip(f"the store was written by Python {python}")


@archives(slow=COMPILED)
def test_the_call_that_made_it_still_returns_it(archive, tmp_path):
    store, read = unpacked(archive, tmp_path)
    skip_another_python(store)
    before = attributes(store)
    run = same_call(archive, store, scheduler="sync")
    assert (run.status, run.warnings) == (read["status"], cs.open_run(store).warnings)
    assert attributes(store) == before
    with pytest.raises(cs.InputError, match="seed was 7"):
        same_call(archive, store, scheduler="sync", seed=8)


def test_it_is_extended_only_by_the_algorithm_that_began_it(tmp_path):
    store, _ = unpacked(HERE / "format-1/abc_rejection.abc-scalar.zip", tmp_path / "same")
    skip_another_python(store)
    case = CASES["abc-scalar"]
    extended = case.run(200, store=store, scheduler="sync")
    assert "begun with compstat-dist 0.1.0" in " ".join(extended.warnings)
    assert "began" not in attributes(store) and "ended" in attributes(store)
    assert_prefix(arrays(cs.open_run(store)), arrays(case.run(200, scheduler="sync")))

    store, _ = unpacked(HERE / "format-1/mcmc.mcmc-scalar.zip", tmp_path / "other")
    with pytest.raises(cs.InputError, match="another version of the mcmc algorithm"):
        CASES["mcmc-scalar"].run(65, store=store, scheduler="sync")
    assert "uncut" in CASES["mcmc-scalar"].run(20, store=store, scheduler="sync").warnings[0]


@pytest.mark.parametrize(
    "name",
    [
        "abc_coverage.abc-coverage",
        "abc_rejection.abc-nearest",
        "abc_rejection.abc-stored",
        "bayes_optimize.optimise",
        "cross_validate.validation-grouped",
        "ensemble_filter.ensemble",
        "integrate.integrate-weighted",
        "monte_carlo_test.monte-carlo",
        "rejection_sample.rejection",
    ],
)
def test_its_state_is_taken_up_by_an_unchanged_algorithm(name, tmp_path):
    store, _ = unpacked(HERE / f"format-1/{name}.zip", tmp_path)
    skip_another_python(store)
    case = CASES[name.partition(".")[2]]
    extended = case.run(2 * count_of(case), store=store, scheduler="sync")
    fresh = case.run(2 * count_of(case), scheduler="sync")
    assert extended.status == "complete"
    pd.testing.assert_frame_equal(extended.summary(), fresh.summary(), rtol=1e-6)


@pytest.mark.slow
@each_archive
def test_it_can_be_reported(archive, tmp_path):
    run = cs.open_run(unpacked(archive, tmp_path)[0])
    assert "<img" in run.report(tmp_path / "report.html").read_text("utf-8")


def test_every_method_has_an_archive():
    assert {path.stem.partition(".")[0] for path in ARCHIVES} == set(METHODS)


def pack(name, folder):
    run = cs.open_run(folder / "run.zarr")
    target = HERE / f"format-{run.tree.attrs['format_version']}" / cs.__version__ / name
    read = {"status": run.status, "arrays": digests(run), "summary": run.summary().to_csv()}
    (folder / "read.json").write_text(json.dumps(read, indent=1), "utf-8")
    if not Path(f"{target}.zip").exists():
        shutil.make_archive(target, "zip", folder)


def layout_of(store):
    """The method, its model's language, the groups, and the records in the checkpoint."""
    outlines = b"".join(np.load(path)["outline"].tobytes() for path in (store / STATE).iterdir())
    records = re.findall(rb'"record": \["(\w+)"', outlines)
    facts, groups = attributes(store), cs.open_run(store).tree.children
    language = facts.get("model", {}).get("language")
    return facts["method"], language, frozenset(groups), frozenset(records)


def add_archives():
    layouts = set()
    for archive in HERE.glob(f"format-*/{cs.__version__}/*.zip"):
        with tempfile.TemporaryDirectory() as folder:
            layouts.add(layout_of(unpacked(archive, Path(folder))[0]))
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            options = {"scheduler": "sync", "store": Path(folder) / "run.zarr"}
            case.run(count_of(case), **options, **THINNED.get(name, {}))
            if (layout := layout_of(options["store"])) not in layouts:
                layouts.add(layout)
                pack(f"{case.method}.{name}", Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        options = {"scheduler": "sync", "store": Path(folder) / "run.zarr"}
        CASES["abc-scalar"].run(10**6, simulations=3000, **options)
        pack("abc_rejection.partial", Path(folder))


if __name__ == "__main__":
    add_archives()
