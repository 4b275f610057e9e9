"""The splitters inside an estimator, and whether they keep groups together."""

from itertools import islice
from typing import Any

import numpy as np

from compstat_dist.methods.validation.copies import seeded_copy
from compstat_dist.methods.validation.data import Supervised
from compstat_dist.methods.validation.parts import has_argument, is_frozen, is_search, parts

_TRIED = 16  # splits of a user's own splitter


def wants_groups(part: Any) -> bool:
    """Whether it has a splitter that asks for groups, or is a search with the user's own one."""
    return asks_for_groups(getattr(part, "cv", None)) or has_own_splitter(part)


def asks_for_groups(splitter: Any) -> bool:
    """Whether it requests them by scikit-learn's metadata routing, as GroupKFold does."""
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def has_own_splitter(part: Any) -> bool:
    """Whether it is a search whose splitter takes groups, and is not one of scikit-learn's."""
    if not is_search(part) or type(part.cv).__module__.startswith("sklearn."):
        return False
    return has_argument(getattr(part.cv, "split", None), "groups")


def group_splitting(estimator: Any, data: Supervised) -> list[str]:
    """The names of the parts that validate on rows of groups that they also train on."""
    if data.units.max() + 1 == len(data.units):
        return []
    found = [type(part).__name__ for part in parts(estimator) if _splits_groups(part, data)]
    return list(dict.fromkeys(found))


def _splits_groups(part: Any, data: Supervised) -> bool:
    if not hasattr(part, "cv") or is_frozen(part) or isinstance(part.cv, str):  # "prefit"
        return False
    if not has_own_splitter(part):
        return not asks_for_groups(part.cv)
    splitter, units = seeded_copy(part.cv, np.random.default_rng(0)), data.units
    try:
        pairs = islice(splitter.split(data.X, data.y, groups=data.groups), _TRIED)
        return any(np.isin(units[test], units[train]).any() for train, test in pairs)
    except Exception:  # it may need what earlier steps make of X, so nothing vouches for it
        return True
