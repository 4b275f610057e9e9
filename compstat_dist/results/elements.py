"""The elements that a summary has rows for: all, those asked for, or those that are printed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from compstat_dist.models.labels import labels_at
from compstat_dist.results.angles import describe_slab
from compstat_dist.results.families import is_study
from compstat_dist.results.rows import Selection, bulk, bulks_of, variable_of
from compstat_dist.results.supports import circle_at, is_constant, recentred
from compstat_dist.results.table import Block
from compstat_dist.stats.circular import Circle
from compstat_dist.stats.convergence import LEAST_ESS
from compstat_dist.store.columns import Slab, slabs, width_of
from compstat_dist.store.reader import Snapshot

SHOWN_ROWS = 40  # outside a report
_READ_VALUES, _ELEMENT_VALUES, _LEAST_ROWS = 2**23, 2**22, 20  # of an excerpt
_CHECKED_VALUES, _CHECKED_VARIABLE = 2**16, 2**21  # for warnings: of an element, and of a variable
_BLOCK_VALUES = 2**24  # of a variable, held at once for warnings


class Excerpt(Snapshot):
    """As much of a run as can be summarised in a moment, for printing.

    It has the elements that are printed first and last, and of a very long run the first draws.
    `omitted` counts the rows that its summary then lacks, `sizes` has all the rows of each variable
    that may lack some, and `share` is that of the draws which it keeps.
    """

    def __init__(self, whole: Snapshot) -> None:
        vars(self).update(vars(whole), specs=dict(whole.specs))
        self.omitted, self.sizes, self.share = 0, dict[str, int](), 1.0
        if is_study(whole):  # whose summary leaves out items instead
            return
        # Any beginning of these groups is a fair sample, unless it is of an enumeration.
        groups: dict[str, list[str]] = {"posterior": [], "simulations": ["simulation_stats"]}
        if self.result.get("kept"):  # ABC's simulations, which its summary does not read
            del groups["simulations"]
        if "original/statistic" in self and not self.result.get("exact"):
            groups["replicates"] = []
        for group, companions in groups.items() if "particles/log_weight" not in self else ():
            self._shorten([f"{g}/{name}" for g in (group, *companions) for name in self.names(g)])

    def _shorten(self, paths: list[str]) -> None:
        if not paths:
            return
        specs = [self.specs[path] for path in paths]
        read = specs if len(specs) <= SHOWN_ROWS else specs[:SHOWN_ROWS]
        each = sum(math.prod(spec.shape_at(1)) for spec in read)
        chains, length = math.prod(specs[0].shape[: specs[0].axis]), specs[0].length
        rows = max(_LEAST_ROWS, min(_READ_VALUES // each, _ELEMENT_VALUES // chains))
        if rows < length:
            self.specs |= {spec.path: spec.grown(rows) for spec in specs}
            self.share = rows / length


def wanted_places(
    snapshot: Snapshot, widths: Sequence[int], rows_each: int = 1
) -> list[np.ndarray]:
    """Which elements to summarise, of variables so wide. Each gives the summary `rows_each`."""
    total, end = sum(widths), -(-SHOWN_ROWS // (2 * rows_each))
    if not isinstance(snapshot, Excerpt) or total <= 2 * end:
        return list(map(np.arange, widths))
    snapshot.omitted += (total - 2 * end) * rows_each
    order = np.argsort([bulk(width * rows_each) for width in widths], kind="stable")
    shown, starts = np.r_[:end, total - end : total], np.cumsum([0, *np.take(widths, order)])
    pieces = np.split(shown, shown.searchsorted(starts[1:-1]))
    return [pieces[turn] - starts[turn] for turn in order.argsort()]


def wanted_labels(snapshot: Snapshot, labels: Sequence[str]) -> np.ndarray:
    """The rising places of the rows to summarise, of a method that has all their `labels`.

    There is always one, so that no method need provide for none.
    """
    if isinstance(snapshot, Selection):
        return places if len(places := snapshot.places(labels)) else np.arange(1)
    (places,) = wanted_places(snapshot, [len(labels)])
    if not isinstance(snapshot, Excerpt):
        return places
    snapshot.sizes |= Counter(map(variable_of, labels))
    return np.sort(bulks_of(labels, snapshot.sizes).argsort(kind="stable")[places])


def labelled_slabs(
    snapshot: Snapshot, group: str, names: Sequence[str] | None = None, rows_each: int = 1
) -> Iterator[tuple[list[str], Slab]]:
    """The wanted elements of a group's variables, a few at a time, with their labels."""
    names = snapshot.names(group) if names is None else names
    widths = [width_of(snapshot, f"{group}/{name}") for name in names]
    if isinstance(snapshot, Excerpt):
        snapshot.sizes |= {n: width * rows_each for n, width in zip(names, widths, strict=True)}
    for name, places in zip(names, wanted_places(snapshot, widths, rows_each), strict=True):
        places = places[~is_constant(snapshot, path := f"{group}/{name}", places)]
        keys = snapshot.keys(path) if len(places) else []
        if isinstance(snapshot, Selection):
            places = places[snapshot.places(labels_at(name, keys, places))]
        for slab in slabs(snapshot, path, places) if len(places) else ():
            yield labels_at(name, keys, slab.places), slab


def independent_draws(snapshot: Snapshot, level: float) -> list[Block]:
    """The summary of a posterior whose draws are independent."""
    return [
        Block(labels, describe_slab(snapshot, slab, level)[1])
        for labels, slab in labelled_slabs(snapshot, "posterior")
    ]


def each_element(
    snapshot: Snapshot, group: str, names: Sequence[str]
) -> Iterator[tuple[str, np.ndarray, Circle | None]]:
    """Each wanted element's label and values, and its circle if it is an angle.

    It is for a population that its method held in memory.
    """
    for labels, slab in labelled_slabs(snapshot, group, names):
        circle = circle_at(snapshot, slab.path)
        circles = (circle and circle.at(place) for place in slab.places)
        yield from zip(labels, np.hstack(list(slab.pooled())), circles, strict=True)


def thinning(snapshot: Snapshot, path: str) -> int:
    """The step at which an array's draws are few enough to check quickly, in bounded memory.

    Thinning lowers an effective size much only where it is far above any that we warn of.
    """
    chains, draws, *shape = snapshot.specs[path].shape
    width = max(1, math.prod(shape))
    allowed = min(_CHECKED_VALUES, max(_CHECKED_VARIABLE // width, 10 * LEAST_ESS))
    return max(1, min(-(-chains * draws // allowed), draws // 100))


def read_thinned(snapshot: Snapshot, path: str) -> np.ndarray:
    """By chain and draw, at the step of `thinning`. Angles are recentred."""
    draws = snapshot.read(path, thinning(snapshot, path))
    table = draws.reshape(*draws.shape[:2], width_of(snapshot, path))
    return recentred(snapshot, path, table).reshape(draws.shape)


def thinned_blocks(
    snapshot: Snapshot, path: str, places: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`read_thinned` in blocks of bounded size, for the elements at rising `places` or for all.

    It gives each block's places and its `(chain, draw, element)` values, which the next overwrites.
    """
    spec, step = snapshot.specs[path], thinning(snapshot, path)
    places = np.arange(width_of(snapshot, path)) if places is None else places
    if not len(places):
        return
    chains, draws = spec.shape[0], -(-spec.length // step)
    count = -(-len(places) // max(1, _BLOCK_VALUES // (chains * draws)))
    parts = np.array_split(places, count)
    room = np.empty(chains * draws * len(parts[0]), spec.blank(0).dtype)
    for own in parts:
        block, filled = room[: chains * draws * len(own)].reshape(chains, draws, -1), 0
        columns = slice(own[0], own[-1] + 1) if own[-1] - own[0] == len(own) - 1 else own
        for number, chunk in enumerate(snapshot.scan(path)):
            table = chunk.reshape(chains, chunk.shape[1], -1)
            rows = table[:, -number * spec.chunk_length % step :: step, columns]
            block[:, filled : filled + rows.shape[1]] = rows
            filled += rows.shape[1]
        yield own, recentred(snapshot, path, block, own)
