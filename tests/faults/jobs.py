"""Jobs that last long enough to be disturbed, and what they give when they are not."""

import time
from functools import cache

from scipy import stats

import compstat_dist as cs
from tests.stores import arrays, assert_same_bits


def arguments(method, count, pause):
    """For independent blocks or for chains; each call of the model sleeps `pause` seconds."""

    def simulator(theta, rng):
        time.sleep(pause)
        return rng.normal(theta["x"])

    def log_likelihood(theta):
        time.sleep(pause)
        return -0.5 * (theta["x"] - 1) ** 2

    model = cs.Model({"x": stats.norm()}, simulator=simulator, log_likelihood=log_likelihood)
    if method == "mcmc":
        return {"model": model, "chains": 2, "warmup": 100, "draws": count, "seed": 3}
    return {"model": model, "observed": 1, "epsilon": 1, "draws": count, "seed": 3}


def submit(scheduler, store, method="abc_rejection", count=400, pause=0.01, **options):
    given = arguments(method, count, pause) | options
    return cs.submit(method, scheduler=scheduler, store=store, **given)


@cache
def undisturbed(method, count):
    return arrays(getattr(cs, method)(**arguments(method, count, 0), scheduler="sync"))


def assert_undisturbed(run, method="abc_rejection", count=400):
    assert run.status == "complete"
    assert_same_bits(arrays(run), undisturbed(method, count))
