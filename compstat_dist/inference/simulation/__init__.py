"""Drawing parameters and calling the user's simulator, for `simulate` and ABC."""
