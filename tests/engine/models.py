"""Small models for testing the engine."""

from pathlib import Path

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
