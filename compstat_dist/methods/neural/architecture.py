"""The sizes of a network, which follow from those of the problem."""

from typing import NamedTuple

from compstat_dist.records import tuple_record

_MOST_SLOPES, _OUTPUTS = 400, 200  # of a component; of all, unless that would leave too few
_COMPONENTS = 2, 8


@tuple_record
class Architecture(NamedTuple):
    inputs: int
    summaries: int
    has_intervals: bool  # whether any summary is a count, or is censored
    width: int = 64
    depth: int = 3

    @property
    def lags(self) -> int:
        """How many of the summaries before it each is regressed on."""
        return min(self.summaries - 1, _MOST_SLOPES // self.summaries)

    @property
    def per_component(self) -> int:
        return 1 + self.summaries * (2 + self.lags)

    @property
    def components(self) -> int:
        return max(_COMPONENTS[0], min(_COMPONENTS[1], _OUTPUTS // self.per_component))
