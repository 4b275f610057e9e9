"""From a `Matern` and the table's coordinates to its mesh and its priors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from compstat_dist.arguments import is_number, positive_number
from compstat_dist.errors import InputError
from compstat_dist.methods.inla import mesh
from compstat_dist.methods.inla.api.effects import checked_name, weights_of
from compstat_dist.methods.inla.api.formula import complete_numbers
from compstat_dist.methods.inla.api.priors import hyperparameter
from compstat_dist.methods.inla.hyperparameters import POSITIVE
from compstat_dist.methods.inla.matern import MaternField
from compstat_dist.methods.inla.model import Effect
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.methods.inla.specifications import Matern
from compstat_dist.tables.columns import require_column

_RESOLVED = 1e-9  # of the coordinates' size: places within this of each other differ by rounding
_FINEST = 1e-5  # of the diameter: the least edge


def coordinates(table: pd.DataFrame, owner: str, columns: Sequence[Any]) -> np.ndarray:
    names = [require_column(table, owner, name) for name in columns]
    return np.column_stack([complete_numbers(table, owner, name) for name in names])


def matern_of(given: Matern, table: pd.DataFrame, scale: float) -> tuple[Effect, EffectRecipe]:
    """`scale` is the predictor's."""
    ordered = pd.api.types.is_list_like(given.columns, allow_sets=False)
    columns: list[Any] = list(given.columns) if ordered else []
    if len(columns) != 2 or np.ndim(columns[0]) or columns[0] == columns[1]:
        raise InputError(
            'Matern needs the names of two columns of coordinates, such as ["x", "y"], not '
            f"{given.columns!r:.80}. Along a line, use RW2."
        )
    owner = f"Matern({columns!r})"
    name, points = checked_name(owner, given.name), coordinates(table, owner, columns)
    if not (span := mesh.diameter(points)) > _RESOLVED * abs(points).max():
        raise InputError(
            f"{owner}: the columns {columns[0]!r} and {columns[1]!r} put every row at "
            f"({points[0, 0]:g}, {points[0, 1]:g}), and a field needs places that differ. Check "
            "those columns, or drop the effect."
        )
    edge = _edge(f"{owner}: max_edge", given.max_edge, points)
    triangulation = mesh.Mesh(mesh.nodes_around(points, edge))
    weights = weights_of(given.weights, owner, table)
    design = sparse.csr_array(sparse.diags_array(weights) @ triangulation.locate(points)[0])
    scale /= math.sqrt((weights**2).mean()) or 1.0

    # The penalised-complexity priors of Fuglstad, Simpson, Lindgren and Rue (2019).
    argument, prior = f"{owner}: sd_prior", given.sd_prior
    if above := _tail(argument, prior, "above", (3 * scale, 0.05)):
        prior = stats.expon(scale=-above[0] / math.log(above[1]))
    sd = hyperparameter(
        f"sd_{name}", POSITIVE, argument, prior, None, (scale / 2, scale, scale / 5)
    )
    argument, prior = f"{owner}: range_prior", given.range_prior
    if below := _tail(argument, prior, "below", (span / 20, 0.05)):
        prior = stats.invgamma(1, scale=-below[0] * math.log(below[1]))
    guesses = span / 8, span / 2, span / 30
    reach = hyperparameter(f"range_{name}", POSITIVE, argument, prior, None, guesses)
    sd.words = above and f"penalised complexity with P(sd > {above[0]:.3g}) = {above[1]:g}"
    reach.words = below and f"penalised complexity with P(range < {below[0]:.3g}) = {below[1]:g}"

    nodes = np.arange(len(triangulation.nodes))
    effect = Effect(name, nodes, design, MaternField(triangulation), [sd, reach])
    recipe = EffectRecipe(name, "Matern", list(map(str, columns)), [sd.name, reach.name])
    weighted = None if given.weights is None else str(given.weights)
    return effect, recipe._replace(weights=weighted, edge=edge, diameter=span)


def _edge(argument: str, given: Any, points: np.ndarray) -> float:
    if given is None:
        return mesh.default_edge(points)
    edge, span = positive_number(argument, given), mesh.diameter(points)
    if edge > span / 4:
        raise InputError(
            f"{argument} may be at most {span / 4:.3g}, a quarter of the data's extent."
        )
    if edge < _FINEST * span or mesh.fine_nodes(points, edge) > mesh.MOST_NODES:
        raise InputError(
            f"{argument}={edge:g} is too short: a mesh may have at most {mesh.MOST_NODES:,} nodes "
            f"round the points, which span {span:.3g}. The default is "
            f"{mesh.default_edge(points):.3g}."
        )
    return edge


def _tail(
    argument: str, prior: Any, side: str, default: tuple[float, float]
) -> tuple[float, float] | None:
    """A value and the probability beyond it; None if the prior has another form."""
    if not isinstance(prior, list | tuple):
        return default if prior is None else None
    if not (len(prior) == 2 and all(map(is_number, prior)) and prior[0] > 0 and 0 < prior[1] < 1):
        raise InputError(
            f"{argument} as a pair is a positive value and the probability of being {side} it, "
            f"such as ({default[0]:.2g}, 0.05), not {prior!r:.80}."
        )
    return float(prior[0]), float(prior[1])
