"""`integrate`."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from compstat_dist.arguments import choice, error_target, whole_number
from compstat_dist.engine.execution.threads import single_threaded
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.integration.calls import BatchFunction
from compstat_dist.methods.integration.expectation import Expectation
from compstat_dist.methods.integration.integrand import Integrand
from compstat_dist.methods.integration.points import MOST_DRAWS, SAMPLINGS, SCRAMBLINGS
from compstat_dist.models.distributions import Distribution, as_distribution, require_density
from compstat_dist.models.numbers import numbers

_DRAWS, _CAP = 100_000, 2**30  # the defaults without and with `mcse`
_SOBOL_CONTROLS = SCRAMBLINGS // 4  # so that the error keeps most of its degrees of freedom


@public_method
def integrate(
    function: Callable[[np.ndarray], Any],
    distribution: Any,
    *,
    draws: int | None = None,
    sampling: str = "plain",
    proposal: Any = None,
    controls: tuple[Callable[[np.ndarray], Any], Any] | None = None,
    mcse: float | None = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Estimate the expectation of `function` under `distribution`, by Monte Carlo.

    `distribution` is one of SciPy's, or a list of independent univariate ones. `function(x)` gets
    at most `batch` points along the first axis, and returns a number or an array for each.

    `sampling` is `"plain"`, `"antithetic"` or `"sobol"` (32 scrambled nets). `draws` counts
    evaluations, and is rounded up to whole pairs, or for Sobol to a power of two. With `mcse`, the
    run stops once every error is at most that, and `draws` is a cap: by default 2³⁰, not 100,000.

    `proposal` is a distribution to draw from instead, with importance weights. `controls` is a
    batch function and its known means under `distribution`, for control variates.

    The summary has the row `integral`, or one for each output, and the group `trace` has the
    running estimate. With failures recorded under `on_error="record"`, the result is the
    expectation given that the function succeeds.

    >>> from scipy import stats
    >>> run = integrate(np.exp, stats.uniform(), sampling="sobol", draws=2**15, seed=1)
    >>> print(f"{run.summary().loc['integral', 'estimate']:.4f}")
    1.7183
    """
    if not callable(function):
        raise InputError(f"function must be a function of a batch of points, not {function!r}.")
    mcse = error_target(mcse)
    draws = (_CAP if mcse else _DRAWS) if draws is None else draws
    draws = whole_number("draws", draws, least=2, most=MOST_DRAWS)
    sampling = choice("sampling", sampling, tuple(SAMPLINGS))
    batch = None if batch is None else whole_number("batch", batch, SAMPLINGS[sampling].width)
    with single_threaded():
        target = as_distribution("distribution", distribution)
        instead = None if proposal is None else _proposal(proposal, target)
    control, known = _controls(controls, sampling)
    _require_sampling(sampling, instead or target, "proposal" if instead else "distribution")

    integrand = Integrand(BatchFunction("function", function), target, instead, control, known)
    method = Expectation(integrand, SAMPLINGS[sampling](instead or target), draws, mcse, batch)
    data = {
        "distribution": target.identity,
        "proposal": instead and instead.identity,
        "controls": known,
    }
    code = {"function": function, "controls": control and control.function}
    settings = {"sampling": sampling, "batch": batch}
    return Job(method, settings, {"draws": draws, "mcse": mcse}, data, code)


def _proposal(given: Any, target: Distribution) -> Distribution:
    proposal = as_distribution("proposal", given)
    if proposal.shape != target.shape:
        raise InputError(
            f"proposal has draws of shape {proposal.shape}, but those of distribution have "
            f"{target.shape}. Give it the same shape."
        )
    if (proposal.discrete != target.discrete).any():
        raise InputError(
            "proposal must be discrete where distribution is, and continuous where that is: a "
            "mass and a density have no ratio."
        )
    rng = np.random.default_rng(0)
    x = np.concatenate([target.sample(8, rng), proposal.sample(8, rng)])
    require_density("distribution", target, x)
    require_density("proposal", proposal, x)
    return proposal


def _controls(controls: Any, sampling: str) -> tuple[BatchFunction | None, np.ndarray]:
    if controls is None:
        return None, np.empty(0)
    if not (isinstance(controls, list | tuple) and len(controls) == 2 and callable(controls[0])):
        raise InputError(
            "controls must be a pair of a batch function and its known means, such as "
            f"(lambda x: x, 0.5), not {repr(controls)[:80]}."
        )
    known = numbers(controls[1])
    if known is None or not known.size or not np.isfinite(known).all():
        raise InputError(f"controls: the means must be finite numbers, not {controls[1]!r}.")
    if sampling == "sobol" and known.size > _SOBOL_CONTROLS:
        raise InputError(
            f'controls: sampling="sobol" fits them to its {SCRAMBLINGS} scramblings, and so takes '
            f"at most {_SOBOL_CONTROLS}, not {known.size}. Use fewer, or another sampling."
        )
    return BatchFunction("controls", controls[0]), known.flatten()


def _require_sampling(sampling: str, source: Distribution, argument: str) -> None:
    from scipy.stats import qmc

    if sampling != "plain" and not source.invertible:
        raise InputError(
            f"sampling={sampling!r} needs a quantile function, which this {argument} lacks. Use "
            'univariate distributions or a multivariate normal, or sampling="plain".'
        )
    if sampling == "sobol" and source.size > qmc.Sobol.MAXDIM:
        raise InputError(
            f'sampling="sobol" has at most {qmc.Sobol.MAXDIM:,} dimensions, but the {argument} '
            f'has {source.size:,}. Use sampling="antithetic" or "plain".'
        )
