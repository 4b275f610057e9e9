import os
from contextlib import closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "tests.stores", "tests.processes", "tests.engine.models", "tests.faults.jobs"
)

from tests.processes import Cluster, Processes  # noqa: E402

# The shared clusters outlive their tests, and by default each idle process takes 3% of a core.
_IDLE_CHEAPLY = os.environ | {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "5s",
}


@pytest.fixture
def processes():
    with closing(Processes()) as started:
        yield started


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def reference():
    """The folder of other people's data and results, which the project does not carry."""
    if not os.environ.get("COMPSTAT_REFERENCE"):
        pytest.skip("COMPSTAT_REFERENCE is not set")
    return Path(os.environ["COMPSTAT_REFERENCE"])


@pytest.fixture(scope="session")
def one_worker(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), 1, _IDLE_CHEAPLY)) as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def three_workers(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), 3, _IDLE_CHEAPLY)) as cluster:
        yield cluster.address
