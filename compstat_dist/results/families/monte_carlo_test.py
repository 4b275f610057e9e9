"""The summary and warnings of `monte_carlo_test`."""

from compstat_dist.results.significance import summary, warnings

PLOTS = ("null",)
__all__ = ["summary", "warnings"]
