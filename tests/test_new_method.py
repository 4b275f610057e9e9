"""The manual's example of a new method, added to a copy of the package as it says."""

import re
import shutil

from tests.processes import ROOT, python, write

SCRIPT = """
    import compstat_dist as cs
    from compstat_dist.catalog import METHODS

    assert "estimate_pi" in METHODS
    cs.estimate_pi(batches=20, seed=1, store="pi.zarr", scheduler="sync")
    extended = cs.estimate_pi(batches=60, seed=1, store="pi.zarr", scheduler="local", workers=2)
    fresh = cs.estimate_pi(batches=60, seed=1, scheduler="sync")
    assert cs.open_run("pi.zarr").summary().equals(fresh.summary())
    assert "from 60 batches" in extended.report("pi.html").read_text("utf-8")
    print(*fresh.summary().loc["pi", ["estimate", "mcse"]])
"""


def test_a_method_is_one_folder_and_one_line(tmp_path):
    package = tmp_path / "compstat_dist"
    shutil.copytree(ROOT / "compstat_dist", package)
    page = (ROOT / "docs/design.md").read_text("utf-8")
    files = re.findall(r"^```py\n# (\S+)\n(.*?)^```", page, re.S | re.M)
    for name, code in files:
        path = package / name
        write(path, (path.read_text("utf-8") if path.exists() else "") + code)
    finished = python(write(tmp_path / "script.py", SCRIPT), cwd=tmp_path)
    estimate, error = map(float, finished.stdout.split())
    assert abs(estimate - 3.14159) < 4 * error < 0.03
