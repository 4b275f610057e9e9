"""Which of 500 genes differ between two arms? One permutation test for each.

The table is simulated. The first 50 genes are 2 sds higher in the treated arm, and the rest do not
differ. Run as a script, this also controls the false discovery rate over the genes.
"""

import numpy as np
import pandas as pd
from scipy import stats

import compstat_dist as cs

GENES, CHANGED, SAMPLES = 500, 50, 12

table = pd.MultiIndex.from_product(
    [[f"g{number:03}" for number in range(GENES)], ["treated", "untreated"], range(SAMPLES)],
    names=["gene", "arm", "sample"],
).to_frame(index=False)
raised = (table["gene"] < f"g{CHANGED:03}") & (table["arm"] == "treated")
table["level"] = np.random.default_rng(0).normal(2 * raised)


def analyse(rows, rng):
    return cs.permutation_test(rows, value="level", by="arm", n_resamples=4999)


if __name__ == "__main__":
    run = cs.for_each(analyse, table, by="gene", seed=1)
    pvalues = run.summary().xs("pvalue", level="quantity")["estimate"]
    found = pvalues[stats.false_discovery_control(pvalues) <= 0.05]
    print(f"{len(found)} genes at a false discovery rate of 5%:", *found.index)
    print(run.sel("g007").summary())
