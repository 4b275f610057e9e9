"""The bootstrap, permutation tests and Monte Carlo tests.

Three parts are kept apart: the data (`data`), the scheme that picks their units (`schemes`,
`arrangements`), and the statistic of those units (`named`, `least_squares`, `term_tests`,
`user_statistic`). A source (`sources`, `simulated`, `wild`) makes replicates of them, and
`replication` runs any source. A table that is not in memory has a method of its own, `partitioned`.
"""
