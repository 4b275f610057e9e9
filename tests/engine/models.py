"""Small models for testing the engine."""

import ctypes
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats

import compstat_dist as cs


def toss(theta, rng):
    return rng.binomial(10, theta["p"])


def coin(simulator=toss, **options):
    return cs.Model({"p": stats.uniform()}, simulator=simulator, **options)


def accept_all(simulator, draws, **options):
    """A run in which every successful simulation is a draw."""
    options = {"seed": 1, "scheduler": "sync"} | options
    return cs.abc_rejection(coin(simulator), 0, epsilon=1e9, draws=draws, **options)


def logged(log, then=lambda theta, rng: 0.0):
    """A simulator that appends each `p` to the file `log`, wherever it runs."""
    name = str(log)

    def simulator(theta, rng):
        with Path(name).open("a") as file:
            file.write(f"{theta['p']!r}\n")
        return then(theta, rng)

    return simulator


def calls(log):
    return [float(line) for line in log.read_text().split()] if log.exists() else []


@cache
def prior_draws():
    return accept_all(toss, 400).posterior["p"].values[0]


def failing_above(limit, failure):
    return lambda theta, rng: failure() if theta["p"] > limit else 0.0


def assert_only_those_failed(run, limit, message):
    """The failures are exactly the calls above `limit`, and all their neighbours are kept."""
    made = prior_draws()[: run.tree.attrs["result"]["simulations"]]
    failures = run.tree["failures"]
    np.testing.assert_array_equal(failures["p"], made[made > limit])
    np.testing.assert_array_equal(run.posterior["p"][0], made[made <= limit])
    assert all(message in text for text in failures["message"].values)
    assert "conditional on success" in run.warnings[0]


def segfault():
    import faulthandler

    faulthandler.disable()
    ctypes.string_at(0)
