"""A test that a simulator draws from a density which is known only up to its normaliser.

Draw w at θ and w′ at θ′. Let the *gap* D be the log of f(w; θ) f(w′; θ′) / (f(w′; θ) f(w; θ′)): how
much better each data set suits the parameters that made it than the other's. The normalisers
cancel, so given the two data sets, the odds that they were drawn this way round are e^D. Hence
given |D|, the gap is positive with probability expit(|D|).

If the simulator's log density is `factor` times the one given, that becomes expit(factor × |D|).
The likelihood ratio of the signs, averaged over other factors, has mean 1 where the two agree. So
by Markov's inequality it exceeds k with probability at most 1 / k, however few the gaps are.
"""

import numpy as np
from scipy.special import log_expit, logsumexp

FACTORS = np.concatenate([[-1, 0], 2 ** (np.arange(-24, 25) / 8)])


def log_likelihood_ratios(gaps: np.ndarray) -> np.ndarray:
    """By gap and factor, that of the gap's sign under the factor against under agreement."""
    gaps = gaps.clip(-1e100, 1e100)[:, None]
    return log_expit(FACTORS * gaps) - log_expit(gaps)


def disagreement(totals: np.ndarray) -> tuple[float, float]:
    """From those ratios' sums by factor: a p-value for agreement, and the likeliest factor."""
    log_mean = logsumexp(totals) - np.log(len(FACTORS))
    return float(np.exp(-max(log_mean, 0))), float(FACTORS[totals.argmax()])
