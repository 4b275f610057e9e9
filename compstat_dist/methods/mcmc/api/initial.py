"""The argument `initial`: values at which to start, or an earlier run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.methods.mcmc.chains import Chains
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.sampler import ChainSettings
from compstat_dist.methods.mcmc.starts import Initial, checked_initial
from compstat_dist.methods.mcmc.warm_start import MOST_DRAWS, MOST_VALUES, EarlierDraws
from compstat_dist.models.space import Space
from compstat_dist.results.fitted import require_same_labels
from compstat_dist.results.run import Run, as_run, snapshot_of
from compstat_dist.results.table import listed

_BRIEF = 5  # times shorter, the warm-up of chains that take over a run's tuning
GivenStart = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Run | str | os.PathLike[str] | None


def checked_start(
    initial: Any, config: ChainConfig, settings: ChainSettings
) -> tuple[ChainSettings, Initial, EarlierDraws | None]:
    """The settings as `initial` changes them, the starts, and any draws to tune by."""
    if not isinstance(initial, Run | str | os.PathLike):
        return settings, checked_initial(initial, config.space, settings.chains), None
    earlier = _earlier_draws(as_run("initial", initial), config.space)
    starts = earlier.starts(config.space, settings.chains)
    usual = max(step.warmup(settings.chains) for step in config.kernels)
    brief = usual // _BRIEF if settings.extends_warmup else settings.warmup
    if not earlier.covers(config.space) or brief >= usual:
        return settings, starts, None
    return replace(settings, brief=brief), starts, earlier


def _earlier_draws(run: Run, space: Space) -> EarlierDraws:
    """Its posterior, thinned so as to keep the last draws; or its best optimum as one draw."""
    snapshot = snapshot_of(run)
    group, leading = ("optima", 1) if snapshot.names("optima") else ("posterior", 2)
    specs = {
        own.name: spec
        for own in space.parameters
        if (spec := snapshot.specs.get(f"{group}/{own.name}")) and spec.length
        if spec.shape[leading:] == own.shape
    }
    if not specs:
        raise InputError(
            f"initial: that run of {snapshot.attributes['method']} has no draws of "
            f"{listed(list(space.model.prior))} in the shapes of this model."
        )
    require_same_labels("initial", snapshot, group, space.model, specs)
    if group == "optima":
        return EarlierDraws(
            {n: snapshot.rows(s.path, 0, 1)[None] for n, s in specs.items()}, None, 0
        )
    chains, length = next(iter(specs.values())).shape[:2]
    step = -(-chains * length // max(chains, min(MOST_DRAWS, MOST_VALUES // space.width)))
    places = np.arange((length - 1) % step, length, step)
    draws = {name: snapshot.take(spec.path, places) for name, spec in specs.items()}
    if "sample_stats/step_size" not in snapshot:
        return EarlierDraws(draws, None, 0)
    steps, diverged = (
        snapshot.take(f"sample_stats/{n}", places) for n in ("step_size", "diverging")
    )
    return EarlierDraws(draws, float(np.median(steps)), float(diverged.mean()))


def start_identity(method: Chains) -> dict[str, Any]:
    earlier = {} if method.earlier is None else {"the run given as initial": vars(method.earlier)}
    return {"initial": method.initial} | earlier
