"""What the elements of an array are called in results."""

from collections.abc import Mapping, Sequence

import numpy as np

EVIDENCE_ROWS = ("log_evidence", "log_evidence_path")


def label_of(name: str, index: Sequence[object]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def element_labels(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """
    >>> element_labels({"beta": (2,), "sigma": ()})
    ['beta[0]', 'beta[1]', 'sigma']
    """
    return [label_of(name, index) for name, shape in shapes.items() for index in np.ndindex(shape)]
