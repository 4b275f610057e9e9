import pytest

from compstat_dist.engine.execution.task import in_user_code


@pytest.fixture(autouse=True)
def in_this_process():
    """A run that names no scheduler starts no cluster, as inside another run's user code."""
    token = in_user_code.set(True)
    yield
    in_user_code.reset(token)
