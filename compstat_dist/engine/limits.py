"""The most that each size argument may be. `docs/running.md` has the same table.

All lie well above real use. They turn a slip of the keyboard into an error at once, where it would
exhaust the memory or start a run that cannot end.
"""

POPULATION = 10**8  # of `draws` that are particles, and so are in memory together
REPLICAS = 10**6  # chains × temperatures
SEED_BITS = 1024
LIMITS = {
    # Totals, which pass through memory a task at a time.
    "draws": 10**13,
    "n_resamples": 10**13,
    "simulations": 10**15,
    "proposals": 10**15,
    "n_observations": 10**15,
    "warmup": 10**10,
    "ess": 10**9,
    "thin": 10**9,
    "block_length": 10**9,
    "cv": 10**9,
    "steps": 10**7,
    "starts": 10**7,
    "replicates": 10**7,
    "repeats": 10**7,
    # Held in memory.
    "particles": POPULATION,
    "pilot": 10**8,
    "batch": 10**8,
    "members": 10**7,
    "live_points": 10**7,
    "trajectories": 10**6,
    "chains": 10**6,
    "evaluations": 10**6,
    "temperatures": 10**4,
    "workers": 10**4,
}
