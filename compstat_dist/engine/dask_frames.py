"""A dask DataFrame as partitions that our own tasks compute, each from its part of the graph."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import pandas as pd
from dask.base import tokenize
from dask.local import get_sync
from dask.optimization import cull
from distributed import futures_of

from compstat_dist.engine.code.shipping import pack, unpack
from compstat_dist.errors import InputError

_MOST_READS = 8  # of each source in the graph for one pass, on average


class DaskPartition(NamedTuple):
    """It is pickled with the user's code in its `graph`, only when it is sent."""

    name: str
    graph: dict[Any, Any]
    key: Any

    def read(self) -> pd.DataFrame:
        try:
            frame: pd.DataFrame = get_sync(self.graph, self.key)
        except Exception as error:
            raise InputError(f"computing it raised {type(error).__name__}: {error}") from None
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (pack(tuple(self), modules=True).data,)


def _unpacked(data: bytes) -> DaskPartition:
    return DaskPartition(*unpack(data)[0])


class DaskTable:
    def __init__(self, frame: Any) -> None:
        self._frame = frame if frame.ndim == 2 else frame.to_frame()
        self.columns = list(self._frame.columns)

    def partitions(self, columns: Sequence[Hashable]) -> list[DaskPartition]:
        frame = self._frame[list(columns)].optimize(fuse=False)
        graph = dict(frame.__dask_graph__())
        found, reads, sources = [], 0, set()
        mend = "Save it with to_parquet, and give that folder."
        if futures_of(frame):
            raise InputError(f"data is persisted on a cluster, where a crash would lose it. {mend}")
        for number, key in enumerate(frame.__dask_keys__()):
            own, needs = cull(graph, [key])
            found.append(DaskPartition(f"partition {number}", own, key))
            roots = [task for task, inputs in needs.items() if not inputs]
            sources.update(roots)
            if (reads := reads + len(roots)) > _MOST_READS * len(sources):
                raise InputError(
                    "data: each partition depends on many others, as after a shuffle or a join, "
                    f"so all that work would be repeated for each. {mend}"
                )
        return found

    def stamp(self) -> str:
        return str(tokenize(self._frame))
