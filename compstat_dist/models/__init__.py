"""Priors and models, on NumPy and SciPy alone."""
