"""The bootstrap, permutation tests and Monte Carlo tests.

Three parts are kept apart: the data (`data`), the scheme that picks their units (`schemes`,
`arrangements`), and the statistic of those units (`named`, `user_statistic`). A source (`sources`,
`simulated`) makes replicates of them, and `replication` runs any source.
"""
