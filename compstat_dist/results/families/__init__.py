"""One module a method, named after it, with its `summary` and its `warnings`."""
