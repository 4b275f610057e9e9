"""How many workers a job on SLURM has, and the batch script of each group of them."""

import math
import shlex
from dataclasses import asdict, dataclass
from typing import Any

from compstat_dist.errors import InputError

PRELOAD = "compstat_dist.engine.preload"
_LIFE = 0.9  # of a batch job's time limit, after which its workers leave


@dataclass
class Sizes:
    """`jobs` batch jobs at a time, each of `cores` workers that share `memory`, for `minutes`."""

    jobs: int = 4
    cores: int = 8
    memory: str = "16GB"
    minutes: float = 60.0
    interface: str | None = None  # of the nodes' network, such as ib0

    def __post_init__(self) -> None:
        from dask.utils import parse_bytes

        for name in ("jobs", "cores", "minutes"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"--{name} must be positive, not {getattr(self, name)}.")
        try:
            each = parse_bytes(self.memory) / self.cores
        except ValueError:
            each = 0
        if each < 2**28:
            raise InputError(
                f"--memory must be a size such as 16GB, with at least 256 MiB for each of the "
                f"{self.cores} cores, not {self.memory!r}."
            )

    @property
    def flags(self) -> list[str]:
        return [f"--{name}={value}" for name, value in asdict(self).items() if value is not None]

    def worker_script(self, scheduler: str) -> str:
        """Its workers are named after their job. The rest comes from dask's `jobqueue.slurm`."""
        extra = [f"--lifetime={_LIFE * 60 * self.minutes:.0f}s", "--no-dashboard"]
        extra += [f"--preload={PRELOAD}", f"--preload-nanny={PRELOAD}"]
        return slurm_job()(
            shlex.quote(scheduler),
            name="$SLURM_JOB_ID",
            cores=self.cores,
            processes=self.cores,
            memory=self.memory,
            walltime=str(math.ceil(self.minutes)),
            interface=self.interface,
            worker_extra_args=[*extra, "--dashboard-address=127.0.0.1:0"],
        ).job_script()


def slurm_job() -> Any:
    try:
        from dask_jobqueue.slurm import SLURMJob
    except ImportError:
        raise InputError("SLURM needs dask-jobqueue: pip install 'compstat-dist[hpc]'.") from None
    return SLURMJob
