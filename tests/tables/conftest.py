import pytest

import compstat_dist as cs


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as they are, and reads them as a table."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cs.read_table(path, **options)

    return read
