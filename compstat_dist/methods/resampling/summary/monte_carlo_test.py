"""The summary and warnings of `monte_carlo_test`."""

from compstat_dist.methods.resampling.summary import significance_wording
from compstat_dist.methods.resampling.summary.significance import summary, warnings

PLOTS = ("null",)
IS_TEST = True
methods_text = significance_wording.monte_carlo_test
__all__ = ["summary", "warnings"]
