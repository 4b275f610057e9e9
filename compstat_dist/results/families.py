"""Finding the code that summarises a stored run.

A family's `summary` module has `summary(snapshot, level)`, `warnings(snapshot)`, `PLOTS` and
`methods_text(snapshot, level)`. In a family of several methods it is a package, with one such
module under each method's name. That of a significance test also sets `IS_TEST`.

`methods_text` gives sentences for a paper's methods: the data and their size, the design, the
priors, the algorithm and its size, and the kind of interval. It takes the keywords that `summary`
takes. It must be true of a run at any stage, so it counts what is stored and not what was asked
for, and it leaves out what an older store does not say. Empty sentences are dropped.
`results.wording` has phrases to share, and adds the run's status, failures, version and seed.

A method whose runs hold their own model sets `PREDICTS_ROWS`. `predict(run, data=…)` then calls
`prediction_job` of its family's `api.prediction`.

A *study* holds the runs of many items. Its module also has `select(snapshot, label, replicate)`,
which gives the snapshot of one item, and that item's warnings if they are stored. If the rows of
its summary are those of its items' runs, `item_method(snapshot)` names their method.
"""

from collections.abc import Iterable
from types import ModuleType

from compstat_dist.catalog import METHODS, family_module
from compstat_dist.errors import InputError
from compstat_dist.store.reader import Snapshot


def summary_module(snapshot: Snapshot) -> ModuleType:
    return _module_of(str(snapshot.attributes["method"]))


def _module_of(method: str) -> ModuleType:
    if method not in METHODS:
        raise InputError(f"store: this version has no method {method!r}. Upgrade compstat-dist.")
    module = family_module(method, "summary")
    return family_module(method, f"summary.{method}") if hasattr(module, "__path__") else module


def is_study(snapshot: Snapshot) -> bool:
    return hasattr(summary_module(snapshot), "select")


def summarised_method(snapshot: Snapshot) -> str:
    """The method whose rows the summary has: the run's own, or that of a study's items."""
    module = summary_module(snapshot)
    if hasattr(module, "item_method") and (method := module.item_method(snapshot)) in METHODS:
        return str(method)
    return str(snapshot.attributes["method"])


def is_test(snapshot: Snapshot) -> bool:
    """Whether the rows of its summary are a test's `statistic` and `pvalue`, for each output."""
    return hasattr(_module_of(summarised_method(snapshot)), "IS_TEST")


def require_choices(snapshot: Snapshot, choices: Iterable[str]) -> None:
    """Refuse the keywords of `summary` that the run's method lacks."""
    for name in choices:
        if not hasattr(
            summary_module(snapshot), "INTERVALS" if name == "interval" else "HAS_BANDS"
        ):
            raise InputError(f"{name} does not apply to {snapshot.attributes['method']}.")
