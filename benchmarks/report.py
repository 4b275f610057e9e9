"""What a benchmark yields, and how it is printed."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")


class Comparison(NamedTuple):
    """Our cost beside a peer's, both from this run. The ratio is theirs over ours."""

    work: str
    ours: float
    peer_name: str
    peer: float
    unit: str
    target: float | None

    def __str__(self) -> str:
        ratio = self.peer / self.ours
        verdict = ""
        if self.target is not None:
            verdict = f"  (target {self.target:g}x: {'met' if ratio >= self.target else 'MISSED'})"
        return (
            f"{self.work}: {ratio:.3g}x{verdict}\n"
            f"    {self.ours:.4g} {self.unit}, beside {self.peer:.4g} for {self.peer_name}"
        )


class Reading(NamedTuple):
    """A figure that has no peer, and the limit that it should stay under, if any."""

    work: str
    value: float
    unit: str
    limit: float | None = None

    def __str__(self) -> str:
        verdict = ""
        if self.limit is not None:
            verdict = f"  (limit {self.limit:g}: {'met' if self.value < self.limit else 'MISSED'})"
        return f"{self.work}: {self.value:.4g} {self.unit}{verdict}"


def timed(call: Callable[[], Value]) -> tuple[float, Value]:
    """The wall-clock seconds that `call` takes, and its result."""
    began = time.perf_counter()
    value = call()
    return time.perf_counter() - began, value
