"""The summary and warnings of `abc_smc`."""

import math
from typing import Any

from compstat_dist.methods.abc.summary import wording
from compstat_dist.methods.abc.summary.samplers import abc_warnings, basis_of, with_adjustment_error
from compstat_dist.results.extremes import FEW_KEPT, extreme_warnings
from compstat_dist.results.particles import particle_rows
from compstat_dist.results.table import Block, blocks_of, describe_estimate
from compstat_dist.stats.weights import effective_size, normalise
from compstat_dist.store.reader import Snapshot

PLOTS = ("posterior", "prior_posterior", "distance", "tolerance", "pairs", "forest", "predictive")
methods_text = wording.abc_smc
_UNEVEN = 0.2  # effective draws for each one asked for, below which a few weights carry too much


def _latest(snapshot: Snapshot) -> dict[str, float] | None:
    """The facts of the final population, or while the run goes on, of the last generation."""
    for group in ("evidence", "generations"):
        if snapshot.length(f"{group}/epsilon"):
            return {n: float(snapshot.read(f"{group}/{n}")[-1]) for n in snapshot.names(group)}
    return None


def summary(snapshot: Snapshot, level: float) -> list[Block]:
    if (facts := _latest(snapshot)) is None:
        return [Block(["log_evidence"], {})]
    if snapshot.length("sample_stats/distance"):
        rows = with_adjustment_error(snapshot, blocks_of(particle_rows(snapshot, level)))
    elif "particles" in facts:
        start = snapshot.length("populations/log_weight") - int(facts["particles"])
        rows = blocks_of(particle_rows(snapshot, level, "populations", start))
    else:
        rows = blocks_of(particle_rows(snapshot, level, "unadjusted"))
    evidence = describe_estimate(facts["log_evidence"], facts["mcse"], level)
    return [*rows, Block(["log_evidence"], evidence | {"epsilon": facts["epsilon"]})]


def evidence_basis(snapshot: Snapshot) -> dict[str, Any]:
    return basis_of(snapshot, (_latest(snapshot) or {"epsilon": math.nan})["epsilon"])


def warnings(snapshot: Snapshot) -> list[str]:
    result, settings, found = snapshot.result, snapshot.settings, []
    facts = _latest(snapshot) or {"epsilon": math.inf, "log_evidence": -math.inf}
    if result["capped"]:
        cause, mend = f"at its cap of {result['simulations']:,} simulations", "simulations"
        if result["stop"] == "acceptance":
            cause = f"when under {settings['min_acceptance']:g} of the simulations were accepted"
            mend = "lower min_acceptance"
        found.append(
            f"The run stopped {cause}, at a tolerance of {facts['epsilon']:.4g} and not the "
            f"epsilon={settings['epsilon']:g} asked for. Raise epsilon or {mend}."
        )
    elif result["stop"] is None and facts["epsilon"] < math.inf:
        found.append(f"These results are for the tolerance reached so far, {facts['epsilon']:.4g}.")
    elif result["stop"] and facts["epsilon"] == math.inf:
        found.append("No simulation had a finite distance, so there is no posterior.")
    group, stats = ("unadjusted",) * 2 if settings["adjust"] else ("particles", "particle")
    if count := snapshot.length(f"{group}/log_weight"):
        ess = effective_size(normalise(snapshot.read(f"{group}/log_weight"))[0])
        if ess < _UNEVEN * settings["draws"]:
            found.append(
                f"The weights are uneven: {count:,} particles are worth {ess:.0f} draws, and the "
                "errors may be understated. Raise draws, so that the proposals fit better."
            )
        elif ess < FEW_KEPT:
            found.append(
                f"The particles are worth only {ess:.0f} draws, so the intervals are rough and a "
                "small mode may be lost. Raise draws."
            )
        else:
            found += extreme_warnings(snapshot, ess, "Raise draws")
    share = math.exp(facts["log_evidence"])
    return found + abc_warnings(snapshot, f"{stats}_stats/distance", facts["epsilon"], share)
