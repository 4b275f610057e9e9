from contextlib import closing

import pytest

from tests.processes import Cluster


@pytest.fixture
def cluster(tmp_path):
    """Two workers without nannies, which the test may harm."""
    with closing(Cluster(tmp_path / "cluster", 2)) as started:
        yield started
