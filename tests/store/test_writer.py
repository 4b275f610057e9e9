import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compstat_dist.store import layout
from compstat_dist.store.backends import Memory
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.state import decode, encode
from compstat_dist.store.tree import open_tree
from compstat_dist.store.writer import Writer
from tests.stores import arrays, assert_same_bits

STEPS = st.lists(st.integers(0, 40) | st.sampled_from(["commit", "crash"]), max_size=15)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(STEPS, st.integers(1, 7))
def test_a_reader_sees_exactly_the_committed_rows(steps, stride):
    rng = np.random.default_rng(0)
    backend = Memory()
    writer = Writer(backend)
    rows = committed = np.empty((2, 0, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "CHUNK_BYTES", 500)
        for step in [0, "commit", *steps]:
            if step == "commit":
                writer.commit({}, [])
                committed = rows
            elif step == "crash":
                writer, rows = Writer(backend), committed
                writer.load()
                writer.take_up()
            else:
                new = rng.random((2, step, 3))
                writer.append("posterior", {"x": new}, ["chain", "draw"])
                rows = np.concatenate([rows, new], axis=1)
            np.testing.assert_array_equal(writer.read("posterior/x"), rows)
            if writer.root:
                found = Snapshot(backend).read("posterior/x", stride)
                np.testing.assert_array_equal(found, committed[:, ::stride])
    np.testing.assert_array_equal(open_tree(Snapshot(backend))["posterior/x"], committed)


def test_every_kind_of_value_survives_plain_xarray(store):
    columns = {
        "count": np.array([0, -1, 2**62]),
        "flag": np.array([True, False, False]),
        "real": np.array([np.nan, -0.0, np.inf]),
        "single": np.ones((3, 2), np.float32),
        "σ² a.b": np.zeros(3),
        "text": np.array(["", "naïve", "<b>"], dtype=np.dtypes.StringDType()),
    }
    with Writer(open_backend(store)) as writer:
        writer.append("rows", columns, ["row"])
        writer.commit({}, [])
    found = arrays(store)
    # Older xarray reads text as objects, so its type is checked where it is stored.
    assert json.loads((store / "rows/text/zarr.json").read_text())["data_type"] == "string"
    assert found.pop("rows/text").tolist() == columns.pop("text").tolist()
    assert found.pop("rows/single_dim_0").tolist() == [0, 1]
    assert_same_bits(found, {f"rows/{name}": values for name, values in columns.items()})


def test_resume_state_keeps_its_types():
    state = {
        "nest": [(1, 2.5), {"dict": None, 3: "text"}, 2**80, float("inf")],
        "scalar": np.float32(0.1),
        "array": np.arange(6).reshape(2, 3),
        "bare": np.array(2.0),
    }
    assert repr(decode(encode(state))) == repr(state)


def test_resume_state_is_never_a_pickle():
    with pytest.raises(ValueError, match="allow_pickle"):
        encode({"objects": np.array([object()])})
