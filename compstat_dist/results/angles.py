"""Summaries of equally weighted draws that may be angles."""

from typing import Any

from compstat_dist.results.supports import circle_at
from compstat_dist.results.table import Columns, describe_draws
from compstat_dist.store.columns import Slab
from compstat_dist.store.reader import Snapshot


def describe_slab(snapshot: Snapshot, slab: Slab, level: float) -> tuple[Slab, Columns, Any]:
    """The slab, recentred if it holds angles; `describe_draws` of it; and a factor on errors.

    An `mcse` that is computed from the returned slab must be multiplied by that factor.
    """
    count, circle = slab.chains * slab.rows, circle_at(snapshot, slab.path)
    if circle is None or not count:
        return slab, describe_draws(slab.pooled, count, level), 1.0
    own, whole = circle.at(slab.places[:, None, None]), slab.scan
    centre = own.direction(sum(own.vectors(x).sum(axis=(1, 2), keepdims=True) for x in whole()))
    deviations = sum(own.deviations(x, centre).sum(axis=(2, 3)) for x in whole())
    sd, factor = circle.at(slab.places).spread(deviations / count)
    slab = slab._replace(scan=lambda: (own.around(x, centre) for x in whole()))
    columns = describe_draws(slab.pooled, count, level)
    circular = {"estimate": centre.ravel(), "sd": sd, "mcse": factor * columns["mcse"]}
    return slab, columns | circular, factor
