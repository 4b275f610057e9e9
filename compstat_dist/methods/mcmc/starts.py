"""Where chains begin: at the user's values, and else at draws spread evenly over the prior."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, suggestion
from compstat_dist.inference.density import ModelDensity, Point
from compstat_dist.inference.failures import HOPELESS
from compstat_dist.inference.gradient_check import check_gradient
from compstat_dist.inference.likelihood import EVERYWHERE, Likelihood
from compstat_dist.inference.method import Work
from compstat_dist.inference.rows import join, take
from compstat_dist.inference.starts import START_TRIES, dispersed, prior_draws
from compstat_dist.methods.mcmc.config import ChainConfig, StoredShapes
from compstat_dist.methods.mcmc.kernels.covariance import SIZES
from compstat_dist.models.angles import circle_of
from compstat_dist.models.axes import axes_in
from compstat_dist.models.calls import Draws, show
from compstat_dist.models.derived import derive, layout_of
from compstat_dist.models.imported.space import ImportedSpace
from compstat_dist.models.model import labelling_of
from compstat_dist.models.numbers import numbers
from compstat_dist.models.prior_draws import Prior
from compstat_dist.models.space import Space
from compstat_dist.records import record

_UNCALLED = 0.05  # what a rejected draw counts for, if it cost no call of the likelihood

Initial = dict[str, np.ndarray]  # a leading chain axis; it may leave parameters out
_FIRST_STEP = 0.1  # of the prior's scale: small, so that chains settle in the modes nearest them


@record
class Starts:
    """The chains' first `points`, and all else that is drawn or checked before they move."""

    points: Point
    scales: np.ndarray  # a first step size for each coordinate
    layout: StoredShapes
    prior: Draws
    attempts: int  # calls that the search has numbered
    copies: int  # of one point for another chain, where too few were found
    warm: Any = None  # a `WarmTuning`, from an earlier run's draws


def checked_initial(initial: Any, space: Space, chains: int) -> Initial:
    """`initial`, a dict for all chains or a list with a dict for each, as arrays by chain."""
    if initial is None:
        return {}
    listed = isinstance(initial, list | tuple)
    each = list(initial) if listed else [initial]
    if not each or not all(isinstance(one, Mapping) for one in each):
        raise InputError(
            'initial must be a dict of values, such as {"mu": 0.0}, a list with such a dict for '
            f"each chain, or an earlier run, not {initial!r}."
        )
    if listed and len(each) != chains:
        raise InputError(f"initial lists {len(each)} starts, but chains={chains}. Make them agree.")
    if any(one.keys() != each[0].keys() for one in each):
        raise InputError("initial must name the same parameters for every chain.")
    names = [p.name for p in space.parameters]
    space.model.fixed.refuse("initial", each[0])
    for name in each[0]:
        if name not in names:
            raise InputError(f"initial: there is no parameter {name!r}. {suggestion(name, names)}")
    rows, labelling = 1 if listed else chains, labelling_of(space.model)
    for one, p in product(each, space.parameters):
        labelling.require_order("initial", p.name, p.shape, axes_in(one.get(p.name)))
    return {
        p.name: np.concatenate([_checked_values(one[p.name], p, rows) for one in each])
        for p in space.parameters
        if p.name in each[0]
    }


def _checked_values(given: Any, parameter: Prior, rows: int) -> np.ndarray:
    name, shape, values = parameter.name, (rows, *parameter.shape), numbers(given)
    if values is None or values.shape not in ((), parameter.shape, shape):
        got = repr(given)[:80] if values is None else f"shape {values.shape}"
        wanted = f"have shape {parameter.shape}" if parameter.shape else "be a number"
        by_chain = f", or have shape {shape} for a start a chain" if rows > 1 else ""
        raise InputError(f"initial: {name!r} must {wanted}{by_chain}, not {got}.")
    values = np.broadcast_to(values, shape)
    if (circle := circle_of(parameter)) and np.isfinite(values).all():
        values = circle.wrap(values)
    inside = (parameter.lower < values) & (values < parameter.upper)
    if parameter.discrete:
        inside = (parameter.lower <= values) & (values <= parameter.upper) & np.isfinite(values)
        inside &= values == np.floor(values)
    if not inside.all():
        index = tuple(np.argwhere(~inside)[0])
        wanted = "a whole number between" if parameter.discrete else "strictly between"
        raise InputError(
            f"initial: {name} = {values[index]:g} is not inside its prior. It must be {wanted} "
            f"{parameter.lower[index[1:]]:g} and {parameter.upper[index[1:]]:g}."
        )
    return values


def prior_scales(space: Space, rng: np.random.Generator) -> np.ndarray:
    """Half the prior's interquartile range in each coordinate, or 1 where it has none."""
    with np.errstate(invalid="ignore"):
        low, high = np.nanquantile(
            space.locate(dispersed(space, 32, rng), rng), [0.25, 0.75], axis=0
        )
        return np.where(np.isfinite(high - low) & (high > low), (high - low) / 2, 1.0)


def start_chains(
    config: ChainConfig,
    initial: Initial,
    count: int,
    pointwise: bool,
    work: Work,
    likelihood: Likelihood | None = None,
) -> Starts | None:
    """Find `count` starts and check the model there. None if every call failed."""
    ((_, rng),) = list(work)
    space, likelihood = config.space, likelihood or config.likelihood(work)
    likelihood.searching = len(initial) < len(space.parameters)
    starts, copies = find_starts(space, likelihood, initial, count, rng)
    if starts is None:
        return None
    likelihood.bulk = EVERYWHERE
    best = starts.values[None, starts.log_likelihood.argmax()]
    if config.differentiated:
        likelihood.lenient = True
        check_gradient(ModelDensity(space, likelihood), starts, config.differentiated, rng)
    named_terms = pointwise and isinstance(space, ImportedSpace)
    terms = likelihood.term_shapes(best) if pointwise and not named_terms else {}
    if terms:
        starts = ModelDensity(space, Likelihood(space, work, terms)).add_likelihood(starts)
    derived = layout_of(derive(space.model, space.name(best), work), 1)
    scales = np.clip(_FIRST_STEP * prior_scales(space, rng), *SIZES)
    layout = StoredShapes(terms, derived, named_terms=named_terms)
    attempts = likelihood.attempt + count
    return Starts(starts, scales, layout, prior_draws(space, rng), attempts, copies)


def find_starts(
    space: Space, likelihood: Likelihood, initial: Initial, count: int, rng: np.random.Generator
) -> tuple[Point | None, int]:
    """`count` points of positive density, and how many of them are copies of another.

    There are none if every call failed. `likelihood.attempt` ends beyond the attempts made.
    """
    target = ModelDensity(space, likelihood)
    found: dict[int, Point] = {}
    rejected, spent, budget = 0, 0.0, START_TRIES + 100 * count
    while (missing := [row for row in range(count) if row not in found]) and spent < budget:
        given = {name: values[missing] for name, values in initial.items()}
        theta = dispersed(space, len(missing), rng, 1 + 10 * spent / budget, given)
        positions = space.locate(theta, rng)
        if len(initial) < len(space.parameters):
            likelihood.seek_start(bool(found))
        points = target.attempt(positions, first_alone=True)
        good = np.isfinite(target.log_density(points))
        if len(initial) == len(space.parameters) and not good.all():
            raise _bad_initial(theta, points, int(np.argmin(good)), likelihood)
        found |= {missing[i]: take(points, slice(i, i + 1)) for i in np.flatnonzero(good).tolist()}
        rejected += int((~good).sum())
        spent += np.where(points.log_prior > -np.inf, 1, _UNCALLED)[~good].sum()
        if not found and spent > budget / 2:  # if it breaks down everywhere, that is the cause
            likelihood.searching = False
        if not found and likelihood.failures == likelihood.calls >= HOPELESS:
            return None, 0
    if missing and (initial or not found):
        cause = f"{likelihood.role} {'failed or ' if likelihood.failures else ''}was -inf"
        cause = cause if likelihood.calls else "the constraint was false"
        raise _no_start(cause, rejected, initial, missing[0])
    spares = list(found.values())
    return join([found.get(row, spares[row % len(spares)]) for row in range(count)]), len(missing)


def _bad_initial(theta: Initial, points: Point, chain: int, likelihood: Likelihood) -> InputError:
    if points.log_prior[chain] == -np.inf:
        cause = "the prior density is zero, or the constraint false,"
    else:
        cause = f"{likelihood.role} {'fails or ' if likelihood.failures else ''}is -inf"
    return InputError(
        f"initial: {cause} at the start of chain {chain} ({_show(theta, chain)}). Give a start "
        "where the density is positive, or leave initial out to draw the starts from the prior."
    )


def _no_start(cause: str, tries: int, initial: Initial, chain: int) -> InputError:
    if initial:
        return InputError(
            f"initial: with {_show(initial, chain)}, the density was zero at every draw of the "
            "other parameters from their priors. Change those values, or give every parameter one."
        )
    return InputError(
        f"model: {cause} at all of {tries:,} draws from the prior, so no chain can start. Check "
        "it, narrow the prior to where the data are possible, or give a start as initial."
    )


def _show(theta: Initial, chain: int) -> str:
    return show({name: values[chain] for name, values in theta.items()})
