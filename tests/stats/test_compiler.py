import os

import pytest

from tests.processes import python, write

PROGRAM = """
    import errno, sys
    from numba.core.caching import IndexDataCacheFile
    from compstat_dist.stats.compiler import kernel

    def full(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    if sys.argv[1:]:
        IndexDataCacheFile._save_data = full
    print(kernel(lambda: {})())
"""


@pytest.mark.slow
def test_a_full_quota_neither_stops_a_run_nor_leaves_stale_code(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for answer, full in [(1, []), (22, ["full"]), (22, [])]:
        if full or answer == 1:
            program = write(tmp_path / "program.py", PROGRAM.format(answer))
        assert python(program, *full, cwd=tmp_path, env=env).stdout == f"{answer}\n"
