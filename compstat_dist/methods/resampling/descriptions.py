"""The named statistics in words, for a run's methods and for `--help`, which imports no NumPy.

`first` and `second` stand for the two columns or samples.
"""

STATISTICS = {
    "mean": "the mean",
    "median": "the median",
    "quantile": "the quantile",
    "var": "the variance (with divisor n - 1)",
    "std": "the standard deviation (with divisor n - 1)",
    "t": "the t statistic (the mean over its standard error)",
    "corr": "Pearson's correlation of {first} and {second}",
    "spearman": "Spearman's correlation of {first} and {second}",
    "ratio_of_means": "the ratio of means ({first} over {second})",
    "mean_difference": "the difference of means ({first} minus {second})",
    "ratio_difference": "the difference of ratios of means ({first} minus {second})",
    "welch_t": "Welch's t ({first} minus {second})",
    "rank_sum": "Wilcoxon's rank-sum z ({first} minus {second})",
    "auc": "the chance that a value of {first} exceeds one of {second}",
    "f": "the F of a one-way analysis of variance",
    "kruskal": "Kruskal and Wallis's H",
}
