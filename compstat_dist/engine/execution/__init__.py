"""Where and how tasks run: pools, dask clusters, workers and the sandbox."""
