"""The bootstrap and the permutation test beside SciPy's, on one core, with the store on disk."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import compstat_dist as cs
from benchmarks.report import Comparison, timed

BATCHES = (2, 8, 32, 128, 512)
ROWS = 10_000
_SECONDS, _TURNS = 2.0, 3  # of a measured run, which hides start-up; and their number
_TRIAL = 1024  # resamples, from which the measured run is sized


def run(folder: Path) -> Iterator[Comparison]:
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    y, groups = x + noise, (x[:1000], x[1000:2000])

    def ours(method: Callable[..., cs.Run], data: Any, statistic: Any) -> Callable[..., Any]:
        options = {"seed": 1, "scheduler": "sync", "progress": False, "overwrite": True}
        store = folder / "resampling.zarr"
        return lambda n_resamples: method(
            data, statistic, n_resamples=n_resamples, store=store, **options
        ).summary()

    # SciPy is spared its jackknife, which is quadratic; our times include ours.
    bootstrap = partial(stats.bootstrap, method="percentile", rng=1)
    yield _compare(
        'Bootstrap "mean", 10,000 rows',
        ours(cs.bootstrap, x, "mean"),
        partial(bootstrap, (x,), np.mean),
        target=4,
    )
    yield _compare(
        'Permutation "mean_difference", 1,000 + 1,000',
        ours(cs.permutation_test, groups, "mean_difference"),
        partial(stats.permutation_test, groups, _mean_difference, vectorized=True, rng=1),
        target=10,
        rows=2000,
    )
    yield _compare(
        'Bootstrap "corr", 10,000 rows',
        ours(cs.bootstrap, np.column_stack([x, y]), "corr"),
        partial(bootstrap, (x, y), _correlation, paired=True),
        target=5,
    )
    yield _compare(
        'Bootstrap "median", 10,000 rows',
        ours(cs.bootstrap, x, "median"),
        partial(bootstrap, (x,), np.median),
        target=20,
    )
    yield _compare(
        "Bootstrap of a function that takes axis, 10,000 rows",
        ours(cs.bootstrap, x, np.mean),
        partial(bootstrap, (x,), np.mean),
        target=1,
    )
    yield _compare(
        "Bootstrap of a function of one sample, 100 rows",
        ours(cs.bootstrap, x[:100], _plain_mean),
        partial(bootstrap, (x[:100],), _plain_mean),
        target=1,
        rows=100,
    )
    yield _bca(ours)
    yield from _costly_function(x, folder)


def _bca(ours: Callable[..., Any]) -> Comparison:
    x = np.random.default_rng(0).normal(size=100_000)
    peer = partial(stats.bootstrap, (x,), np.mean, rng=1)
    trial = partial(peer, n_resamples=512, method="percentile")
    batch = min((1, *BATCHES), key=lambda size: timed(partial(trial, batch=size))[0])
    seconds, _ = timed(partial(ours(cs.bootstrap, x, "mean"), n_resamples=2000))
    peer_seconds, _ = timed(partial(peer, n_resamples=2000, method="BCa", batch=batch))
    work = 'BCa of "mean", 100,000 rows and 2,000 resamples'
    return Comparison(work, seconds, f"SciPy at batch={batch}", peer_seconds, "s", 15)


def _costly_function(x: np.ndarray, folder: Path) -> Iterator[Comparison]:
    """Nearly all the time is the function's own, so only a second core can gain much."""
    peer = partial(stats.bootstrap, (x,), _gini, method="percentile", rng=1)
    batch = min(BATCHES, key=lambda size: timed(partial(peer, n_resamples=512, batch=size))[0])
    peer, name, unit = partial(peer, batch=batch), f"SciPy at batch={batch}", "µs a resample"
    ours = partial(cs.bootstrap, x, _gini, seed=1, store=folder / "costly", overwrite=True)
    alone, each = _seconds_each(partial(ours, scheduler="sync"), peer, seconds=10)
    work = "Bootstrap of a function that sorts, on "
    yield Comparison(work + "one core", 1e6 * alone, name, 1e6 * each, unit, 1)
    count = int(120 / each)
    seconds, _ = timed(partial(ours, n_resamples=count, scheduler="local", workers=2))
    work += "2 workers, cluster start included"
    yield Comparison(work, 1e6 * seconds / count, name, 1e6 * each, unit, 1.7)


def _compare(
    work: str, ours: Callable[..., Any], peer: Callable[..., Any], target: float, rows: int = ROWS
) -> Comparison:
    ours(n_resamples=_TRIAL)  # compiles
    trial = _TRIAL * ROWS // rows
    batch = min(BATCHES, key=lambda size: timed(partial(peer, n_resamples=trial, batch=size))[0])
    cost, peer_cost = (1e9 * s / rows for s in _seconds_each(ours, partial(peer, batch=batch)))
    return Comparison(work, cost, f"SciPy at batch={batch}", peer_cost, "ns a row", target)


def _seconds_each(*calls: Callable[..., Any], seconds: float = _SECONDS) -> list[float]:
    """The time of a resample for each call, as the best of runs that take turns."""
    counts = [_long_enough(call, seconds) for call in calls]
    turns = [
        [timed(partial(call, n_resamples=n))[0] / n for call, n in zip(calls, counts, strict=True)]
        for _ in range(_TURNS)
    ]
    return np.min(turns, axis=0).tolist()


def _long_enough(call: Callable[..., Any], seconds: float) -> int:
    count = _TRIAL
    while (taken := timed(partial(call, n_resamples=count))[0]) < seconds / 6:
        count *= 4
    return int(count * seconds / taken)


def _plain_mean(x: np.ndarray) -> float:
    return x.mean()


def _gini(x: np.ndarray) -> float:
    ordered = np.sort(np.exp(x), kind="stable")
    return 1 + 1 / len(x) - 2 * ordered.cumsum().mean() / ordered.sum()


def _mean_difference(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
    return a.mean(axis) - b.mean(axis)


def _correlation(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    dot = partial(np.vecdot, axis=axis)
    return dot(x, y) / np.sqrt(dot(x, x) * dot(y, y))
