"""Plots of how Markov chains mix."""

from collections.abc import Sequence

import numpy as np

from compstat_dist.results.plots import ticks
from compstat_dist.results.plots.canvas import (
    PAGE,
    PANELS,
    Figure,
    colour_bar,
    first,
    grid,
    name_panel,
    name_y,
    panels,
    single,
)
from compstat_dist.results.plots.marks import (
    BLUE,
    GREY,
    SERIES,
    histogram,
)
from compstat_dist.results.plots.subject import Elements, Subject

_TRACES, _POINTS = 8, 500  # panels; points of a chain's line
_RANK_BINS, _NAMED_CHAINS = 20, 8
_LAGS, _LAGGED_VALUES = 100, 2**22  # lags shown, and the most values that are read for them


def _worst_first(
    subject: Subject, figure: Figure, title: str, found: Elements, most: int
) -> list[str]:
    """If not all fit, those whose half-chains differ most."""
    labels = list(found)
    if subject.wanted is None and len(labels) > most:
        labels.sort(key=lambda label: -_disagreement(found[label]))
    return first(figure, title, labels, most, subject.wanted is not None, "{} least well mixed")


def _disagreement(draws: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        means = [half.mean(axis=1) for half in np.array_split(draws, min(2, draws.shape[1]), 1)]
        return float(np.nan_to_num(np.var(means) / draws.var()))


def _outlying(each: Sequence[np.ndarray]) -> np.ndarray:
    """As many chains as there are colours: those whose mean of some element is farthest out."""
    gaps = [abs(draws.mean(axis=1) - np.median(draws)) / draws.std() for draws in each]
    return np.sort(np.argsort(-np.nan_to_num(gaps).max(axis=0))[: len(SERIES)])


def trace(subject: Subject, figure: Figure) -> None:
    places, found = subject.sample("posterior")
    chains, title = len(next(iter(found.values()))), "Posterior and trace"
    if chains > len(SERIES):
        title += f", with the {len(SERIES)} most outlying of {chains:,} chains"
    labels = _worst_first(subject, figure, title, found, _TRACES)
    shape = PAGE / 2, 2.6 if len(labels) == 1 else 1.35
    axes = grid(figure, len(labels), 2, shape, width_ratios=[1, 2])
    step, shown = -(-len(places) // _POINTS), _outlying([found[label] for label in labels])
    for label, (left, right) in zip(labels, axes, strict=True):
        histogram(left, draws := found[label], label)
        for chain, color in zip(shown, SERIES, strict=False):
            style = {"color": color, "linewidth": 0.5, "alpha": 0.8, "label": f"chain {chain}"}
            right.plot(places[::step], draws[chain, ::step], **style)
        right.set_xlabel("draw")
        name_y(right, label)
        ticks.counts(right.xaxis)
        ticks.suit(right.yaxis, draws)


def rank(subject: Subject, figure: Figure) -> None:
    """Rank plots (Vehtari and others, 2021), with a row of colours in place of each histogram."""
    from scipy.stats import rankdata

    _, found = subject.sample("posterior")
    title = "Ranks by chain: pale and patternless if the chains agree"
    axes = panels(figure, _worst_first(subject, figure, title, found, PANELS))
    for label, one in axes.items():
        draws = np.nan_to_num(found[label])
        levels = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        counts = np.array([np.histogram(row, _RANK_BINS, (0, 1))[0] for row in levels])
        shares = (counts + 1) / (counts.mean(axis=0) + 1)
        extent = 0, 1, len(draws) - 0.5, -0.5
        style = {"aspect": "auto", "extent": extent, "interpolation": "nearest"}
        image = one.imshow(shares, "RdBu_r", vmin=0, vmax=2, **style)
        ticks.categories(one.yaxis, range(len(draws)), _NAMED_CHAINS)
        one.set(xlabel="rank among all draws", ylabel="chain")
        name_panel(one, label)
    colour_bar(figure, image, [*axes.values()], "relative count", extend="max")


def autocorrelation(subject: Subject, figure: Figure) -> None:
    from scipy.signal import fftconvolve

    _, found = subject.sample("posterior")
    axes = panels(figure, _worst_first(subject, figure, "Autocorrelation", found, PANELS))
    length, chains = subject.length("posterior"), len(next(iter(found.values())))
    count = min(length, max(4 * _LAGS, min(2**17, _LAGGED_VALUES // len(found)) // chains))
    last = subject.elements("posterior", np.arange(length - count, length))
    for label, one in axes.items():
        with np.errstate(all="ignore"):
            centred = np.nan_to_num((last[label] - last[label].mean()) / last[label].std())
            sums = fftconvolve(centred, centred[:, ::-1], axes=1)[:, count - 1 :][:, : _LAGS + 1]
            mean = sums.mean(axis=0) / sums[:, 0].mean()
            for own in (sums / sums[:, :1])[_outlying([centred])]:
                one.plot(own, color=GREY, linewidth=0.5, label="single chains")
        one.plot(mean, color=BLUE, label="all chains")
        one.axhline(0, color="black", linewidth=0.5)
        one.set(ylim=(min(-0.2, np.nan_to_num(mean).min()), 1.02), xlabel="lag")
        one.set_ylabel("autocorrelation")
        ticks.counts(one.xaxis)
        name_panel(one, label)


def swaps(subject: Subject, figure: Figure) -> None:
    rates, betas = subject.snapshot.result["swap_rates"], subject.snapshot.read("ladder/beta")
    title = "Swaps between neighbouring rungs"
    axes = single(figure, title, "inverse temperature of each rung", "share of swaps accepted")
    axes.bar(np.arange(len(rates)) + 0.5, rates, 0.9, color=BLUE, alpha=0.7)
    shown = np.unique(np.linspace(0, len(rates), 9).round().astype(int))
    axes.set_xticks(shown, [f"{beta:.2g}" for beta in betas[shown]])
    axes.set_ylim(0, 1)


KINDS = {
    "trace": (trace, ("posterior",)),
    "rank": (rank, ("posterior",)),
    "autocorrelation": (autocorrelation, ("posterior",)),
    "swaps": (swaps, ("ladder",)),
}
