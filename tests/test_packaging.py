"""What `pip` installs runs the main job, away from the checkout and with no extras."""

import os
import re
import shutil
import sys
import zipfile

import pytest

from compstat_dist import __version__
from tests.processes import ROOT, call, compstat, write
from tests.test_docs import README, blocks

PLAIN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def succeed(*command, cwd):
    finished = call(*command, cwd=cwd, env=PLAIN)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def wheel(folder):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        names = archive.namelist()
    assert {"compstat_dist/py.typed", "compstat_dist/__init__.pyi"} <= set(names)
    assert all(name.startswith("compstat_dist") for name in names)
    return built


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def test_the_version(tmp_path):
    assert re.search(rf"\b{__version__}$", compstat("--version", cwd=tmp_path).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_main_job(source, tmp_path):
    succeed(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    tools = tmp_path / "env/bin"
    succeed(tools / "pip", "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    write(tmp_path / "main.py", blocks(README, "python")[0])
    assert "log_evidence" in succeed(tools / "python", "main.py", cwd=tmp_path)

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    job = ("examples/law_schools.toml", "--scheduler", "local", "--store", "law.zarr")
    assert "0.776" in succeed(tools / "compstat", "run", *job, cwd=tmp_path)
    succeed(tools / "compstat", "report", "law.zarr", "law.html", cwd=tmp_path)
    assert "<img" in (tmp_path / "law.html").read_text("utf-8")
    shutil.rmtree(tmp_path / "env")  # nearly a gigabyte, which pytest would keep
