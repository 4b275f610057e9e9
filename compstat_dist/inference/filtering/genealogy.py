"""The ancestors of a filter's particles.

Lines that have died out are pruned, so that about `T + N log N` states remain in place of `T × N`
(Jacob, Murray and Rubenthaler, 2015). Pruning changes no trajectory.
"""

import numpy as np

from compstat_dist.records import record

_UNPRUNED = 2**20  # values that may be added before a pruning is worth its time


@record
class SavedGenealogy:
    """The states and parents of all times, end to end."""

    states: np.ndarray
    parents: np.ndarray
    ends: np.ndarray


class Genealogy:
    """For each time, states and the rows of their parents at the time before."""

    def __init__(self, saved: SavedGenealogy | None = None) -> None:
        self._states: list[np.ndarray] = []
        self._parents: list[np.ndarray] = []
        self._added = 0
        if saved:
            self._states = np.split(saved.states, saved.ends[:-1])
            self._parents = np.split(saved.parents, saved.ends[:-1])

    def add(self, x: np.ndarray, parents: np.ndarray | None) -> None:
        """Without `parents`, each particle is the child of the one in its row."""
        self._states.append(x.astype(float))
        self._parents.append(np.arange(len(x)) if parents is None else parents)
        self._added += x.size
        if self._added > max(_UNPRUNED, 8 * x.size):
            self._prune()

    def _prune(self) -> None:
        self._added = 0
        for time in range(len(self._states) - 1, 0, -1):
            alive = np.zeros(len(self._states[time - 1]), bool)
            alive[self._parents[time]] = True
            if not alive.all():
                self._parents[time] = (alive.cumsum() - 1)[self._parents[time]]
                self._states[time - 1] = self._states[time - 1][alive]
                self._parents[time - 1] = self._parents[time - 1][alive]
            elif len(alive) == 1:  # the single line before it was pruned earlier
                return

    def saved(self) -> SavedGenealogy:
        self._prune()
        ends = np.cumsum(list(map(len, self._states)))
        return SavedGenealogy(np.concatenate(self._states), np.concatenate(self._parents), ends)

    def trajectories(self, rows: np.ndarray) -> np.ndarray:
        """`(row, time, state)`: the paths that end in these `rows` of the last particles."""
        paths = []
        for states, parents in zip(self._states[::-1], self._parents[::-1], strict=True):
            paths.append(states[rows])
            rows = parents[rows]
        return np.stack(paths[::-1], axis=1)

    def smoothed(self, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """By time, the mean and variance over all paths, and the effective number of ancestors."""
        self._prune()
        found = []
        for states, parents in zip(self._states[::-1], self._parents[::-1], strict=True):
            shares, x = weights[weights > 0], states[weights > 0]
            mean = shares.dot(x)
            found.append((mean, shares.dot((x - mean) ** 2), 1 / shares.dot(shares)))
            weights = np.bincount(parents, weights)
        return tuple(map(np.array, zip(*found[::-1], strict=True)))
