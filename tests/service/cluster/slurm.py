"""A real SLURM of one node, in a network namespace of its own."""

import os
import platform
import shutil
import subprocess

import pytest

from tests.processes import call, write
from tests.service.cluster.nodes import environment
from tests.stores import wait_until

CONFIGURATION = """
    ClusterName=test
    SlurmctldHost={node}
    SlurmUser=root
    AuthInfo=socket={folder}/munge,cred_expire=5
    StateSaveLocation={folder}/state
    SlurmdSpoolDir={folder}/spool
    SlurmctldPidFile={folder}/slurmctld.pid
    SlurmdPidFile={folder}/slurmd.pid
    MailProg=/bin/true
    ProctrackType=proctrack/linuxproc
    TaskPlugin=task/none
    SelectType=select/cons_tres
    SelectTypeParameters=CR_CPU
    SchedulerParameters=batch_sched_delay=0,sched_interval=1
    SlurmdParameters=config_overrides
    NodeName={node} CPUs=8 RealMemory=32000
    PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    """Commands run in `folder`, which is where the jobs' logs go."""

    def __init__(self, folder, network, processes):
        if not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
            pytest.skip("SLURM is not installed")
        self.folder, node = folder, platform.node().partition(".")[0]
        self._inside = network.host(node)
        settings = write(folder / "slurm.conf", CONFIGURATION.format(folder=folder, node=node))
        write(folder / "cgroup.conf", "CgroupPlugin=cgroup/v1")  # which is not looked for, or used
        (folder / "spool").mkdir()
        self.env = environment(SLURM_CONF=str(settings), XDG_STATE_HOME=str(folder / "home"))
        (key := folder / "munge.key").write_bytes(os.urandom(128))
        key.chmod(0o600)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        daemons = [["munged", "-Ff", f"--socket={folder}/munge", *files], ["slurmctld", "-D"]]
        for daemon in [*daemons, ["slurmd", "-D"]]:
            with (folder / f"{daemon[0]}.log").open("w") as log:
                outputs = {"stdout": log, "stderr": subprocess.STDOUT}
                processes.start(*self._inside, *daemon, env=self.env, cwd=folder, **outputs)
            wait_until((folder / "munge").exists)
        wait_until(lambda: "idle" in self("sinfo").stdout, 60, every=0.2)

    def __call__(self, *command, **variables):
        return call(*self._inside, *command, cwd=self.folder, env=self.env | variables)

    def queue(self):
        """The state of each unfinished job."""
        return dict(map(str.split, self("squeue", "-h", "-o", "%i %T").stdout.splitlines()))

    def log(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def await_empty_queue(self, seconds=300):
        wait_until(lambda: not self.queue(), seconds, every=0.5)

    def close(self):
        self("scancel", "--me")
        self.await_empty_queue()
