"""The effects that a user lists for `inla`. They are checked when they meet the data."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Specification:
    """An effect has a value for each level of `column`, which is added to its rows' predictor.

    `sd_prior` is a SciPy distribution of its sd, or a known value. `levels` lists all the levels,
    if some have no rows. `weights` names a column that multiplies the effect, as for a random
    slope. `name` stands for the column in the results.
    """

    column: Hashable
    _: KW_ONLY
    sd_prior: Any = None
    levels: Any = None
    weights: Hashable = None
    name: str | None = None


@dataclass(frozen=True, eq=False)
class IID(Specification):
    """Independent normal values.

    >>> IID("plate", sd_prior=0.3).column
    'plate'
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class RW1(Specification):
    """A random walk that sums to zero. The sd is that of its change over one unit of `column`.

    If it is `cyclic`, the first level follows the last.
    """

    cyclic: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class RW2(Specification):
    """A smooth curve that sums to zero. The sd is that of its second differences at unit spacing.

    Without `trend` it has no linear part, which the formula may then hold. Nor has a `cyclic` one.
    """

    cyclic: bool = False
    trend: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class AR1(Specification):
    """A stationary autoregression over whole-numbered times. The sd is the marginal one.

    `rho_prior` is for the correlation over one step; by default it is uniform on (−1, 1).
    """

    rho_prior: Any = None


@dataclass(frozen=True, eq=False)
class Besag(Specification):
    """An intrinsic autoregression: given its n neighbours, a value has their mean and sd/√n.

    `graph` is a table of pairs of levels, a dict of each level's neighbours, or a symmetric matrix
    of weights. Each connected component sums to zero, so a level without neighbours is zero.
    """

    graph: Any


@dataclass(frozen=True, eq=False)
class BYM2(Specification):
    """A scaled `Besag` effect with the share phi of the variance, plus an `IID` one with the rest.

    `phi_prior` is uniform on (0, 1) by default.
    """

    graph: Any
    _: KW_ONLY
    phi_prior: Any = None


@dataclass(frozen=True, eq=False)
class Generic(Specification):
    """Normal values with the precision `precision` / sd², whose rows follow the levels.

    Each row of `constraints` is a combination of the values that is zero. A singular precision
    needs enough of them to make it proper.
    """

    precision: Any
    _: KW_ONLY
    constraints: Any = None


@dataclass(frozen=True, eq=False)
class Matern:
    """A smooth surface over the plane, at the places that two `columns` of coordinates give.

    Its correlation falls with Euclidean distance, to 0.14 at the range, so project longitudes and
    latitudes first unless the region is small and near the equator. `range_prior=(r, p)` says that
    the range is below r with the probability p, and `sd_prior=(s, p)` that the sd is above s. Each
    may also be a SciPy distribution, or a known value.

    The surface is linear within the triangles of a mesh. `max_edge` is their side near the data,
    and should be under a fifth of the range. `weights` names a column that multiplies the surface.
    The summary has `sd_<name>` and `range_<name>`.

    >>> Matern(["east", "north"], range_prior=(5, 0.05)).name
    'field'
    """

    columns: Sequence[Hashable]
    _: KW_ONLY
    range_prior: Any = None
    sd_prior: Any = None
    max_edge: float | None = None
    weights: Hashable = None
    name: str = "field"


KINDS = {kind.__name__: kind for kind in (IID, RW1, RW2, AR1, Besag, BYM2, Generic, Matern)}
