"""Finding the code that summarises a stored run.

A family's `summary` module has `summary(snapshot, level)`, `warnings(snapshot)` and `PLOTS`. In a
family of several methods it is a package, with one such module under each method's name.

A *study* holds the runs of many items. Its module also has `select(snapshot, label, replicate)`,
which gives the snapshot of one item, and that item's warnings if they are stored.
"""

from collections.abc import Iterable
from types import ModuleType

from compstat_dist.catalog import METHODS, family_module
from compstat_dist.errors import InputError
from compstat_dist.store.reader import Snapshot


def summary_module(snapshot: Snapshot) -> ModuleType:
    method = str(snapshot.attributes["method"])
    if method not in METHODS:
        raise InputError(f"store: this version has no method {method!r}. Upgrade compstat-dist.")
    module = family_module(method, "summary")
    return family_module(method, f"summary.{method}") if hasattr(module, "__path__") else module


def is_study(snapshot: Snapshot) -> bool:
    return hasattr(summary_module(snapshot), "select")


def require_choices(snapshot: Snapshot, choices: Iterable[str]) -> None:
    """Refuse the keywords of `summary` that the run's method lacks."""
    for name in choices:
        if not hasattr(
            summary_module(snapshot), "INTERVALS" if name == "interval" else "HAS_BANDS"
        ):
            raise InputError(f"{name} does not apply to {snapshot.attributes['method']}.")
