"""An edit is refused wherever it hides, and an unchanged script is the same job anywhere."""

import json
import os
import shutil
import sys
import textwrap
import types

import pytest

import compstat_dist as cs
from compstat_dist.engine.code.fingerprint import Fingerprint
from tests.engine.models import accept_all
from tests.processes import python, write

PRELUDE = """
import argparse, collections, dataclasses, enum, functools, importlib, pathlib, types
import numpy as np, pandas as pd, pydantic, xarray as xr
from scipy import spatial, stats
def g(x, k=0):
    return x + k
"""
# Each has a value, written VALUE, and the name under which its change is to be reported.
HIDDEN = {
    "module as a value": ("import cfg\nf = lambda: g(cfg)", "cfg.K"),
    "getattr of a module": ("import cfg\nname = 'K'\nf = lambda: getattr(cfg, name)", "cfg.K"),
    "module as a default": ("import cfg\nf = lambda c=cfg: c.K", "cfg.K"),
    "module in a partial": ("import cfg\nf = functools.partial(g, cfg)", "cfg.K"),
    "late import": ("def f():\n import cfg\n return g(cfg)", "cfg.K"),
    "late import of a name": ("def f():\n from cfg import K\n return K", "cfg.K"),
    "late import from a folder": ("def f():\n from lib import deep\n return deep.K", "lib.deep.K"),
    "import by text": ("f = lambda: importlib.import_module('cfg').K", "cfg.K"),
    "wrapped partial": ("f = functools.update_wrapper(functools.partial(g, k=VALUE), g)", "f"),
    "wrapper object": (
        "class Twice:\n def __init__(self, h, k):\n  functools.update_wrapper(self, h)\n"
        "  self.k = k\nf = Twice(g, VALUE)",
        "f",
    ),
    "cache in a name": ("a = argparse.Namespace(_cache=VALUE)\nf = lambda: a._cache", "a"),
    "function attribute": ("g.rate = VALUE\nf = lambda: g.rate", "g.rate"),
    "attribute of a cached function": ("f = functools.cache(g)\nf.rate = VALUE", "f"),
    "attribute of a member": ("class C(enum.Enum):\n A = 0\nC.A.k = VALUE\nf = lambda: C", "C.A"),
    "metadata of a field": (
        "@dataclasses.dataclass\nclass C:\n x: int = dataclasses.field(metadata={'k': VALUE})\n"
        "f = lambda: C",
        "C.x",
    ),
    "folder of a path": ("P = pathlib.Path('/data/yVALUE/obs.txt')\nf = lambda: P", "P"),
    "folder in text": ("P = ['/data/yVALUE/obs.txt']\nf = lambda: P", "P"),
    "keyword": ("f = lambda: g(kVALUE=3)", "f"),
    "query": ("CUT = VALUE\nf = lambda df: df.query('a > @CUT')", "CUT"),
    "eval": ("K = VALUE\nf = lambda: eval('2 * K')", "K"),
    "dispatch": ("f = functools.singledispatch(g)\nf.register(int, lambda x: VALUE)", "f"),
    "ufunc": ("f = np.frompyfunc(lambda x: x + VALUE, 1, 1)", "f"),
    "vectorize": ("f = np.vectorize(g, excluded=[VALUE])", "f"),
    "read-only dict": ("m = types.MappingProxyType({'a': VALUE})\nf = lambda: m", "m"),
    "default of a dict": ("d = collections.defaultdict(lambda: VALUE)\nf = lambda: d", "d"),
    "attrs of a frame": ("df = pd.DataFrame()\ndf.attrs['k'] = VALUE\nf = lambda: df", "df"),
    "pydantic default": ("class C(pydantic.BaseModel):\n k: int = VALUE\nf = lambda: C()", "C."),
    "pydantic value": ("class C(pydantic.BaseModel):\n k: int\nc = C(k=VALUE)\nf = lambda: c", "c"),
    "tree": ("t = spatial.cKDTree([[0], [VALUE]])\nf = lambda: t", "t"),
    "dataset": ("d = xr.Dataset({'a': ('x', [VALUE])})\nf = lambda: d", "d"),
    "long double": ("x = np.longdouble(1) + VALUE * np.finfo('g').eps\nf = lambda: x", "x"),
}


@pytest.fixture
def defined(tmp_path, monkeypatch):
    """The `f` of some source, beside modules that hold the same value."""

    def load(source, value):
        for name in ("cfg", "lib", "lib.deep"):
            sys.modules.pop(name, None)
        folder = tmp_path / str(value)
        for name in ("cfg.py", "lib/deep.py"):
            write(folder / name, f"K = {value}")
        monkeypatch.setattr(sys, "path", [str(folder), *original])
        scope = {"__name__": "__main__"}
        exec(PRELUDE + source.replace("VALUE", str(value)), scope)
        return scope["f"]

    original = list(sys.path)
    yield load
    for name in ("cfg", "lib", "lib.deep"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("place", HIDDEN)
def test_a_hidden_edit_is_seen_and_named(place, defined):
    source, name = HIDDEN[place]
    first, same, other = (Fingerprint({"f": defined(source, value)}) for value in (1, 1, 2))
    assert (first.whole, first.paths) == (same.whole, same.paths)
    before, after = first.parts | first.paths, other.parts | other.paths
    assert any(label.startswith(name) for label in before if before[label] != after.get(label))


def test_only_the_attributes_that_are_read_count_of_a_module(defined):
    first, other = (
        Fingerprint({"f": defined("import cfg\nf = lambda: cfg.__name__", v)}) for v in (1, 2)
    )
    assert first.whole == other.whole


STEADY = """
    import collections, enum, functools, json, os, sys, typing
    from pathlib import Path
    import attrs, numpy as np, pydantic, xarray as xr
    from scipy import interpolate, spatial
    from sklearn.neighbors import KDTree
    from compstat_dist.engine.code.fingerprint import Fingerprint

    class Inner(pydantic.BaseModel):
        rate: float = pydantic.Field(1.0, gt=0)

    class Settings(pydantic.BaseModel):
        inner: Inner = Inner()
        tags: set[str] = {"a", "b", "c"}

        @pydantic.field_validator("tags")
        @classmethod
        def check(cls, tags):
            return tags

    @attrs.define
    class Plain:
        size: int = 3

    class Box(typing.Generic[typing.TypeVar("T")]):
        pass

    Colour = enum.Enum("Colour", "red green blue")
    points, words = np.random.default_rng(0).random((50, 2)), {"ash", "elm", "oak", "yew", "fir"}
    padded = np.empty(3, np.dtype([("a", "i1"), ("b", "f8")], align=True))
    padded["a"], padded["b"] = 1, 2
    here = Path(__file__).parent
    values = {
        "pydantic": Settings(),
        "attrs": Plain(),
        "generic": Box(),
        "trees": (spatial.cKDTree(points), spatial.KDTree(points), KDTree(points)),
        "interpolator": interpolate.NearestNDInterpolator(points, points[:, 0]),
        "dataset": xr.open_dataset(here / "data.nc", engine="h5netcdf"),
        "dicts": ({word: len(word) for word in words}, collections.Counter(words)),
        "sets": (words, set(Colour), {np.sin, np.cos, frozenset(words)}),
        "paths": (here, here.parent / "data", os.path.join(here, "obs.txt")),
        "padding": (padded, np.ones(3, np.longdouble)),
        "environment": os.environ,
    }
    found = {name: Fingerprint({"f": lambda value=value: value}) for name, value in values.items()}
    print(json.dumps({n: [f.whole, [p[1] for p in f.paths.values()]] for n, f in found.items()}))
"""


def test_an_unchanged_script_is_the_same_in_a_new_process_and_place(tmp_path):
    import xarray as xr

    write(tmp_path / "a/project/job.py", STEADY)
    xr.Dataset({"y": ("t", [1.0, 2.0])}).to_netcdf(
        tmp_path / "a/project/data.nc", engine="h5netcdf"
    )
    shutil.copytree(tmp_path / "a", tmp_path / "moved/b")
    first, second = (
        json.loads(
            python(
                folder / "project/job.py", cwd=folder, env=os.environ | {"PYTHONHASHSEED": seed}
            ).stdout
        )
        for folder, seed in ((tmp_path / "a", "1"), (tmp_path / "moved/b", "2"))
    )
    assert first == second


def simulator(source, folder=".", **values):
    scope = {"__name__": "__main__", "__file__": f"{folder}/job.py", **values}
    exec(textwrap.dedent(source), scope)
    return scope["f"]


def test_a_value_that_differs_is_named_with_the_way_out(store):
    source = "f = lambda theta, rng: rng.random() + 0 * START + 0 * len(TOKEN)"
    accept_all(simulator(source, START=1.5, TOKEN="secret"), 50, store=store)
    later = simulator(source, START=2.5, TOKEN="other secret")
    with pytest.raises(cs.InputError, match=r"START \(from 1.5 to 2.5\), TOKEN changed.*allow_ch"):
        accept_all(later, 50, store=store)
    for draws, words in ((50, "returned despite"), (20, "returned despite"), (80, "resumed with")):
        run = accept_all(later, draws, store=store, allow_changed_code=True)
        assert f"{words} changed code (START (from 1.5 to 2.5), TOKEN)" in run.warnings[0]
    assert "secret" not in (store / "zarr.json").read_text()


def test_a_project_may_move_but_its_data_may_not_change_folder(tmp_path, store):
    def reading(project, year):
        path = write(tmp_path / project / year / "obs.txt", "1")
        source = "f = lambda theta, rng: rng.random() + float(PATH.read_text())"
        return simulator(source, tmp_path / project, PATH=path)

    accept_all(reading("here", "y1"), 20, store=store)
    assert not any(
        "changed" in w for w in accept_all(reading("far/there", "y1"), 40, store=store).warnings
    )
    with pytest.raises(cs.InputError, match="PATH changed"):
        accept_all(reading("here", "y2"), 60, store=store)


def test_the_order_of_a_dict_counts_only_if_it_changes_the_results(store, tmp_path):
    by_name, by_order = (f"f = lambda theta, rng: {x}" for x in ("D['a']", "[*D.values()][0]"))
    accept_all(simulator(by_name, D={"a": 1, "b": 2}), 10, store=store)
    assert accept_all(simulator(by_name, D={"b": 2, "a": 1}), 20, store=store).status == "complete"
    accept_all(simulator(by_order, D={"a": 1, "b": 2}), 10, store=tmp_path / "other")
    with pytest.raises(cs.InputError, match="now returns 2 in place of 1"):
        accept_all(simulator(by_order, D={"b": 2, "a": 1}), 10, store=tmp_path / "other")


def test_a_cached_property_may_be_filled_but_not_overridden(store):
    source = """
        import functools
        class Model:
            @functools.cached_property
            def rate(self):
                return 1
            def __call__(self, theta, rng):
                return self.rate
        f = Model()
    """
    accept_all(used := simulator(source), 10, store=store)
    assert used(None, types.SimpleNamespace()) == 1
    accept_all(used, 20, store=store)
    used.rate = 2
    with pytest.raises(cs.InputError, match="now returns 2 in place of 1"):
        accept_all(used, 20, store=store)
