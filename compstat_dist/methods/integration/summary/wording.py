"""The methods of an integral and of rejection sampling, in words."""

import math
from collections.abc import Iterator

from compstat_dist.methods.integration.points import SCRAMBLINGS
from compstat_dist.results.wording import counted, percent, stopping_rule
from compstat_dist.store.reader import Snapshot

_SAMPLINGS = {
    "plain": "Monte Carlo with independent draws",
    "antithetic": "Monte Carlo with antithetic pairs",
    "sobol": f"randomised quasi-Monte Carlo with {SCRAMBLINGS} scrambled Sobol nets",
}


def integrate(snapshot: Snapshot, level: float) -> Iterator[str]:
    facts = snapshot.result
    outputs = math.prod(facts["shape"] or ())
    yield (
        f"The expectation of a function{f' with {outputs:,} outputs' * (outputs > 1)} was "
        f"estimated by {_SAMPLINGS[snapshot.settings['sampling']]}, from "
        f"{counted(facts['draws'], 'point')}."
    )
    if "ess" in facts:
        yield "The points were drawn from a proposal distribution, and given importance weights."
    if controls := facts.get("controls"):
        yield f"The estimate was corrected by regression on {counted(controls, 'control variate')}."
    yield stopping_rule(snapshot, "draws", "every estimate")
    yield f"Intervals are {percent(level)} Student intervals for the Monte Carlo error."


def rejection_sample(snapshot: Snapshot, level: float) -> Iterator[str]:
    facts = snapshot.result
    yield (
        f"Rejection sampling accepted {facts['accepted']:,} of "
        f"{counted(facts['proposals'], 'proposal')}, under a bound of "
        f"{snapshot.settings['log_bound']:g} on the log ratio of the target's density to the "
        "proposal's."
    )
    yield (
        f"Estimates are means of those draws, with the central {percent(level)} of the draws as "
        "intervals; those of the acceptance rate and the log evidence show their Monte Carlo error."
    )
