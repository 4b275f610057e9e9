"""`pmmh` and `smc2`: the parameters of a state space. `docs/state-space.md` has what they share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from compstat_dist.api.filters import flag, particle_design
from compstat_dist.api.launch import launch
from compstat_dist.api.mcmc import chain_settings
from compstat_dist.api.smc import LEAST_DRAWS, evidence_space
from compstat_dist.engine.job import Job
from compstat_dist.engine.limits import POPULATION
from compstat_dist.engine.options import RunOptions, whole_number
from compstat_dist.errors import InputError
from compstat_dist.methods.mcmc.starts import checked_initial
from compstat_dist.methods.series.estimates import Filtering
from compstat_dist.methods.series.noisy_walk import NoisyWalk
from compstat_dist.methods.series.pmmh import FilterCourse, Pmmh
from compstat_dist.methods.smc.squared import Smc2
from compstat_dist.models.calls import misfit_of
from compstat_dist.models.model import Model, prior_identity
from compstat_dist.models.series import Series
from compstat_dist.models.space import Space
from compstat_dist.models.state_space import AnyStateSpace
from compstat_dist.results.run import Run

Build = Callable[[dict[str, Any]], AnyStateSpace]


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
    initial: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    ess: float | None = None,
    proposal: str = "auto",
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Run:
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
    space = Space(model := _model(prior, build))
    filtering = _filtering(observed, times, t0, particles, proposal)
    walk = NoisyWalk(list(model.prior), np.arange(space.size), jumps=True)
    course = FilterCourse(space, [walk], [], whole_number("thin", thin), filtering)
    if chains is None:
        chains = len(initial) if isinstance(initial, list | tuple) and initial else 4
    chained = chain_settings(course, draws, chains, warmup, ess)
    starts = checked_initial(initial, space, chained.chains)
    method = Pmmh(course, chained, starts, flag("states", states))
    settings = {"chains": chained.chains, "warmup": None if chained.patient else chained.warmup}
    own = settings | {"thin": course.thin, "states": states}
    counts = {"draws": chained.goal.cap, "ess": chained.goal.ess}
    return launch(_job(method, filtering, own, counts, {"initial": starts}), options)


def smc2(
    prior: Mapping[str, Any] | Model,
    build: Build,
    observed: Any,
    *,
    particles: int = 100,
    draws: int = 1000,
    proposal: str = "auto",
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Follow the parameters of the state space `build(theta)` through the observations, by SMC².

    Each of `draws` parameter values from the prior, which must be proper, has a filter. When half
    of their effective number is left they are resampled and moved, as in `smc`. The filters begin
    with `particles`, and grow up to 64-fold to keep the log-likelihood's variance near 1.

    The summary has the parameters and `log_evidence`; the group `evidence` has it after each
    observation. Where a failure is recorded under `on_error="record"`, the likelihood counts as
    zero. The other arguments are as in `pmmh`.

    >>> import compstat_dist as cs
    >>> from scipy import stats
    >>> def build(theta):
    ...     return cs.GaussianStateSpace(1, 1, 0, 1, initial_mean=theta["mu"], initial_cov=0)
    >>> found = smc2({"mu": stats.norm()}, build, [1, 2], draws=400, seed=1).tree["evidence"]
    >>> bool((abs(found["log_evidence"] - [-1.51551, -3.38718]) < 4 * found["mcse"]).all())
    True
    """
    space = evidence_space(_model(prior, build), "prior", "smc2", "pmmh")
    filtering = _filtering(observed, times, t0, particles, proposal)
    method = Smc2(space, whole_number("draws", draws, LEAST_DRAWS, POPULATION), filtering)
    return launch(_job(method, filtering, {"draws": method.draws}, {}, {}), options)


def _model(prior: Any, build: Any) -> Model:
    """With `build` in the place of its log-likelihood."""
    if not callable(build):
        raise InputError(
            f"build must be a function of theta that returns a state space, not {repr(build)[:80]}."
        )
    if misfit := misfit_of(build, 1):
        raise InputError(f"build must be a function of theta alone, but it takes {misfit}.")
    if not isinstance(prior, Model):
        return Model(prior, log_likelihood=build)
    parts = {name: getattr(prior, name) for name in ("constraint", "derived", "vectorized")}
    return Model(prior.prior, log_likelihood=build, **parts)


def _filtering(observed: Any, times: Any, t0: Any, particles: Any, proposal: Any) -> Filtering:
    design = particle_design(particles, proposal, "systematic", 0.5)
    return Filtering(Series(observed, times, t0), design)


def _job(
    method: Pmmh | Smc2,
    filtering: Filtering,
    settings: Mapping[str, Any],
    counts: Mapping[str, Any],
    data: Mapping[str, Any],
) -> Job:
    model, design = method.space.model, filtering.design
    settings = {"particles": design.particles, "proposal": design.proposal, **settings}
    data = {**data, **prior_identity(model), **filtering.series.identity}
    return Job(method, settings, counts, data, {"build": model.log_likelihood})
