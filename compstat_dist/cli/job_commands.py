"""The commands that run, submit and cancel jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from compstat_dist.cli import options
from compstat_dist.cli.process import finish
from compstat_dist.errors import InputError, printable
from compstat_dist.methods.resampling.descriptions import STATISTICS

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SIZES = ("jobs", "cores", "memory", "minutes", "interface")
_STATISTIC_HELP = "A name from below, a formula such as 'y ~ x', or your own as FILE.py:NAME."


def _named_statistics(*but: str) -> str:
    """A paragraph of help, which click does not wrap."""
    names = {"first": "the first", "second": "the second"}
    lines = (
        f"  {name:17} {text.format(**names)}"
        for name, text in STATISTICS.items()
        if name not in but
    )
    return "\n".join(["\b", "Named statistics:", *lines])


@click.command()
@click.argument("job", type=_FILE)
@options.run_options
def run(job: Path, **flags: Any) -> None:
    """Run, resume or extend the job in a TOML file."""
    from compstat_dist.cli.jobs import from_file

    _run(lambda given: from_file(job, given), flags)


@click.command(epilog=_named_statistics())
@click.argument("table", type=click.Path())
@click.option("--statistic", required=True, help=_STATISTIC_HELP)
@options.resampling_options
@click.option("--weights", help="The column of sampling weights, or 1 for equal ones.")
@click.option("--wild", is_flag=True, default=None, help="The wild bootstrap of a formula.")
@click.option(
    "--q",
    type=float,
    multiple=True,
    callback=options.one_or_list,
    help="A quantile's level; repeatable.",
)
@click.option("--block-length", type=float, help="Resample a series in blocks of this many rows.")
@click.option(
    "--block-kind",
    type=click.Choice(["moving", "circular", "stationary"]),
    help="How the blocks are drawn.",
)
@options.run_options
def bootstrap(table: str, **flags: Any) -> None:
    """Bootstrap a statistic of a table's rows. TABLE may be a folder of Parquet files."""
    from compstat_dist.cli.jobs import from_table

    if (length := flags["block_length"]) is not None and length.is_integer():
        flags["block_length"] = int(length)  # only a stationary bootstrap's may be a fraction
    _run(lambda given: from_table("bootstrap", table, given), flags)


@click.command(epilog=_named_statistics("quantile"))
@click.argument("table", type=click.Path())
@click.option("--statistic", help=f"{_STATISTIC_HELP} Default: mean_difference.")
@click.option("--alternative", help="two-sided (default), absolute, greater or less.")
@click.option(
    "--kind",
    type=click.Choice(["independent", "paired", "association"]),
    help="What is permuted. Default: independent.",
)
@options.resampling_options
@options.run_options
def permutation(table: str, **flags: Any) -> None:
    """Test by permutation whether groups differ, or columns are related."""
    from compstat_dist.cli.jobs import from_table

    _run(lambda given: from_table("permutation_test", table, given), flags)


@click.command()
@click.argument("job", type=_FILE)
@options.job_options
@click.option("--jobs", type=int, help="On SLURM: batch jobs of workers at a time (default 4).")
@click.option("--cores", type=int, help="Workers in each (default 8).")
@click.option("--memory", help="The memory of each (default 16GB).")
@click.option("--minutes", type=float, help="The time limit of each (default 60).")
@click.option("--interface", help="The nodes' network interface, such as ib0.")
def submit(job: Path, **flags: Any) -> None:
    """Start or resume a job on a cluster, and return at once.

    It needs --scheduler, and a --store that is an absolute path on the scheduler's host or a URL.
    With --scheduler slurm, it queues a cluster for this job, and the store is as for `run`.
    """
    sizes = {name: size for name in _SIZES if (size := flags.pop(name)) is not None}
    if flags["scheduler"] == "slurm":
        from compstat_dist.cli.slurm import submit_to_slurm

        return submit_to_slurm(job, flags, sizes)
    if sizes:
        raise InputError(f"--{next(iter(sizes))} applies only to --scheduler slurm.")
    from compstat_dist.cli.jobs import from_file
    from compstat_dist.cli.printing import user_output_aside
    from compstat_dist.service.submit import submit as submit_job

    with user_output_aside():
        call = from_file(job, flags, local=False)
        arguments: dict[str, Any] = {"scheduler": None, "store": None} | call.arguments
        submission = submit_job(call.function, **arguments)
    click.echo(submission.store)


@click.command()
@click.option("--scheduler", required=True, help="The scheduler's address.")
@options.json_option
def jobs(scheduler: str, as_json: bool) -> None:
    """List the jobs that were submitted to a scheduler."""
    from compstat_dist.cli.status import print_jobs

    print_jobs(scheduler, as_json)


@click.command()
@click.argument("store")
@click.option("--scheduler", required=True, help="The scheduler's address.")
def cancel(store: str, scheduler: str) -> None:
    """Stop a submitted job, keeping its finished work."""
    from compstat_dist.cli.status import cancel_job

    cancel_job(store, scheduler)


def _run(load: Callable[[dict[str, Any]], Any], flags: dict[str, Any]) -> None:
    from compstat_dist.cli.printing import print_summary, user_output_aside

    shown = [
        flags.pop(name) for name in ("level", "interval", "simultaneous", "var_names", "as_json")
    ]
    with user_output_aside():
        call = load(flags)
        click.echo(f"Store: {printable(call.arguments['store'])}", err=True)
        result = call.function(**call.arguments)
    finish(print_summary(result, *shown))
