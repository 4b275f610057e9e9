"""A run as a CSV, Parquet or NetCDF file, written a few megabytes at a time."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from compstat_dist.errors import InputError, suggestion, warn
from compstat_dist.results.exports.frames import frames_of, main_group
from compstat_dist.results.exports.netcdf import write_netcdf
from compstat_dist.results.exports.tabular import write_csv, write_parquet
from compstat_dist.results.files import replacing
from compstat_dist.store.reader import Snapshot

if TYPE_CHECKING:
    import pandas as pd

_EXTRAS = {".csv": None, ".parquet": ("pyarrow", "parquet"), ".nc": ("h5netcdf", "netcdf")}


def export(
    snapshot: Snapshot, summary: Callable[[], "pd.DataFrame"], path: Path, group: str | None
) -> str:
    """The format is that of the `path`'s ending. Returns what was written, in words."""
    if (ending := path.suffix.lower()) not in _EXTRAS:
        raise InputError(f"{path}: the name must end in .csv, .parquet or .nc (NetCDF).")
    if (extra := _EXTRAS[ending]) and find_spec(extra[0]) is None:
        raise InputError(
            f"{ending} files need {extra[0]}: pip install 'compstat-dist[{extra[1]}]'."
        )
    known = list(dict.fromkeys(snapshot.groups() + ["summary"] * (ending != ".nc")))
    if group is not None and group not in known:
        raise InputError(f"group: there is no {group!r} to export. {suggestion(group, known)}")
    with replacing(path) as draft:
        if ending == ".nc":
            write_netcdf(snapshot, [group] if group else known, draft)
            return group or "every group"
        write = write_csv if ending == ".csv" else write_parquet
        if (group := group or main_group(snapshot)) == "summary":
            table = summary()
            write([table.reset_index(names=[*table.index.names[:-1], "quantity"])], draft)
        else:
            frames, omitted = frames_of(snapshot, group)
            write(frames, draft)
            if omitted:
                warn(f"{', '.join(omitted)} did not fit this table's rows; a .nc file holds all.")
    return group
