"""A generation's particles on their way from the lanes to the store."""

import math
from collections.abc import Sequence

import numpy as np

from compstat_dist.methods.mcmc.sampler import DRAW_DIMS
from compstat_dist.methods.protocol import Rows, Tables
from compstat_dist.models.model import layout_of, require_layout
from compstat_dist.models.space import Space

_DERIVED = "derived/"


def stacked(steps: Sequence[Rows]) -> Rows:
    """Arrays by chain, as arrays by chain and step."""
    return gathered([{name: v[:, None] for name, v in step.items()} for step in steps], 1)


def gathered(pieces: Sequence[Rows], axis: int) -> Rows:
    """Arrays by chain and step, joined along either."""
    if not pieces:
        return {}
    layouts = [layout_of(_derived(piece), 2) for piece in pieces]
    for layout in layouts:
        require_layout(layout, layouts[0])
    return {name: np.concatenate([piece[name] for piece in pieces], axis) for name in pieces[0]}


def _derived(rows: Rows) -> Rows:
    return {n.removeprefix(_DERIVED): v for n, v in rows.items() if n.startswith(_DERIVED)}


def publish(tables: Tables, space: Space, found: Rows, families: np.ndarray, draws: int) -> None:
    """The last generation, chain after chain. The posterior leaves out any beyond `draws`."""
    named, count = space.name(found["values"]) | _derived(found), len(found["values"])
    chain = np.arange(len(families)).repeat(count // len(families))
    tables.append(
        "particles", named | {"log_weight": np.full(count, -math.log(count))}, ["particle"]
    )
    tables.append("particle_stats", {"strand": chain, "family": families[chain]}, ["particle"])
    lp = found["log_prior"] - found["log_jacobian"] + found["log_likelihood"]
    for group, columns in (("posterior", named), ("sample_stats", {"lp": lp})):
        tables.put(group, {"chain": np.arange(1)}, ["chain"])
        tables.append(group, {name: v[None, :draws] for name, v in columns.items()}, DRAW_DIMS)
