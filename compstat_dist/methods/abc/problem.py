"""An ABC question, whichever method answers it."""

from dataclasses import dataclass

from compstat_dist.methods.abc.keeping import Keeping
from compstat_dist.methods.abc.simulation import Comparison
from compstat_dist.models.calls import Draws


@dataclass
class Problem:
    comparison: Comparison
    observed: Draws
    draws: int
    distance: str  # the built-in one, which the user's overrides
    learn: bool
    pilot: int  # simulations from which scales and summaries are fitted; 0 for none
    adjust: bool
    basis: dict[str, str]  # digests of the event whose probability is the evidence
    keeping: Keeping | None = None
