"""INLA on a mixed model beside our NUTS and glmmTMB, and on a Matérn field. Times are CPU times.

NUTS gets a gradient written by hand, and the centred form that suits such data. glmmTMB is run if
`Rscript` is on the path and has it. Each field has a fresh process.
"""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import compstat_dist as cs
from benchmarks.report import Comparison, Reading

ROWS, GROUPS = 10_000, 500
PRIORS = {"Intercept": stats.norm(0, 5), "x": stats.norm(0, 5), "sd_g": stats.expon()}
PRIORS["size"] = stats.lognorm(2, scale=5)
_GLMMTMB = """
suppressWarnings(library(glmmTMB))
table <- read.csv(commandArgs(TRUE)[1])
fit <- function() glmmTMB(y ~ x + (1 | g), table, family = nbinom2)
cat(min(replicate(3, sum(system.time(fit())[1:2]))))
"""


def cpu_timed(method, *arguments, store: Path, **options) -> tuple[float, pd.DataFrame]:
    began = time.process_time()
    run = method(*arguments, seed=1, scheduler="sync", store=store, overwrite=True, **options)
    table = run.summary(var_names=list(PRIORS))
    assert not run.warnings, run.warnings
    return time.process_time() - began, table


def counts() -> pd.DataFrame:
    rng, g = np.random.default_rng(0), np.arange(ROWS) % GROUPS
    x = rng.normal(size=ROWS)
    mean = np.exp(1 + 0.4 * x + rng.normal(0, 0.5, GROUPS)[g])
    return pd.DataFrame({"y": rng.poisson(mean * rng.gamma(3, 1 / 3, ROWS)), "x": x, "g": g})


def for_nuts(table: pd.DataFrame) -> cs.Model:
    """`a` are the groups' intercepts. Their normal density is written into the log-likelihood."""
    y, x, g = table["y"].to_numpy(float), table["x"].to_numpy(), table["g"].to_numpy()
    values, times = np.unique(y, return_counts=True)

    def log_odds(t):
        return (t["a"] - np.log(t["size"]))[g] + t["x"] * x

    def log_likelihood(t):
        eta, size, z = log_odds(t), t["size"], (t["a"] - t["Intercept"]) / t["sd_g"]
        constant = times @ special.gammaln(values + size) - ROWS * special.gammaln(size)
        of_groups = -z @ z / 2 - GROUPS * np.log(t["sd_g"])
        return constant + y @ eta - (y + size) @ np.log1p(np.exp(eta)) + of_groups

    def gradient(t):
        odds, size, sd = np.exp(log_odds(t)), t["size"], t["sd_g"]
        by_group = np.bincount(g, by_row := (y - size * odds) / (1 + odds), GROUPS)
        by_size = times @ special.digamma(values + size) - ROWS * special.digamma(size)
        z = (t["a"] - t["Intercept"]) / sd
        return {
            "Intercept": z.sum() / sd,
            "x": by_row @ x,
            "sd_g": (z @ z - GROUPS) / sd,
            "size": by_size - np.log1p(odds).sum() - by_group.sum() / size,
            "a": by_group - z / sd,
        }

    prior = PRIORS | {"a": cs.Flat(shape=GROUPS)}
    return cs.Model(prior, log_likelihood=log_likelihood, gradient=gradient)


def mixed_model(folder: Path) -> Iterator[Comparison | Reading]:
    table, store = counts(), folder / "run"
    model = {"family": "negative_binomial", "priors": PRIORS, "store": store}
    fits = [cpu_timed(cs.inla, "y ~ x + (1 | g)", table, **model) for _ in range(4)]
    ours, found = min(fits, key=lambda fit: fit[0])
    work, peer = "Negative binomial, 10,000 rows and 500 groups", for_nuts(table)
    cs.mcmc(peer, draws=1, warmup=1, chains=1, seed=1, scheduler="sync")  # loads its kernels
    for chains in (8, 2):  # the default, and the fewest that give an R-hat
        options = {"chains": chains, "ess": 1000, "draws": 10_000, "store": store}
        seconds, sampled = cpu_timed(cs.mcmc, peer, **options)
        yield Comparison(work, ours, f"our NUTS on {chains} chains, to ess=1000", seconds, "s", 20)
        yield Reading(
            "    least ESS that it reached",
            sampled[["ess_bulk", "ess_tail"]].min(axis=None),
            "draws",
        )
    gaps = (found["estimate"] - sampled["estimate"]).abs() / sampled["sd"]
    yield Reading("    largest gap in a mean", gaps.max(), "sd", 0.15)
    if rscript := shutil.which("Rscript"):
        table.to_csv(folder / "counts.csv", index=False)
        command = [rscript, "-e", _GLMMTMB, folder / "counts.csv"]
        if not (done := subprocess.run(command, capture_output=True, check=False)).returncode:
            yield Comparison(work, ours, "glmmTMB, to a mode", float(done.stdout), "s", None)


def fit_field(points: int, store: str, max_edge: float | None = None) -> tuple[float, int]:
    """The seconds and the mesh's nodes. The surface is a sum of waves with a Matérn spectrum."""
    rng = np.random.default_rng(0)
    waves = 8**0.5 / 0.3 * rng.normal(size=(400, 2)) / np.sqrt(rng.chisquare(2, (400, 1)))
    phases, places = rng.uniform(0, 2 * np.pi, 400), rng.random((points, 2))
    surface = sum(np.cos(places @ w + p) for w, p in zip(waves, phases, strict=True)) / 200**0.5
    table = {"y": rng.normal(surface, 0.5), "east": places[:, 0], "north": places[:, 1]}
    began, effect = time.process_time(), cs.latent.Matern(["east", "north"], max_edge=max_edge)
    run = cs.inla("y ~ 1", table, effects=effect, seed=1, scheduler="sync", store=store)
    run.summary()
    seconds, found = time.process_time() - began, run.tree["predictor"]
    assert not run.warnings and (found["mean"] - surface).std() < 0.2, run.warnings
    return seconds, run.tree["fields"].sizes["field_level"]


def field(folder: Path, points: int, *max_edge: float) -> list[float]:
    """The seconds, the nodes and the peak megabytes."""
    store = folder / f"field-{points}-{len(max_edge)}"
    command = [sys.executable, "-m", __name__, store, *map(str, (points, *max_edge))]
    return list(map(float, subprocess.check_output(command).split()))


def run(folder: Path) -> Iterator[Comparison | Reading]:
    seconds, nodes, megabytes = field(folder, 10_000)
    yield Reading(f"Matérn field, 10,000 points, {nodes:,.0f} nodes", seconds, "s")
    yield Reading("    peak memory", megabytes, "MB", 1000)
    more, nodes, megabytes = field(folder, 100_000)
    yield Reading(f"100,000 points, {nodes:,.0f} nodes, over 10,000", more / seconds, "x", 35)
    yield Reading("    peak memory", megabytes, "MB")
    yield from mixed_model(folder)


if __name__ == "__main__":
    cs.inla("y ~ 1", {"y": [1, 2, 4]}, draws=1, scheduler="sync")  # loads the compiled kernels
    measured = fit_field(int(sys.argv[2]), sys.argv[1], *map(float, sys.argv[3:]))
    print(*measured, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
