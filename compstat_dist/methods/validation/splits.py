"""Which rows a fold trains on and which it holds out, worked out when the fold runs.

Folds are numbered through all repeats. No list of them is kept, for that of leave-one-out is
quadratic in the rows.
"""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from compstat_dist.errors import InputError, user_traceback
from compstat_dist.inference.method import Work
from compstat_dist.methods.validation.copies import seeded_copy
from compstat_dist.methods.validation.data import Supervised

Split = tuple[np.ndarray, np.ndarray]
_COMPARED = 16  # of a splitter's first splits, to see whether they depend on the seed
_global_generator_lock = threading.Lock()


class Splits(ABC):
    """`count` folds make a repeat, and `replicate` of them an independent estimate of the score.

    `random` says whether they depend on the run's seed.
    """

    count: int
    replicate: int
    random: bool

    @abstractmethod
    def split(self, fold: int, work: Work) -> Split: ...


class Dealt(Splits):
    """Shuffles the units and deals them to `count` folds, class by class if there are `strata`."""

    def __init__(self, data: Supervised, count: int, strata: np.ndarray | None) -> None:
        self.units, self.strata = data.units, strata
        self.size = int(data.units.max()) + 1
        self.count = self.replicate = count
        self.random = count < self.size
        self._dealt: tuple[int, np.ndarray] | None = None  # the latest repeat, and each row's fold

    def split(self, fold: int, work: Work) -> Split:
        repeat, position = divmod(fold, self.count)
        if self._dealt is None or self._dealt[0] != repeat:
            self._dealt = repeat, self._deal(work.stream(repeat)) if self.random else self.units
        held = self._dealt[1] == position
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _deal(self, rng: np.random.Generator) -> np.ndarray:
        order = rng.permutation(self.size)
        if self.strata is not None:
            order = order[np.argsort(self.strata[order], kind="stable")]
        folds = np.empty(self.size, np.int64)
        folds[order] = np.arange(self.size) % self.count
        return folds[self.units]


class Delegated(Splits):
    """The splits of a scikit-learn splitter, or a list of them. Building it checks them all."""

    def __init__(self, data: Supervised, splitter: Any) -> None:
        self.data, self.splitter = data, splitter
        self.count = sum(1 for _ in map(self._checked, self._splits(np.random.default_rng(0))))
        if not self.count:
            raise InputError("cv gave no splits. Give a count, 'loo' or a splitter.")
        if not self._same(0, 0):
            raise InputError(
                "cv gives other splits each time, from randomness that cannot be seeded. Give it "
                "a seed, or an attribute random_state that it draws from."
            )
        self.random = not (self._same(0, 1) and self._same(0, 2))
        passes = getattr(splitter, "n_repeats", 1)
        if type(splitter).__name__.endswith("ShuffleSplit"):  # each split is drawn afresh
            passes = self.count
        whole = isinstance(passes, int) and passes > 0 and self.count % passes == 0
        self.replicate = self.count // passes if whole else self.count
        self._cursor: tuple[int, Iterator[Any]] | None = None  # the next fold, and its iterator

    def split(self, fold: int, work: Work) -> Split:
        repeat, position = divmod(fold, self.count)
        cursor, self._cursor = self._cursor, None
        if cursor is None or not fold - position <= cursor[0] <= fold or not position:
            cursor = fold - position, self._splits(work.stream(repeat))
        pair = next(islice(cursor[1], fold - cursor[0], None), None)
        if pair is None or (position + 1 == self.count and next(cursor[1], None) is not None):
            raise InputError(f"cv must give the same number of splits, {self.count}, each time.")
        self._cursor = (fold + 1, cursor[1]) if position + 1 < self.count else None
        return self._checked(pair)

    def _same(self, *seeds: int) -> bool:
        both = (islice(self._splits(np.random.default_rng(seed)), _COMPARED) for seed in seeds)
        pairs = zip(*both, strict=False)
        return all(all(map(np.array_equal, one, other)) for one, other in pairs)

    def _splits(self, rng: np.random.Generator) -> Iterator[Any]:
        if isinstance(self.splitter, list):
            yield from self.splitter
            return
        splitter, data = seeded_copy(self.splitter, rng), self.data
        # One that shuffles with NumPy's global generator is lent a seeded state for each step.
        state: Any = np.random.RandomState(rng.integers(2**32)).get_state()
        shared, pairs = np.random.mtrand._rand, None
        while True:
            with _global_generator_lock:
                outer = shared.get_state()
                shared.set_state(state)
                try:
                    pairs = pairs or _begin(splitter, data)
                    pair = next(pairs, None)
                except Exception as error:
                    raise InputError(
                        f"cv cannot split these data: {error}\n{user_traceback(error)}"
                    ) from None
                finally:
                    state = shared.get_state()
                    shared.set_state(outer)
            if pair is None:
                return
            yield pair

    def _checked(self, pair: Any) -> Split:
        data = self.data
        if not (isinstance(pair, list | tuple) and len(pair) == 2):
            raise InputError(f"cv must give pairs of train and test rows, not {repr(pair)[:80]}.")
        train, test = (_positions(part, len(data.y)) for part in pair)
        trained = np.zeros(len(data.y), bool)
        trained[data.units[train]] = True
        if len(leaks := test[trained[data.units[test]]]):
            if data.groups is None:
                raise InputError(
                    f"cv puts the row at index {data.rows[leaks[0]]} on both sides of a split, "
                    "so its error would not be a held-out one. Keep the two sides apart."
                )
            raise InputError(
                f"cv puts group {data.groups[leaks[:1]].tolist()[0]!r} on both sides of a split, "
                "which would flatter the score. Use a count, 'loo', or a splitter that heeds "
                "groups, such as GroupKFold."
            )
        return train, test


def _begin(splitter: Any, data: Supervised) -> Iterator[Any]:
    if data.groups is None:
        return iter(splitter.split(data.X, data.y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # leaks are checked
        return iter(splitter.split(data.X, data.y, data.groups))


def _positions(part: Any, size: int) -> np.ndarray:
    rows = np.asarray(part)
    if rows.dtype == bool and rows.shape == (size,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise InputError("cv gave a split with an empty side. Use fewer folds.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
        raise InputError(
            f"cv must give row positions from 0 to {size - 1}, counted after any rows are "
            f"omitted, not {np.array2string(rows, threshold=8)}."
        )
    return rows
