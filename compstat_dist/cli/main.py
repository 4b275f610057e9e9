"""`compstat`. Each command imports what it needs when it runs, so that `--help` is quick."""

import click

from compstat_dist.cli.cluster import cluster
from compstat_dist.cli.job_commands import bootstrap, cancel, jobs, permutation, run, submit
from compstat_dist.cli.process import Commands
from compstat_dist.cli.store_commands import export, list_folder, report, status, summary, verify
from compstat_dist.version import __version__

_COMMANDS = (
    *(run, bootstrap, permutation, submit, jobs, cancel, cluster),
    *(status, list_folder, summary, report, export, verify),
)


@click.group(
    cls=Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="compstat")
def main() -> None:
    """Computational statistics on dask, stored in zarr.

    Exit codes: 0 complete, 1 failed, 2 bad input, 3 not finished, 130 and 143 stopped by a signal.
    """
