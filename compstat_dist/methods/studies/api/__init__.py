"""The public functions, and what they take: items, and the results of the function."""
