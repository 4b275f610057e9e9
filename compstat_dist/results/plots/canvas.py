"""The layout of a figure: its title, its panels and its legend, at the width of a page."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from matplotlib.legend_handler import HandlerLine2D
from matplotlib.lines import Line2D

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.text import text

Axes: TypeAlias = Any
Figure: TypeAlias = Any
Panel: TypeAlias = Callable[[Axes], None]  # what draws one
PANELS = 12  # unless the user names more
MOST_PANELS = 100
PAGE = 7.2  # the width of a journal's two columns, in inches
_MARGINS = 0.7  # inches for the title and the legend
_LABEL = 9  # points


class Section(NamedTuple):
    """Panels of one size, in rows across the figure. Sizes are in inches."""

    panels: Sequence[Panel]
    columns: int
    height: float  # of a row
    width: float = PAGE  # of all the columns
    one_scale: bool = False  # along x


def tiled(panels: Sequence[Panel], wide: bool = False) -> Section:
    """Small panels; or `wide` ones, as for series."""
    count = len(panels)
    if wide:
        return Section(panels, 1 + (count > 4), 2.8 if count == 1 else 1.9)
    columns = min(count, 2 if count == 4 else 3 + (count > PANELS))
    return Section(panels, columns, 2.6 if count < 3 else 1.9, max(PAGE, 2.4 * columns))


def lay_out(figure: Figure, sections: Iterable[Section]) -> None:
    """Draw the sections, one below another."""
    drawn = [section for section in sections if section.panels]
    rows = [-(-len(section.panels) // section.columns) for section in drawn]
    heights = [count * section.height for count, section in zip(rows, drawn, strict=True)]
    figure.set_size_inches(max(section.width for section in drawn), sum(heights) + _MARGINS)
    parts = figure.subfigures(len(drawn), height_ratios=heights) if len(drawn) > 1 else [figure]
    for part, section, count in zip(parts, drawn, rows, strict=True):
        cells, leader = part.add_gridspec(count, section.columns), None
        for place, draw in enumerate(section.panels):
            axes = _styled(part.add_subplot(cells[place], sharex=leader))
            leader = axes if section.one_scale else None
            draw(axes)


def side_by_side(sections: Iterable[Section]) -> list[Section]:
    """The same panels, with neighbours in pairs where each is alone and they are equally high."""
    found = []
    for (lone, height), group in groupby(sections, lambda s: (len(s.panels) == 1, s.height)):
        alike = list(group)
        if lone and len(alike) > 1:
            width = max(section.width for section in alike)
            alike = [Section([section.panels[0] for section in alike], 2, height, width)]
        found += alike
    return found


def panels(figure: Figure, labels: Sequence[str], wide: bool = False) -> dict[str, Axes]:
    """An empty panel for each label."""
    made: list[Axes] = []
    lay_out(figure, [tiled([made.append] * len(labels), wide)])
    return dict(zip(labels, made, strict=True))


def grid(figure: Figure, rows: int, columns: int, size: tuple[float, float], **shared: Any) -> Any:
    """Axes by row and column, each of about `size` inches."""
    figure.set_size_inches(columns * size[0], rows * size[1] + _MARGINS)
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for one in axes.flat:
        _styled(one)
    return axes


def stacked(figure: Figure, title: str, count: int, x: str) -> Any:
    """Panels one above another, which share the axis `x`."""
    axes = grid(figure, count, 1, (PAGE, 2), sharex=True)[:, 0]
    heading(figure, title)
    for one in axes:
        one.set_xlabel(x, visible=one is axes[-1])
    return axes


def single(figure: Figure, title: str, x: str, y: str) -> Axes:
    ((axes,),) = grid(figure, 1, 1, (PAGE, 3.4))
    heading(figure, title)
    axes.set(xlabel=x, ylabel=y)
    return axes


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        ticks.numbers(axis)
        axis.label.set_fontsize(_LABEL)
    return axes


def name_x(axes: Axes, name: object) -> None:
    """Label the axis with a name from the user's data."""
    axes.set_xlabel(text(name, 24, 2))


def name_y(axes: Axes, name: object) -> None:
    axes.set_ylabel(text(name, 16, 3))


def name_panel(axes: Axes, name: object) -> None:
    axes.set_title(text(name, 24, 2), fontsize=_LABEL)


def heading(figure: Figure, title: str, *notes: str) -> None:
    figure.suptitle("\n".join(filter(None, [title, *notes])), fontsize=10)


def omission(shown: int, count: int, which: str = "first {}") -> str:
    """A line for the title, if not all are shown."""
    return f"The {which.format(shown)} of {count:,}; var_names picks others" * (shown < count)


def first(
    figure: Figure,
    title: str,
    labels: Iterable[str],
    most: int,
    named: bool,
    which: str = "first {}",
) -> list[str]:
    """The labels that get a panel. The title says if some do not."""
    labels = list(labels)
    shown = labels[: max(most, MOST_PANELS * named)]
    heading(figure, title, omission(len(shown), len(labels), which))
    return shown


def colour_bar(figure: Figure, image: Any, beside: list[Axes], label: str, **style: Any) -> None:
    bar = figure.colorbar(image, ax=beside, aspect=30, **style)
    bar.set_label(label, fontsize=_LABEL)
    bar.ax.tick_params(labelsize=ticks.SIZE)


def legend(figure: Figure) -> None:
    """One for all panels, below them. A panel's marks that share a label share an entry."""
    entries: dict[str, tuple[Any, ...]] = {}
    for axes in figure.axes:
        own: dict[str, dict[type, Any]] = {}
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            own.setdefault(label, {})[type(handle)] = handle
        entries |= {label: (*own[label].values(),) for label in own if label not in entries}
    if entries:
        widths = [0.6 + ticks.LETTER * len(label) for label in entries]
        room = figure.get_figwidth()
        rows = 1 if sum(widths) < room else -(-len(widths) // max(1, int(room / max(widths))))
        figure.legend(
            entries.values(),
            entries.keys(),
            handler_map={Line2D: HandlerLine2D(update_func=_plain_to_see)},
            loc="outside lower center",
            ncols=-(-len(entries) // rows),
            frameon=False,
            fontsize=ticks.SIZE,
        )


def _plain_to_see(key: Line2D, original: Line2D) -> None:
    """The marks themselves may be faint, where there are thousands."""
    key.update_from(original)
    key.set(alpha=1, markersize=5, linewidth=max(1.0, original.get_linewidth()))
