"""What the tests of the kinds of prior share."""

import pytest

SYNC = {"seed": 1, "scheduler": "sync"}
slow = pytest.mark.slow


def assert_near(row, exact):
    """Within four stated Monte Carlo errors."""
    assert abs(row["estimate"] - exact) < 4 * row["mcse"], (row, exact)
