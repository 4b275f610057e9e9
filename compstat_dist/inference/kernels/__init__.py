"""Markov kernels that more than one family moves its points with."""
