"""Drawing a run. A method's `PLOTS` lists the kinds that suit it, with its default first.

Kinds that several families use are here. The others are in the `KINDS` of a family's `plots`,
which may also replace one of these.
"""

from collections.abc import Callable

import numpy as np

from compstat_dist.catalog import family_module
from compstat_dist.errors import InputError, suggestion
from compstat_dist.results.families import is_study, summary_module
from compstat_dist.results.plots import draws, overview, predictive, ranks, states
from compstat_dist.results.plots.canvas import Figure, legend
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.plots.text import set_fonts
from compstat_dist.store.status import extent_of

Kind = tuple[Callable[[Subject, Figure], None], tuple[str, ...]]  # how it is drawn; its groups
_SHARED: dict[str, Kind] = {
    "posterior": (overview.marginals, ("posterior",)),
    "prior_posterior": (draws.prior_posterior, ("posterior", "prior")),
    "pairs": (draws.pairs, ("posterior",)),
    "forest": (overview.forest, ()),
    "ranks": (ranks.histograms, ()),
    "states": (states.states, ("filtered",)),
    "smoothed": (states.states, ("smoothed",)),
    "ess": (states.ess, ("filtered",)),
    "predictive": (predictive.predictive, ("posterior_predictive",)),
}
_OF_SEVERAL = ("pairs", "forest")


def _offered(subject: Subject) -> tuple[str, ...]:
    return summary_module(subject.snapshot).PLOTS


def _kind(subject: Subject, name: str) -> Kind:
    method = subject.snapshot.attributes["method"]
    try:
        own = family_module(method, "plots").KINDS
    except ModuleNotFoundError as error:
        if not str(error.name).endswith(".plots"):
            raise
        own = {}
    return (_SHARED | own)[name]


def _has_data(subject: Subject, kind: str) -> bool:
    if groups := _kind(subject, kind)[1]:
        return all(map(subject.length, groups))
    return _is_drawn(subject) or bool(subject.summary["estimate"].notna().any())


def _is_drawn(subject: Subject) -> bool:
    return bool(subject.length("posterior")) and not is_study(subject.snapshot)


def kinds_of(subject: Subject) -> list[str]:
    """The kinds of plot that have something to show."""
    quantities = subject.summary.index.get_level_values(-1)
    several = len(quantities.difference(overview.FIGURES_OF_MERIT)) > 1
    if _is_drawn(subject):
        several = sum(map(len, subject.variables("posterior"))) > 1
    kinds = (k for k in _offered(subject) if several or k not in _OF_SEVERAL)
    return [kind for kind in kinds if _has_data(subject, kind)]


def draw(subject: Subject, kind: str | None, make: Callable[..., Figure]) -> Figure:
    """Draw on a figure from `make`; by default, the method's first kind that has data."""
    known = _offered(subject)
    if kind is None:
        kind = next((k for k in known if _has_data(subject, k)), known[0])
    elif kind not in known:
        method = subject.snapshot.attributes["method"]
        raise InputError(f"kind: {method} has no plot {kind!r}. {suggestion(kind, known)}")
    figure = make(layout="constrained")
    if _has_data(subject, kind):
        with np.errstate(all="ignore"):
            _kind(subject, kind)[0](subject, figure)
        legend(figure)
        set_fonts(figure)
    else:
        words = f"There is nothing for a plot of {kind!r},\nafter {extent_of(subject.snapshot)}."
        figure.text(0.5, 0.5, words, ha="center", va="center")
    return figure
