"""What a store's attribute `model` says of each parameter's support. Older stores say nothing.

Angles are *recentred* before they are summarised or checked: each is moved by whole turns to
within half a turn of its circular mean, where it can be treated as a number.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from compstat_dist.stats.circular import Circle
from compstat_dist.store.columns import width_of
from compstat_dist.store.reader import Snapshot

_OF_PARAMETERS = (
    "posterior",
    "posterior_predictive",
    "warmup_posterior",
    "prior",
    "particles",
    "populations",
    "unadjusted",
)


def described(attributes: Mapping[str, Any], key: str) -> Any:
    """An entry of the model's description, which is empty if the run has none."""
    return attributes.get("model", {}).get(key, {})


def _parameter(path: str) -> str | None:
    group, _, name = path.partition("/")
    return name if group in _OF_PARAMETERS else None


def bounds_at(snapshot: Snapshot, path: str, key: str) -> list[np.ndarray]:
    """Each element's lower and upper bound, if the parameter is under that `key`; else nothing."""
    bounds = described(snapshot.attributes, key).get(_parameter(path), [])
    return [np.broadcast_to(bound, width_of(snapshot, path)) for bound in bounds]


def circle_at(snapshot: Snapshot, path: str) -> Circle | None:
    """The circles of an array's elements, flattened; None unless it holds angles."""
    return Circle(*bounds) if (bounds := bounds_at(snapshot, path, "circular")) else None


def is_constant(snapshot: Snapshot, path: str, places: np.ndarray) -> np.ndarray:
    """Which elements lie on the diagonal of a correlation matrix, and so are never reported."""
    if _parameter(path) not in described(snapshot.attributes, "correlations"):
        return np.zeros(len(places), bool)
    return places % (snapshot.specs[path].shape[-1] + 1) == 0


def recentred(snapshot: Snapshot, path: str, values: np.ndarray, places: Any = ...) -> np.ndarray:
    """`values` of an array, about the posterior's circular mean if they are angles.

    Their last axis is that of the flattened elements, or of those at `places`.
    """
    posterior = f"posterior/{_parameter(path)}"
    if (circle := circle_at(snapshot, path)) is None or not snapshot.length(posterior):
        return values
    width = width_of(snapshot, path)
    chunks = (chunk.reshape(-1, width)[:, places] for chunk in snapshot.scan(posterior))
    circle = circle.at(places)
    resultant = sum(circle.vectors(chunk).sum(axis=0) for chunk in chunks)
    return circle.around(values, circle.direction(resultant))
