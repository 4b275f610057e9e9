"""Looking at stores the way a user without this package would."""

import json
import time
import warnings
from pathlib import Path

import numpy as np
import xarray as xr


def arrays(source):
    """Every array of a store's path or of a run, by its path. A warning is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tree = source.tree if hasattr(source, "tree") else xr.open_datatree(source, engine="zarr")
        return {
            f"{group}/{name}": variable.values
            for group, node in tree.children.items()
            for name, variable in node.to_dataset().variables.items()
        }


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for path, values in expected.items():
        assert (found[path].dtype, found[path].shape) == (values.dtype, values.shape), path
        if values.dtype.kind in "OUT":
            assert found[path].tolist() == values.tolist(), path
        else:
            assert found[path].tobytes() == values.tobytes(), path


def assert_prefix(part, whole):
    """Every array of `part` is the beginning of the same array in `whole`."""
    for path, values in part.items():
        np.testing.assert_array_equal(values, whole[path][tuple(map(slice, values.shape))], path)


def attributes(store):
    try:
        return json.loads((Path(store) / "zarr.json").read_text())["attributes"]
    except FileNotFoundError:
        return {}


def done(store):
    return attributes(store).get("progress", {}).get("done", 0)


def wait_until(condition, seconds=120, every=0.005):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(every)
    return value
