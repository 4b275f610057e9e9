"""Results to standard output; everything else to standard error."""

import json
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any

import click

from compstat_dist.errors import DiagnosticWarning, InputError, printable
from compstat_dist.results.pages import table_text
from compstat_dist.results.rows import scalars_first
from compstat_dist.results.run import Run, methods_of, snapshot_of
from compstat_dist.store.layout import plain


def print_warning(sentence: object) -> None:
    """Not through click, so that it clears a progress bar."""
    print(f"Warning: {printable(sentence)}", file=sys.stderr)


@contextmanager
def user_output_aside() -> Iterator[None]:
    """Send what the user's code and its child processes print to standard error."""
    show_other = warnings.showwarning

    def show(message: Any, category: type[Warning], *rest: Any, **named: Any) -> None:
        if issubclass(category, DiagnosticWarning):
            print_warning(message)
        else:
            show_other(message, category, *rest, **named)

    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.simplefilter("always", DiagnosticWarning)
            warnings.showwarning = show
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def print_summary(
    run: Run,
    level: float,
    interval: str | None,
    simultaneous: bool,
    var_names: tuple[str, ...],
    as_json: bool,
) -> str:
    """Print the methods and the summary, and return the run's status."""
    status = run.status
    summary = partial(run.summary, level, interval=interval, simultaneous=simultaneous)
    try:
        table = summary(var_names=var_names or None)
    except InputError:  # a comma may be part of a label, or may part two names
        parts = [one.strip() for name in var_names for one in re.split(r",(?![^\[]*\])", name)]
        if len(parts) == len(var_names):
            raise
        table = summary(var_names=parts)
    methods = methods_of(run, level, interval, simultaneous)
    if as_json:
        rows: dict[Any, Any] = {}
        for label, row in table.to_dict("index").items():
            item, quantity = label if isinstance(label, tuple) else (None, label)
            (rows if item is None else rows.setdefault(item, {}))[quantity] = plain(row)
        found = {"status": status, "warnings": run.warnings, "summary": rows, "methods": methods}
        click.echo(json.dumps(found))
    else:
        click.echo(textwrap.fill(methods, 100, break_on_hyphens=False) + "\n")
        click.echo(table_text(snapshot_of(run), table if var_names else scalars_first(table)))
    return status
