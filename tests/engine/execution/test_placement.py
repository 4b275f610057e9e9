"""Where a run goes, and that it leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.execution import clusters
from tests.engine.models import accept_all, toss
from tests.processes import BIN, ROOT, alive, family, python, write
from tests.stores import arrays, assert_same_bits, attributes, done, wait_until


def pids(run):
    return set(run.tree["sample_stats/distance"].values.ravel().astype(int))


def own_pid(theta, rng):
    return os.getpid()


def test_a_short_job_starts_no_cluster_even_with_nothing_compiled(tmp_path):
    script = f"""
        import sys, pandas, compstat_dist as cs
        cs.bootstrap(pandas.read_csv({str(ROOT / "examples/law_schools.csv")!r}), "corr")
        print("distributed" in sys.modules)
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    finished = python(write(tmp_path / "job.py", script), cwd=tmp_path, env=environment)
    assert finished.stdout == "False\n"


def test_a_wrong_shape_is_reported_before_a_cluster_starts(tmp_path):
    script = """
        import sys, compstat_dist as cs
        from tests.engine.models import accept_all
        try:
            accept_all(lambda theta, rng: [1, 2], 10, scheduler="local")
        except cs.InputError:
            print("distributed" in sys.modules)
    """
    assert python(write(tmp_path / "job.py", script), cwd=tmp_path).stdout == "False\n"


@pytest.mark.slow
def test_a_long_job_moves_to_local_workers_and_cleans_up():
    def slow(theta, rng):
        time.sleep(0.02)
        return os.getpid()

    environment = dict(os.environ)
    used = pids(accept_all(slow, 400, scheduler=None, workers=2))
    assert os.getpid() in used
    assert len(used) == 3
    assert [pid for pid in used if alive(int(pid))] == [os.getpid()]
    assert dict(os.environ) == environment


def test_the_active_client_is_used_and_left_open(one_worker):
    with Client(one_worker) as client:
        assert pids(accept_all(own_pid, 20, scheduler=None)) == set(client.run(os.getpid).values())


@pytest.mark.slow
def test_a_cluster_object_with_threads_gives_the_same_bits():
    scratch = [0.0]

    def not_thread_safe(theta, rng):
        scratch[0] = rng.random()
        time.sleep(0.001)
        return scratch[0]

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=4, **options) as cluster:
        run = accept_all(not_thread_safe, 300, scheduler=cluster)
    assert_same_bits(arrays(run), arrays(accept_all(not_thread_safe, 300)))


@pytest.mark.slow
def test_a_run_inside_user_code_stays_in_its_process(one_worker):
    def outer(theta, rng):
        inner = accept_all(own_pid, 3, scheduler=None, seed=rng)
        return pids(inner) != {os.getpid()}

    assert pids(accept_all(outer, 3, scheduler=one_worker)) == {0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "sync", "timeout": 1}, "timeout needs a separate process"),
        ({"scheduler": "locale"}, "scheduler must be"),
        ({"scheduler": 4}, "scheduler must be"),
        ({"workers": 0}, "workers must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"max_time": 0}, "max_time must be a positive"),
        ({"on_error": "recrod"}, "Did you mean 'record'"),
        ({"overwrite": "no"}, "overwrite must be true or false"),
        ({"worker": 2}, "Did you mean 'workers'"),
        ({"store": 3}, "store must be a path"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cs.InputError, match=message):
        accept_all(toss, 5, **options)


def test_the_progress_bar_goes_to_standard_error(capsys):
    def slow(theta, rng):
        time.sleep(0.01)
        return 0

    accept_all(slow, 80, progress=True)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "80 of 80 draws" in printed.err
    assert "/s, 0:00:00 left" in printed.err


EXTERNAL = """
    import subprocess
    from tests.engine.models import coin

    def simulate(theta, rng):
        subprocess.run(["sleep", "1000" if theta["p"] > 0.99 else "0"], check=True)
        return 0

    model = coin(simulate)
"""


@pytest.mark.parametrize(
    ("number", "flags"),
    [
        (signal.SIGINT, ["--scheduler", "local"]),
        (signal.SIGINT, ["--scheduler", "sync", "--on-error", "record"]),
        pytest.param(signal.SIGTERM, ["--scheduler", "local"], marks=pytest.mark.slow),
        pytest.param(
            signal.SIGINT, ["--scheduler", "local", "--timeout", "500"], marks=pytest.mark.slow
        ),
        pytest.param(
            signal.SIGKILL, ["--scheduler", "local", "--timeout", "500"], marks=pytest.mark.slow
        ),
    ],
)
def test_a_signal_commits_and_leaves_no_process(tmp_path, processes, number, flags):
    write(tmp_path / "model.py", EXTERNAL)
    job = 'method = "abc_rejection"\nmodel = "model.py:model"\nobserved = 0\nepsilon = 1\nseed = 1'
    command = [BIN / "compstat", "run", write(tmp_path / "job.toml", job), *flags]
    driver = processes.start(*command, start_new_session=True, stderr=subprocess.PIPE)
    store = tmp_path / "job.zarr"

    def is_stuck(process):
        try:
            return process.cmdline() == ["sleep", "1000"]
        except psutil.Error:
            return False

    wait_until(lambda: any(map(is_stuck, family(driver.pid))), every=0.1)
    if "local" in flags:
        wait_until(lambda: done(store))
    members = family(driver.pid)
    if number == signal.SIGINT:
        os.killpg(driver.pid, number)  # as a terminal does
    else:
        driver.send_signal(number)
    messages = driver.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(alive, members)), seconds=20)
    assert cs.open_run(store).status == "partial"
    assert done(store) > 0
    assert "failures" not in cs.open_run(store).tree
    if number != signal.SIGKILL:
        assert driver.returncode == 128 + number
        assert attributes(store)["status"] == "partial"
        assert len(messages.splitlines()) == 2, messages


def test_a_local_cluster_listens_on_loopback_only(tmp_path, processes):
    script = """
        import time
        from tests.engine.models import accept_all
        accept_all(lambda t, rng: time.sleep(0.01) or 0, 10**6, scheduler="local", store="run")
    """
    driver = processes.start(sys.executable, write(tmp_path / "job.py", script), cwd=tmp_path)
    wait_until(lambda: done(Path(tmp_path / "run")) > 50)
    sockets = [socket for member in family(driver.pid) for socket in member.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.slow
def test_runs_in_several_threads_share_one_cluster(monkeypatch):
    def simulator(theta, rng):
        time.sleep(0.01)
        return rng.normal(theta["x"])

    def run(seed, scheduler="local"):
        model = cs.Model({"x": stats.norm()}, simulator=simulator)
        options = {"draws": 100, "epsilon": 10, "workers": 2, "scheduler": scheduler}
        return cs.abc_rejection(model, 0, seed=seed, **options)

    def counted(**arguments):
        started.append(real(**arguments))
        return started[-1]

    started, real = [], clusters.LocalCluster
    monkeypatch.setattr(clusters, "LocalCluster", counted)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(run, range(8)))
    assert [one.status.name for one in started] == ["closed"]
    assert_same_bits(arrays(found[5]), arrays(run(5, "sync")))
