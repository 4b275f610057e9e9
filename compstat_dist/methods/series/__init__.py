"""Filters for state-space models, and Markov chains on their likelihood."""
