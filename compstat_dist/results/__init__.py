"""Summaries and diagnostics, which read a store and never run a model."""
