"""The four filters. `docs/state-space.md` has what they share."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Unpack

from compstat_dist.arguments import choice, flag, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.filtering.arguments import particle_design
from compstat_dist.inference.filtering.propagation import propagation
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.filters import ensemble
from compstat_dist.methods.filters.kalman import Kalman, Unscented
from compstat_dist.methods.filters.particle_filter import ParticleFilter
from compstat_dist.methods.filters.spread import SpreadEnsemble
from compstat_dist.models.series import Series
from compstat_dist.models.state_space import (
    GaussianStateSpace,
    StateSpace,
    parts_of,
    require_columns,
)


@public_method
def kalman_filter(
    state_space: GaussianStateSpace,
    observed: Any,
    *,
    times: Any = None,
    t0: float | None = None,
    smooth: bool = True,
    **options: Unpack[RunOptions],
) -> Job:
    """Filter and smooth a linear Gaussian model exactly, and give its `log_likelihood`.

    `observed` has a number or a row for each of the `times` (default 0, 1, …), with NaN for what is
    missing. The initial state is at `t0`, by default the first time. A function in the state space
    must be affine in the state. The groups `filtered` and `smoothed` hold the states' `mean` and
    `sd`; `smooth=False` skips the smoother, which stores three matrices for each time.

    >>> level = GaussianStateSpace(1, 1, 0, 1, initial_mean=0, initial_cov=1)
    >>> run = kalman_filter(level, [1, 2])
    >>> float(run.summary().loc["log_likelihood", "estimate"].round(5))
    -3.38718
    >>> run.tree["filtered/mean"].values.ravel().round(9)
    array([0.5, 1. ])
    """
    series = _series(state_space, observed, times, t0, "kalman_filter")
    method = Kalman(state_space, series, flag("smooth", smooth))
    return _job(method, {"smooth": smooth}, {})


@public_method
def unscented_filter(
    state_space: GaussianStateSpace,
    observed: Any,
    *,
    times: Any = None,
    t0: float | None = None,
    smooth: bool = True,
    alpha: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Filter and smooth a nonlinear model with the state taken as normal, by sigma points.

    The 2d + 1 points lie `alpha` × √d standard deviations from the mean: by default √3, or less if
    d is. All else is as in `kalman_filter`, which it equals on a linear model.

    >>> squared = GaussianStateSpace(lambda x, t, dt: x**2, 1, 0, 1, 0, 1)
    >>> run = unscented_filter(squared, [float("nan"), 0], times=[1, 2], t0=0)
    >>> round(run.tree["filtered/sd"].values.item(0) ** 2, 9)  # the variance of x²
    2.0
    """
    series = _series(state_space, observed, times, t0, "unscented_filter")
    if alpha is None:
        alpha = min(1.0, math.sqrt(3 / len(state_space.initial_mean)))
    if not (is_number(alpha) and 0 < alpha <= 1):
        raise InputError(f"alpha must be above 0 and at most 1, not {alpha!r}.")
    method = Unscented(state_space, series, flag("smooth", smooth), float(alpha))
    return _job(method, {"smooth": smooth, "alpha": method.alpha}, {})


@public_method
def ensemble_filter(
    state_space: GaussianStateSpace,
    observed: Any,
    *,
    members: int = 100,
    inflation: float = 1.0,
    analysis: str = "square_root",
    replicates: int = 4,
    batch: int | None = None,
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Filter with an ensemble of `members`, whose covariance stands for the state's.

    `analysis` is `"square_root"` or `"perturbed"`; after each, `inflation` multiplies the members'
    distances from their mean. `filtered` is of one ensemble. Its `mcse`, and that of the normal
    approximation to the `log_likelihood`, come from `replicates` that run side by side. For a
    costly transition, `batch` spreads the forecast over the workers, that many members a call.

    >>> level = GaussianStateSpace(1, 1, 0, 1, initial_mean=0, initial_cov=1)
    >>> run = ensemble_filter(level, [1, 2], members=10_000, seed=1)
    >>> run.tree["filtered/mean"].values.ravel().round(1)
    array([0.5, 1. ])
    """
    series = _series(state_space, observed, times, t0, "ensemble_filter")
    if not (is_number(inflation) and 1 <= inflation < math.inf):
        raise InputError(
            f"inflation must be a factor of at least 1, such as 1.05, not {inflation!r}."
        )
    design = ensemble.Design(
        whole_number("members", members, least=2),
        choice("analysis", analysis, ensemble.ANALYSES),
        float(inflation),
        None if batch is None else whole_number("batch", batch),
    )
    kind = ensemble.Ensemble if batch is None else SpreadEnsemble
    method = kind(state_space, series, design, whole_number("replicates", replicates))
    return _job(method, asdict(design), {"replicates": method.replicates})


@public_method
def particle_filter(
    state_space: StateSpace | GaussianStateSpace,
    observed: Any,
    *,
    particles: int = 1000,
    replicates: int = 16,
    proposal: str = "auto",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    trajectories: int = 0,
    times: Any = None,
    t0: float | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Filter any state space with weighted `particles`, in independent `replicates`.

    Each replicate's likelihood is unbiased; `log_likelihood` is the log of their mean, and its
    error comes from their spread. `proposal` is `"bootstrap"` or `"guided"`, and by default guided
    only if a `StateSpace` has a proposal. Particles are resampled (`"systematic"`, `"stratified"`
    or `"multinomial"`) when their ESS falls below the share `ess_threshold` of them. With
    `trajectories`, each replicate draws that many paths of the state, and `smoothed` is stored.

    >>> level = GaussianStateSpace(1, 1, 0, 1, initial_mean=0, initial_cov=1)
    >>> row = particle_filter(level, [1, 2], seed=1).summary().loc["log_likelihood"]
    >>> bool(abs(row["estimate"] + 3.38718) < 4 * row["mcse"])
    True
    """
    series = _series(state_space, observed, times, t0)
    design = particle_design(particles, proposal, resampling, ess_threshold)
    propagation(state_space, series, proposal, lambda function: function)  # for its refusals
    paths = whole_number("trajectories", trajectories, least=0)
    count = whole_number("replicates", replicates)
    method = ParticleFilter(state_space, series, design, count, paths)
    return _job(method, asdict(design) | {"trajectories": paths}, {"replicates": count})


def _series(space: Any, observed: Any, times: Any, t0: Any, gaussian: str = "") -> Series:
    """`gaussian` names a method that needs such a state space."""
    if not isinstance(space, StateSpace | GaussianStateSpace):
        raise InputError(
            f"state_space must be a cs.GaussianStateSpace or a cs.StateSpace, not {space!r}."
        )
    if gaussian and isinstance(space, StateSpace):
        raise InputError(
            f"state_space: {gaussian} needs a cs.GaussianStateSpace. For a cs.StateSpace, use "
            "particle_filter."
        )
    require_columns(space, series := Series(observed, times, t0))
    return series


def _job(method: Any, settings: Mapping[str, Any], counts: Mapping[str, Any]) -> Job:
    data = method.series.identity | parts_of(method.space)
    return Job(method, settings, counts, data, {})
