import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import compstat_dist as cs
from compstat_dist.errors import warn, without_warnings


def test_without_warnings_silences_its_own_thread_and_no_other():
    with pytest.warns(cs.DiagnosticWarning) as caught, ThreadPoolExecutor() as pool:
        with without_warnings():
            warnings.warn("hidden", RuntimeWarning, stacklevel=1)
            pool.submit(warn, "from another thread").result()
        warn("afterwards")
    assert [str(one.message) for one in caught] == ["from another thread", "afterwards"]


def test_a_run_hides_no_warning_of_another_thread(tmp_path):
    """The statistic is also called on altered data, with its own warnings ignored."""
    calls = tmp_path / "calls"

    def statistic(x):
        with calls.open("a") as file, ThreadPoolExecutor() as pool:
            file.write("+")
            pool.submit(warn, "from another thread").result()
        return np.mean(x)

    with pytest.warns(cs.DiagnosticWarning) as caught:
        run = cs.bootstrap(np.linspace(0, 1, 30), statistic, n_resamples=20, scheduler="sync")
    assert run.status == "complete"
    heard = sum(str(one.message) == "from another thread" for one in caught)
    assert heard == len(calls.read_text())
