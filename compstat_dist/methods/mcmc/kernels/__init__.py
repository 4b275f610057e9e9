"""The kernels of a sweep, and how warm-up tunes each. `base` says what they have in common."""
