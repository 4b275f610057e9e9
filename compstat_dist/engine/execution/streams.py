"""Random streams that belong to the work's address, not to the worker.

Block `b` of a lane gets an SFC64 generator whose 256 bits of state are output `b` of a Philox
counter keyed by `(seed, round, lane)`. Any block can so be reached directly, and moving to the
next takes one small copy where a new `Generator` would take longer than a cheap simulation.
"""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator, Philox, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

_KEY, _CHILDREN, _SIDE = range(3)  # keep the three uses of an address apart
_FEW = 16  # blocks that are keyed singly, since an endless range may be needed only briefly
_PAGE = 1024  # states that are made at once, after those
_STATE_BYTES = 40  # SFC64's four words, then the flag and the value of a buffered half-word


class _BlockSeeds(ISpawnableSeedSequence):
    """Follows the current block, so that `rng.spawn` and `scipy.stats.qmc` differ by block."""

    def __init__(self, seed: int, address: tuple[int, ...]) -> None:
        self.seed, self.address, self.block = seed, address, -1
        self._made: tuple[int, SeedSequence] | None = None

    def _sequence(self) -> SeedSequence:
        if self._made is None or self._made[0] != self.block:
            key = (_CHILDREN, *self.address, self.block)
            self._made = self.block, SeedSequence(self.seed, spawn_key=key)
        return self._made[1]

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if self.block < 0:  # for the generator's first state, which is overwritten unused
            return np.zeros(n_words, dtype)
        return self._sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence().spawn(n_children)

    def __getattr__(self, name: str) -> Any:
        if name in ("entropy", "spawn_key", "pool_size", "n_children_spawned", "state", "pool"):
            return getattr(self._sequence(), name)
        raise AttributeError(name)


class Streams:
    """The streams of one lane of one round."""

    def __init__(self, seed: int, round_number: int, lane: int) -> None:
        self._seed, self._address = seed, (round_number, lane)

    def side(self, *address: int) -> Generator:
        """A stream that is independent of every block's."""
        key = (_SIDE, *self._address, *address)
        return Generator(SFC64(SeedSequence(self._seed, spawn_key=key)))

    def blocks(self, blocks: range) -> Iterator[tuple[int, Generator]]:
        """Each block's number and stream. It is one object, re-keyed in place."""
        seeds = _BlockSeeds(self._seed, self._address)
        bits = SFC64(seeds)
        rng = Generator(bits)
        key = SeedSequence(self._seed, spawn_key=(_KEY, *self._address))
        counter = Philox(key, counter=blocks.start)
        for block in blocks[:_FEW]:
            words: Any = {"state": counter.random_raw(4)}
            bits.state = {"bit_generator": "SFC64", "state": words, "has_uint32": 0, "uinteger": 0}
            seeds.block = block
            yield block, rng
        first = blocks.start + _FEW
        while first < blocks.stop:
            count, memory = min(_PAGE, blocks.stop - first), _state_memory(bits)
            states = np.zeros((count, 5), np.uint64)
            states[:, :4] = counter.random_raw((count, 4))
            for block, state in enumerate(states.view(f"V{_STATE_BYTES}").ravel().tolist(), first):
                memory[:] = state
                seeds.block = block
                yield block, rng
            first += count


def _state_memory(bits: SFC64) -> memoryview:
    """The generator's state, writable. NumPy's own setter is fifteen times slower."""
    address = bits.ctypes.state_address
    memory = memoryview((ctypes.c_ubyte * _STATE_BYTES).from_address(address)).cast("B")
    if memory[:32] != np.asarray(bits.state["state"]["state"], np.uint64).tobytes():
        raise RuntimeError(f"NumPy {np.__version__} lays out SFC64 in a way that is not supported")
    return memory
