"""The `failures` group: what `on_error="record"` keeps of the calls that failed."""

from collections.abc import Sequence

import numpy as np

from compstat_dist.errors import UserCodeError
from compstat_dist.inference.method import Failure, Tables

HOPELESS = 100  # when this many calls have failed and none has succeeded, the run stops


def store_failures(tables: Tables, failures: Sequence[Failure], kept: range | None = None) -> int:
    """Append the failures whose attempt lies in `kept` (default all) in order; count them."""
    if not failures:
        return 0
    attempts = np.concatenate([failure.attempts for failure in failures])
    order = np.argsort(attempts, kind="stable")
    if kept is not None:
        order = order[(attempts[order] >= kept.start) & (attempts[order] < kept.stop)]
    if not len(order):
        return 0
    messages = np.repeat(
        np.array([failure.message for failure in failures], dtype=object),
        [len(failure.attempts) for failure in failures],
    )
    columns = {"attempt": attempts, "message": messages}
    for name in failures[0].inputs:
        columns[name] = np.concatenate([failure.inputs[name] for failure in failures])
    tables.append(
        "failures", {name: column[order] for name, column in columns.items()}, ["failure"]
    )
    return len(order)


def require_success(tables: Tables, attempts: int, final: bool) -> None:
    """Stop a run whose first `HOPELESS` attempts all failed, or all of them if it is `final`.

    Attempts are numbered from 0, and `attempts` have been merged.
    """
    first = min(attempts, HOPELESS)
    if not first or tables.length("failures/attempt") < first or (first < HOPELESS and not final):
        return
    if next(tables.scan("failures/attempt"))[first - 1] == first - 1:
        message = next(tables.scan("failures/message"))[0]
        raise UserCodeError(
            f"The first {first} calls all failed, so there is nothing to carry on with. "
            f"The first: {message}. Their inputs are in the group `failures`, and an exception "
            'shows its traceback under on_error="raise".'
        )
