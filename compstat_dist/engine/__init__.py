"""The one driver of every method: streams, tasks, clusters, commits and resumption."""
