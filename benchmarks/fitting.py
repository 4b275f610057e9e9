"""A logistic regression by maximum likelihood, beside a loop over SciPy's BFGS."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

import compstat_dist as cs
from benchmarks.report import Comparison, Reading, timed

ROWS, COLUMNS, STARTS = 5000, 8, 20


def run(folder: Path) -> Iterator[Comparison | Reading]:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(ROWS, COLUMNS))
    heads = rng.random(ROWS) < special.expit(x @ np.linspace(-1, 1, COLUMNS))
    signed = np.where(heads[:, None], x, -x)

    def log_likelihood(beta):
        return special.log_expit(signed @ beta).sum()

    prior = stats.norm(np.zeros(COLUMNS), 3)
    model = cs.Model({"beta": prior}, log_likelihood=lambda t: log_likelihood(t["beta"]))
    options = {"seed": 1, "scheduler": "sync", "store": folder / "fit.zarr", "overwrite": True}
    fit = cs.maximum_likelihood
    bare, ours = timed(lambda: fit(model, starts=STARTS, profile=False, **options).summary())
    whole, _ = timed(lambda: fit(model, starts=STARTS, **options).summary())
    starts = prior.rvs((STARTS, COLUMNS), random_state=rng)
    peer, ends = timed(lambda: [optimize.minimize(lambda b: -log_likelihood(b), s) for s in starts])
    yield Comparison("Logistic fit and standard errors", bare, "BFGS alone", peer, "s", None)
    yield Reading("The same with profiles", whole, "s")
    gap = -min(end.fun for end in ends) - ours["estimate"]["log_likelihood"]
    yield Reading("Log-likelihood short of SciPy's best", gap, "nats", 1e-6)
