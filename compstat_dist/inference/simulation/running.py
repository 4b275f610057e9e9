"""Calling the simulator for one `Group`, and keeping the results that succeeded."""

from functools import partial
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import FAILED, call_or_report
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation import outputs, ragged
from compstat_dist.inference.simulation.groups import Group
from compstat_dist.inference.simulation.outputs import Form, Output
from compstat_dist.models.calls import Draws, copied, each_theta

# A group's rows that succeeded, their outputs, the form, and the keys of their labels.
Succeeded = tuple[np.ndarray, Draws, Form, dict[str, Draws]]


def run_group(
    group: Group, first: int, work: Work, vectorized: bool, varying: bool = False
) -> Succeeded | None:
    """Failures are reported under the numbers from `first` on. None if all failed.

    If lengths may be `varying`, an output in which they do is `ragged`.
    """
    return (_run_batch if vectorized else _run_page)(group, first, work, varying)


def split_batch(result: Any, count: int, varying: bool) -> Output:
    output = outputs.split(result, varying, batch=True)
    for name, part in output.parts.items():
        if part.shape[:1] != (count,):
            raise InputError(
                f"The simulator returned shape {part.shape} for {name!r}. With vectorized=True "
                f"the first axis is the batch of {count}."
            )
    return output


def _run_batch(group: Group, first: int, work: Work, varying: bool) -> Succeeded | None:
    ((_, rng),) = group.calls
    draws, count = group.draws, group.size
    call = partial(group.simulator, copied(draws), rng)
    result = call_or_report(work, "simulator", call, first + np.arange(count), draws)
    if result is FAILED:
        return None
    output = split_batch(result, count, varying)
    failed = np.any(list(map(ragged.has_nan, output.parts.values())), axis=0)
    form, keys = outputs.form_of(output, 1), outputs.keys_of(output, count)
    if not failed.any():
        return np.arange(count), output.parts, form, keys
    work.fail("simulator", "returned NaN", first + np.flatnonzero(failed), take(draws, failed))
    rows = np.flatnonzero(~failed)
    return (rows, take(output.parts, rows), form, take(keys, rows)) if len(rows) else None


def _run_page(group: Group, first: int, work: Work, varying: bool) -> Succeeded | None:
    rows, results, simulator = [], [], group.simulator
    cases = zip(group.calls, each_theta(group.draws, group.size), strict=False)
    for row, ((_, rng), theta) in enumerate(cases):
        try:
            result = simulator(theta, rng)
        except Exception as error:
            work.fail("simulator", error, first + row, take(group.draws, row))
            continue
        if type(result) in outputs.PLAIN:
            failed = result != result
        else:
            result = outputs.split(result, varying)
            failed = any(np.isnan(part).any() for part in result.parts.values())
        if failed:
            work.fail("simulator", "returned NaN", first + row, take(group.draws, row))
        else:
            rows.append(row)
            results.append(result)
    return (np.array(rows), *outputs.stack(results, varying)) if rows else None
