"""Algorithms as data and functions for the engine to run; see `protocol`."""
