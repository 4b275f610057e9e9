"""The SLURM recipe, with stand-ins for SLURM's commands that run each batch job here."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.processes import ROOT, alive, call, family, write
from tests.service.cluster.nodes import assert_job_done, environment, write_job
from tests.stores import attributes, done, wait_until

RECIPE = ROOT / "cluster/slurm.py"
STAND_INS = {
    "sbatch": """
        import shutil, subprocess
        number = len(list(queue.glob("*.sh")))
        script = shutil.copy(sys.argv[1], queue / f"{number}.sh")
        with open(queue / f"{number}.log", "w") as log:
            job = subprocess.Popen(["bash", script], stdout=log, stderr=log, start_new_session=True)
        (queue / f"{job.pid}.job").touch()
        print("Submitted batch job", job.pid)
    """,
    "scancel": """
        import contextlib, os, signal
        (queue / f"{sys.argv[1]}.job").unlink()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(int(sys.argv[1]), signal.SIGTERM)
    """,
    "scontrol": """
        (queue / "scontrol").write_text(" ".join(sys.argv[1:]))
    """,
}


@pytest.fixture
def queue(tmp_path):
    folder = tmp_path / "queue"
    for name, body in STAND_INS.items():
        path = write(folder / "bin" / name, body)
        opening = f"#!{sys.executable}\nimport pathlib, sys\nqueue = pathlib.Path({str(folder)!r})"
        path.write_text(opening + path.read_text())
        path.chmod(0o755)
    yield folder
    for job in folder.glob("*.job"):
        for member in family(int(job.stem)):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def test_the_recipe_refuses_to_run_without_certificates(tmp_path):
    refused = call(RECIPE, "job.toml", "--interface", "lo", cwd=tmp_path, env=environment())
    assert (refused.returncode, refused.stderr[:18]) == (1, "Set COMPSTAT_CERTS")


@pytest.mark.slow
def test_expiring_workers_and_a_requeued_driver(queue, processes, certs, tmp_path, store):
    env = environment(certs, SLURM_JOB_ID="77")
    env["PATH"] = f"{queue / 'bin'}{os.pathsep}{env['PATH']}"
    sizes = ("--jobs", 1, "--cores", 2, "--memory", "2GB", "--interface", "lo")
    job = write_job(tmp_path / "job", 1500, pause=0.02)

    def allocation(minutes=60):
        command = (RECIPE, job, *sizes, "--minutes", minutes, "--store", store)
        return processes.start(
            *command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, start_new_session=True
        )

    def progress():
        before = done(store)
        wait_until(lambda: done(store) > before)

    def running():
        return [int(path.stem) for path in queue.glob("*.job")]

    first = allocation(minutes=0.15)
    wait_until((queue / "1.sh").exists)
    assert "worker-lifetime-reached" in (queue / "0.log").read_text()
    script = (queue / "0.sh").read_text()
    for words in ("#SBATCH -t 1\n", "--cpus-per-task=2", " tls://127.0.0.1:", "--nthreads 1"):
        assert words in script
    wait_until(lambda: "Registered to" in (queue / "1.log").read_text() if running() else False)
    progress()
    workers = running()
    first.send_signal(signal.SIGUSR1)  # the allocation's time is nearly up
    assert first.wait(120) == 143
    assert (attributes(store)["status"], running()) == ("partial", [])
    assert (queue / "scontrol").read_text() == "requeue 77"
    wait_until(lambda: not any(map(alive, workers)))
    (queue / "scontrol").unlink()

    cancelled = allocation()
    progress()
    os.killpg(cancelled.pid, signal.SIGTERM)
    assert cancelled.wait(120) == 143
    assert (attributes(store)["status"], running()) == ("partial", [])

    last = allocation()
    assert last.wait(300) == 0
    assert "log_evidence" in last.stdout.read()
    assert not (queue / "scontrol").exists()
    assert_job_done(store, 1500)
