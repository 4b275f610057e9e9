"""`pmmh`."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import (
    flag,
    whole_number,
)
from compstat_dist.inference.filtering.arguments import Build, checked_filtering, filter_model
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.mcmc.api.initial import GivenStart, checked_start, start_identity
from compstat_dist.methods.mcmc.api.settings import chain_count, checked_settings
from compstat_dist.methods.mcmc.kernels.noisy_walk import NoisyWalk
from compstat_dist.methods.mcmc.pmmh import FilterConfig, Pmmh
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import (
    Model,
    prior_identity,
)

_CHAINS = 4  # few, since each runs a filter for every proposal


@public_method
def pmmh(
    prior: Mapping[str, Any] | Model,
    build: Build,
    observed: Any,
    *,
    particles: int = 100,
    draws: int | None = None,
    chains: int | None = None,
    states: bool = False,
    warmup: int | None = None,
    thin: int = 1,
    initial: GivenStart = None,
    ess: float | None = None,
    proposal: str = "auto",
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample the parameters of the state space `build(theta)` by particle MCMC.

    Each of `chains` (default 4) runs a filter of `particles` for every proposal, and keeps `draws`
    (default 2,000). The posterior is exact for any number of particles, but too few make the chains
    stick; a warning then says how many to take. With `states`, each draw has a trajectory of the
    state beside it. A filter whose weights all become zero is a rejection, as is a failure recorded
    under `on_error="record"`.

    `prior` is a dict as `Model` takes it, or a `Model`, for its `constraint` and `derived` too.
    `warmup`, `thin`, `initial` and `ess` are as in `mcmc`, and the rest as in `particle_filter`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> def build(theta):
    ...     return cs.GaussianStateSpace(1, 1, 0, 0.5, initial_mean=theta["mu"], initial_cov=0.5)
    >>> run = pmmh({"mu": stats.norm()}, build, [2], draws=300, chains=2, warmup=100, seed=1)
    >>> row = run.summary().loc["mu"]
    >>> bool(abs(row["estimate"] - 1) < 4 * row["mcse"])
    True
    """
    space = space_of(model := filter_model(prior, build))
    filtering = checked_filtering(observed, times, t0, particles, proposal)
    walk = NoisyWalk(list(model.prior), np.arange(space.size), independence=True)
    config = FilterConfig(space, [walk], [], whole_number("thin", thin), filtering)
    chained = checked_settings(config, draws, chain_count(chains, initial, _CHAINS), warmup, ess)
    chained, starts, earlier = checked_start(initial, config, chained)
    method = Pmmh(config, chained, starts, flag("states", states))
    method.earlier = earlier
    settings = filtering.settings | chained.identity | {"thin": config.thin, "states": states}
    data = start_identity(method) | prior_identity(model) | filtering.series.identity
    return Job(method, settings, chained.counts, data, {"build": build}, model=model)
