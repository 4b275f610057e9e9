"""The bootstrap and permutation tests.

Three parts are kept apart: the data (`data`), the scheme that picks their rows (`schemes`), and
the statistic of those rows (`named`, `user_statistic`). `replication` runs any such triple.
"""
