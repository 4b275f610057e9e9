"""The summary of `inla`, its warnings, and its sentences for a paper."""
