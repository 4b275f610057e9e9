"""What a run's `result` says of its effects: enough to describe them, and to predict new rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

BAR = "bar"  # the kind of an effect that the formula states


class EffectRecipe(NamedTuple):
    name: str  # of its arrays
    kind: str  # `BAR`, "baseline", or a class of `cs.latent`
    columns: Sequence[str]  # those that give its level, or its place
    hyperparameters: Sequence[str]
    weights: str | None = None
    cyclic: bool = False
    formulas: Sequence[str] = ()  # of a bar's left sides, each with the response
    terms: Sequence[str] = ()  # their columns, unless there is only an intercept
    pairs: Sequence[Sequence[int]] = ()  # of terms that are correlated
    centred: bool = False  # whether its priors are for the intercept at the covariates' means
    edge: float = 0.0  # of its mesh, where the data are
    diameter: float = 0.0  # of its points


def recipes_in(result: Mapping[str, Any]) -> list[EffectRecipe]:
    """The stores of release 0.1.0 have none."""
    return [EffectRecipe(**fields) for fields in result.get("effects", ())]
