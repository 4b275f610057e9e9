from contextlib import closing

import pytest

pytest.register_assert_rewrite(
    "tests.stores", "tests.processes", "tests.engine.models", "tests.faults.jobs"
)

from tests.processes import Cluster, Processes  # noqa: E402


@pytest.fixture
def processes():
    with closing(Processes()) as started:
        yield started


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture(scope="session")
def one_worker(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), 1)) as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def three_workers(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), 3)) as cluster:
        yield cluster.address
