"""A simulation study: how often do the t and the z interval hold a normal mean?

The t interval does so 95% of the time. The z interval takes the sample's sd for the true one, and
so covers 87.8% at n = 5, and 93.5% at n = 20.
"""

import pandas as pd
from scipy import stats

import compstat_dist as cs

scenarios = pd.DataFrame({"n": [5, 5, 20, 20], "mu": [0.0, 1.0, 0.0, 1.0]})


def study(scenario, rng):
    sample = rng.normal(scenario["mu"], size=scenario["n"])
    mean, se = sample.mean(), sample.std(ddof=1) / len(sample) ** 0.5
    multiples = {"t": stats.t.ppf(0.975, len(sample) - 1), "z": 1.959964}
    return {
        method: {"estimate": mean, "se": se, "lower": mean - k * se, "upper": mean + k * se}
        for method, k in multiples.items()
    }


if __name__ == "__main__":
    run = cs.for_each(study, scenarios, replicates=5000, seed=1)
    table = cs.performance(run, "mu")
    print(table[["n", "mu", "coverage", "mcse_coverage", "power"]].to_csv(float_format="%.4g"))
