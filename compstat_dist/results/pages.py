"""A run as text for a terminal, and as HTML for a notebook."""

import textwrap
from typing import TYPE_CHECKING, Any

from compstat_dist.errors import printable
from compstat_dist.results.elements import SHOWN_ROWS, Excerpt
from compstat_dist.results.families import is_test
from compstat_dist.results.rounding import rounded
from compstat_dist.results.rows import scalars_first
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of, status_of

if TYPE_CHECKING:
    import pandas as pd

_NO_RESULTS = "No results yet."


def table_text(snapshot: Snapshot, summary: "pd.DataFrame") -> str:
    """Every row, in the order given."""
    return rounded(summary, is_test(snapshot)).to_string() if len(summary) else _NO_RESULTS


def as_text(excerpt: Excerpt, summary: "pd.DataFrame", warnings: list[str]) -> str:
    table, notes = _screenful(excerpt, summary)
    text = table.to_string() if len(table) else _NO_RESULTS
    wrapped = (textwrap.fill(f"Warning: {one}", 100, subsequent_indent="  ") for one in warnings)
    return printable("\n".join([_heading(excerpt), text, *notes, *wrapped]))


def as_html(excerpt: Excerpt, summary: "pd.DataFrame", warnings: list[str]) -> str:
    table, notes = _screenful(excerpt, summary)
    return render(
        "run.html", heading=_heading(excerpt), table=table, notes=notes, warnings=warnings
    )


def _screenful(excerpt: Excerpt, summary: "pd.DataFrame") -> tuple["pd.DataFrame", list[str]]:
    """The first and the last rows as text, and sentences on what they leave out."""
    import pandas as pd

    notes, end, test = [], SHOWN_ROWS // 2, is_test(excerpt)
    summary = scalars_first(summary, excerpt.sizes)
    if (more := len(summary) + excerpt.omitted - SHOWN_ROWS) > 0:
        gap = _ellipsis(summary)
        table = pd.concat([rounded(summary.head(end), test), gap, rounded(summary.tail(end), test)])
        notes.append(f"{more:,} more rows are in summary().")
    else:
        table = rounded(summary, test)
    if excerpt.share < 1:
        notes.append(
            f"These figures rest on the first {100 * excerpt.share:.2g}% of the draws. "
            "summary() uses all of them."
        )
    return table, notes


def _ellipsis(summary: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    levels = summary.index.names
    index = pd.MultiIndex.from_arrays([["..."]] * 2, names=levels) if len(levels) > 1 else ["..."]
    return pd.DataFrame("...", index, summary.columns)


def _heading(snapshot: Snapshot) -> str:
    return (
        f"Run of {snapshot.attributes['method']}: {status_of(snapshot)}, {extent_of(snapshot)}, "
        f"in {snapshot.backend.location}"
    )


def render(template: str, **values: Any) -> str:
    """A page in which every value is text, and no control character is left."""
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader("compstat_dist.results"), autoescape=True)
    return printable(pages.get_template(template).render(**values))
