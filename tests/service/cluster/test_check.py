import json
import signal
from contextlib import closing

import pytest

from compstat_dist.service.inspection import inspect_cluster
from tests.processes import Cluster, compstat, write
from tests.service.cluster.nodes import JOB, environment, up, write_job

MODEL = """
    from scipy import stats
    import compstat_dist as cs
    {at_the_top}

    def optional():
        try:
            import an_optional_accelerator
        except ImportError:
            return 0

    def simulate(theta, rng):
        import fractions
        {when_called}
        return solver.solve(theta["x"]) + optional()

    model = cs.Model({{"x": stats.norm()}}, simulator=simulate)
"""


def check(address, folder, *words, env=None):
    return compstat("cluster", "check", "--scheduler", address, *words, cwd=folder, env=env)


def solver_job(folder, at_the_top="", when_called=""):
    """A job that uses a package `solver`, and an environment in which that is installed."""
    write(folder / "site-packages/solver.py", "def solve(x):\n    return x\n")
    write(folder / "model.py", MODEL.format(at_the_top=at_the_top, when_called=when_called))
    return write(folder / "job.toml", JOB), environment(PYTHONPATH=str(folder / "site-packages"))


def test_a_sound_cluster(one_worker, tmp_path):
    answer = check(one_worker, tmp_path, write_job(tmp_path))
    assert (answer.returncode, answer.stderr) == (0, "")
    assert answer.stdout.splitlines()[1:] == [
        "Workers: 1",
        "Threads: 1",
        "The versions agree, and the job loads everywhere.",
    ]
    assert not list(tmp_path.glob("*.zarr"))


@pytest.mark.slow
def test_a_module_that_is_imported_only_when_called(one_worker, tmp_path):
    job, env = solver_job(tmp_path, when_called="import solver")
    answer = check(one_worker, tmp_path, job, "--json", env=env)
    found = json.loads(answer.stdout)
    assert (answer.returncode, found["ok"], found["threads"]) == (1, False, 1)
    assert found["workers"][0]["problems"] == [
        "the job's functions import solver when called, which is missing"
    ]


@pytest.mark.slow
def test_each_host_is_judged_on_its_own(processes, tmp_path):
    """The package crashes the scheduler's host; one worker has it, and the other another NumPy."""
    job, env = solver_job(tmp_path, at_the_top="import solver")
    write(tmp_path / "fatal/solver.py", "import ctypes\nctypes.string_at(0)\n")
    write(tmp_path / "old/numpy-1.26.0.dist-info/METADATA", "Name: numpy\nVersion: 1.26.0\n")
    fatal, old = (environment(PYTHONPATH=str(tmp_path / name)) for name in ("fatal", "old"))
    head = up(processes, tmp_path / "head", "--workers", 0, "--port", 0, env=fatal)
    assert inspect_cluster(head.address, None).problems() == ["The cluster has no workers."]
    for name, its in (("a", env), ("b", old)):
        up(processes, tmp_path / name, "--workers", 1, "--scheduler", head.address, env=its)
    answer = check(head.address, tmp_path, job, "--json", env=env)
    found = json.loads(answer.stdout)
    assert (answer.returncode, answer.stderr) == (1, "")
    assert sorted(worker["job_loads"] for worker in found["workers"]) == [False, True]
    crash, version, absence = found["problems"]
    assert crash == "The scheduler's host: loading the job ends the process (Segmentation fault)."
    assert version.startswith("1 of 2 workers") and "numpy is 1.26.0 there" in version
    assert "No module named 'solver'" in absence
    assert head.poll() is None


@pytest.mark.slow
def test_a_frozen_worker_is_reported(tmp_path):
    with closing(Cluster(tmp_path, 2)) as cluster:
        cluster.workers[0].send_signal(signal.SIGSTOP)
        (problem,) = inspect_cluster(cluster.address, None).problems()
    assert problem.startswith("1 of 2 workers") and "no answer" in problem
