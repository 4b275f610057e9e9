"""Tests of thousands of outcomes and of regressions, beside the tools of those fields.

Each side has one core, and its time is the best of three, taken in turns after a small first call.
Ours includes the store and the summary. The p-values are also held against the peer's.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import compstat_dist as cs
from benchmarks.report import Comparison, Reading, timed

ROWS, OUTCOMES, PERMUTATIONS = 40, 20_000, 10_000
Side = Callable[[int], Any]  # from a number of resamples to the p-values


def compared(work: str, ours: Side, name: str, peer: Side, target: float) -> Iterator[Any]:
    for side in (ours, peer):
        side(200)
    turns = [
        [timed(lambda side=side: side(PERMUTATIONS)) for side in (ours, peer)] for _ in range(3)
    ]
    (mine, found), (theirs, expected) = (
        min(own, key=lambda x: x[0]) for own in zip(*turns, strict=True)
    )
    yield Comparison(work, mine, name, theirs, "s", target)
    error = np.sqrt(2 * np.maximum(expected * (1 - expected), 1 / PERMUTATIONS) / PERMUTATIONS)
    furthest = float(np.max(abs(found - expected) / error))
    yield Reading("    furthest p-value from the peer's", furthest, "standard errors", 4)


def run(folder: Path) -> Iterator[Comparison | Reading]:
    from mne.stats import permutation_t_test
    from nilearn.mass_univariate import permuted_ols
    from wildboottest.wildboottest import wildboottest

    options = {"seed": 1, "scheduler": "sync", "store": folder / "run.zarr", "overwrite": True}
    rng = np.random.default_rng(0)
    # With so few effects, step-down p-values barely differ from the peers' single-step ones, but
    # for the least extreme outcomes, whose p-values are 1 either way.
    x = rng.normal(size=(ROWS, OUTCOMES)) + np.linspace(1, 0, OUTCOMES) ** 2000
    covariates = rng.normal(size=(ROWS, 3))
    table = pd.DataFrame(np.hstack([x + np.outer(covariates[:, 0], x.mean(axis=0)), covariates]))
    responses = [f"y{number}" for number in range(OUTCOMES)]
    table.columns = [*responses, "dose", "age", "weight"]

    def fwer(*arguments: Any, **keywords: Any) -> Any:
        return cs.permutation_test(*arguments, **keywords, **options).summary()["fwer"].values[1::2]

    def by_nilearn(count: int) -> Any:
        parts = covariates[:, :1], table[responses].to_numpy(), covariates[:, 1:]
        return 10 ** -permuted_ols(*parts, n_perm=count, random_state=1, verbose=0)["logp_max_t"][0]

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield from compared(
            f"Sign flips with max-T, {ROWS} × {OUTCOMES:,}",
            lambda count: fwer(x, "t", n_resamples=count),
            "MNE",
            lambda count: permutation_t_test(x, count, rng=1, verbose=False)[1],
            4,
        )
        formula = {"statistic": "~ dose + age + weight", "value": responses, "term": "dose"}
        yield from compared(
            "One term with two covariates, the same size",
            lambda count: fwer(table, **formula, n_resamples=count),
            "nilearn",
            by_nilearn,
            3,
        )
        firm = np.arange(10**5) % 50
        a, b, y = rng.normal(size=(3, 10**5)) + rng.normal(size=(3, 50))[:, firm]
        panel = pd.DataFrame({"a": a, "b": b, "y": y + a / 10, "firm": firm})

        def wild(count: int) -> Any:
            design = {"clusters": "firm", "term": "a", "wild": True, "n_resamples": count}
            return cs.bootstrap(panel, "y ~ a + b", **design, **options).summary()["pvalue"].values

        def by_wildboottest(count: int) -> Any:
            from statsmodels.formula.api import ols

            design = {"cluster": panel["firm"], "param": "a", "seed": 1, "show": False}
            found = wildboottest(ols("y ~ a + b", panel), count, parallel=False, **design)
            return found["p-value"].to_numpy(float)

        work = "Wild cluster test, 100,000 rows, 50 clusters"
        yield from compared(work, wild, "wildboottest", by_wildboottest, 1)
