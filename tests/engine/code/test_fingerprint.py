import textwrap

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.engine.code.fingerprint import Fingerprint
from compstat_dist.engine.code.fingerprint_v1 import FingerprintV1

SOURCE = """
    import functools
    import numpy as np
    from dataclasses import dataclass
    from scipy import stats

    DATA = np.array([1.0, 2.0])
    NOISE = stats.norm(0, 1)
    UNUSED = 1

    @dataclass
    class Scale:
        factor: float

        def apply(self, x):
            return x * self.factor

    @functools.lru_cache
    def cached(n):
        return n + 10

    def helper(x, power=2):
        return helper(x - 1) if x > 5 else x**power

    def make(shift):
        scale = Scale(3.0)

        def simulate(theta, rng):
            if theta in {"a", "b"}:
                pass
            terms = [np.exp(helper(value)) for value in DATA]
            return scale.apply(sum(terms)) + shift + cached(1) + NOISE.rvs(random_state=rng)

        return simulate

    simulate = make(0.5)
"""


def load(source, path="model.py"):
    scope = {"__name__": "__main__"}
    exec(compile(textwrap.dedent(source), path, "exec"), scope)
    return scope["simulate"]


def fingerprint(value):
    return Fingerprint({"simulator": value})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UNUSED = 1", "UNUSED = 2\n\n\n    # a comment"),
        ("power=2):", 'power=2):\n        """Now with a docstring."""'),
        ("(theta, rng):", '(theta, rng):\n            """A docstring."""  # and a comment'),
        ("np.exp(helper(value))", "np.exp(\nhelper(\nvalue,\n)\n)"),
        ("\n                pass", " pass"),
    ],
)
def test_what_does_not_matter(old, new):
    assert old in SOURCE
    edited = textwrap.dedent(SOURCE).replace(
        old.replace("\n    ", "\n"), new.replace("\n    ", "\n")
    )
    assert fingerprint(load(edited, "moved/other.py")).whole == fingerprint(load(SOURCE)).whole


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("x**power", "x * power", "helper"),
        ("power=2", "power=3", "helper"),
        ("x > 5", "x >= 5", "helper"),
        ("[1.0, 2.0]", "[1.0, 2.5]", "DATA"),
        ("norm(0, 1)", "norm(0, 2)", "NOISE"),
        ("norm(0, 1)", "cauchy(0, 1)", "NOISE"),
        ("make(0.5)", "make(0.6)", "shift"),
        ("Scale(3.0)", "Scale(4.0)", "scale"),
        ("x * self", "x / self", "Scale.apply"),
        ("n + 10", "n + 11", "cached"),
        ("np.exp", "np.log", "simulator"),
    ],
)
def test_an_edit_is_seen_and_named(old, new, named):
    before, after = fingerprint(load(SOURCE)), fingerprint(load(SOURCE.replace(old, new)))
    assert before.whole != after.whole
    assert [name for name in before.parts if before.parts[name] != after.parts[name]] == [named]


def test_using_a_function_does_not_change_it():
    simulate = load(SOURCE)
    before = fingerprint(simulate).whole
    simulate("a", np.random.default_rng(1))
    np.random.random()  # noqa: NPY002  (a frozen distribution refers to the global generator)
    assert fingerprint(simulate).whole == before


@pytest.mark.parametrize(
    "make",
    [
        lambda x: stats.Normal(mu=x, sigma=1),
        lambda x: stats.truncate(stats.Normal(), lb=x),
        lambda x: stats.make_distribution(stats.gamma)(a=x),
        lambda x: stats.rv_histogram(([1, x], [0, 1, 2])),
        lambda x: stats.multivariate_normal([0, x]),
    ],
)
def test_distributions_count_by_value_used_or_not(make):
    used = make(1.0)
    used.logpdf(0.5)
    if hasattr(used, "sample"):
        used.sample(3), used.support(), used.mean()
    else:
        used.rvs(size=3)
    assert fingerprint(used).whole == fingerprint(make(1.0)).whole != fingerprint(make(2.0)).whole


def test_data_count_by_value_not_by_layout():
    values = np.arange(12.0).reshape(3, 4)
    assert fingerprint(values).whole == fingerprint(np.asfortranarray(values)).whole
    assert fingerprint(values).whole != fingerprint(values.reshape(4, 3)).whole
    frame = pd.DataFrame({"x": [1.0, 2.0], "g": ["a", "b"], "d": pd.to_datetime(["2020", "2021"])})
    assert (
        fingerprint(frame).whole == fingerprint(pd.concat([frame[c] for c in frame], axis=1)).whole
    )
    assert fingerprint(frame).whole != fingerprint(frame.assign(g=["a", "c"])).whole


def test_a_compiled_function_counts_by_its_source():
    source = "import numba\n@numba.njit\ndef simulate(x):\n    return x + 1"
    compiled = load(source)
    compiled(1)
    assert fingerprint(compiled).whole == fingerprint(load(source)).whole
    assert fingerprint(compiled).whole != fingerprint(load(source.replace("+", "-"))).whole


def test_swapping_two_closures_is_a_change():
    source = """
        def adder(n):
            return lambda x: x + n
        first, second = adder(1), adder(2)
        simulate = lambda x: first(x) / second(x)
    """
    swapped = source.replace("adder(1), adder(2)", "adder(2), adder(1)")
    assert fingerprint(load(source)).whole != fingerprint(load(swapped)).whole


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("bootstrap", "758ab4d03ea741764a4334a4"),
        ("smc2", "8d95127c2c483ac7d660c47c"),
        ("submit", "fefce35387c4b47e8ca75cb6"),
    ],
)
def test_our_functions_keep_the_digests_of_the_first_release(name, digest):
    """A user's simulator may call them, and its stores must still be known."""
    assert FingerprintV1({"function": getattr(cs, name)}).whole == digest
