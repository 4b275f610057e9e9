"""A run as text for a terminal, and as HTML for a notebook or a report."""

import base64
import io
import json
import textwrap
from typing import TYPE_CHECKING, Any

from compstat_dist.results.elements import SHOWN_ROWS, Excerpt
from compstat_dist.results.rounding import rounded
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import extent_of, status_of

if TYPE_CHECKING:
    import pandas as pd

_JOB = ("method", "seed", "algorithm_version", "format_version")


def table_text(summary: "pd.DataFrame") -> str:
    return rounded(summary).to_string() if len(summary) else "No results yet."


def as_text(excerpt: Excerpt, summary: "pd.DataFrame", warnings: list[str]) -> str:
    table, notes = _screenful(excerpt, summary)
    text = table.to_string() if len(table) else table_text(summary)
    wrapped = (textwrap.fill(f"Warning: {one}", 100, subsequent_indent="  ") for one in warnings)
    return "\n".join([_heading(excerpt), text, *notes, *wrapped])


def as_html(excerpt: Excerpt, summary: "pd.DataFrame", warnings: list[str]) -> str:
    table, notes = _screenful(excerpt, summary)
    return _render(
        "run.html", heading=_heading(excerpt), table=table, notes=notes, warnings=warnings
    )


def _screenful(excerpt: Excerpt, summary: "pd.DataFrame") -> tuple["pd.DataFrame", list[str]]:
    """The first and the last rows as text, and sentences on what they leave out."""
    import pandas as pd

    notes, end = [], SHOWN_ROWS // 2
    if (more := len(summary) + excerpt.omitted - SHOWN_ROWS) > 0:
        gap = _ellipsis(summary)
        table = pd.concat([rounded(summary.head(end)), gap, rounded(summary.tail(end))])
        notes.append(f"{more:,} more rows are in summary().")
    else:
        table = rounded(summary)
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


def as_report(snapshot: Snapshot, summary: "pd.DataFrame", warnings: list[str]) -> str:
    from matplotlib.figure import Figure

    from compstat_dist.results.plots import draw, kinds_of
    from compstat_dist.results.plots.subject import Subject

    pictures, subject = [], Subject(snapshot, lambda: summary)
    for kind in kinds_of(subject):
        figure, buffer = draw(subject, kind, Figure), io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
        pictures.append((kind, base64.b64encode(buffer.getvalue()).decode()))
    attributes = snapshot.attributes
    digests = attributes.get("fingerprints", {})  # an item's run has none while it is made
    job = {name: attributes[name] for name in _JOB} | {"store": snapshot.backend.location}
    facts = {
        "Job": job,
        "Settings": {n: json.dumps(v, ensure_ascii=False) for n, v in snapshot.settings.items()},
        "Versions": attributes.get("versions", {}),
        "Fingerprints of data and code": _flat(
            {name: digests[name] for name in ("data", "code", "code_parts") if digests}
        ),
    }
    return _render(
        "report.html",
        heading=_heading(snapshot),
        method=attributes["method"],
        error=attributes.get("error"),
        warnings=warnings,
        table=rounded(summary),
        pictures=pictures,
        facts=facts,
    )


def _heading(snapshot: Snapshot) -> str:
    return (
        f"Run of {snapshot.attributes['method']}: {status_of(snapshot)}, {extent_of(snapshot)}, "
        f"in {snapshot.backend.location}"
    )


def _flat(nest: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, one in nest.items():
        flat |= _flat(one, f"{prefix}{name}: ") if isinstance(one, dict) else {prefix + name: one}
    return flat


def _render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader("compstat_dist.results"), autoescape=True)
    return pages.get_template(template).render(**values)
