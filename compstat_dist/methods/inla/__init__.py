"""Integrated nested Laplace approximations (Rue, Martino and Chopin, 2009)."""
