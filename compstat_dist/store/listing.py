"""The runs in a folder, or below a prefix on S3, from their root metadata alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from compstat_dist.errors import CompstatError, DamageError, InputError
from compstat_dist.store.backends import PRIVATE
from compstat_dist.store.folder import Folder
from compstat_dist.store.layout import METADATA
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of, status_of

_REQUESTS_AT_ONCE = 16


class Listed(NamedTuple):
    """One store. If its `status` is "unreadable", it has only a `name` and a `problem`."""

    name: str
    method: str | None = None
    status: str = "unreadable"
    progress: dict[str, Any] | None = None
    began: str | None = None
    ended: str | None = None
    seed: int | None = None
    problem: str | None = None


def list_runs(folder: str) -> list[Listed]:
    """The stores directly in `folder`, by name; or the folder itself, if it is one."""
    if "://" not in folder and not (folder and Path(folder).expanduser().is_dir()):
        raise InputError(f"There is no folder {folder!r}. Name the one that holds the stores.")
    backend = open_backend(folder)
    parent, _, own = backend.location.rpartition("/")
    if PRIVATE in (names := backend.names()) or METADATA in names:
        names = [own]
    else:
        parent = backend.location.rstrip("/")
    entry = partial(_listed, parent)
    if isinstance(backend, Folder):
        folders = (name for name in names if os.path.isdir(f"{parent}/{name}"))  # noqa: PTH112
        return list(filter(None, map(entry, folders)))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(filter(None, pool.map(entry, names)))


def _listed(parent: str, name: str) -> Listed | None:
    """None for what shows no sign of being a store."""
    location = f"{parent}/{name}"
    try:
        backend = open_backend(location)
        if backend.get(METADATA) is not None:
            return _of_run(name, Snapshot(backend))
        if name.endswith(".zarr") or backend.is_folder(PRIVATE):
            return Listed(name, problem=f"it has no {METADATA}")
        return None
    except DamageError as error:
        return Listed(name, problem=f"it is damaged: {error.how}")
    except (CompstatError, OSError) as error:
        cause = str(error).replace(f"store: {location}", "it", 1)
        return Listed(name, problem=cause.removesuffix(" Name a new folder.").removesuffix("."))
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        return Listed(name, problem=f"it is damaged: its {METADATA} cannot be read ({error!r})")


def _of_run(name: str, snapshot: Snapshot) -> Listed:
    attributes = snapshot.attributes
    extent_of(snapshot)  # which fails here, and not in printing, if the progress is malformed
    progress = {key: attributes["progress"][key] for key in ("done", "total", "unit")}
    began, ended = (attributes.get(key) and str(attributes[key]) for key in ("began", "ended"))
    method, status = attributes["method"], status_of(snapshot)
    return Listed(name, method, status, progress, began, ended, attributes["seed"])
