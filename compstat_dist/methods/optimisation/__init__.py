"""Bayesian optimisation. Inside this package the function is a *loss*, to be minimised."""
