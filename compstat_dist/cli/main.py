"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from compstat_dist.cli.cluster import cluster
from compstat_dist.cli.process import Commands, finish
from compstat_dist.errors import InputError, printable
from compstat_dist.methods.resampling.descriptions import STATISTICS
from compstat_dist.version import __version__

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SIZES = ("jobs", "cores", "memory", "minutes", "interface")
_Command = Callable[..., None]


def _options(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _named_statistics(*but: str) -> str:
    """A paragraph of help, which click does not wrap."""
    names = {"first": "the first", "second": "the second"}
    lines = (
        f"  {name:17} {text.format(**names)}"
        for name, text in STATISTICS.items()
        if name not in but
    )
    return "\n".join(["\b", "Named statistics:", *lines])


def _one_or_list(context: click.Context, option: click.Parameter, given: tuple[Any, ...]) -> Any:
    return given[0] if len(given) == 1 else list(given) or None


def _names(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_through = click.option("--scheduler", help="Read the store through the scheduler at this address.")
_summary_options = _options(
    click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.95,
        help="Probability of the intervals (default 0.95).",
    ),
    click.option("--interval", help="Kind of interval, such as percentile or wald."),
    click.option("--simultaneous", is_flag=True, help="A band that holds all outputs at once."),
    click.option(
        "--var-names",
        multiple=True,
        metavar="NAMES",
        help="Only these rows, such as 'sigma,beta[2]'. Repeatable.",
    ),
    _json,
)
_reading_options = _options(
    click.option("--encoding", help="Of a table that is not UTF-8, such as cp1252 or utf-16."),
    click.option("--sep", help="A table's separator, such as ';' or tab (default: found)."),
    click.option("--decimal", help="A table's decimal mark, '.' or ',' (default: found)."),
    click.option("--skiprows", type=int, help="Lines above a table's header (default: found)."),
    click.option("--sheet-name", help="The sheet to read, of a workbook that has several."),
)
_job_options = _options(
    click.option("--store", help="Where the run is kept. The same command again resumes it."),
    click.option("--scheduler", help="sync, local, or a dask scheduler's address."),
    click.option("--seed", type=int, help="Fixes every draw."),
    click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Any argument."),
    click.option("--overwrite", is_flag=True, default=None, help="Replace the stored run."),
    click.option(
        "--allow-changed-code", is_flag=True, default=None, help="Resume although code differs."
    ),
    click.option("--max-time", type=float, help="Seconds after which to commit and stop."),
    click.option("--timeout", type=float, help="Seconds allowed for one call of your function."),
    click.option("--on-error", type=click.Choice(["raise", "record"]), help="Default: raise."),
    _reading_options,
)
_run_options = _options(
    _job_options,
    click.option("--workers", type=int, help="Processes of a local cluster (default: the cores)."),
    click.option("--progress/--no-progress", default=None, help="Default: on in a terminal."),
    _summary_options,
)
_statistic_help = "A name from below, a formula such as 'y ~ x', or your own as FILE.py:NAME."
_resampling_options = _options(
    click.option("--columns", callback=_names, help="The columns to use, with commas between."),
    click.option(
        "--value",
        multiple=True,
        callback=_one_or_list,
        help="The column of measurements. Repeat it for several.",
    ),
    click.option("--term", help="The term of a formula that is tested, or reported."),
    click.option("--by", help="The column that names each row's group."),
    click.option(
        "--for-each", metavar="COLUMN", help="Analyse the rows of each value of this column apart."
    ),
    click.option("--clusters", help="The column that names rows which stay together."),
    click.option("--strata", help="The column that names groups within which to resample."),
    click.option("--n-resamples", type=int, help="How many resamples in all."),
    click.option("--mcse", type=float, help="Stop once the Monte Carlo error is at most this."),
    click.option(
        "--nan-policy",
        type=click.Choice(["raise", "omit"]),
        help="omit drops and counts rows with missing values. Default: raise.",
    ),
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="compstat")
def main() -> None:
    """Computational statistics on dask, stored in zarr.

    Exit codes: 0 complete, 1 failed, 2 bad input, 3 not finished, 130 and 143 stopped by a signal.
    """


main.add_command(cluster)


@main.command()
@click.argument("job", type=_FILE)
@_run_options
def run(job: Path, **flags: Any) -> None:
    """Run, resume or extend the job in a TOML file."""
    from compstat_dist.cli.jobs import from_file

    _run(lambda given: from_file(job, given), flags)


@main.command(epilog=_named_statistics())
@click.argument("table", type=click.Path())
@click.option("--statistic", required=True, help=_statistic_help)
@_resampling_options
@click.option("--weights", help="The column of sampling weights, or 1 for equal ones.")
@click.option("--wild", is_flag=True, default=None, help="The wild bootstrap of a formula.")
@click.option(
    "--q", type=float, multiple=True, callback=_one_or_list, help="A quantile's level; repeatable."
)
@click.option("--block-length", type=float, help="Resample a series in blocks of this many rows.")
@click.option(
    "--block-kind",
    type=click.Choice(["moving", "circular", "stationary"]),
    help="How the blocks are drawn.",
)
@_run_options
def bootstrap(table: str, **flags: Any) -> None:
    """Bootstrap a statistic of a table's rows. TABLE may be a folder of Parquet files."""
    from compstat_dist.cli.jobs import from_table

    if (length := flags["block_length"]) is not None and length.is_integer():
        flags["block_length"] = int(length)  # only a stationary bootstrap's may be a fraction
    _run(lambda given: from_table("bootstrap", table, given), flags)


@main.command(epilog=_named_statistics("quantile"))
@click.argument("table", type=click.Path())
@click.option("--statistic", help=f"{_statistic_help} Default: mean_difference.")
@click.option("--alternative", help="two-sided (default), absolute, greater or less.")
@click.option(
    "--kind",
    type=click.Choice(["independent", "paired", "association"]),
    help="What is permuted. Default: independent.",
)
@_resampling_options
@_run_options
def permutation(table: str, **flags: Any) -> None:
    """Test by permutation whether groups differ, or columns are related."""
    from compstat_dist.cli.jobs import from_table

    _run(lambda given: from_table("permutation_test", table, given), flags)


@main.command()
@click.argument("job", type=_FILE)
@_job_options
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


@main.command()
@click.option("--scheduler", required=True, help="The scheduler's address.")
@_json
def jobs(scheduler: str, as_json: bool) -> None:
    """List the jobs that were submitted to a scheduler."""
    from compstat_dist.cli.status import print_jobs

    print_jobs(scheduler, as_json)


@main.command()
@click.argument("store")
@click.option("--scheduler", required=True, help="The scheduler's address.")
def cancel(store: str, scheduler: str) -> None:
    """Stop a submitted job, keeping its finished work."""
    from compstat_dist.cli.status import cancel_job

    cancel_job(store, scheduler)


@main.command()
@click.argument("store")
@_through
@click.option("--watch", is_flag=True, help="Keep reporting until the run stops.")
@click.option("--log", "with_log", is_flag=True, help="Add a submitted job's log.")
@_json
def status(store: str, scheduler: str | None, watch: bool, with_log: bool, as_json: bool) -> None:
    """Say how far a run is, and whether its driver lives."""
    from compstat_dist.cli.status import print_status

    finish(print_status(store, scheduler, watch, with_log, as_json))


@main.command("list")
@click.argument("folder")
@_json
def list_folder(folder: str, as_json: bool) -> None:
    """List the runs in FOLDER, which may be s3://bucket/prefix."""
    from compstat_dist.cli.status import print_runs

    print_runs(folder, as_json)


@main.command()
@click.argument("store")
@_through
@_summary_options
def summary(store: str, scheduler: str | None, **shown: Any) -> None:
    """Print a stored run's results, finished or not."""
    from compstat_dist.cli.printing import print_summary

    stored = _opened(store, scheduler)
    finish(print_summary(stored, **shown))


@main.command()
@click.argument("store")
@click.argument("out", required=False, type=click.Path(dir_okay=False, path_type=Path))
@_through
def report(store: str, out: Path | None, scheduler: str | None) -> None:
    """Write a run's methods, warnings, summary and plots as HTML, by default named like STORE."""
    stored = _opened(store, scheduler)
    click.echo(stored.report(out or f"{Path(store).name.removesuffix('.zarr')}.html"))
    finish(stored.status)


@main.command()
@click.argument("store")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--group", help="A group of the store, or summary. Default: the draws; in .nc, all.")
@click.option("--overwrite", is_flag=True, help="Replace OUT.")
@_through
def export(
    store: str, out: Path, group: str | None, overwrite: bool, scheduler: str | None
) -> None:
    """Write a run's draws to OUT, which ends in .csv, .parquet or .nc (NetCDF)."""
    from compstat_dist.cli.printing import user_output_aside
    from compstat_dist.results import exports
    from compstat_dist.results.run import snapshot_of

    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another name, or add --overwrite.")
    stored = _opened(store, scheduler)
    with user_output_aside():
        written = exports.export(snapshot_of(stored), stored.summary, out, group)
    click.echo(f"Wrote {written} to {out}", err=True)
    finish(stored.status)


@main.command()
@click.argument("store")
def verify(store: str) -> None:
    """Check that every committed chunk is there and passes its checksum."""
    from compstat_dist.cli.status import print_faults

    finish("failed" if print_faults(store) else "complete")


def _opened(store: str, scheduler: str | None) -> Any:
    """The stored run, once its warnings are printed."""
    from compstat_dist.cli.printing import print_warning

    if scheduler is None:
        from compstat_dist.results.run import open_run

        stored = open_run(store)
    else:
        from compstat_dist.service.submit import open_submitted

        stored = open_submitted(scheduler, store)
    for sentence in stored.warnings:
        print_warning(sentence)
    return stored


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
