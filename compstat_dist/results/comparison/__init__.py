"""`compare`, which ranks the runs of several models by one criterion."""
