"""Jobs whose driver runs on the scheduler's host."""

import json
import time
from contextlib import closing

import numpy as np
import pytest

import compstat_dist as cs
from compstat_dist.results.run import checked_run
from compstat_dist.service.remote import Service, StoreBehindScheduler
from tests.engine.models import coin
from tests.faults.jobs import assert_undisturbed, submit
from tests.processes import compstat, write
from tests.stores import done, wait_until

MODEL = """
    import time
    from scipy import stats
    import compstat_dist as cs
    from timing import PAUSE

    def simulator(theta, rng):
        time.sleep(PAUSE)
        return rng.normal(theta["x"])

    model = cs.Model({"x": stats.norm()}, simulator=simulator)
"""
JOB = """
    method = "abc_rejection"
    model = "model.py:model"
    observed = 1
    epsilon = 1
    draws = 400
    seed = 3
"""


@pytest.mark.slow
def test_the_commands_from_submission_to_summary(tmp_path, store, three_workers):
    files = [write(tmp_path / "model.py", MODEL), write(tmp_path / "timing.py", "PAUSE = 0.01")]
    write(tmp_path / "job.toml", JOB)

    def command(*words):
        return compstat(*words, "--scheduler", three_workers, cwd=tmp_path)

    def listed():
        jobs = json.loads(command("jobs", "--json").stdout)
        return next(job for job in jobs if job["store"] == str(store))

    submitted = command("submit", "job.toml", "--store", store, "--set", "draws=1000000")
    assert (submitted.returncode, submitted.stdout) == (0, f"{store}\n"), submitted.stderr
    wait_until(lambda: done(store))
    job = listed()
    assert (job["status"], job["driver"]) == ("running", "alive")
    assert job["progress"]["rate"] > 0 < job["progress"]["seconds_left"]
    assert "cancelled" in command("cancel", store).stdout
    assert cs.open_run(store).status == "partial"

    count = done(store) + 300
    assert (
        command("submit", "job.toml", "--store", store, "--set", f"draws={count}").returncode == 0
    )
    for file in files:
        file.unlink()
    watched = compstat("status", store, "--watch", "--log", cwd=tmp_path)
    assert watched.returncode == 0
    assert f"complete, {count:,} of {count:,} draws" in watched.stdout
    assert watched.stdout.count("started on") == 2
    assert_undisturbed(cs.open_run(store), count=count)
    assert json.loads(command("summary", store, "--json").stdout)["status"] == "complete"


def test_refusals_reach_the_submitter(store, three_workers):
    job = submit(three_workers, store, count=10**6)
    with pytest.raises(cs.InputError, match="already running"):
        submit(three_workers, store)
    with pytest.raises(TimeoutError):
        job.wait(0.1)
    wait_until(lambda: done(store))
    job.cancel()
    assert job.status() == job.wait().status == "partial"
    with pytest.raises(cs.InputError, match="seed was 3 and is now 4"):
        submit(three_workers, store, seed=4)
    assert job.status() == "partial"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"store": "relative.zarr"}, "absolute path"),
        ({"store": None}, "absolute path"),
        ({"scheduler": "local"}, "outlives this call"),
        ({"method": "abc_rejection", "epsilon": -1}, "epsilon must be"),
    ],
)
def test_bad_submissions(store, options, message):
    with pytest.raises(cs.InputError, match=message):
        submit(**{"scheduler": "sync", "store": store} | options)


@pytest.mark.slow
def test_a_failed_jobs_error_and_log_can_be_read_afterwards(store, three_workers):
    model = coin(lambda theta, rng: 1 / 0)
    job = cs.submit(cs.abc_rejection, model, 0, scheduler=three_workers, store=store)
    with pytest.raises(cs.UserCodeError, match=r"(?s)Inputs: p = .*1 / 0"):
        job.wait(60)
    assert job.status() == "failed"
    status = compstat("status", store, "--log", "--json", cwd=store.parent)
    standing = json.loads(status.stdout)
    assert status.returncode == 1
    assert "ZeroDivisionError" in standing["error"]
    assert standing["log"] == job.log()
    assert "Failed: The simulator raised ZeroDivisionError" in standing["log"]


@pytest.mark.slow
def test_a_store_is_readable_through_the_scheduler(store, three_workers):
    direct = submit(three_workers, store, pause=0).wait(60)
    with closing(Service(three_workers)) as service:
        remote = checked_run(StoreBehindScheduler(service, str(store)))
        assert_undisturbed(remote)
        assert remote.summary().equals(direct.summary())


@pytest.mark.slow
def test_jobs_of_long_and_short_calls_share_the_workers_equally(tmp_path):
    from tests.processes import Cluster

    pauses = {"long": 2.0, "short": 0.01}
    with closing(Cluster(tmp_path, 4)) as cluster:
        jobs = [
            submit(cluster.address, tmp_path / name, count=10**6, pause=pause, epsilon=1e9)
            for name, pause in pauses.items()
        ]

        def worker_seconds():
            return np.array([done(tmp_path / name) * pause for name, pause in pauses.items()])

        time.sleep(10)
        before = worker_seconds()
        used = wait_until(lambda: [gain] if (gain := worker_seconds() - before).sum() > 80 else [])
        for job in jobs:
            job.cancel()
    assert 0.35 < used[0][0] / used[0].sum() < 0.65
