"""The bootstrap of a table that is too large to load (Hanley and MacGibbon, 2006).

Each unit gets an independent Poisson(1) weight in each resample, from a hash of its label. So a
partition's weighted sums need no other partition, even if a cluster has rows in many.
"""
