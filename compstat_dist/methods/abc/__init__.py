"""Approximate Bayesian computation: `rejection`, `smc` and the `coverage` check.

All three get simulations from `sources`, and distances from `simulation` and `metric`. `sampler` is
what the first two share, and `adjusted` follows either with a regression adjustment.
"""
