"""What the results of all methods on a time series share."""

from collections.abc import Iterator

from compstat_dist.models.series import observation_label
from compstat_dist.store.reader import Snapshot


def label_at(snapshot: Snapshot, index: int) -> str:
    return observation_label(index, snapshot.rows("observed_data/time", index, index + 1).item())


def gap_warnings(snapshot: Snapshot) -> Iterator[str]:
    if names := snapshot.result.get("blind_to_gaps"):
        yield (
            f"The times are unevenly spaced, but a matrix is applied once a step whatever its "
            f"length. If longer steps should change the state more, write {' and '.join(names)} "
            "as a function of dt."
        )
