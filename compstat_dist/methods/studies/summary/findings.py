"""The failures and warnings of a study's cells, counted by kind."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from compstat_dist.methods.studies.outcomes import ERROR, WARNINGS
from compstat_dist.methods.studies.stored import StoredStudy

_MOST_KINDS, _NAMED = 10, 3
_OPENING_WORDS = 5  # by which sentences are of one kind
_PARTICULARS = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|\S*[\d\[]\S*""")


def failures(study: StoredStudy) -> Iterator[str]:
    effect = "have no results"
    if study.grid.replicates or study.grid.dimension == "replicate":
        effect = "are left out, so the results are conditional on success"
    for share, first, text in _by_kind(study, ERROR):
        yield f"The calls for {share} failed, and {effect}. For {first}: {text}"


def warnings_by_kind(study: StoredStudy) -> Iterator[str]:
    for share, first, text in _by_kind(study, WARNINGS):
        yield f"There is a warning for {share}. For {first}: {text}"


def _by_kind(study: StoredStudy, path: str) -> Iterator[tuple[str, str, str]]:
    """For each, the commonest first: which cells have it, the first of them, and its text."""
    cells, texts = defaultdict[str, list[int]](list), dict[str, tuple[int, str]]()
    for stack in study.texts(path):
        for cell, text in zip(stack.cells.tolist(), stack.values, strict=True):
            for sentence in text.splitlines() if path == WARNINGS else [" ".join(text.split())]:
                cells[kind := _kind_of(sentence)].append(cell)
                texts[kind] = min(texts.get(kind, (cell, sentence)), (cell, sentence))
    kinds = sorted(cells, key=lambda kind: (-len(set(cells[kind])), texts[kind]))
    for kind in kinds[:_MOST_KINDS]:
        yield _share(study, np.unique(cells[kind])), study.name_of(texts[kind][0]), texts[kind][1]
    if rest := kinds[_MOST_KINDS:]:
        share = _share(study, np.unique(np.concatenate([cells[kind] for kind in rest])))
        first, text = texts[rest[0]]
        yield f"{share}, of {len(rest):,} further kinds in {path}", study.name_of(first), text


@lru_cache(maxsize=1024)
def _kind_of(sentence: str) -> str:
    """
    >>> _kind_of("Fewer than 10 of the 999 replicates of 'x' lie beyond an end.")
    'Fewer than of the replicates'
    """
    return " ".join(_PARTICULARS.sub("", sentence).split()[:_OPENING_WORDS])


def _share(study: StoredStudy, cells: np.ndarray) -> str:
    items = np.unique(cells // study.grid.width).tolist()
    names = ", ".join(repr(study.labels[item]) for item in items[:_NAMED])
    names += f" and {len(items) - _NAMED:,} more" * (len(items) > _NAMED)
    count = f"{len(cells):,} of the {len(study.finished):,}"
    if study.grid.replicates:
        return f"{count} replicates (of {study.grid.dimension} {names})"
    return f"{count} {'replicates' if study.grid.dimension == 'replicate' else 'items'} ({names})"
