"""Models written in Stan, PyMC or NumPyro, and likelihoods written in JAX."""
