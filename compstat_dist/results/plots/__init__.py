"""The kinds of plot. A family's `PLOTS` lists those that suit it, with its default first."""

from collections.abc import Callable
from functools import partial

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.results.families import family_of
from compstat_dist.results.plots import (
    abc,
    chains,
    curves,
    draws,
    resampling,
    search,
    sequential,
    states,
)
from compstat_dist.results.plots.canvas import Figure
from compstat_dist.results.plots.subject import Subject
from compstat_dist.store.standing import extent_of

# How each is drawn, and the groups that it needs.
_KINDS: dict[str, tuple[Callable[[Subject, Figure], None], tuple[str, ...]]] = {
    "posterior": (draws.marginals, ("posterior",)),
    "prior_posterior": (draws.prior_posterior, ("posterior", "prior")),
    "pairs": (draws.pairs, ("posterior",)),
    "forest": (draws.forest, ()),
    "trace": (chains.trace, ("posterior",)),
    "rank": (chains.rank, ("posterior",)),
    "autocorrelation": (chains.autocorrelation, ("posterior",)),
    "swaps": (chains.swaps, ("ladder",)),
    "states": (states.states, ("filtered",)),
    "ess": (states.ess, ("filtered",)),
    "marginals": (curves.marginals, ("marginals",)),
    "effects": (curves.effects, ("effects",)),
    "profile": (curves.profile, ("profile",)),
    "smoothed": (states.states, ("smoothed",)),
    "generations": (sequential.generations, ("generations",)),
    "evidence": (sequential.evidence, ("evidence",)),
    "bootstrap": (resampling.bootstrap, ("replicates",)),
    "null": (resampling.null, ("replicates",)),
    "convergence": (resampling.convergence, ("trace",)),
    "predictions": (resampling.predictions, ("predictions",)),
    "distance": (abc.distance, ("posterior",)),
    "tolerance": (abc.tolerance, ("generations",)),
    "ranks": (abc.ranks, ("ranks",)),
    "best": (search.best_so_far, ("evaluations",)),
    "evaluations": (search.evaluations, ("evaluations",)),
    "simulations": (partial(draws.marginals, group="simulations"), ("simulations",)),
}
_OF_SEVERAL = ("pairs", "forest")


def _offered(subject: Subject) -> tuple[str, ...]:
    return family_of(subject.snapshot).PLOTS


def _has_data(subject: Subject, kind: str) -> bool:
    if groups := _KINDS[kind][1]:
        return all(map(subject.length, groups))
    return bool(subject.length("posterior") or subject.summary["estimate"].notna().any())


def kinds_of(subject: Subject) -> list[str]:
    """Those that have something to show."""
    several = len(subject.summary.index.difference(draws.FIGURES_OF_MERIT)) > 1
    kinds = (k for k in _offered(subject) if several or k not in _OF_SEVERAL)
    return [kind for kind in kinds if _has_data(subject, kind)]


def draw(subject: Subject, kind: str | None, make: Callable[..., Figure]) -> Figure:
    """On a figure from `make`. By default, the family's first kind that has data."""
    known = _offered(subject)
    if kind is None:
        kind = next((k for k in known if _has_data(subject, k)), known[0])
    elif kind not in known:
        method = subject.snapshot.attributes["method"]
        raise InputError(f"kind: {method} has no plot {kind!r}. {suggestion(kind, known)}")
    figure = make(layout="constrained")
    if _has_data(subject, kind):
        with np.errstate(all="ignore"):
            _KINDS[kind][0](subject, figure)
    else:
        words = f"There is nothing for a plot of {kind!r},\nafter {extent_of(subject.snapshot)}."
        figure.text(0.5, 0.5, words, ha="center", va="center")
    return figure
