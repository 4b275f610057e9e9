"""A store's groups as a NetCDF-4 file, which xarray and ArviZ open."""

import json
from pathlib import Path
from typing import Any

from compstat_dist.store.layout import ArraySpec
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import status_of


def write_netcdf(snapshot: Snapshot, groups: list[str], path: Path) -> None:
    """NetCDF has no nested attributes, so all but the strings are written as JSON."""
    import h5netcdf

    with h5netcdf.File(path, "w") as file:
        for name, value in (snapshot.attributes | {"status": status_of(snapshot)}).items():
            file.attrs[name] = value if isinstance(value, str) else json.dumps(value)
        homes = {group: file.create_group(group) for group in groups}
        for spec in snapshot.specs.values():
            group, _, name = spec.path.partition("/")
            if group in homes:
                _copy(snapshot, spec, homes[group], name)


def _copy(snapshot: Snapshot, spec: ArraySpec, group: Any, name: str) -> None:
    import h5py

    for dim, size in zip(spec.dims, spec.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    kind = {"string": h5py.string_dtype(), "bool": "int8"}.get(spec.dtype, spec.dtype)
    variable = group.create_variable(name, spec.dims, kind)
    if spec.dtype == "bool":
        variable.attrs["dtype"] = "bool"  # xarray's convention
    for number, chunk in enumerate(snapshot.scan(spec.path)):
        start = number * spec.chunk_length
        variable[spec.along(slice(start, start + chunk.shape[spec.axis]))] = chunk.astype(kind)
