"""`compstat cluster up` as a process, and a job file for it."""

import os
import subprocess
from functools import cache

import psutil

import compstat_dist as cs
from tests.processes import BIN, family, write
from tests.stores import arrays, assert_same_bits

MODEL = """
import time
from scipy import stats
import compstat_dist as cs

def simulate(theta, rng):
    time.sleep({pause})
    return rng.normal(theta["x"])

model = cs.Model({{"x": stats.norm()}}, simulator=simulate)
"""
JOB = 'method = "abc_rejection"\nmodel = "model.py:model"\nobserved = 1\nepsilon = 1\nseed = 3\n'


def write_job(folder, draws=100, pause=0.0):
    write(folder / "model.py", MODEL.format(pause=pause))
    return write(folder / "job.toml", f"{JOB}draws = {draws}\n")


@cache
def _undisturbed(draws):
    names = {"__name__": "__main__"}
    exec(MODEL.format(pause=0), names)
    run = cs.abc_rejection(names["model"], 1, epsilon=1, draws=draws, seed=3, scheduler="sync")
    return arrays(run)


def assert_job_done(store, draws=100):
    assert cs.open_run(store).status == "complete"
    assert_same_bits(arrays(store), _undisturbed(draws))


def environment(certs=None, **variables):
    """With this Python's commands first on the path."""
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "COMPSTAT_CERTS": str(certs or "")} | variables


def up(processes, folder, *arguments, env=None, inside=()):
    """The process once it is ready, with its `address` and the path of its `log`."""
    folder.mkdir(parents=True)
    log = folder.with_suffix(".log")
    with log.open("w") as errors:
        node = processes.start(
            *inside,
            *(BIN / "compstat", "cluster", "up", *arguments),
            cwd=folder,
            env=env or environment(),
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    node.address, node.log = node.stdout.readline().strip(), log
    assert node.address, log.read_text()
    return node


def listening(node):
    """Every address on which the process or a descendant listens."""
    return [
        connection.laddr
        for member in family(node.pid)
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
