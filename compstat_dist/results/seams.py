"""The warning about a bounded parameter whose draws look like an angle's, cut at its seam."""

from collections.abc import Iterator

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.elements import thinned_blocks
from compstat_dist.results.supports import bounds_at, described
from compstat_dist.results.table import listed
from compstat_dist.store.reader import Snapshot

_END, _MIDDLE = 0.025, 0.5  # shares of the range: the strip at each bound, and the central part
_FEWEST_DRAWS, _FEWEST_AT_END, _LEAST_AT_END = 100, 3, 0.001  # the last is a share of the draws
_HOLLOW_PRIOR = 0.15  # in the middle; a prior with less piles up at its bounds on purpose
_CONTRAST = 2  # of each end's density to the middle's, and of the prior's middle to the posterior's


def seam_warnings(snapshot: Snapshot) -> Iterator[str]:
    piled = []
    for name in described(snapshot.attributes, "bounds"):
        if not (snapshot.length(path := f"posterior/{name}") and snapshot.length(f"prior/{name}")):
            continue
        lower, upper = bounds_at(snapshot, path, "bounds")
        for places, block in thinned_blocks(snapshot, path):
            bounds = lower[places], upper[places]
            middle = _middle_of_pile(block.reshape(-1, len(places)), *bounds)
            if np.isfinite(middle).any():
                prior = snapshot.read(f"prior/{name}").reshape(-1, len(lower))[:, places]
                usual = _share_in_middle(prior, *bounds)
                own = places[(usual > _HOLLOW_PRIOR) & (_CONTRAST * middle < usual)]
                piled += labels_at(name, snapshot.keys(path), own)
    if piled:
        yield (
            f"The draws of {listed(piled)} pile up at both bounds of the prior, so the mean and sd "
            "describe neither pile. If those bounds are the same point, as for an angle or a time "
            "of day, make the prior cs.Circular(lower, upper)."
        )


def _share_in_middle(x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    margin = (1 - _MIDDLE) / 2 * (upper - lower)
    return ((x > lower + margin) & (x < upper - margin)).mean(axis=0)


def _middle_of_pile(x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """An upper limit to the share in the middle, where both ends are denser; elsewhere infinite."""
    strip, middle = _END * (upper - lower), _share_in_middle(x, lower, upper)
    end = np.minimum((x < lower + strip).mean(axis=0), (x > upper - strip).mean(axis=0))
    seen = (end >= max(_FEWEST_AT_END / len(x), _LEAST_AT_END)) & (len(x) >= _FEWEST_DRAWS)
    limit = middle + 3 * np.sqrt(middle * (1 - middle) / len(x))
    return np.where(seen & (end / _END > _CONTRAST * middle / _MIDDLE), limit, np.inf)
