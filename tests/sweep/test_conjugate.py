"""No silent wrong answer, over problems from the ordinary to the extreme.

With `pytest -s`, the test prints the counts that `docs/design.md` gives.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

import compstat_dist as cs
from tests.sweep.problems import draw_problem

PROBLEMS = 210
SIMULATIONS = 10**6
SHORTER = {"mcmc": {"draws": 1000}, "parallel_tempering": {"draws": 1000, "warmup": 400}}
METHODS = ("mcmc", "parallel_tempering", "smc", "nested_sampling", "abc_rejection", "abc_smc")


class Outcome(NamedTuple):
    description: str
    ordinary: bool
    errors: float  # the larger of the mean's and the evidence's, in their stated errors
    warnings: list[str]


def solve(method, number):
    problem, options = draw_problem(number), {"seed": number, "scheduler": "sync"}
    if method.startswith("abc"):
        options |= {"observed": problem.observed, "epsilon": problem.epsilon}
        options["simulations"] = SIMULATIONS
    run = getattr(cs, method)(problem.model, **options, **SHORTER.get(method, {}))
    table, exact = run.summary(), problem.exact
    if method.startswith("abc") and not run.warnings:
        exact = problem.within(table.loc["log_evidence", "epsilon"])
    known = {exact.label: exact.mean, "log_evidence": exact.log_evidence}
    rows = table.reindex([label for label in known if label in table.index])
    gaps = abs(rows["estimate"] - rows.index.map(known))
    # An answer that is right to rounding may state an error of zero.
    errors = np.where(gaps <= 1e-12 * abs(rows["estimate"]), 0, gaps / rows["mcse"])
    worst = np.nan_to_num(errors, nan=np.inf).max() if exact.label in rows.index else np.inf
    return Outcome(f"{number}: {problem.description}", problem.ordinary, worst, run.warnings)


def counts(outcomes):
    tally = Counter()
    for outcome in outcomes:
        voice = "warned" if outcome.warnings else "silent"
        tally["right" if outcome.errors <= 5 else "wrong", voice] += 1
        tally["ordinary", voice] += outcome.ordinary
    return tally


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_answer_is_right_or_warned_and_few_ordinary_ones_are_warned(method):
    outcomes = [solve(method, number) for number in range(PROBLEMS)]
    print(method, dict(counts(outcomes)))
    assert [one for one in outcomes if one.errors > 5 and not one.warnings] == []
    ordinary = [one for one in outcomes if one.ordinary]
    warned = [one for one in ordinary if one.warnings]
    assert len(warned) < 0.05 * len(ordinary), warned
