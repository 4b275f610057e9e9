"""The result of every method."""

import os
from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from types import ModuleType
from typing import TYPE_CHECKING, Any

from compstat_dist.errors import InputError
from compstat_dist.results.doubts import general_warnings
from compstat_dist.store.backends import Readable, open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.standing import extent_of, status_of

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Run:
    """A run and its store. Methods and `open_run` make it; it never runs a model.

    A finished run keeps showing what it held then, even if a later call extends its store. One
    opened while it was running follows the store until that run stops.
    """

    def __init__(self, backend: Readable, remarks: Sequence[str] = ()) -> None:
        self._latest = Snapshot(backend)
        self._remarks = remarks  # warnings about the call, which the store does not keep
        self._doubts: tuple[Snapshot, list[str]] | None = None

    @property
    def _snapshot(self) -> Snapshot:
        if self._latest.attributes["status"] == "running":
            self._latest = Snapshot(self._latest.backend)
        return self._latest

    @property
    def status(self) -> str:
        """`"running"`, `"partial"`, `"complete"` or `"failed"`."""
        return status_of(self._snapshot)

    @property
    def warnings(self) -> list[str]:
        """Sentences that say what is doubtful about the result, and what to do."""
        snapshot = self._snapshot
        if self._doubts is None or self._doubts[0] is not snapshot:
            self._doubts = (
                snapshot,
                general_warnings(snapshot) + _family(snapshot).warnings(snapshot),
            )
        return [*self._remarks, *self._doubts[1]]

    @property
    def tree(self) -> "xr.DataTree":
        """The whole store, read lazily."""
        from compstat_dist.store.tree import open_tree

        return open_tree(self._snapshot)

    @property
    def posterior(self) -> "xr.Dataset":
        """The equally weighted posterior draws, loaded."""
        tree = self.tree
        if "posterior" not in tree.children:
            raise InputError(
                f"This run of {tree.attrs['method']} holds no posterior. "
                f"Its groups are: {', '.join(tree.children) or 'none yet'}."
            )
        return tree["posterior"].to_dataset().load()

    def summary(self, level: float = 0.95, *, interval: str | None = None) -> "pd.DataFrame":
        """A row a quantity: `estimate`, `sd`, `lower`, `upper`, `mcse`, then the method's own.

        `lower` and `upper` bound an interval of probability `level`; for a bootstrap, `interval`
        picks its kind. `mcse` is the Monte Carlo error of `estimate` (for a bootstrap, of `sd`).
        """
        from compstat_dist.results.table import as_frame

        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        snapshot = self._snapshot
        family = _family(snapshot)
        choices: dict[str, Any] = {} if interval is None else {"interval": interval}
        if choices and not hasattr(family, "INTERVALS"):
            raise InputError(f"interval does not apply to {snapshot.attributes['method']}.")
        return as_frame(family.summary(snapshot, float(level), **choices))

    def __repr__(self) -> str:
        snapshot = self._snapshot
        return (
            f"<Run of {snapshot.attributes['method']}: {status_of(snapshot)}, "
            f"{extent_of(snapshot)}, in {snapshot.backend.location}>"
        )


def _family(snapshot: Snapshot) -> ModuleType:
    method = str(snapshot.attributes["method"])
    name = f"compstat_dist.results.families.{method}"
    try:
        if method.isidentifier():
            return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
    raise InputError(f"store: this version has no method {method!r}. Upgrade compstat-dist.")


def open_run(store: "str | os.PathLike[str]") -> Run:
    """The run in `store`, finished or not. A store that lacks a chunk is refused.

    >>> import compstat_dist as cs
    >>> store = getfixture("tmp_path") / "mean.zarr"
    >>> _ = cs.bootstrap([3, 5, 7, 18, 43, 85, 91, 98], "mean", seed=1, store=store)
    >>> open_run(store).status
    'complete'
    """
    return checked_run(open_backend(store))


def checked_run(backend: Readable) -> Run:
    run = Run(backend)
    run._latest.require_chunks()
    return run
