"""Where an integrand is evaluated: independent draws, antithetic pairs or scrambled nets.

A *unit* is one draw, one pair, or the next point of every net. A block is a run of units.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from compstat_dist.inference.method import Work
from compstat_dist.inference.stopping import FIRST_CHECK, Goal
from compstat_dist.models.distributions import Distribution

MOST_DRAWS = 10**15
SCRAMBLINGS = 32  # independent nets, whose spread gives the error
_BITS = 52  # of a point in the cube, which is the middle of its cell and so never 0 or 1


class Points(ABC):
    """Batches of `source`, ordered by the place within the unit first."""

    width: ClassVar[int]  # draws in a unit
    # The lengths, in units, at which the trace has a row and the run may stop.
    marks: ClassVar[tuple[int, ...]] = (
        *(round(FIRST_CHECK * 2 ** (step / 2)) for step in range(-12, 0)),
        *Goal(MOST_DRAWS, 1.0).checks(0, 2 * MOST_DRAWS),
    )

    def __init__(self, source: Distribution) -> None:
        self.source = source

    def units(self, draws: int) -> int:
        """The fewest units that hold `draws` and that a run may end with."""
        return -(-draws // self.width)

    def schedule(self, batch: int) -> "Schedule":
        """Blocks of at most `batch` draws, or else of one unit."""
        return _schedule(self.marks, max(1, batch // self.width))

    @abstractmethod
    def draw(self, units: range, rng: np.random.Generator, work: Work) -> np.ndarray: ...


class Plain(Points):
    width = 1

    def draw(self, units: range, rng: np.random.Generator, work: Work) -> np.ndarray:
        return self.source.sample(len(units), rng)


class Antithetic(Points):
    """The quantiles at u and at 1 - u (Hammersley and Morton, 1956)."""

    width = 2

    def draw(self, units: range, rng: np.random.Generator, work: Work) -> np.ndarray:
        u = _centres(rng.integers(2**_BITS, size=(len(units), self.source.size)))
        return self.source.quantile(np.concatenate([u, 1 - u]))


class Sobol(Points):
    """SciPy's scrambled Sobol sequences, side by side. More units lengthen each of them."""

    width = SCRAMBLINGS
    marks = tuple(2**power for power in range(_BITS - 4))

    def __init__(self, source: Distribution) -> None:
        super().__init__(source)
        self._nets: tuple[np.ndarray, np.ndarray] | None = None  # made once on each worker

    def units(self, draws: int) -> int:
        return 1 << (super().units(draws) - 1).bit_length()  # a net is balanced at powers of two

    def schedule(self, batch: int) -> "Schedule":
        return super().schedule(1 << batch.bit_length() - 1)

    def draw(self, units: range, rng: np.random.Generator, work: Work) -> np.ndarray:
        if self._nets is None:
            nets = [scrambled(self.source.size, work.stream(net)) for net in range(self.width)]
            self._nets = np.array([net[0] for net in nets]), np.array([net[1] for net in nets])
        return self.source.quantile(net_points(*self._nets, units).reshape(-1, self.source.size))


def scrambled(dimensions: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The digital shift and the `(dimensions, bits)` direction numbers of one sequence.

    SciPy reaches a point only by passing all before it, which would make a run quadratic.
    """
    import scipy
    from scipy.stats import qmc

    engine = qmc.Sobol(dimensions, bits=_BITS, rng=rng)
    shift, directions = engine._shift.astype(np.int64), engine._sv.astype(np.int64)
    ours = net_points(shift[None], directions[None], range(4))[0]
    if not np.allclose(ours, engine.random(4), rtol=0, atol=2.0**-_BITS):
        raise RuntimeError(f"SciPy {scipy.__version__} holds Sobol points in an unsupported way")
    return shift, directions


def net_points(shifts: np.ndarray, directions: np.ndarray, units: range) -> np.ndarray:
    """`(nets, units, dimensions)` points; `units` starts at a multiple of its length, 2^m.

    Point i is the shift, XOR the direction numbers picked by the bits of i's Gray code.
    """
    cells = np.empty((len(shifts), len(units), shifts.shape[1]), np.int64)
    gray = units.start ^ units.start >> 1
    picked = [bit for bit in range(gray.bit_length()) if gray >> bit & 1]
    cells[:, 0] = shifts ^ np.bitwise_xor.reduce(directions[:, :, picked], axis=2)
    for bit in range(len(units).bit_length() - 1):
        half = 1 << bit  # the second half of a Gray code is the first, reflected
        cells[:, half : 2 * half] = cells[:, half - 1 :: -1] ^ directions[:, None, :, bit]
    return _centres(cells)


def _centres(cells: np.ndarray) -> np.ndarray:
    return (cells + 0.5) * 2.0**-_BITS


class Schedule:
    """Blocks of at most `longest` units, of which none straddles a mark.

    So they start small, and a short run of a costly function computes little that it drops.
    """

    def __init__(self, marks: tuple[int, ...], longest: int) -> None:
        self._edges, self._longest = (0, *marks), longest
        counts = (-(-(stop - start) // longest) for start, stop in pairwise(self._edges))
        self._firsts = (0, *accumulate(counts))  # the block that starts at each edge

    def units(self, block: int) -> range:
        span = bisect_right(self._firsts, block) - 1
        start = self._edges[span] + (block - self._firsts[span]) * self._longest
        return range(start, min(start + self._longest, self._edges[span + 1]))

    def block_of(self, unit: int) -> int:
        span = bisect_right(self._edges, unit) - 1
        return self._firsts[span] + (unit - self._edges[span]) // self._longest


_schedule = lru_cache(8)(Schedule)
SAMPLINGS: dict[str, type[Points]] = {"plain": Plain, "antithetic": Antithetic, "sobol": Sobol}
