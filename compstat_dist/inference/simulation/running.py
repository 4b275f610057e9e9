"""Calling the simulator for one `Group`, and keeping the results that succeeded."""

from functools import partial

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.inference.calls import FAILED, call_or_report
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import take
from compstat_dist.inference.simulation import outputs
from compstat_dist.inference.simulation.groups import Group
from compstat_dist.inference.simulation.outputs import Form, Output
from compstat_dist.models.calls import Draws, copied, each_theta

# A group's rows that succeeded, their outputs, the form, and the keys of their labels.
Succeeded = tuple[np.ndarray, Draws, Form, dict[str, Draws]]


def run_group(group: Group, first: int, work: Work, vectorized: bool) -> Succeeded | None:
    """Failures are reported under the numbers from `first` on. None if all failed."""
    return (_run_batch if vectorized else _run_page)(group, first, work)


def _run_batch(group: Group, first: int, work: Work) -> Succeeded | None:
    ((_, rng),) = group.calls
    draws, count = group.draws, group.size
    call = partial(group.simulator, copied(draws), rng)
    result = call_or_report(work, "simulator", call, first + np.arange(count), draws)
    if result is FAILED:
        return None
    output, failed = outputs.split(result), np.zeros(count, bool)
    for name, part in output.parts.items():
        if part.shape[:1] != (count,):
            raise InputError(
                f"The simulator returned shape {part.shape} for {name!r}. With vectorized=True "
                f"the first axis is the batch of {count}."
            )
        failed |= np.isnan(part).reshape(count, -1).any(axis=1)
    form, keys = outputs.form_of(output, 1), outputs.keys_of(output, count)
    if not failed.any():
        return np.arange(count), output.parts, form, keys
    work.fail("simulator", "returned NaN", first + np.flatnonzero(failed), take(draws, failed))
    rows = np.flatnonzero(~failed)
    return (rows, take(output.parts, rows), form, take(keys, rows)) if len(rows) else None


def _run_page(group: Group, first: int, work: Work) -> Succeeded | None:
    rows, results, simulator = [], [], group.simulator
    plain = True  # while every result is a number, none needs to be taken apart
    cases = zip(group.calls, each_theta(group.draws, group.size), strict=False)
    for row, ((_, rng), theta) in enumerate(cases):
        try:
            result = simulator(theta, rng)
        except Exception as error:
            work.fail("simulator", error, first + row, take(group.draws, row))
            continue
        if type(result) in (float, int, np.float64, np.int64):
            failed = result != result
        else:
            result = outputs.split(result)
            failed = any(np.isnan(part).any() for part in result.parts.values())
            plain &= failed
        if failed:
            work.fail("simulator", "returned NaN", first + row, take(group.draws, row))
        else:
            rows.append(row)
            results.append(result)
    if not rows:
        return None
    if plain:
        output = Output("array", {outputs.UNNAMED: np.array(results, float)}, {})
        return np.array(rows), output.parts, outputs.form_of(output, 1), {}
    return np.array(rows), *outputs.stack(results)
