"""What a run's store says of its model, for those who read the run without the model."""

from typing import Any

from compstat_dist.models.model import Model


def describe_model(model: Model) -> dict[str, Any]:
    """The root attribute `model`. Stores of release 0.1.0 lack it."""
    return {"parameters": list(model.prior)}
