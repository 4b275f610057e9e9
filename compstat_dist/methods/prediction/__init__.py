"""Predictions, pointwise log-likelihoods and new derived quantities at a posterior's draws."""
