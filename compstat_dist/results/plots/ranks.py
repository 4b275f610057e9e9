"""Histograms of the ranks of true values among posterior draws."""

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import PANELS, Figure, first, name_panel, panels
from compstat_dist.results.plots.marks import BLUE, GREY
from compstat_dist.results.plots.subject import Subject
from compstat_dist.results.ranks import stored_ranks

_CHANCE = 0.01  # that a bar of uniform ranks leaves the band


def histograms(subject: Subject, figure: Figure) -> None:
    """A hump means that the posterior is too wide, a U too narrow, and a slope off centre."""
    from scipy.stats import binom

    every = dict(stored_ranks(subject.snapshot))
    found = {label: every[label] for label in subject.pick(list(every))}
    count = max(map(len, found.values()))
    bins = np.linspace(0, 1, 1 + int(np.clip(count // 20, 4, 20)))
    counts = {label: np.histogram(values, bins)[0] for label, values in found.items()}
    title, named = "Ranks of the true values among the draws", subject.wanted is not None
    labels, which = list(counts), "first {}"
    if len(labels) > PANELS and not named:
        labels, which = sorted(labels, key=lambda label: -counts[label].var()), "{} least even"
    low, high = binom.interval(1 - _CHANCE, count, bins[1])
    for label, axes in panels(figure, first(figure, title, labels, PANELS, named, which)).items():
        band = f"where {1 - _CHANCE:.0%} of the steps lie if the fit is right"
        axes.axhspan(low, high, color=GREY, alpha=0.3, linewidth=0, label=band)
        axes.stairs(counts[label], bins, color=BLUE, lw=1.5, baseline=None, label="ranks")
        axes.set(xlim=(0, 1), ylim=(0, 1.05 * max(high, counts[label].max())))
        axes.set(xlabel="fractional rank", ylabel="replicates")
        ticks.counts(axes.yaxis)
        name_panel(axes, label)
