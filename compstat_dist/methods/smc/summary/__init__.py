"""The summary and warnings of each method, in a module of its name."""
