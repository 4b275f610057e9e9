"""Resampling of weighted draws: which of them the next, equally weighted ones are copies of."""

import numpy as np

SCHEMES = ("systematic", "stratified", "multinomial")
_LAST_OFFSET = 1 - 1e-6  # which rounding cannot turn into 1 beside any count


def resample(
    weights: np.ndarray, count: int, rng: np.random.Generator, scheme: str = "systematic"
) -> np.ndarray:
    """`count` ascending indices, in which `i` occurs `count × weights[i]` times on average.

    Systematic resampling gives that number rounded up or down. A weight of zero is never drawn,
    and the weights need not sum to 1.

    >>> np.bincount(resample(np.array([0.9, 0.0, 0.1]), 10, np.random.default_rng(1)))
    array([9, 0, 1])
    """
    edges = np.add.accumulate(weights)  # cumsum takes longer to call than 100 take to add
    if scheme == "systematic":  # in linear time, from how many points lie below each edge
        edges = edges / edges.item(-1)
        edges *= count
        edges -= min(rng.random(), _LAST_OFFSET)
        return np.add.accumulate(np.bincount(np.ceil(edges, edges).astype(np.intp))[:count])
    if scheme == "multinomial":  # sorted uniforms, from their exponential spacings
        points = np.cumsum(rng.standard_exponential(count + 1))
        points = points[:-1] / points[-1]
    else:
        points = (np.arange(count) + rng.random(count)) / count
    last = np.searchsorted(edges, edges[-1])  # rounding may put a point on the final edge
    return np.minimum(np.searchsorted(edges, points * edges[-1], side="right"), last)
