"""What is read from a stored study: summaries, warnings, one item, and performance."""
