"""Results to standard output; everything else to standard error."""

import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from compstat_dist.errors import DiagnosticWarning
from compstat_dist.results.pages import table_text
from compstat_dist.results.run import Run
from compstat_dist.store.layout import plain


def print_warning(sentence: object) -> None:
    print(f"Warning: {sentence}", file=sys.stderr)  # not click's, so that it clears a progress bar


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
    run: Run, level: float, interval: str | None, simultaneous: bool, as_json: bool
) -> str:
    """Print the summary, and return the run's status."""
    status, table = run.status, run.summary(level, interval=interval, simultaneous=simultaneous)
    if as_json:
        rows: dict[Any, Any] = {}
        for label, row in table.to_dict("index").items():
            item, quantity = label if isinstance(label, tuple) else (None, label)
            (rows if item is None else rows.setdefault(item, {}))[quantity] = plain(row)
        click.echo(json.dumps({"status": status, "warnings": run.warnings, "summary": rows}))
    else:
        click.echo(table_text(table))
    return status
