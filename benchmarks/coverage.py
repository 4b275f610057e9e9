"""How often the 90% intervals of `neural_inference` hold the truth, on sbibm's hardest task."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import compstat_dist as cs
from benchmarks import sbibm
from benchmarks.report import Reading

DATA_SETS, SIMULATIONS = 100, 1000


def run(folder: Path) -> Iterator[Reading]:
    model = sbibm.TASKS["slcp"]
    cases = cs.simulate(model, draws=DATA_SETS, seed=1, scheduler="sync").tree["simulations"]
    (output,) = cases.data_vars.keys() - {"theta"}
    missed, counts = [], {"simulations": SIMULATIONS, "draws": 2500}
    for seed, (truth, data) in enumerate(
        zip(cases["theta"].values, cases[output].values, strict=True)
    ):
        table = cs.neural_inference(model, data, seed=seed, scheduler="sync", **counts).summary(
            level=0.9
        )
        missed.append((truth < table["lower"].values) | (truth > table["upper"].values))
    work = f"90% intervals on SLCP that miss, by parameter {np.mean(missed, axis=0)}"
    yield Reading(work, float(np.mean(missed)), "on average", 0.15)
