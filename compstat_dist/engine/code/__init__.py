"""The user's code: shipping it to workers, and fingerprinting it."""
