"""The cases as test parameters, and the undisturbed run of each."""

from functools import cache

import pytest

from tests.contract.cases import CASES

_FIRSTS = {case.method: name for name, case in reversed(CASES.items())}.values()


def _cases(quick):
    marked = [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in CASES]
    return pytest.mark.parametrize("name", marked)


each_case = _cases(quick=_FIRSTS)  # a method's further cases are slow tests
each_case_quickly, each_case_slowly = _cases(quick=CASES), _cases(quick=())


@cache
def unbroken(name):
    run = CASES[name].run(scheduler="sync")
    assert run.status == "complete"
    return run
