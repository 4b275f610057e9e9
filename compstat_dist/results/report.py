"""A run as one HTML page, for a screen and for print."""

import base64
import io
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from compstat_dist.results import captions
from compstat_dist.results.captions import Column
from compstat_dist.results.families import is_test, summarised_method
from compstat_dist.results.pages import render
from compstat_dist.results.rounding import rounded
from compstat_dist.results.rows import scalars_first
from compstat_dist.results.wording import joined, methods_paragraph
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.status import describe_times, extent_of, status_of

if TYPE_CHECKING:
    import pandas as pd

LEVEL = 0.95  # of a report's intervals, as of those in its plots
_JOB = ("method", "seed", "algorithm_version", "format_version")
_DOTS, _PIXELS = 150, 96  # an inch: of a picture, and of the page
_LINE, _LEAST_SHRINK = 100, 0.6  # letters of a table that fit the page; its type's smallest size
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Picture(NamedTuple):
    png: str  # in base 64
    width: int  # on the page, in pixels
    caption: str
    alt: str


def as_report(snapshot: Snapshot, summary: "pd.DataFrame", warnings: list[str]) -> str:
    attributes, test = snapshot.attributes, is_test(snapshot)
    known = captions.COLUMNS | captions.OWN_COLUMNS.get(summarised_method(snapshot), {})
    filled = summary.dropna(axis=1, how="all").columns
    if test:  # whose `sd` repeats its `mcse`
        known, filled = known | captions.TEST_COLUMNS, filled.drop("sd", errors="ignore")
    table = rounded(scalars_first(summary), test)[filled].map(_typeset)
    columns = [known.get(name, Column(name)) for name in filled]
    return render(
        "report.html",
        method=attributes["method"],
        status=status_of(snapshot),
        extent=extent_of(snapshot),
        times=describe_times(attributes),
        methods=_with_minus_signs(methods_paragraph(snapshot, LEVEL)),
        error=attributes.get("error"),
        warnings=warnings,
        table=table,
        columns=columns,
        is_test=test,
        shrink=min(1.0, max(_LEAST_SHRINK, _LINE / _letters(table, columns))),
        has_bounds=any(cell.startswith("< 0") for cell in table.to_numpy().flat),
        pictures=list(_pictures(snapshot, summary)),
        facts={title: rows for title, rows in _facts(snapshot).items() if rows},
    )


def _letters(table: "pd.DataFrame", columns: list[Column]) -> int:
    """About how wide the table is, with the space between its columns."""
    labels = [table.index.unique(level).map(str) for level in range(table.index.nlevels)]
    cells = [
        [*table[name], *column.heading.split()] for name, column in zip(table, columns, strict=True)
    ]
    return sum(2 + min(30, max(map(len, texts), default=0)) for texts in labels + cells)


def _typeset(cell: str) -> str:
    """
    >>> [_typeset(cell) for cell in ("-3.14e-09", "-", "-inf")]
    ['−3.14 × 10⁻⁹', '—', '−∞']
    """
    if cell == "-":
        return "—"
    digits, _, power = cell.partition("e")
    scale = f" × 10{str(int(power)).translate(_RAISED)}" if power else ""
    return digits.replace("-", "−").replace("inf", "∞") + scale


def _with_minus_signs(text: str) -> str:
    """Labels, which are quoted, stay as they are."""
    return re.sub(r"(“.*?”)|(?<![^ (\[=])-(?=\d)", lambda found: found[1] or "−", text)


def _pictures(snapshot: Snapshot, summary: "pd.DataFrame") -> Iterator[Picture]:
    from matplotlib.figure import Figure

    from compstat_dist.results.plots import draw, kinds_of
    from compstat_dist.results.plots.subject import Subject

    subject = Subject(snapshot, lambda: summary)
    for kind in kinds_of(subject):
        figure, buffer = draw(subject, kind, Figure), io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_DOTS, metadata={"Software": None})
        panels = [title for axes in figure.axes if (title := axes.get_title())]
        heading = figure.get_suptitle().partition("\n")[0] or joined(panels) or kind
        alt = f"Plot: {heading}." + f" Panels: {joined(panels)}." * bool(panels)
        yield Picture(
            png=base64.b64encode(buffer.getvalue()).decode(),
            width=round(figure.get_figwidth() * _PIXELS),
            caption=captions.caption_of(kind, heading, [axes.get_label() for axes in figure.axes]),
            alt=alt.replace(r"\$", "$"),
        )


def _facts(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    attributes, model = snapshot.attributes, snapshot.attributes.get("model", {})
    digests = attributes.get("fingerprints", {})  # an item's run has none while it is made
    given = {name: value for name, value in snapshot.settings.items() if value is not None}
    return {
        "Job": {name: attributes[name] for name in _JOB} | {"store": snapshot.backend.location},
        "Settings": {name: json.dumps(one, ensure_ascii=False) for name, one in given.items()},
        "Priors": {n: _with_minus_signs(x) for n, x in model.get("priors", {}).items()},
        "Fixed parameters": model.get("fixed", {}),
        "Versions": attributes.get("versions", {}),
        "Fingerprints of data and code": _flat(
            {name: digests[name] for name in ("data", "code", "code_parts") if digests}
        ),
    }


def _flat(nest: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, one in nest.items():
        flat |= _flat(one, f"{prefix}{name}: ") if isinstance(one, dict) else {prefix + name: one}
    return flat
