"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

_Command = Callable[..., None]


def _options(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def one_or_list(context: click.Context, option: click.Parameter, given: tuple[Any, ...]) -> Any:
    return given[0] if len(given) == 1 else list(given) or None


def _names(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
through_option = click.option(
    "--scheduler", help="Read the store through the scheduler at this address."
)
summary_options = _options(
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
    json_option,
)
_reading_options = _options(
    click.option("--encoding", help="Of a table that is not UTF-8, such as cp1252 or utf-16."),
    click.option("--sep", help="A table's separator, such as ';' or tab (default: found)."),
    click.option("--decimal", help="A table's decimal mark, '.' or ',' (default: found)."),
    click.option("--skiprows", type=int, help="Lines above a table's header (default: found)."),
    click.option("--sheet-name", help="The sheet to read, of a workbook that has several."),
)
job_options = _options(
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
run_options = _options(
    job_options,
    click.option("--workers", type=int, help="Processes of a local cluster (default: the cores)."),
    click.option("--progress/--no-progress", default=None, help="Default: on in a terminal."),
    summary_options,
)
resampling_options = _options(
    click.option("--columns", callback=_names, help="The columns to use, with commas between."),
    click.option(
        "--value",
        multiple=True,
        callback=one_or_list,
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
