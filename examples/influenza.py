"""Influenza in an English boarding school (British Medical Journal, 1978), as a stochastic SIR.

`in_bed` counts the pupils in bed on 14 days from 22 January. The model takes those for the
infectious ones, and starts from one of them on the day before.
"""

import numpy as np
from scipy import stats
from scipy.special import gammaln, xlogy

import compstat_dist as cs

in_bed = np.array([3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4])
PUPILS, STEPS_A_DAY = 763, 10
DISPERSION = 10  # a large count is off by about a third


def a_day_later(susceptible, infectious, theta, rng):
    contact, recovery = theta["contact"] / STEPS_A_DAY, theta["recovery"] / STEPS_A_DAY
    for _ in range(STEPS_A_DAY):
        infected = rng.binomial(susceptible, -np.expm1(-contact * infectious / PUPILS))
        recovered = rng.binomial(infectious, -np.expm1(-recovery))
        susceptible, infectious = susceptible - infected, infectious + infected - recovered
    return susceptible, infectious


def outbreak(theta, rng):
    count = len(theta["contact"])
    susceptible, infectious = np.full(count, PUPILS - 1), np.ones(count, int)
    days = []
    for _ in in_bed:
        susceptible, infectious = a_day_later(susceptible, infectious, theta, rng)
        days.append(infectious)
    return {"in_bed": np.stack(days, axis=-1)}


def build(theta):
    """For pmmh, which needs a density: the count is negative binomial about the infectious."""

    def transition(x, t, dt, rng):
        for _ in range(round(dt)):
            x = np.column_stack(a_day_later(*x.T, theta, rng))
        return x

    def log_observation(y, x, t):
        ways = gammaln(y + DISPERSION) - gammaln(DISPERSION) - gammaln(y + 1)
        share = x[:, 1] / (x[:, 1] + DISPERSION)
        return ways + xlogy(y, share) + DISPERSION * np.log1p(-share)

    return cs.StateSpace(
        lambda n, rng: np.tile([PUPILS - 1, 1], (n, 1)), transition, log_observation
    )


def derived(theta):
    return {"R0": theta["contact"] / theta["recovery"], "days_ill": 1 / theta["recovery"]}


observed = {"in_bed": in_bed}
model = cs.Model(
    {"contact": stats.uniform(0, 5), "recovery": stats.uniform(0.1, 1.4)},  # each a day
    simulator=outbreak,
    derived=derived,
    vectorized=True,
)
