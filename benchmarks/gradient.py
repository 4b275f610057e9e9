"""What a step of NUTS costs beyond the user's own NumPy gradient, on the radon model.

The time of the whole call, store included, is divided by its leapfrog steps.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import compstat_dist as cs
from benchmarks.posteriordb import data_of, folders, measure
from benchmarks.report import Reading

_CALLS = 50_000


def radon() -> cs.Model:
    """Each county's intercept and slope have priors that depend on the parameters before them."""
    d = data_of("radon_mn")
    county, floor, y, zeros = d.county_idx - 1, d.floor_measure * 1.0, d.log_radon, np.zeros(d.J)

    def log_likelihood(t):
        r = y - t["alpha"][county] - t["beta"][county] * floor
        return -0.5 * (r @ r) / t["sigma_y"] ** 2 - d.N * np.log(t["sigma_y"])

    def gradient(t):
        r, sigma = y - t["alpha"][county] - t["beta"][county] * floor, t["sigma_y"]
        pull = r / sigma**2
        return {
            **dict.fromkeys(("mu_alpha", "mu_beta", "sigma_alpha", "sigma_beta"), 0.0),
            "alpha": np.bincount(county, pull, d.J),
            "beta": np.bincount(county, pull * floor, d.J),
            "sigma_y": (r @ pull - d.N) / sigma,
        }

    prior = {
        **dict.fromkeys(("mu_alpha", "mu_beta"), stats.norm(0, 10)),
        **dict.fromkeys(("sigma_alpha", "sigma_beta", "sigma_y"), stats.halfnorm()),
        "alpha": lambda t: stats.norm(t["mu_alpha"] + zeros, t["sigma_alpha"]),
        "beta": lambda t: stats.norm(t["mu_beta"] + zeros, t["sigma_beta"]),
    }
    return cs.Model(prior, log_likelihood=log_likelihood, gradient=gradient)


def bare(function: Callable, theta: dict) -> float:
    def loop() -> None:
        for _ in range(_CALLS):
            function(theta)

    return measure.cpu_timed(loop)[0] / _CALLS


def run(folder: Path) -> Iterator[Reading | str]:
    if not folders():
        yield "The gradient suite needs COMPSTAT_REFERENCE."
        return
    measure.load_kernels()
    model, rows = radon(), []
    with threadpool_limits(1):
        for seed in measure.SEEDS:
            outcome, fit = measure.ours(model, folder / "run.zarr", seed, measure.DRAWS)
            theta = {name: fit.posterior[name].values[0, 0] for name in model.prior}
            theta = {name: one if one.ndim else one.item() for name, one in theta.items()}
            calls = (bare(one, theta) for one in (model.gradient, model.log_likelihood))
            rows.append(
                [outcome.seconds / outcome.gradients, *calls, outcome.gradients / outcome.ess]
            )
    step, gradient, log_likelihood, gradients = np.mean(rows, axis=0)
    yield Reading("Radon, a step over the bare gradient", step / gradient, "times", 1.5)
    yield Reading(
        "  over the gradient and the log-likelihood", step / (gradient + log_likelihood), "times"
    )
    yield Reading("  a step", 1e6 * step, "µs")
    yield Reading("  the bare gradient", 1e6 * gradient, "µs")
    yield Reading("  an effective draw", gradients, "steps")
