import numpy as np
from scipy import stats

import compstat_dist as cs


def infer(model, observed, **arguments):
    counts = {"draws": 2500} | ({"simulations": 1000} if isinstance(model, cs.Model) else {})
    return cs.neural_inference(
        model, observed, **{"seed": 1, "scheduler": "sync"} | counts | arguments
    )


def pair(theta, rng):
    return rng.normal(theta["mu"][:, None], 1, (len(theta["mu"]), 2))


def normal(simulator=pair, sd=1, **arguments):
    """With `pair` and an sd of 1, the posterior is N(sum of the data / 3, 1 / 3)."""
    return cs.Model({"mu": stats.norm(0, sd)}, simulator=simulator, vectorized=True, **arguments)


def stored(model, draws=2000, **arguments):
    return cs.simulate(model, draws=draws, seed=2, scheduler="sync", **arguments)


def assert_posterior(run, mean, sd, rows=slice(None)):
    """Means within 4 of their stated errors, which are not vast, and sds within a fifth."""
    table = run.summary().loc[rows]
    assert (abs(table["estimate"] - mean) < 4 * table["mcse"]).all(), table
    assert (table["mcse"] < 0.5 * np.array(sd)).all(), table
    np.testing.assert_allclose(table["sd"], sd, rtol=0.2)
