"""The result of every method."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compstat_dist.arguments import checked_level, flag
from compstat_dist.errors import CompstatError, InputError, printable
from compstat_dist.results.elements import Excerpt
from compstat_dist.results.families import is_study, is_test, require_choices, summary_module
from compstat_dist.results.files import replacing
from compstat_dist.results.general_warnings import general_warnings
from compstat_dist.results.pages import as_html, as_text
from compstat_dist.results.report import LEVEL, as_report
from compstat_dist.results.rows import Selection, checked_names
from compstat_dist.results.table import as_frame
from compstat_dist.results.wording import methods_paragraph
from compstat_dist.store.backends import Readable
from compstat_dist.store.integrity import require_whole
from compstat_dist.store.opening import open_backend
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import status_of

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_MOST_CHECKED_UNASKED = 150  # rows beyond those shown, whose warnings fit in a second
_UNCHECKED = (
    "This run has too many values to check while printing it. Read run.warnings, which checks "
    "them all, before you use the estimates."
)


class Run:
    """A run and its store. Methods and `open_run` make it; it never runs a model.

    A finished run keeps showing what it held then, even if a later call extends its store. One
    opened while it was running follows the store until that run stops.
    """

    def __init__(self, backend: Readable | Snapshot, remarks: Sequence[str] = ()) -> None:
        self._latest = backend if isinstance(backend, Snapshot) else Snapshot(backend)
        self._remarks = remarks  # warnings about the call, which the store does not keep
        self._warnings: tuple[Snapshot, list[str]] | None = None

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
        return self._all_warnings(self._snapshot)

    def _all_warnings(self, snapshot: Snapshot) -> list[str]:
        if self._warnings is None or self._warnings[0] is not snapshot:
            with snapshot.reading():
                found = general_warnings(snapshot) + summary_module(snapshot).warnings(snapshot)
            self._warnings = snapshot, found
        return [*self._remarks, *self._warnings[1]]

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
        draws = tree["posterior"].to_dataset().load()
        # xarray's `idxmax` fails on a coordinate of NumPy's own strings.
        texts = {name: one for name, one in draws.coords.items() if one.dtype.kind == "T"}
        return draws.assign_coords({name: one.values.astype(object) for name, one in texts.items()})

    def summary(
        self,
        level: float = 0.95,
        *,
        interval: str | None = None,
        simultaneous: bool = False,
        var_names: str | Sequence[str] | None = None,
    ) -> "pd.DataFrame":
        """A row a quantity: `estimate`, `sd`, `lower`, `upper`, `mcse`, then the method's own.

        `lower` and `upper` bound an interval of probability `level`; for a bootstrap or a
        likelihood fit, `interval` picks its kind. `mcse` is the Monte Carlo error of `estimate`
        (for a bootstrap, of `sd`). A run of `for_each` has a row for each item and quantity.

        With `simultaneous`, a bootstrap's intervals hold all its outputs at once. `var_names` picks
        variables or elements, such as `["sigma", "beta[2]"]`, whose rows come in that order.
        """
        level, snapshot = checked_level(level), self._snapshot
        choices = _checked_choices(snapshot, interval, simultaneous)
        if var_names is None:
            return _summary_of(snapshot, level, **choices)
        selection = Selection(snapshot, checked_names(var_names))
        table = _summary_of(selection, level, **choices)
        return selection.rows_of(table, is_test(snapshot), _awaited(snapshot))

    def sel(self, label: Hashable, *, replicate: int | None = None) -> "Run":
        """One item of a run of `for_each`, with its own status, summary, warnings and plots.

        If the item has replicates, it holds them all, unless `replicate` picks one by its number.
        """
        if not is_study(snapshot := self._snapshot):
            method = snapshot.attributes["method"]
            raise InputError(f"sel picks an item of for_each, but this is a run of {method}.")
        with snapshot.reading():
            own, warnings = summary_module(snapshot).select(snapshot, label, replicate)
        run = Run(own)
        run._warnings = None if warnings is None else (own, warnings)
        return run

    def plot(
        self, kind: str | None = None, *, var_names: str | Sequence[str] | None = None
    ) -> "Figure":
        """A Matplotlib figure; by default, of the kind that says most about this method.

        `var_names` picks variables or elements, such as `["mu", "beta[2]"]`. Long runs are thinned.
        """
        from matplotlib import pyplot

        from compstat_dist.results.plots import draw
        from compstat_dist.results.plots.subject import Subject

        wanted = [var_names] if isinstance(var_names, str) else var_names
        snapshot = self._snapshot
        subject = Subject(snapshot, self.summary, None if wanted is None else list(wanted))
        before = set(pyplot.get_fignums())
        try:
            with snapshot.reading():
                return draw(subject, kind, pyplot.figure)
        except InputError:
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
            raise

    def report(self, path: "str | os.PathLike[str]") -> Path:
        """Write the methods, warnings, summary and plots as one HTML file; return its path."""
        snapshot = self._snapshot
        with replacing(Path(path)) as draft, snapshot.reading():
            page = as_report(snapshot, _summary_of(snapshot, LEVEL), self._all_warnings(snapshot))
            draft.write_text(page, encoding="utf-8")
        return Path(path)

    def _shown(self) -> tuple[Excerpt, "pd.DataFrame", list[str]]:
        """All of one commit, although the run may be going on."""
        excerpt = Excerpt(snapshot := self._snapshot)
        summary, checked = _summary_of(excerpt), self._warnings and self._warnings[0] is snapshot
        wide = excerpt.omitted > _MOST_CHECKED_UNASKED
        slow = wide and getattr(summary_module(snapshot), "SLOW_WARNINGS", False)
        long = excerpt.share < 1 and "replicates/statistic" in snapshot  # warnings read them all
        if (slow or long) and not checked:
            return excerpt, summary, [*self._remarks, *general_warnings(snapshot), _UNCHECKED]
        return excerpt, summary, self._all_warnings(snapshot)

    def __repr__(self) -> str:
        try:
            return as_text(*self._shown())
        except CompstatError as error:
            method = self._latest.attributes["method"]
            return printable(f"Run of {method}, which cannot be read: {error}")

    def _repr_html_(self) -> str:
        return as_html(*self._shown())


def _checked_choices(snapshot: Snapshot, interval: Any, simultaneous: Any) -> dict[str, Any]:
    """The keywords for the method's `summary` and `methods_text`."""
    choices: dict[str, Any] = {} if interval is None else {"interval": interval}
    choices |= {"simultaneous": True} if flag("simultaneous", simultaneous) else {}
    require_choices(snapshot, choices)
    return choices


def _awaited(snapshot: Snapshot) -> list[str]:
    """The parameters of a run that has no posterior yet."""
    attributes = snapshot.attributes
    if attributes["status"] == "complete" or any(
        snapshot.length(f"posterior/{name}") for name in snapshot.names("posterior")
    ):
        return []
    return attributes.get("model", {}).get("parameters", [])


def methods_of(
    run: Run, level: float = LEVEL, interval: str | None = None, simultaneous: bool = False
) -> str:
    """A paragraph for a paper's methods, which goes with the summary of those arguments."""
    snapshot = run._snapshot
    return methods_paragraph(snapshot, level, **_checked_choices(snapshot, interval, simultaneous))


def _summary_of(snapshot: Snapshot, level: float = 0.95, **choices: Any) -> "pd.DataFrame":
    with snapshot.reading():
        return as_frame(summary_module(snapshot).summary(snapshot, level, **choices))


def open_run(store: "str | os.PathLike[str]") -> Run:
    """The run in `store`, finished or not. One whose chunks are not its own is refused.

    >>> import compstat_dist as cs
    >>> store = getfixture("tmp_path") / "mean.zarr"
    >>> _ = cs.bootstrap([3, 5, 7, 18, 43, 85, 91, 98], "mean", seed=1, store=store)
    >>> open_run(store).status
    'complete'
    """
    return checked_run(open_backend(store))


def as_run(argument: str, given: Any, otherwise: str = "", study: bool = False) -> Run:
    """A run, or the one in a store. `otherwise` is what else the `argument` could have been.

    It must be a `study` of many items, or else must not.
    """
    if isinstance(given, str | os.PathLike):
        try:
            given = open_run(given)
        except InputError as error:
            raise InputError(str(error).replace("store:", f"{argument}:", 1)) from None
    if not isinstance(given, Run):
        wanted = f"{otherwise}, " * bool(otherwise) + "a run or its store"
        raise InputError(f"{argument} must be {wanted}, not {repr(given)[:80]}.")
    if is_study(given._snapshot) != study:
        method = given._snapshot.attributes["method"]
        mend = "Give one of for_each" if study else "Pick one of its items with sel"
        raise InputError(f"{argument} is a run of {method}. {mend}.")
    return given


def snapshot_of(run: Run) -> Snapshot:
    return run._snapshot


def checked_run(backend: Readable) -> Run:
    run = Run(backend)
    with run._latest.reading():
        require_whole(backend, run._latest.root)
    return run
