"""`mcmc` beside CmdStan on posteriordb's Stan programs, with its results held against references.

CMDSTAN names the CmdStan, whose compiler and optimisation flags both sides use. CmdStan runs four
chains, one after another, and is not charged for reading its CSV files back. They omit warm-up, and
so does its count of gradients. It runs with its default diagonal metric and, on the smaller models,
with a dense one too. Both sides keep what they compile, so that time shows only on the first run.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from scipy.stats import norm

import compstat_dist as cs
from benchmarks.posteriordb import folders, measure
from benchmarks.posteriordb.measure import Outcome, Row, cpu_timed
from benchmarks.report import Reading
from compstat_dist.stats.convergence import mean_error

CHAINS = 4
_MOST_FOR_DENSE = 100  # parameters; CmdStan estimates its metric from 500 draws
_REFERENCE_DRAWS = 10_000
# A chain may stick in this funnel's neck, so on either side the log of a job's cost has an sd of 1.
_MORE_SEEDS = {"eight_schools-eight_schools_centered": range(1, 61)}


def cmdstan_program(folder: Path) -> Path:
    program = user_cache_path("compstat-dist") / "benchmarks" / folder.name / "model"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / "model.stan", program.with_suffix(".stan"))
        subprocess.run(["make", "-s", "-C", os.environ["CMDSTAN"], program], check=True)
    return program


class CmdStan:
    """It keeps each job's means and their errors, as the reference for a model that has none."""

    def __init__(
        self, program: Path, data: Path, parameters: list[str], scratch: Path, metric: str
    ) -> None:
        self._program, self._data, self._parameters = program, data, parameters
        self._scratch, self._metric, self.means = scratch, metric, {}

    def __call__(self, seed: int, draws: int) -> Outcome:
        seconds, tables = 0.0, []
        for chain in range(1, CHAINS + 1):
            output = self._scratch / "chain.csv"
            sample = f"sample num_samples={draws} algorithm=hmc metric={self._metric}"
            command = f"{sample} id={chain} random seed={seed}"
            files = "data", f"file={self._data}", "output", f"file={output}", "refresh=0"
            call = partial(subprocess.run, [self._program, *command.split(), *files], check=True)
            seconds += cpu_timed(partial(call, capture_output=True))[0]
            tables.append(pd.read_csv(output, comment="#", usecols=self._is_wanted))
        gradients = sum(table.pop("n_leapfrog__").sum() for table in tables)
        values = np.array(tables)
        errors = [mean_error(one) for one in np.moveaxis(values, 2, 0)]
        labels = [_label(*column.split(".")) for column in tables[0]]
        self.means[seed] = pd.DataFrame({"mean": values.mean(axis=(0, 1)), "mcse": errors}, labels)
        return Outcome(seconds, measure.least_ess([values]), gradients)

    def _is_wanted(self, column: str) -> bool:
        return column.split(".")[0] in ("n_leapfrog__", *self._parameters)

    def reference(self) -> pd.DataFrame:
        means = sum(one["mean"] for one in self.means.values()) / len(self.means)
        errors = sum(one["mcse"] ** 2 for one in self.means.values()) ** 0.5 / len(self.means)
        return pd.DataFrame({"mean": means, "mcse": errors})


def _label(name: str, *indices: str) -> str:
    return f"{name}[{', '.join(str(int(one) - 1) for one in indices)}]" if indices else name


def published(folder: Path) -> pd.DataFrame | None:
    if not (path := folder / "reference.csv").exists():
        return None
    table = pd.read_csv(path, index_col="name")
    table.index = [_label(*name.replace("[", ",").rstrip("]").split(",")) for name in table.index]
    return table.assign(mcse=table["sd"] / _REFERENCE_DRAWS**0.5)


def agreement(run: cs.Run, reference: pd.DataFrame) -> Reading:
    """The limit is what the largest of that many normal errors passes once in a thousand runs."""
    gaps, posterior = [], run.posterior
    for label, (mean, error) in reference[["mean", "mcse"]].iterrows():
        name, _, index = label.rstrip("]").partition("[")
        draws = posterior[name][:, :, *map(int, filter(None, index.split(",")))].values
        gaps.append(abs(draws.mean() - mean) / np.hypot(error, mean_error(draws)))
    said = "; ".join(" ".join(warning.split()[:7]) + "…" for warning in run.warnings) or "none"
    work = f"    furthest of {len(gaps)} means from the reference (warnings: {said})"
    return Reading(work, max(gaps), "standard errors", round(norm.isf(5e-4 / len(gaps)), 1))


def compare(folder: Path, scratch: Path) -> Iterator[Row]:
    data, runs = folder / "data.json", []
    compiling, model = cpu_timed(partial(cs.Model.from_stan, folder / "model.stan", data))
    building, program = cpu_timed(partial(cmdstan_program, folder))

    def job(seed: int, draws: int) -> Outcome:
        outcome, run = measure.ours(model, scratch / "run.zarr", seed, draws)
        runs.append(run)
        return outcome

    with_metric = partial(CmdStan, program, data, list(model.prior), scratch)
    cost = partial(measure.cost, seeds=_MORE_SEEDS.get(folder.name, measure.SEEDS))
    mine, peer = cost(job), with_metric("diag_e")
    yield measure.compared(folder.name, mine, "CmdStan", cost(peer), 0.8)
    if sum(runs[-1].posterior[name][0, 0].size for name in model.prior) <= _MOST_FOR_DENSE:
        dense = cost(with_metric("dense_e"))
        yield measure.compared(folder.name, mine, "CmdStan, dense", dense, None)
    reference = published(folder)
    yield agreement(runs[-1], peer.reference() if reference is None else reference)
    yield from (measure.compilation("ours", compiling), measure.compilation("CmdStan", building))


def run(folder: Path) -> Iterator[Row | str]:
    if not (folders() and os.environ.get("CMDSTAN")):
        yield "The Stan suite needs COMPSTAT_REFERENCE and CMDSTAN."
        return
    measure.load_kernels()
    reports = (compare(one, folder) for one in folders() if measure.is_wanted(one.name))
    yield from measure.with_overall(reports, "CmdStan", 3)
