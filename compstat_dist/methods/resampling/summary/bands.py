"""A band that holds all of a bootstrap's outputs at once (Montiel Olea and Plagborg-Møller, 2019).

Each estimate gets the same multiple of its standard error: a quantile of the replicates' greatest
standardised deviation.
"""

import numpy as np
from scipy.special import ndtr, stdtrit

from compstat_dist.errors import warn
from compstat_dist.methods.resampling.stored import Replicates
from compstat_dist.stats.intervals import Ends
from compstat_dist.store.reader import Snapshot

_SIDES = np.array([[-1.0], [1.0]])
_SKEWED = 0.15  # the share of its length by which skewness moves an end
_CHANCE = 0.25  # over the square of the units: a square of the acceleration that noise may give


def simultaneous(
    snapshot: Snapshot, replicates: Replicates, level: float, acceleration: np.ndarray
) -> Ends:
    """`acceleration` is BCa's, or zero."""
    estimate, scale = replicates.observed, replicates.spread.sd
    varies, pieces = scale > replicates.tolerance, replicates.scan()
    with np.errstate(all="ignore"):
        if "replicates/standard_error" in snapshot:
            # A high replicate stands for a high estimate, and so sets the lower end.
            pairs = zip(pieces, replicates.scan("standard_error"), strict=True)
            pivots = (((piece - estimate) / errors)[:, varies] for piece, errors in pairs)
            greatest = np.hstack([_greatest(np.array([one, -one])) for one in pivots])
            multiples = _quantiles(greatest, (1 + level) / 2)[..., None]
            scale = snapshot.read("original/standard_error")
        else:
            deviations = (abs((piece - estimate) / scale)[:, varies] for piece in pieces)
            multiples = _quantiles(np.hstack(list(map(_greatest, deviations))), level)
            if "units" in snapshot.result:
                multiples = _expanded(snapshot, multiples)
                _warn_if_skewed(acceleration[varies], multiples[1], snapshot.result["units"])
            # The long side grows as an ABC interval's does (DiCiccio and Efron, 1992).
            multiples = multiples[:, None, None]
            multiples = multiples / np.clip(1 - _SIDES * acceleration * multiples, 0.5, 1) ** 2
        near, reach, far = np.where(scale > 0, multiples * scale, scale)
        return Ends(estimate + _SIDES * reach, (far - near) / 2)


def _greatest(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmax.reduce(values, axis=-1, initial=0))


def _quantiles(values: np.ndarray, level: float) -> np.ndarray:
    """At that level, and one Monte Carlo error of it to each side."""
    noise = (level * (1 - level) / values.shape[-1]) ** 0.5
    levels = np.clip(level + noise * np.array([-1, 0, 1]), 0, 1)
    return np.quantile(values, levels, axis=-1, method="higher")


def _expanded(snapshot: Snapshot, multiples: np.ndarray) -> np.ndarray:
    """From normal quantiles to Student's, as the errors are estimated (Hesterberg, 2015).

    That matters far more for the greatest of many deviations than for one.
    """
    facts = snapshot.result
    freedom = max(1, facts["units"] - facts["strata"] - facts.get("slopes", 0))
    shrunk = 1 if facts.get("scheme") == "survey" else freedom / facts["units"]
    return -stdtrit(freedom, ndtr(-multiples)) / shrunk**0.5


def _warn_if_skewed(acceleration: np.ndarray, multiple: float, units: int) -> None:
    excess = np.square(acceleration).sum() / max(1, len(acceleration)) - _CHANCE / units**2
    if 2 * multiple * max(0, excess) ** 0.5 > _SKEWED:
        warn(
            "The outputs are skewed for so few units, so the band may hold them all less often "
            'than it says. Transform the data, or run with standard_error="jackknife".'
        )
