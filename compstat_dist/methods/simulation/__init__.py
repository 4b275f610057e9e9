"""Running a simulator: in groups of calls for any method, and into the store for `simulate`."""
