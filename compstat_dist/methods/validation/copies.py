"""Copies of an estimator or a splitter whose randomness comes from the run's streams."""

import copy
import random
from typing import Any

import numpy as np

_SEEDS = ("random_state", "seed")


def seeded_copy(original: Any, rng: np.random.Generator) -> Any:
    """A deep copy, in which every `random_state` or `seed` of None and every generator is seeded.

    It reaches whatever the copy does, such as the steps of a pipeline and a search's own splitter.
    A generator's state never reaches a worker, so it counts as unseeded.
    """
    copies: dict[int, Any] = {}
    duplicate = copy.deepcopy(original, copies)
    for part in copies.values():
        if isinstance(part, np.random.Generator):
            bits = part.bit_generator
            bits.state = type(bits)(rng.integers(2**63)).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(int(rng.integers(2**32)))
        elif isinstance(attributes := getattr(part, "__dict__", None), dict):
            for name in _SEEDS:
                if attributes.get(name, 0) is None:
                    attributes[name] = int(rng.integers(2**31 - 1))
    return duplicate


def is_unseeded(original: Any) -> bool:
    """Whether a copy takes a seed from the run. Whether it then uses it cannot be known."""
    rng = np.random.default_rng(0)
    before = rng.bit_generator.state
    seeded_copy(original, rng)
    return rng.bit_generator.state != before
