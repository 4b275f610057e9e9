"""`mcmc` beside emcee and nutpie: the smallest bulk ESS, on one core, warm-up and store included.

emcee starts from our posterior draws, so it is spared a warm-up, and it keeps its chain in memory.
nutpie gets a compiled density with its gradient, and is not charged for compiling it.
"""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import emcee
import numba
import numpy as np
import nutpie
from arviz_stats.base import array_stats
from nutpie.compiled_pyfunc import from_pyfunc
from scipy import stats
from threadpoolctl import threadpool_limits

import compstat_dist as cs
from benchmarks.report import Comparison, timed

WALKERS = (32, 128)
_EMCEE_STEPS = 5000, 3000  # vectorised and scalar


class Posterior(NamedTuple):
    """A position has the parameters in the prior's order, with the last one as its log."""

    name: str
    prior: dict
    log_likelihood: Callable
    log_density: Callable  # of a position, or of rows of them
    with_gradient: Callable  # of a position; it can be compiled


class Cost(NamedTuple):
    """Of one effective draw."""

    microseconds: float
    calls: float


def eight_schools() -> Posterior:
    y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    s = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def log_likelihood(theta):
        r = (y - (theta["mu"] + theta["tau"] * theta["z"].T).T) / s
        return -0.5 * np.vecdot(r, r)

    def log_density(x):
        z, mu, tau = x[..., :8], x[..., 8], np.exp(x[..., 9])
        prior = -0.5 * np.vecdot(z, z) - mu**2 / 50 - np.log1p(tau**2 / 25) + x[..., 9]
        return prior + log_likelihood({"z": z, "mu": mu, "tau": tau})

    def with_gradient(x):
        z, mu, tau, g = x[:8], x[8], np.exp(x[9]), np.empty(10)
        r = (y - mu - tau * z) / s
        g[:8], g[8] = tau * r / s - z, (r / s).sum() - mu / 25
        g[9] = tau * (z * r / s).sum() + 1 - 2 * tau**2 / (25 + tau**2)
        return -0.5 * (r * r + z * z).sum() - mu**2 / 50 - np.log1p(tau**2 / 25) + x[9], g

    prior = {"z": stats.norm(np.zeros(8)), "mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    return Posterior("eight schools", prior, log_likelihood, log_density, with_gradient)


def kidiq() -> Posterior:
    """posteriordb's data if COMPSTAT_REFERENCE has them, and else a simulated set like them."""
    if folder := os.environ.get("COMPSTAT_REFERENCE"):
        data = json.loads(Path(folder, "kidiq.json").read_text())["data"]
        iq, y = np.array(data["mom_iq"]), np.array(data["kid_score"], float)
    else:
        iq, noise = np.random.default_rng(0).normal([[100], [0]], [[15], [18]], (2, 434))
        y = 26 + 0.6 * iq + noise
    design = np.array([np.ones(434), iq])

    def log_likelihood(theta):
        r = y - theta["beta"] @ design
        return -0.5 * np.vecdot(r, r) / theta["sigma"] ** 2 - 434 * np.log(theta["sigma"])

    def log_density(x):
        sigma = np.exp(x[..., 2])
        prior = x[..., 2] - np.log1p(sigma**2 / 6.25)
        return prior + log_likelihood({"beta": x[..., :2], "sigma": sigma})

    def with_gradient(x):
        r, v = y - x[0] - x[1] * iq, np.exp(2 * x[2])
        q = (r * r).sum() / v
        g = np.array([r.sum() / v, (r * iq).sum() / v, q - 433 - 2 * v / (6.25 + v)])
        return -0.5 * q - 433 * x[2] - np.log1p(v / 6.25), g

    prior = {"beta": cs.Flat(shape=2), "sigma": stats.halfcauchy(0, 2.5)}
    name = "kidiq" if folder else "kidiq (simulated)"
    return Posterior(name, prior, log_likelihood, log_density, with_gradient)


def least_ess(draws: np.ndarray) -> float:
    """Of `(chain, draw, coordinate)`."""
    return min(float(array_stats.ess(x, method="bulk")) for x in np.moveaxis(draws, 2, 0))


def ours(model: cs.Model, store: Path, **arguments: int) -> tuple[Cost, np.ndarray]:
    """It counts a call for every proposal, and gives the draws as positions."""
    options = {"seed": 1, "scheduler": "sync", "store": store, "overwrite": True}
    seconds, run = timed(partial(cs.mcmc, model, **arguments, **options))
    draws = np.dstack([run.posterior[name].values for name in model.prior])
    calls = run.tree["warmup_sample_stats/lp"].size + draws[..., 0].size
    ess = least_ess(draws)
    return Cost(1e6 * seconds / ess, calls / ess), draws


def by_emcee(posterior: Posterior, draws: np.ndarray, walkers: int, vectorized: bool) -> Cost:
    starts = np.random.default_rng(1).permutation(draws.reshape(-1, draws.shape[2]))[:walkers]
    starts[:, -1] = np.log(starts[:, -1])
    steps = _EMCEE_STEPS[not vectorized]
    sampler = emcee.EnsembleSampler(*starts.shape, posterior.log_density, vectorize=vectorized)
    sampler.random_state = np.random.RandomState(1).get_state()
    seconds, _ = timed(partial(sampler.run_mcmc, starts, steps))
    ess = least_ess(sampler.get_chain().swapaxes(0, 1))
    return Cost(1e6 * seconds / ess, walkers * steps / ess)


def by_nutpie(with_gradient: Callable, size: int, draws: int) -> float:
    with_gradient(np.zeros(size))
    model = from_pyfunc(
        size,
        lambda: with_gradient,
        lambda *_: lambda x: {"x": x},
        [np.dtype(float)],
        [(size,)],
        ["x"],
    )
    options = {"draws": draws, "chains": 4, "cores": 1, "seed": 1, "progress_bar": False}
    seconds, trace = timed(partial(nutpie.sample, model, **options))
    return 1e6 * seconds / least_ess(trace.posterior["x"].values)


def compare(posterior: Posterior, store: Path) -> Iterator[Comparison]:
    name, unit = posterior.name, "µs an effective draw"
    scalar, batched = (
        cs.Model(posterior.prior, log_likelihood=posterior.log_likelihood, vectorized=vectorized)
        for vectorized in (False, True)
    )
    ours(batched, store, draws=50)  # imports
    usual, draws = ours(batched, store)
    long, _ = ours(batched, store, chains=128, draws=10_000)
    peers = {walkers: by_emcee(posterior, draws, walkers, True) for walkers in WALKERS}
    for work, cost in (("defaults", usual), ("128 chains of 10,000", long)):
        for walkers, peer in peers.items():
            line = f"{name}, vectorised, {work}", cost.microseconds
            yield Comparison(*line, f"emcee, {walkers} walkers", peer.microseconds, unit, 50)
    compiled = by_nutpie(numba.njit(posterior.with_gradient), draws.shape[2], 10_000)
    yield Comparison("  the last", long.microseconds, "nutpie", compiled, unit, None)
    peer = by_emcee(posterior, draws, WALKERS[0], False)
    for work, arguments in (("defaults", {}), ("8 chains of 10,000", {"draws": 10_000})):
        cost, _ = ours(scalar, store, **arguments)
        line = f"{name}, scalar, {work}", cost.microseconds
        yield Comparison(*line, "emcee, 32 walkers", peer.microseconds, unit, 5)
        yield Comparison("  by calls", cost.calls, "emcee", peer.calls, "an effective draw", 5)


def gaussian(store: Path, size: int = 100) -> Comparison:
    """Neighbours have a correlation of 0.9, and the sds range from 0.1 to 10."""
    places, sds = np.arange(size), np.geomspace(0.1, 10, size)
    precision = np.linalg.inv(0.9 ** abs(places[:, None] - places) * np.outer(sds, sds))

    @numba.njit
    def with_gradient(x):
        g = -(precision @ x)
        return 0.5 * (g @ x), g

    model = cs.Model(
        {"x": cs.Flat(shape=size)},
        log_likelihood=lambda theta: -0.5 * np.vecdot(theta["x"] @ precision, theta["x"]),
        gradient=lambda theta: {"x": -theta["x"] @ precision},
        vectorized=True,
    )
    cost, _ = ours(model, store)
    peer = by_nutpie(with_gradient, size, 2000)
    work = f"HMC on a correlated Gaussian of {size} dimensions, defaults"
    return Comparison(work, cost.microseconds, "nutpie", peer, "µs an effective draw", None)


def run(folder: Path) -> Iterator[Comparison]:
    with threadpool_limits(1):
        for posterior in (eight_schools(), kidiq()):
            yield from compare(posterior, folder / "run.zarr")
        yield gaussian(folder / "run.zarr")
