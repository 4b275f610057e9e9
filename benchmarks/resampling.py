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
_SECONDS = 3.0  # for each side's measured run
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
    each = _seconds_each(partial(peer, batch=batch))
    for scheduler, where, seconds, target in (
        ("sync", "one core", 10, 1),
        ("local", "2 workers, cluster start included", 120, 1.7),
    ):
        options = {"seed": 1, "scheduler": scheduler, "workers": 2, "store": folder / scheduler}
        count = int(seconds / each)
        ours, _ = timed(partial(cs.bootstrap, x, _gini, n_resamples=count, **options))
        work, name = f"Bootstrap of a function that sorts, on {where}", f"SciPy at batch={batch}"
        yield Comparison(work, 1e6 * ours / count, name, 1e6 * each, "µs a resample", target)


def _compare(
    work: str, ours: Callable[..., Any], peer: Callable[..., Any], target: float, rows: int = ROWS
) -> Comparison:
    ours(n_resamples=_TRIAL)  # compiles
    trial = _TRIAL * ROWS // rows
    batch = min(BATCHES, key=lambda size: timed(partial(peer, n_resamples=trial, batch=size))[0])
    cost, peer_cost = (1e9 * _seconds_each(f) / rows for f in (ours, partial(peer, batch=batch)))
    return Comparison(work, cost, f"SciPy at batch={batch}", peer_cost, "ns a row", target)


def _seconds_each(call: Callable[..., Any]) -> float:
    """The time of a resample, from the first run that is long enough to hide start-up."""
    count = _TRIAL
    while (seconds := timed(partial(call, n_resamples=count))[0]) < 0.6 * _SECONDS:
        count = int(count * min(30, _SECONDS / seconds))
    return seconds / count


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
