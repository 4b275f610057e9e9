"""The summary and warnings of `monte_carlo_test`."""

from compstat_dist.methods.resampling.summary.significance import summary, warnings

PLOTS = ("null",)
__all__ = ["summary", "warnings"]
