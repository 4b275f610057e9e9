"""What a task noticed in the user's results, beside their values."""

from dataclasses import field

from compstat_dist.models.axes import Axes
from compstat_dist.records import record


@record
class Remarks:
    """The labelled `axes` of each variable when it was first seen, and `warnings` for the run."""

    axes: dict[str, Axes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def label(self, name: str, axes: Axes, varying: bool = False) -> None:
        """`varying` says that other results of this batch had other labels."""
        if (axes and self.axes.setdefault(name, axes) != axes) or varying:
            self.warn(
                f"The labels of {name!r} change from call to call. Its values are stored by "
                "position, under the labels of one call. Return an array, or keep the labels fixed."
            )

    def include(self, later: "Remarks") -> None:
        for name, axes in later.axes.items():
            self.label(name, axes)
        for sentence in later.warnings:
            self.warn(sentence)
