"""What a run's store says of its model, for those who read the run without the model."""

from typing import Any

import numpy as np

from compstat_dist.models.angles import circle_of
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.joint import is_correlation
from compstat_dist.models.model import Model, parameters
from compstat_dist.models.prior_words import describe_prior, describe_value
from compstat_dist.models.priors import Parameter

_MOST_BOUNDS = 64  # numbers, beyond which an ordinary parameter's bounds are left out


def describe_model(model: Model) -> dict[str, Any]:
    """The root attribute `model`, as JSON. Stores of release 0.1.0 lack it.

    | Key | Holds |
    |---|---|
    | `parameters` | The names of the free parameters |
    | `priors`, `fixed` | By name, each prior and each fixed value in words |
    | `constrained` | Whether a constraint truncates the priors |
    | `circular` | By name, an angle's `[lower, upper]`: each a number, or a list by element |
    | `bounds` | The same for other continuous parameters that are bounded on both sides |
    | `correlations` | The names of correlation matrices |
    | `language` | Of an imported model, which has no `priors` and none of the last three |
    """
    found: dict[str, Any] = {"parameters": list(model.prior), "priors": {}}
    found["fixed"] = {name: describe_value(value) for name, value in model.fixed.values.items()}
    found["constrained"] = model.constraint is not None
    if isinstance(model, ImportedModel):
        return found | {"language": model.program.language}
    priors = parameters(model)
    found["priors"] = {prior.name: describe_prior(prior) for prior in priors}
    found |= {"circular": {}, "bounds": {}}
    for prior in priors:
        if isinstance(prior, Parameter) and not prior.discrete:
            bounds, circular = [_compact(prior.lower), _compact(prior.upper)], circle_of(prior)
            if circular or all(b.size <= _MOST_BOUNDS and np.isfinite(b).all() for b in bounds):
                found["circular" if circular else "bounds"][prior.name] = [
                    bound.tolist() for bound in bounds
                ]
    return found | {"correlations": [prior.name for prior in priors if is_correlation(prior)]}


def _compact(bound: np.ndarray) -> np.ndarray:
    """One number if its elements are alike, and else all of them, flattened."""
    return np.array(bound.flat[0]) if (bound == bound.flat[0]).all() else bound.ravel()
