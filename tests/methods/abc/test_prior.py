"""The `prior` group of the ABC samplers."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs

OPTIONS = {"seed": 1, "scheduler": "sync"}
ORDERED = cs.Model(
    {"a": stats.uniform(), "b": stats.uniform()},
    simulator=lambda t, rng: rng.normal(t["a"], 0.05),
    constraint=lambda t: t["a"] < t["b"],
)


@pytest.mark.parametrize("method", [cs.abc_rejection, cs.abc_smc])
@pytest.mark.parametrize("choices", [{}, {"distance": "mad", "adjust": "linear"}])
def test_it_holds_draws_of_the_constrained_prior(method, choices):
    prior = method(ORDERED, 0.2, draws=100, simulations=1500, **choices, **OPTIONS).tree["prior"]
    assert dict(prior.sizes) == {"chain": 1, "draw": 1000}
    assert (prior["a"] < prior["b"]).all()
    assert stats.kstest(prior["a"].values[0], stats.beta(1, 2).cdf).pvalue > 1e-3


def test_stored_simulations_lend_their_first_rows_as_they_grow(tmp_path, store):
    for count in (300, 1200):
        stored = cs.simulate(ORDERED, draws=count, store=tmp_path / "stored.zarr", **OPTIONS)
        run = cs.abc_rejection(stored, 0.2, draws=50, store=store, **OPTIONS)
        expected = stored.tree["simulations/b"].values[None, :1000]
        np.testing.assert_array_equal(run.tree["prior/b"], expected)
        assert set(run.tree["prior"].data_vars) == {"a", "b"}
