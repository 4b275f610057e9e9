"""`compstat submit --scheduler slurm`."""

from pathlib import Path
from typing import Any

import click

from compstat_dist.cli.jobs import from_file
from compstat_dist.cli.printing import user_output_aside
from compstat_dist.errors import printable
from compstat_dist.launch import prepare
from compstat_dist.service.slurm.sizes import Sizes
from compstat_dist.service.slurm.submission import submit
from compstat_dist.system import require_posix


def submit_to_slurm(job: Path, flags: dict[str, Any], sizes: dict[str, Any]) -> None:
    """The job is checked here first, so that a mistake does not wait in the queue."""
    require_posix("SLURM", "Submit from a login node")
    chosen, flags = Sizes(**sizes), flags | {"scheduler": None}
    with user_output_aside():
        call = from_file(job, flags)
        prepare(call.function, **call.arguments)
    arguments = [str(job.absolute()), *(f"--set={one}" for one in flags.pop("assignments"))]
    for name, value in flags.items():
        if value is not None:
            flag = f"--{name.replace('_', '-')}"
            arguments.append(flag if value is True else f"{flag}={value}")
    number = submit(arguments, chosen)
    click.echo(
        f"SLURM job {number} logs to slurm-{number}.out. To stop it: scancel {number}", err=True
    )
    click.echo(printable(call.arguments["store"]))
