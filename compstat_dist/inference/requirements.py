"""What several methods require of a model and of their `batch` argument."""

from typing import Any

from compstat_dist.arguments import whole_number
from compstat_dist.errors import InputError, warn
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model, parameters, refuse_names
from compstat_dist.models.space import Space

_MOST_WITHOUT_GRADIENT = 50


def require_proper(
    model: Model, method: str, mend: str, argument: str = "model", but: Any = ()
) -> None:
    """Refuse an improper prior, unless its parameter is among those named in `but`."""
    for parameter in parameters(model):
        if not parameter.proper and parameter.name not in but:
            or_else = ", or is narrowed or weighted so that it has no draws" * isinstance(
                model, ImportedModel
            )
            raise InputError(
                f"{argument}: {method} draws from the prior, but that of {parameter.name!r} is "
                f"improper{or_else}. {mend}."
            )


def evidence_space(model: Model, method: str, otherwise: str, argument: str = "model") -> Space:
    """The space of a model that is to be run as weighted particles from its prior."""
    refuse_names(model, ["log_evidence", "log_weight", "particle"])
    require_proper(model, method, f"Give it a proper prior, or use {otherwise}", argument)
    return space_of(model)


def checked_batch(batch: Any, vectorized: bool) -> int | None:
    if batch is not None and not vectorized:
        raise InputError("batch applies only to a model with vectorized=True.")
    return None if batch is None else whole_number("batch", batch)


def advise_gradient(model: Model, coordinates: int) -> None:
    """Warn at once if that many continuous coordinates are to be moved without a gradient."""
    if model.gradient is None and coordinates > _MOST_WITHOUT_GRADIENT:
        warn(
            f"With {coordinates} parameters and no gradient, the chains will move slowly. Write "
            'log_likelihood with jax.numpy and pass gradient="jax" to cs.Model, give a gradient of '
            "your own, or bring the model from Stan, PyMC or NumPyro, as with cs.Model.from_stan."
        )
