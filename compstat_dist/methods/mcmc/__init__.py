"""Markov chain Monte Carlo: kernels, their tuning, and the methods that run them."""
