"""The cases as test parameters, and the undisturbed run of each."""

from functools import cache

import pytest

from tests.contract.cases import CASES

_FIRSTS = {case.method: name for name, case in reversed(CASES.items())}
_MAIN = ("abc_rejection", "bootstrap", "mcmc")


def _cases(quick, names=CASES):
    """All of `names`, those outside `quick` as slow tests."""
    marked = [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in names]
    return pytest.mark.parametrize("name", marked)


def each_case_if(condition):
    return _cases(_FIRSTS.values(), [name for name, case in CASES.items() if condition(case)])


each_case = _cases(quick=_FIRSTS.values())
each_case_mostly_slowly = _cases(quick=[_FIRSTS[method] for method in _MAIN])
each_case_slowly = _cases(quick=())


@cache
def unbroken(name):
    run = CASES[name].run(scheduler="sync")
    assert run.status == "complete"
    return run
