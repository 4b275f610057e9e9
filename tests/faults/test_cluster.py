"""Whatever happens to the cluster, the arrays are those of an undisturbed run."""

import json
import os
import re
import signal
import time
from contextlib import closing

import numpy as np
import pytest
from distributed import LocalCluster

import compstat_dist as cs
from tests.engine.models import accept_all, assert_only_those_failed, failing_above, segfault
from tests.faults.jobs import arguments, assert_undisturbed, submit
from tests.processes import Cluster, alive, compstat, family
from tests.stores import done, wait_until

methods = pytest.mark.parametrize(
    "method", ["abc_rejection", pytest.param("mcmc", marks=pytest.mark.slow)]
)


def under_way(job):
    wait_until(lambda: done(job.store))
    assert job.status() == "running"


@methods
def test_a_worker_killed(cluster, store, method):
    job = submit(cluster.address, store, method)
    under_way(job)
    cluster.kill(cluster.workers[0])
    assert_undisturbed(job.wait(120), method)


@pytest.mark.slow
@methods
def test_all_workers_replaced(cluster, store, method):
    ballast = np.zeros(10**5)  # too large to ride in a task, so new workers must fetch the job
    given = arguments(method, 400, 0.01)
    given["model"].ballast = ballast
    job = cs.submit(method, scheduler=cluster.address, store=store, **given)
    under_way(job)
    for worker in cluster.workers:
        cluster.kill(worker)
    wait_until(lambda: "waiting for workers" in compstat("status", store, cwd=store.parent).stdout)
    assert "has no workers; the run is waiting" in job.log()
    cluster.start_worker()
    cluster.start_worker()
    assert_undisturbed(job.wait(120), method)


@pytest.mark.slow
@methods
def test_a_worker_frozen_evicted_and_woken(tmp_path, store, method):
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
    with closing(Cluster(tmp_path, 2, impatient)) as cluster:
        job = submit(cluster.address, store, method, count=1200)
        under_way(job)
        frozen = cluster.workers[0]
        frozen.send_signal(signal.SIGSTOP)
        cluster.wait_for_workers(1)
        evicted_at = done(store)
        wait_until(lambda: done(store) > evicted_at)
        assert job.status() == "running"
        frozen.send_signal(signal.SIGCONT)
        assert_undisturbed(job.wait(120), method, 1200)


@methods
def test_the_scheduler_killed_and_the_job_submitted_again(cluster, store, method):
    job = submit(cluster.address, store, method)
    under_way(job)
    (driver,) = family(cluster.scheduler.pid)[1:]
    cluster.scheduler.kill()
    kept = done(store)
    wait_until(lambda: cs.open_run(store).status != "running", seconds=20)
    assert kept <= done(store)
    cluster.start_scheduler()
    job = submit(cluster.address, store, method)
    cluster.start_worker()
    cluster.start_worker()
    assert_undisturbed(job.wait(120), method)
    assert not alive(driver)


@pytest.mark.slow
def test_a_client_side_driver_reports_a_lost_scheduler(cluster, store):
    given = arguments("abc_rejection", 400, 0.01)
    slow, victim, location = given["model"].simulator, cluster.scheduler.pid, str(store)

    def simulator(theta, rng):
        if done(location) and alive(victim):
            os.kill(victim, signal.SIGKILL)
        return slow(theta, rng)

    given["model"].simulator = simulator
    with pytest.raises(cs.ClusterError, match="connection to the scheduler was lost"):
        cs.abc_rejection(**given, scheduler=cluster.address, store=store)
    assert_undisturbed(cs.abc_rejection(**given, scheduler="sync", store=store))


@pytest.mark.slow
def test_a_submitted_driver_killed(cluster, store):
    job = submit(cluster.address, store)
    under_way(job)
    family(cluster.scheduler.pid)[1].kill()
    wait_until(lambda: job.status() == "partial")
    for through in ([], ["--scheduler", cluster.address]):
        status = compstat("status", store, "--json", *through, cwd=store.parent)
        assert (status.returncode, json.loads(status.stdout)["driver"]) == (3, "dead")
    assert_undisturbed(submit(cluster.address, store).wait(120))


@pytest.mark.slow
def test_an_adaptive_cluster_grows_from_zero(store):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=0, **options) as cluster:
        cluster.adapt(minimum=0, maximum=3, interval="200 ms")
        job = submit(cluster, store, count=1500)
        wait_until(lambda: len(cluster.scheduler.workers) > 1)
        assert_undisturbed(job.wait(120), count=1500)
        wait_until(lambda: not cluster.scheduler.workers)


@pytest.mark.slow
def test_crashes_are_recorded_and_no_worker_dies(cluster):
    run = accept_all(
        failing_above(0.9, segfault), 200, on_error="record", scheduler=cluster.address
    )
    assert_only_those_failed(run, 0.9, "Segmentation fault")
    assert [worker.poll() for worker in cluster.workers] == [None, None]


@pytest.mark.slow
@pytest.mark.parametrize("contained", [False, True])
def test_a_call_that_exhausts_memory_is_recorded(contained, tmp_path):
    """dask takes RLIMIT_RSS as it does a container's limit, of which a call must leave a part."""

    def hoard():
        kept = []
        for _ in range(400):  # 4 GB at the most, should nothing stop it
            kept.append(bytearray(b"x") * 10**7)
            time.sleep(0.005)
        return 0.0

    with closing(Cluster(tmp_path, 0)) as cluster:
        launcher = ["prlimit", f"--rss={2**30}"] * contained
        worker = cluster.start_worker("--memory-limit", "1GiB", launcher=launcher)
        options = {"on_error": "record", "scheduler": cluster.address}
        run = accept_all(failing_above(0.98, hoard), 120, **options)
        assert_only_those_failed(run, 0.98, "more than the memory limit")
        limit = float(re.search(r"limit of (\S+) GiB", run.tree["failures/message"].values[0])[1])
        assert 0.5 < limit < 0.8 if contained else limit == 1
        assert worker.poll() is None
