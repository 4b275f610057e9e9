from contextlib import closing

import pytest

pytest.register_assert_rewrite("tests.service.cluster.nodes")

from compstat_dist.service.certificates import write_certificates  # noqa: E402
from tests.service.cluster.network import Network  # noqa: E402


@pytest.fixture(autouse=True)
def no_certificates_of_the_users(monkeypatch):
    monkeypatch.delenv("COMPSTAT_CERTS", raising=False)


@pytest.fixture(scope="session")
def certs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certs")
    write_certificates(folder)
    return folder


@pytest.fixture
def network(tmp_path):
    with closing(Network(tmp_path)) as private:
        private.open()
        yield private
