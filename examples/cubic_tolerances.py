"""Simulate the cubic once, then try five tolerances on the stored simulations.

By quadrature, the acceptance rates are 0.2436, 0.2079, 0.1501, 0.0721 and 0.0273, and the means
0.0625, -0.0678, -0.3026, -0.3078 and -0.2729.
"""

import numpy as np
from cubic import model

import compstat_dist as cs

simulations = cs.simulate(model, draws=500_000, seed=1, store="cubic_simulations.zarr")
print("epsilon acceptance    mean   mcse     sd")
for epsilon in (10, 7.5, 5, 2.5, 1):
    table = cs.abc_rejection(simulations, 2.0, epsilon=epsilon, draws=10_000).summary()
    rate = np.exp(table.loc["log_evidence", "estimate"])
    mean, error, sd = table.loc["t", ["estimate", "mcse", "sd"]]
    print(f"{epsilon:7g} {rate:10.4f} {mean:7.4f} {error:6.4f} {sd:6.4f}")
