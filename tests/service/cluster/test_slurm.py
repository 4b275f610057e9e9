"""`compstat submit --scheduler slurm`."""

import os
import re
import shutil
from contextlib import closing

import pytest
from click.testing import CliRunner

from compstat_dist.cli.main import main
from tests.processes import ROOT, write
from tests.service.cluster.nodes import assert_job_done, write_job
from tests.service.cluster.slurm import Slurm
from tests.stores import attributes, done, wait_until

SMALL = ("--jobs", 1, "--cores", 2, "--memory", "2GB")


@pytest.fixture
def slurm(tmp_path_factory, network, processes):
    with closing(Slurm(tmp_path_factory.mktemp("slurm"), network, processes)) as started:
        yield started


def submit(slurm, job, *flags, **variables):
    """The allocation's number."""
    given = slurm("compstat", "submit", job, "--scheduler", "slurm", *SMALL, *flags, **variables)
    assert given.stdout.strip() == str(job.with_suffix(".zarr")), given.stderr
    return re.search(r"SLURM job (\d+)", given.stderr)[1]


def await_progress(store):
    before = done(store)
    wait_until(lambda: done(store) > before, every=0.1)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["slurm", "--cores", "0"], 2, "--cores must be positive"),
        (["slurm", "--memory", "16"], 2, "--memory must be a size"),
        (["slurm", "--set", "drawz=5"], 2, "no argument 'drawz'"),
        (["slurm"], 1, "sbatch is not on the PATH"),
        (["tcp://127.0.0.1:1", "--cores", "2"], 2, "--cores applies only to --scheduler slurm"),
    ],
)
def test_mistakes_are_found_before_the_queue(tmp_path, monkeypatch, flags, code, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    given = CliRunner().invoke(main, ["submit", str(write_job(tmp_path)), "--scheduler", *flags])
    assert given.exit_code == code and message in given.stderr


@pytest.mark.slow
def test_expiry_requeue_and_cancel(slurm, tmp_path, certs):
    job = write_job(tmp_path / "a job", 4000, pause=0.03)
    store = job.with_suffix(".zarr")
    too_wide = slurm("compstat", "submit", job, "--scheduler", "slurm", "--cores", 9)
    assert too_wide.returncode == 1 and "sbatch failed" in too_wide.stderr

    # SLURM warns five minutes ahead, or up to a minute sooner.
    first = submit(slurm, job, "--minutes", 0.25, "--overwrite", SBATCH_TIMELIMIT="6")
    await_progress(store)
    epoch = attributes(store)["epoch"]
    wait_until(lambda: "Restarts=1" in slurm("scontrol", "show", "job", first).stdout, every=0.5)
    assert attributes(store)["status"] == "partial"
    await_progress(store)
    assert attributes(store)["epoch"] == epoch

    def expired():
        logs = slurm.folder.glob("slurm-*.out")
        return any("worker-lifetime-reached" in log.read_text() for log in logs)

    wait_until(expired, every=0.5)
    await_progress(store)
    slurm("scancel", first)
    slurm.await_empty_queue()
    assert attributes(store)["status"] == "partial"
    assert not list((slurm.folder / "home/compstat-dist").iterdir())

    recipe = ROOT / "cluster/slurm.py"
    last = slurm("sbatch", "--parsable", recipe, job, *SMALL, COMPSTAT_CERTS=str(certs)).stdout
    slurm.await_empty_queue()
    assert "log_evidence" in slurm.log(last.strip())
    assert_job_done(store, 4000)


def spoil_workers(slurm, faults):
    """Variables under which the workers' calls of sbatch meet these shell commands, in turn."""
    real, cases = shutil.which("sbatch"), " ".join(f"{n}) {f};;" for n, f in enumerate(faults, 1))
    script = f"""\
        #!/bin/sh
        [ -z "$SLURM_JOB_ID" ] && exec {real} "$@"
        echo >> calls
        case $(wc -l < calls) in {cases.replace("SBATCH", f'{real} "$@"')} *) {real} "$@";; esac
    """
    write(slurm.folder / "bin/sbatch", script).chmod(0o755)
    return {"PATH": f"{slurm.folder / 'bin'}{os.pathsep}{slurm.env['PATH']}"}


@pytest.mark.slow
def test_lost_workers_are_replaced(slurm, tmp_path):
    faults = ["echo busy >&2; exit 1", "SBATCH --wrap=false", "SBATCH --wrap='sleep 600'"]
    job = write_job(tmp_path / "job")
    number = submit(slurm, job, COMPSTAT_JOIN_SECONDS="30", **spoil_workers(slurm, faults))
    slurm.await_empty_queue()
    for words in ("sbatch failed: busy", "ended before its workers joined", "no worker for 30 s"):
        assert words in slurm.log(number)
    assert_job_done(job.with_suffix(".zarr"))


@pytest.mark.slow
def test_it_gives_up_if_no_worker_ever_joins(slurm, tmp_path):
    variables = spoil_workers(slurm, ["SBATCH --wrap=false"] * 9)
    number = submit(slurm, write_job(tmp_path / "job"), **variables)
    slurm.await_empty_queue()
    assert "No worker has joined" in slurm.log(number)
