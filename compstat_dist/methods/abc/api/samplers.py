"""`abc_rejection`, `abc_smc` and `abc_coverage`."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from compstat_dist.arguments import POPULATION, is_number, whole_number
from compstat_dist.errors import InputError
from compstat_dist.inference.simulation.sources import Simulator
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.abc.adjusted import Adjusted
from compstat_dist.methods.abc.api.keeping import checked_keeping
from compstat_dist.methods.abc.api.problem import (
    PosedProblem,
    checked_epsilon,
    checked_simulations,
    pose,
)
from compstat_dist.methods.abc.coverage import Coverage
from compstat_dist.methods.abc.rejection import Nearest, WithinTolerance
from compstat_dist.methods.abc.sampler import AbcSampler
from compstat_dist.methods.abc.smc.sampler import AbcSmc
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model, require_model
from compstat_dist.results.run import Run
from compstat_dist.results.simulation_input import checked_source, is_stored

Summaries = Callable[[Any], Any] | str | Sequence[Callable[[Any], Any] | str] | None
Distance = Callable[[Any, Any], Any] | str | None
_LEAST_PARTICLES = 10  # to which a proposal can be fitted
_SMC_PAGE = 512  # proposals drawn at once for scalar calls, of which a step may need only a few
_TABLE_VALUES = 2**26  # half a gigabyte on each worker


@public_method
def abc_rejection(
    model: Model | Run | str | os.PathLike[str],
    observed: Any,
    *,
    draws: int = 1000,
    epsilon: float | None = None,
    simulations: int | None = None,
    summaries: Summaries = None,
    distance: Distance = None,
    adjust: str | None = None,
    pilot: int | None = None,
    batch: int | None = None,
    keep: str | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample the ABC posterior by rejection (Pritchard and others, 1999).

    With `epsilon`, simulate until `draws` have a distance of at most that. `simulations` is then
    a cap: by default 10⁶ while none is accepted, and else 10⁴ for each draw if that is more.
    Without `epsilon`, spend `simulations` (default 100 for each draw) and keep the nearest `draws`.
    Given a run of `simulate` or its store for `model`, it reads those and simulates nothing.

    `summaries(output)` reduces simulated and observed data alike; `"learned"` regresses the
    parameters on the outputs, and `[function, "learned"]` on that function's results. `distance` is
    `"euclidean"` (the default, unscaled), `"mad"`, `"mahalanobis"`, or `distance(simulated,
    observed)`. Scales and learned summaries are fitted to the first `pilot` simulations. For a
    vectorised model the functions see batches, `batch` simulations long: `summaries` gets the
    observed data as a batch of one, and `distance` gets the observed summaries unbatched.

    `adjust="linear"` moves the draws to the observed summaries by local-linear regression.

    `keep="outputs"` or `"summaries"` stores those of every simulation in the group `simulations`,
    and those of the draws in `posterior_predictive`. The draws are the same either way. The run can
    then be plotted against the data, and can itself be given for `model`.

    The summary has a row for each parameter, and `log_evidence`: log P(distance ≤ epsilon).
    A failure recorded under `on_error="record"` counts as a rejection.

    >>> from scipy import stats
    >>> coin = Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(10, t["p"]))
    >>> run = abc_rejection(coin, 8, epsilon=0, draws=2000, seed=1)
    >>> bool(abs(run.summary().loc["p", "estimate"] - 0.75) < 0.01)
    True
    """
    source = checked_source(model, "abc_rejection", options.get("store"))
    draws, epsilon = whole_number("draws", draws), checked_epsilon(epsilon)
    simulations = checked_simulations(simulations, draws, source, spend=epsilon is None)
    posed = pose(source, observed, draws, simulations, summaries, distance, adjust, pilot, batch)
    posed.problem.keeping = checked_keeping(keep, posed, observed)
    settings, counts = {"epsilon": epsilon}, {"simulations": simulations}
    sampler: AbcSampler
    if epsilon is not None:
        sampler, counts["draws"] = WithinTolerance(posed.problem, epsilon, simulations), draws
    else:
        assert simulations is not None
        sampler, settings["draws"] = Nearest(posed.problem, simulations), draws
    return _job(sampler, posed, settings, counts)


@public_method
def abc_smc(
    model: Model,
    observed: Any,
    *,
    draws: int = 1000,
    epsilon: float | None = None,
    simulations: int | None = None,
    min_acceptance: float | None = None,
    summaries: Summaries = None,
    distance: Distance = None,
    adjust: str | None = None,
    pilot: int | None = None,
    batch: int | None = None,
    keep: str | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Sample the ABC posterior by sequential Monte Carlo, with a population of `draws`.

    Each generation lowers the tolerance to that of the nearest `draws` of all simulations so far,
    and fits its proposal to those. With `epsilon` the run ends when `draws` are within it, and
    `simulations` is a cap (default 10⁶, or 10⁴ for each draw if that is more). Without, it spends
    `simulations` (default 100 for each draw). It also ends once fewer than `min_acceptance` of a
    generation's simulations beat its tolerance.

    The other arguments are those of `abc_rejection`, and `distance="adaptive"` is `"mad"` scaled
    anew in each generation. The summary is of the weighted particles, and `ess` is their effective
    number; `posterior` holds `draws` resampled from them.

    >>> from scipy import stats
    >>> coin = Model({"p": stats.uniform()}, simulator=lambda t, rng: rng.binomial(100, t["p"]))
    >>> run = abc_smc(coin, 79, epsilon=0, seed=1)
    >>> bool(abs(run.summary().loc["p", "estimate"] - 80 / 102) < 0.005)
    True
    """
    if is_stored(model):
        raise InputError(
            "model: abc_smc chooses where to simulate, so it needs a cs.Model. For stored "
            "simulations, use abc_rejection."
        )
    require_model(model, "abc_smc", "simulator")
    source = checked_source(model, "abc_smc", None, ("particle", "generation"))
    space_of(model)  # which refuses a prior that has no coordinates
    draws = whole_number("draws", draws, _LEAST_PARTICLES, POPULATION)
    epsilon = checked_epsilon(epsilon)
    simulations = checked_simulations(simulations, draws, source, spend=epsilon is None)
    if min_acceptance is not None and not (is_number(min_acceptance) and 0 < min_acceptance < 1):
        raise InputError(f"min_acceptance must lie between 0 and 1, not {min_acceptance!r}.")
    if epsilon is not None and distance == "adaptive":
        raise InputError(
            "distance='adaptive' changes its unit in each generation, so epsilon would mean "
            "nothing. Stop by simulations or min_acceptance, or use distance='mad'."
        )
    posed = pose(
        source, observed, draws, simulations, summaries, distance, adjust, pilot, batch, smc=True
    )
    posed.problem.keeping = checked_keeping(keep, posed, observed)
    comparison = posed.problem.comparison
    assert isinstance(comparison.source, Simulator)
    largest, comparison.batch = comparison.batch, min(comparison.batch, max(16, draws // 4))
    comparison.source.page = min(comparison.source.page, _SMC_PAGE)
    min_acceptance = min_acceptance and float(min_acceptance)
    sampler = AbcSmc(posed.problem, epsilon, simulations, min_acceptance, largest)
    settings = {"epsilon": epsilon, "draws": draws, "min_acceptance": min_acceptance}
    return _job(sampler, posed, settings, {"simulations": simulations})


@public_method
def abc_coverage(
    model: Model | Run | str | os.PathLike[str],
    observed: Any,
    *,
    replicates: int = 200,
    draws: int = 1000,
    epsilon: float | None = None,
    simulations: int | None = None,
    summaries: Summaries = None,
    distance: Distance = None,
    adjust: str | None = None,
    pilot: int | None = None,
    batch: int | None = None,
    **options: Unpack[RunOptions],
) -> Job:
    """Check that `abc_rejection` with these arguments gives intervals that cover as they should.

    Of `simulations` (default all that are stored, or 100 for each draw), the `replicates` nearest
    to `observed` each stand for the data in turn, and are fitted from the others. The summary has
    a row for each parameter: the share of intervals that hold its true value, and the `pvalue` of
    its ranks being uniform. Warnings say which intervals are too wide, too narrow or off centre.

    >>> from scipy import stats
    >>> model = Model({"m": stats.norm()}, simulator=lambda t, rng: rng.normal(t["m"], 0.1))
    >>> check = abc_coverage(model, 0.5, epsilon=0.5, simulations=5000, seed=1)
    >>> "too wide" in check.warnings[0]
    True
    """
    source = checked_source(model, "abc_coverage", options.get("store"), ("replicate",))
    draws, epsilon = whole_number("draws", draws), checked_epsilon(epsilon)
    replicates = whole_number("replicates", replicates)
    count = checked_simulations(simulations, draws, source, spend=True)
    assert count is not None
    if replicates >= count:
        raise InputError(f"replicates={replicates} needs more than {count} simulations.")
    posed = pose(source, observed, draws, count, summaries, distance, adjust, pilot, batch)
    width = posed.problem.comparison.target.flat.size
    width += sum(unknown.bounds[0].size for unknown in source.unknowns)
    if count * width > _TABLE_VALUES:
        raise InputError(
            f"Every worker would hold {count:,} simulations of {width:,} numbers each. Lower "
            f"simulations to {_TABLE_VALUES // width:,}, or use fewer summaries."
        )
    method = Coverage(posed.problem, epsilon, count, replicates)
    settings = posed.settings | {"epsilon": epsilon, "draws": draws, "simulations": count}
    return posed.job(method, settings, {"replicates": replicates})


def _job(
    sampler: AbcSampler, posed: PosedProblem, settings: dict[str, Any], counts: dict[str, Any]
) -> Job:
    method = Adjusted(sampler) if posed.problem.adjust else sampler
    keep = posed.problem.keeping and posed.problem.keeping.facts["kept"]
    return posed.job(method, posed.settings | settings | {"keep": keep}, counts)
