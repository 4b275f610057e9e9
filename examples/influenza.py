"""Influenza in an English boarding school (British Medical Journal, 1978), as a stochastic SIR.

`in_bed` counts the pupils in bed on 14 days from 22 January. The model takes those for the
infectious ones, and starts from one of them on the day before.
"""

import numpy as np
from scipy import stats

import compstat_dist as cs

in_bed = np.array([3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4])
PUPILS, STEPS_A_DAY = 763, 10


def outbreak(theta, rng):
    contact, recovery = theta["contact"] / STEPS_A_DAY, theta["recovery"] / STEPS_A_DAY
    susceptible, infectious = np.full(len(contact), PUPILS - 1), np.ones(len(contact), int)
    days = []
    for _ in in_bed:
        for _ in range(STEPS_A_DAY):
            infected = rng.binomial(susceptible, -np.expm1(-contact * infectious / PUPILS))
            recovered = rng.binomial(infectious, -np.expm1(-recovery))
            susceptible, infectious = susceptible - infected, infectious + infected - recovered
        days.append(infectious)
    return {"in_bed": np.stack(days, axis=-1)}


def derived(theta):
    return {"R0": theta["contact"] / theta["recovery"], "days_ill": 1 / theta["recovery"]}


observed = {"in_bed": in_bed}
model = cs.Model(
    {"contact": stats.uniform(0, 5), "recovery": stats.uniform(0.1, 1.4)},  # each a day
    simulator=outbreak,
    derived=derived,
    vectorized=True,
)
