"""Drawing from a model's prior, and testing draws against its constraint."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.calls import Draws, Theta, call, each_theta
from compstat_dist.models.dependent import DependentParameter, Unconditional
from compstat_dist.models.priors import Parameter

if TYPE_CHECKING:
    from compstat_dist.models.model import Model

Prior = Unconditional | DependentParameter
Draw = Callable[[Unconditional, int, np.random.Generator], np.ndarray]
_RAREST = 10**5  # prior draws for each that the constraint allows
_BATCH_VALUES = 2**20  # drawn at once under a constraint, to bound the memory


def plausible(
    prior: Unconditional, count: int, rng: np.random.Generator, reach: float = 1
) -> np.ndarray:
    """Draws from `prior`, or values near the origin if it is improper."""
    if isinstance(prior, Parameter) and not prior.proper:
        return prior.near_origin(count, rng, reach)
    return prior.sample(count, rng)


def draw_in_order(
    priors: Sequence[Prior],
    count: int,
    rng: np.random.Generator,
    draw: Draw,
    given: Mapping[str, np.ndarray] | None = None,
) -> Draws:
    """Each parameter that is not `given`, by `draw` from its prior at the earlier ones."""
    draws: Draws = {}
    for prior in priors:
        if given and prior.name in given:
            draws[prior.name] = given[prior.name]
        elif isinstance(prior, DependentParameter):
            rows = [draw(prior.given(theta), 1, rng) for theta in each_theta(draws, count)]
            draws[prior.name] = np.concatenate(rows)
        else:
            draws[prior.name] = draw(prior, count, rng)
    return draws


def sample_prior(
    model: "Model", count: int, rng: np.random.Generator, given: Mapping[str, Any] | None = None
) -> Draws:
    """`count` draws from a proper prior, by rejection if it has a constraint.

    Parameters that are `given` keep those values, and the constraint is then not applied.
    """
    priors, given = model._parameters, given or {}
    if model.constraint is None or not priors or not given.keys().isdisjoint(model.prior):
        return model._draw(count, rng, given)
    kept, found, tried = [], 0, 0
    most = max(count, _BATCH_VALUES // sum(prior.size for prior in priors))
    while found < count:
        if tried > _RAREST * (found + 1):
            raise InputError(
                f"model: the constraint allowed {found} of {tried:,} draws from the prior. Check "
                "it, or write the prior so that most draws are allowed: for an order, make a "
                "parameter of each gap."
            )
        size = min(most, -(-(count - found) * (tried + 1) // (found + 1)))
        draws = draw_in_order(priors, size, rng, plausible)
        good = allowed(model, draws, size)
        kept.append({name: values[good] for name, values in draws.items()})
        found, tried = found + int(good.sum()), tried + size
    return {name: np.concatenate([one[name] for one in kept])[:count] for name in model.prior}


def allowed(model: "Model", draws: Draws, count: int) -> np.ndarray:
    """Which rows meet the constraint."""
    assert model.constraint is not None
    if not model.vectorized:
        return np.array([is_allowed(model, theta) for theta in each_theta(draws, count)], bool)
    return _truths(call("constraint", model.constraint, draws), (count,))


def is_allowed(model: "Model", theta: Theta) -> bool:
    """Whether one `theta` of a scalar model meets the constraint."""
    assert model.constraint is not None
    result = call("constraint", model.constraint, theta)
    return result if type(result) is bool else bool(_truths(result, ()))


def _truths(result: Any, shape: tuple[int, ...]) -> np.ndarray:
    # A masked comparison is false, as one with NaN is.
    truths = np.ma.filled(result, False) if np.ma.isMaskedArray(result) else np.asarray(result)
    if truths.dtype != bool or truths.shape != shape:
        wanted = f"{shape[0]} values True or False for a batch" if shape else "one True or False"
        raise InputError(
            f"constraint must return {wanted}, not {repr(result)[:80]}. Join several conditions "
            "with & or with .all(axis=-1)."
        )
    return truths
