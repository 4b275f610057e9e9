"""How many chains to run, and for how long."""

import math
from typing import Any

from compstat_dist.arguments import (
    LIMITS,
    past_limit,
    positive_number,
    whole_number,
)
from compstat_dist.methods.mcmc.config import ChainConfig
from compstat_dist.methods.mcmc.goal import EffectiveGoal
from compstat_dist.methods.mcmc.sampler import ChainSettings

_VECTORIZED_CHAINS = 64  # which cost little more than one
_LEAST_CAP, _DRAWS_AN_EFFECTIVE_ONE = 20_000, 1000  # for the cap that goes with `ess`


def usual_chains(config: ChainConfig, apart: int) -> int:
    """Many if they can step together in vectorised calls, and else `apart`."""
    together = config.space.model.vectorized and all(part.bijector for part in config.space.parts)
    together &= all(step.label != "nuts" for step in config.kernels)
    return _VECTORIZED_CHAINS if together else apart


def chain_count(chains: int | None, initial: Any, default: int) -> int:
    if chains is not None:
        return chains
    return len(initial) if isinstance(initial, list | tuple) and initial else default


def checked_settings(
    config: ChainConfig, draws: Any, chains: Any, warmup: Any, ess: Any, pointwise: bool = False
) -> ChainSettings:
    chains, extends_warmup = whole_number("chains", chains), warmup is None
    warmup = max(step.warmup(chains) for step in config.kernels) if extends_warmup else warmup
    if ess is not None and positive_number("ess", ess, 1000) > LIMITS["ess"]:
        raise past_limit("ess", ess, LIMITS["ess"], least=0)
    if draws is None and ess is not None:
        draws = max(_LEAST_CAP, math.ceil(_DRAWS_AN_EFFECTIVE_ONE * ess / chains))
    cap = whole_number(
        "draws", max(step.draws for step in config.kernels) if draws is None else draws
    )
    goal = EffectiveGoal(cap, None if ess is None else float(ess))
    return ChainSettings(
        chains, whole_number("warmup", warmup, least=0), extends_warmup, goal, pointwise
    )
