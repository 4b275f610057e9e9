"""Plots of how Markov chains mix."""

import numpy as np

from compstat_dist.results.plots.canvas import (
    BLUE,
    GREY,
    PANELS,
    Figure,
    density,
    edges,
    first,
    grid,
    legend,
    panels,
    single,
    text,
)
from compstat_dist.results.plots.subject import Elements, Subject

_TRACES, _COLOURED, _POINTS = 8, 6, 500  # panels; chains in colour; points of a chain's line
_RANK_BINS = 20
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


def _coloured(draws: np.ndarray) -> np.ndarray:
    """Chains from the lowest mean to the highest, so that an odd one is among them."""
    order = np.argsort(draws.mean(axis=1))
    return np.sort(order[np.unique(np.linspace(0, len(order) - 1, _COLOURED).round().astype(int))])


def trace(subject: Subject, figure: Figure) -> None:
    places, found = subject.sample("posterior")
    labels = _worst_first(subject, figure, "Posterior and trace", found, _TRACES)
    shape = 4.8, 3.2 if len(labels) == 1 else 1.5
    axes = grid(figure, len(labels), 2, shape, width_ratios=[2, 3])
    step = -(-len(places) // _POINTS)
    for label, (left, right) in zip(labels, axes, strict=True):
        draws = found[label]
        density(left, draws, edges(draws))
        left.set_title(text(label), fontsize=10)
        right.plot(places[::step], draws[_coloured(draws), ::step].T, linewidth=0.6, alpha=0.75)
    chains = len(draws)
    shown = f" ({_COLOURED} of {chains} chains, the extreme ones included)" * (chains > _COLOURED)
    right.set_xlabel(f"draw{shown}")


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
        image = one.imshow(shares, "RdBu_r", vmin=0, vmax=2, aspect="auto", extent=extent)
        one.locator_params("y", integer=True)
    figure.colorbar(image, ax=[*axes.values()], label="relative count", aspect=30)
    figure.supxlabel("rank among all draws", fontsize=10)
    figure.supylabel("chain", fontsize=10)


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
            one.plot((sums / sums[:, :1])[_coloured(centred)].T, color=GREY, linewidth=0.5)
        one.plot(mean, color=BLUE, label="all chains")
        one.axhline(0, color="black", linewidth=0.5)
        one.set(ylim=(min(-0.2, np.nan_to_num(mean).min()), 1.02), xlabel="lag")
    legend(figure)


def swaps(subject: Subject, figure: Figure) -> None:
    rates, betas = subject.snapshot.result["swap_rates"], subject.snapshot.read("ladder/beta")
    axes = single(figure, "Swap rates along the ladder", "inverse temperature of each rung", "rate")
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
