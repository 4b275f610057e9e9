"""How the compiled NUTS of `nuts` lays out a chain: one record of numbers, and rows of vectors.

`nuts` keeps these constants in its cache, which only an edit of that file renews.
"""

import numpy as np

CHAIN = np.dtype(
    [
        # What the caller sets.
        ("function", "u8"),  # the density's `Pointer`, or 0 if the caller evaluates it
        ("context", "u8"),
        ("key", "u8"),  # of the chain's random streams, of which each iteration has its own
        ("first", "i8"),  # the iterations to run
        ("stop", "i8"),
        ("max_depth", "i8"),
        ("max_kinetic_energy", "f8"),
        ("target_accept", "f8"),  # or 0, to leave the step size as it is
        ("searching", "?"),  # the step size may then be wrong by many orders of magnitude
        ("tunes_scales", "?"),
        # What lasts from one transition to the next.
        ("iteration", "i8"),
        ("log_density", "f8"),  # at DRAW
        ("step", "f8"),
        ("transitions", "i8"),  # these are totals over the window
        ("acceptance", "f8"),
        ("diverged", "f8"),
        ("at_max_depth", "f8"),
        ("undefined", "f8"),  # trajectories that ended at a NaN, or where the model rejected
        ("mean_log_step", "f8"),
        # The transition in hand. Its tree grows by one subtree after another.
        ("waiting", "?"),  # for the density at EDGE
        ("rng", "u8", 4),
        ("signed_step", "f8"),
        ("first_energy", "f8"),
        ("energy", "f8"),  # at DRAW
        ("log_weight", "f8"),
        ("depth", "i8"),
        ("n_steps", "i8"),
        ("diverging", "?"),
        ("acceptance_sum", "f8"),
        ("acceptance_count", "i8"),  # the leapfrog steps, but for one that left the support
        # The subtree in hand.
        ("leaves", "i8"),
        ("top", "i8"),  # of the stack
        ("subtree_log_weight", "f8"),
        ("candidate_log_density", "f8"),
        ("candidate_energy", "f8"),
    ],
    align=True,
)

TRANSITION = np.dtype(
    [
        ("log_density", "f8"),
        ("acceptance", "f8"),  # the mean Metropolis probability of the states visited
        ("energy", "f8"),
        ("step_size", "f8"),
        ("n_steps", "i8"),
        ("tree_depth", "i8"),
        ("diverging", "?"),
    ],
    align=True,
)

(
    DRAW,  # the chain's position, and so the tree's candidate
    DRAW_GRADIENT,
    SCALES,  # the diagonal part of the metric
    MOVES,  # squared changes of the draws and of their gradients, since SCALES was fitted
    CHANGES,
    ORIGIN,  # where the transition began
    ORIGIN_GRADIENT,
    CANDIDATE,  # of the subtree
    CANDIDATE_GRADIENT,
    BACK,  # the end of the trajectory that is not growing
    BACK_FORCE,
    EDGE,  # the end that is
    FORCE,  # the whitened gradient
    MOMENTUM,
    VELOCITY,
    FOUND,  # its last element is the log density at EDGE, so that one call fills it and GRADIENT
    GRADIENT,
    STACK,
) = range(18)

# From STACK on, three rows for each tree that is not yet merged. The whole trajectory is the first.
NEAR, FAR, SUM = range(3)  # the momenta at its two ends, and the sum of all
