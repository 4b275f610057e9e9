"""The commands that read stored runs."""

from pathlib import Path
from typing import Any

import click

from compstat_dist.cli import options
from compstat_dist.cli.process import finish
from compstat_dist.errors import InputError


@click.command()
@click.argument("store")
@options.through_option
@click.option("--watch", is_flag=True, help="Keep reporting until the run stops.")
@click.option("--log", "with_log", is_flag=True, help="Add a submitted job's log.")
@options.json_option
def status(store: str, scheduler: str | None, watch: bool, with_log: bool, as_json: bool) -> None:
    """Say how far a run is, and whether its driver lives."""
    from compstat_dist.cli.status import print_status

    finish(print_status(store, scheduler, watch, with_log, as_json))


@click.command("list")
@click.argument("folder")
@options.json_option
def list_folder(folder: str, as_json: bool) -> None:
    """List the runs in FOLDER, which may be s3://bucket/prefix."""
    from compstat_dist.cli.status import print_runs

    print_runs(folder, as_json)


@click.command()
@click.argument("store")
@options.through_option
@options.summary_options
def summary(store: str, scheduler: str | None, **shown: Any) -> None:
    """Print a stored run's results, finished or not."""
    from compstat_dist.cli.printing import print_summary

    stored = _opened(store, scheduler)
    finish(print_summary(stored, **shown))


@click.command()
@click.argument("store")
@click.argument("out", required=False, type=click.Path(dir_okay=False, path_type=Path))
@options.through_option
def report(store: str, out: Path | None, scheduler: str | None) -> None:
    """Write a run's methods, warnings, summary and plots as HTML, by default named like STORE."""
    stored = _opened(store, scheduler)
    click.echo(stored.report(out or f"{Path(store).name.removesuffix('.zarr')}.html"))
    finish(stored.status)


@click.command()
@click.argument("store")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--group", help="A group of the store, or summary. Default: the draws; in .nc, all.")
@click.option("--overwrite", is_flag=True, help="Replace OUT.")
@options.through_option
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


@click.command()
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
