"""What `pip` installs runs the main job, away from the checkout, with no extras and with all."""

import os
import re
import shutil
import sys
import tomllib
import zipfile

import pytest

from compstat_dist import __version__
from tests.processes import ROOT, call, compstat, write
from tests.test_docs import README, blocks

PLAIN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = ",".join(sorted({*_PROJECT["optional-dependencies"]} - {"test", "lint", "bench"}))
WITH_EXTRAS = """
import compstat_dist as cs, numpyro, pymc
from scipy import stats

def in_numpyro():
    numpyro.sample("mu", numpyro.distributions.Normal(3, 0.1))

with pymc.Model() as in_pymc:
    pymc.Normal("mu", 3, 0.1)
noisy = cs.Model({"mu": stats.norm(0, 3)}, simulator=lambda t, rng: rng.normal(t["mu"], 0.1))
for run in (
    cs.mcmc(cs.Model.from_pymc(in_pymc), seed=1, scheduler="sync"),
    cs.mcmc(cs.Model.from_numpyro(in_numpyro), seed=1, scheduler="sync"),
    cs.neural_inference(noisy, 3.0, simulations=300, draws=500, seed=1, scheduler="sync"),
):
    print(round(run.summary().loc["mu", "estimate"]))
"""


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
    return built.as_uri()


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return ROOT.as_uri().replace("file://", "git+file://localhost")  # an older pip needs a host


def test_the_version(tmp_path):
    assert re.search(rf"\b{__version__}$", compstat("--version", cwd=tmp_path).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("extras", ["", f"[{EXTRAS}]"], ids=["bare", "extras"])
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_main_job(source, extras, tmp_path):
    succeed(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    tools, wanted = tmp_path / "env/bin", f"compstat-dist{extras} @ {source(tmp_path)}"
    succeed(tools / "pip", "install", "--no-compile", wanted, cwd=tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def printed(script):
        return succeed(tools / "python", write(tmp_path / "main.py", script), cwd=tmp_path)

    assert "log_evidence" in printed("\n".join(blocks(README, "python")))
    job = ("examples/law_schools.toml", "--scheduler", "local", "--store", "law.zarr")
    assert "0.776" in succeed(tools / "compstat", "run", *job, cwd=tmp_path)
    succeed(tools / "compstat", "report", "law.zarr", "law.html", cwd=tmp_path)
    assert "<img" in (tmp_path / "law.html").read_text("utf-8")
    if extras:
        assert "tau" in printed(blocks(README, "py")[0])
        assert printed(WITH_EXTRAS).split() == ["3"] * 3
        for name in ("law.parquet", "law.nc"):
            succeed(tools / "compstat", "export", "law.zarr", name, cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")  # a gigabyte or two, which pytest would keep
