"""`exchange`."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.returned_values import parts_of
from compstat_dist.inference.simulation.observed import as_parts
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.mcmc.api.initial import GivenStart, checked_start, start_identity
from compstat_dist.methods.mcmc.api.settings import chain_count, checked_settings, usual_chains
from compstat_dist.methods.mcmc.exchange.kernel import ExchangeWalk
from compstat_dist.methods.mcmc.exchange.ratio import Unnormalised
from compstat_dist.methods.mcmc.exchange.sampler import Exchange, ExchangeConfig
from compstat_dist.models.axes import axes_in
from compstat_dist.models.calls import Draws, Theta, misfit_of
from compstat_dist.models.imported.model import ImportedModel
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.labels import require_name
from compstat_dist.models.model import Model, labelling_of, prior_identity, require_model
from compstat_dist.models.numbers import as_array

_CHAINS = 4  # few, since each simulates for every proposal


@public_method
def exchange(
    model: Model,
    observed: Any,
    log_density: Callable[[Theta, Any], Any],
    *,
    draws: int | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    initial: GivenStart = None,
    ess: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample a posterior whose likelihood has an unknown normaliser, by the exchange algorithm.

    `log_density(theta, data)` is the log-likelihood of one data set, less any term that depends on
    `theta` alone or on `data` alone. The model's simulator must draw data sets like `observed`
    exactly from that likelihood. Each proposal then costs one simulation, and the posterior is
    exact (Murray, Ghahramani and MacKay, 2006). With `vectorized=True`, both `theta` and `data`
    have a leading batch axis, and `observed` is repeated along it.

    Each of `chains` (default 4, or 64 if vectorised) keeps `draws` (default 4,000). The other
    arguments and the summary are as in `mcmc`. Every tenth draw costs a second simulation, which
    tests that the simulator agrees with `log_density`; a warning says if it does not.

    >>> from scipy import stats
    >>> model = Model({"rate": stats.expon()}, simulator=lambda t, rng: rng.poisson(t["rate"]))
    >>> def log_density(theta, count):  # without the normaliser, e^rate
    ...     return count * np.log(theta["rate"])
    >>> row = exchange(model, 5, log_density, draws=500, warmup=200, seed=1).summary().loc["rate"]
    >>> bool(abs(row["estimate"] - 3) < 4 * row["mcse"])
    True
    """
    if isinstance(model, ImportedModel):
        raise InputError("model: an imported model has its whole likelihood, so use mcmc.")
    space = space_of(require_model(model, "exchange", "simulator"))
    _require_density(log_density)
    stored = _checked_observed(observed)
    bound = model.fixed.bind(log_density, model.vectorized)
    unnormalised = Unnormalised(_with_arrays(copy.deepcopy(observed)), bound)
    walk = ExchangeWalk(list(model.prior), np.arange(space.size), independence=True)
    config = ExchangeConfig(space, [walk], [], whole_number("thin", thin), unnormalised)
    chains = chain_count(chains, initial, usual_chains(config, _CHAINS))
    chained = checked_settings(config, draws, chains, warmup, ess)
    chained, starts, earlier = checked_start(initial, config, chained)
    method = Exchange(config, chained, starts, stored)
    method.earlier = earlier
    settings = chained.identity | {"thin": config.thin, "vectorized": model.vectorized}
    data = start_identity(method) | prior_identity(model) | {"observed": unnormalised.observed}
    code = {"simulator": model.simulator, "log_density": log_density}
    seen = {name: axes for name, part in parts_of(observed).items() if (axes := axes_in(part))}
    labelling = labelling_of(model).seeing(seen)
    return Job(method, settings, chained.counts, data, code, model=model, labelling=labelling)


def _require_density(function: Any) -> None:
    if not callable(function):
        raise InputError(f"log_density must be a function of (theta, data), not {function!r}.")
    if misfit := misfit_of(function, 2):
        raise InputError(
            f"log_density must be a function of (theta, data), but it takes {misfit}. It is "
            "called with simulated data as well as with the observed."
        )


def _checked_observed(observed: Any) -> Draws:
    """The parts that are not empty, under the names by which they are stored."""
    if isinstance(observed, Mapping) and not observed:
        raise InputError("observed is empty.")
    parts = as_parts(parts_of(observed), "observed")
    for name, part in parts.items():
        require_name("observed", name)
        if np.isnan(part).any():
            raise InputError(
                "observed has a NaN or a masked value, but exchange needs complete data. If the "
                "model allows it, leave those entries out of both observed and the simulator."
            )
    return {name: part for name, part in parts.items() if part.size}


def _with_arrays(data: Any) -> Any:
    """Lists, as a job file gives them, become arrays."""
    if isinstance(data, Mapping):
        return {name: _with_arrays(part) for name, part in data.items()}
    return as_array(data) if isinstance(data, list | tuple) else data
