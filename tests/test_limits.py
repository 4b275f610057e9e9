"""A size past its limit is refused by name, before any memory is taken."""

import inspect
import re
import tracemalloc

import pytest

import compstat_dist as cs
from compstat_dist.arguments import LIMITS
from compstat_dist.catalog import METHODS
from compstat_dist.cli.jobs import from_file
from tests.contract.cases import CASES
from tests.processes import ROOT

FIRSTS = {case.method: case for case in reversed(CASES.values())}
# Arguments that only some other case can take.
OTHERS = {"batch": ("abc-vectorized", "abc-smc-vectorized"), "pilot": ("abc-stored",)}


def sizes_of(method):
    """Its arguments that take a number, and are no tolerance, share, time or factor."""
    parameters = inspect.signature(getattr(cs, method)).parameters.values()
    whole = [one.name for one in parameters if re.search(r"\bint\b", str(one.annotation))]
    return whole + [one.name for one in parameters if one.name in ("ess", "block_length", "cv")]


@pytest.mark.parametrize(
    ("method", "name"), sorted({(method, name) for method in METHODS for name in sizes_of(method)})
)
def test_every_size_has_a_limit(method, name):
    cases = [CASES[n] for n in OTHERS.get(name, ()) if CASES[n].method == method]
    case = (cases or [FIRSTS[method]])[0]
    arguments = case.arguments() | {name: max(LIMITS[name], 10**15 * (method == "integrate")) + 1}
    if method == "abc_coverage" and name == "pilot":
        arguments["distance"] = "mad"
    if method == "simulate":
        arguments["model"] = CASES["abc-vectorized"].arguments()["model"]
        del arguments["given"]
    tracemalloc.start()
    try:
        with pytest.raises(cs.InputError, match=rf"^{name} must be .*at most"):
            getattr(cs, method)(**arguments)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("case", "sizes", "named"),
    [
        ("smc-scalar", {"draws": 10**12}, "draws"),
        ("smc2", {"draws": 10**9}, "draws"),
        ("abc-smc-scalar", {"draws": 10**9}, "draws"),
        ("tempering-scalar", {"chains": 10**4, "temperatures": 10**3}, "chains × temperatures"),
        ("optimise", {"batch": 10**7}, "batch"),
        ("mcmc-scalar", {"draws": 10**5000}, "draws"),
        ("mcmc-scalar", {"seed": -(10**5000)}, "seed"),
        ("mcmc-scalar", {"workers": 10**6}, "workers"),
    ],
)
def test_further_limits(case, sizes, named):
    with pytest.raises(cs.InputError, match=f"^{named} must be .*at most"):
        CASES[case].run(**sizes)


def test_a_parameter_of_too_many_elements():
    with pytest.raises(cs.InputError, match=r"'x'.*shape may have at most"):
        cs.Model({"x": cs.Flat(shape=10**11)})


def test_sizes_that_are_too_large_only_together():
    space = cs.GaussianStateSpace(lambda x, t, dt: x, lambda x, t: x[:, :1], 1, 1, [0] * 500, 1)
    with pytest.raises(cs.InputError, match=r"more memory than there is.*particles"):
        cs.particle_filter(space, [1.0], particles=10**8, scheduler="sync")


@pytest.mark.parametrize("text", ["a." * 40_000 + "a = 1", "[" + '"a" . ' * 20_000 + "a]"])
def test_a_job_file_of_one_dotted_key(text, tmp_path):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(cs.InputError, match="a key has more than 32 parts"):
        from_file(tmp_path / "job.toml", {"assignments": []})


def test_the_manual_states_every_limit():
    section = (ROOT / "docs/running.md").read_text("utf-8").partition("## Limits")[2]
    powers = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    for name, most in LIMITS.items():
        row = f"| 10{str(len(str(most)) - 1).translate(powers)} |"
        assert any(line.startswith(row) and f"`{name}`" in line for line in section.splitlines())
