"""Jobs that are submitted to a cluster, and the `compstat cluster` commands behind them."""
