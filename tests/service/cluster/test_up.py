import ctypes
import os
import signal
import socket
import subprocess

import pytest
from click.testing import CliRunner
from distributed import Client
from scipy import stats

import compstat_dist as cs
from compstat_dist.cli.main import main
from tests.faults.jobs import assert_undisturbed, submit
from tests.processes import alive, family
from tests.service.cluster.nodes import environment, listening, up
from tests.stores import arrays, assert_same_bits, attributes, done, wait_until

TTL = "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL"


def worker_pids(address):
    with Client(address, set_as_default=False) as client:
        return set(client.run(os.getpid, on_error="ignore").values())


@pytest.mark.slow
@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_lets_drivers_commit_and_leaves_no_process(processes, tmp_path, store, number):
    node = up(processes, tmp_path / "up", "--workers", 2, "--port", 0)
    assert node.address.startswith("tcp://127.0.0.1:")
    assert len(worker_pids(node.address)) == 2
    assert {address.ip for address in listening(node)} == {"127.0.0.1"}
    submit(node.address, store, count=5000)
    wait_until(lambda: done(store))
    with Client(node.address, set_as_default=False) as client:
        client.run(lambda: subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    members = family(node.pid)
    (os.killpg if number == signal.SIGINT else os.kill)(node.pid, number)  # as a terminal does
    assert node.wait(60) == 128 + number
    wait_until(lambda: not any(map(alive, members)), seconds=20)
    assert attributes(store)["status"] == "partial"
    assert node.stdout.read() == ""
    assert node.log.read_text().splitlines()[1:] == ["Stopped."]


@pytest.mark.slow
def test_ctrl_c_while_workers_start(processes, tmp_path):
    node = processes.start(
        *("compstat", "cluster", "up", "--workers", 2, "--port", 0),
        env=environment(),
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    members = wait_until(lambda: len(found := family(node.pid)) >= 4 and found)
    os.killpg(node.pid, signal.SIGINT)
    assert node.wait(60) == 130
    wait_until(lambda: not any(map(alive, members)), seconds=20)
    assert node.stderr.read() == "Stopped.\n"


@pytest.mark.slow
def test_workers_join_come_back_and_end_with_the_scheduler(processes, tmp_path, store):
    env = environment(**{TTL: "7s"})
    head = up(processes, tmp_path / "head", "--workers", 0, "--port", 0, env=env)
    crew = up(processes, tmp_path / "crew", "--workers", 1, "--scheduler", head.address)
    assert {address.ip for address in listening(crew)} == {"127.0.0.1"}
    job = submit(head.address, store)
    wait_until(lambda: done(store))
    frozen = family(crew.pid)
    for member in frozen:
        member.suspend()
    with Client(head.address, set_as_default=False) as client:
        settings = client.run_on_scheduler(
            lambda dask_scheduler: (dask_scheduler.worker_ttl, dask_scheduler.allowed_failures)
        )
        assert settings == (7, 0)
        wait_until(lambda: not client.nthreads(), every=0.2)
    for member in frozen:
        member.resume()
    assert_undisturbed(job.wait(120))
    members = family(crew.pid)
    head.terminate()
    assert crew.wait(60) == 1
    assert "is gone, so its workers have stopped" in crew.log.read_text()
    wait_until(lambda: not any(map(alive, members)), seconds=20)


@pytest.mark.slow
def test_a_call_that_holds_the_gil_beyond_the_ttl_still_ends(processes, tmp_path, store):
    node = up(
        processes, tmp_path / "up", "--workers", 1, "--port", 0, env=environment(**{TTL: "5s"})
    )

    def model(seconds):
        def simulator(theta, rng):
            ctypes.PyDLL(None).sleep(seconds)
            return theta["x"]

        return cs.Model({"x": stats.norm()}, simulator=simulator)

    before, job = worker_pids(node.address), {"epsilon": 100, "draws": 1, "seed": 1}
    run = cs.abc_rejection(model(15), 0, **job, scheduler=node.address)
    assert worker_pids(node.address) != before
    assert_same_bits(arrays(run), arrays(cs.abc_rejection(model(0), 0, **job, scheduler="sync")))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--port {port}", "is in use"),
        ("--port {port} --host 0.0.0.0", "can run any code as you"),
        ("--port {port} --host 0", "pass --insecure"),
        ("--scheduler tcp://127.0.0.1:{port} --host 0.0.0.0", "can run any code as you"),
        ("--scheduler tcp://127.0.0.1:{port} --port 1", "--port is for a new scheduler"),
        ("--scheduler tcp://127.0.0.1:{port} --workers 0", "at least 1"),
        ("--scheduler tls://127.0.0.1:{port}", "Set COMPSTAT_CERTS"),
        ("--scheduler tcp://127.0.0.1:port", "is not an address"),
        ("--port {port} --host ''", "neither an IP address nor"),
    ],
)
def test_refusals(arguments, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = "cluster up " + arguments.format(port=taken.getsockname()[1])
        refused = CliRunner().invoke(main, line)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert words in refused.stderr
