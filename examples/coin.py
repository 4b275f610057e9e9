"""The chance of heads, after 8 heads in 10 tosses."""

from math import comb, log, log1p

from scipy import stats

import compstat_dist as cs

HEADS, TOSSES = 8, 10


def log_likelihood(theta):
    p = theta["p"]
    return log(comb(TOSSES, HEADS)) + HEADS * log(p) + (TOSSES - HEADS) * log1p(-p)


model = cs.Model({"p": stats.uniform()}, log_likelihood=log_likelihood)

# Fixed proposal widths that are far too small and far too large, to show the warnings.
narrow = cs.kernels.Metropolis("p", scale=0.01)
wide = cs.kernels.Metropolis("p", scale=5)
