"""The public functions: each checks its input, builds a method and hands it to the engine."""
