"""The compiled screen clears only what passes, and changes no warning."""

import sys

import numpy as np
import pytest

from compstat_dist.inference.groups import append_draws, append_sample
from compstat_dist.methods.mcmc.summary import findings
from compstat_dist.methods.mcmc.summary.mcmc import warnings
from compstat_dist.methods.mcmc.summary.screen import screen
from compstat_dist.results import elements
from compstat_dist.stats.convergence import LEAST_ESS, R_HAT
from compstat_dist.stats.elementwise import mixing_of_each
from compstat_dist.store.backends import Memory
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.writer import Writer
from tests.stats.chains import CORRELATIONS, FORMS, autoregressive


def cleared(draws):
    return screen(draws.transpose(1, 2, 0), draws.min(axis=(1, 2)), draws.max(axis=(1, 2)))


@pytest.mark.parametrize("shape", [(8, 1000), (4, 333)])
@pytest.mark.parametrize("form", FORMS)
def test_nothing_that_deserves_a_warning_is_cleared(form, shape):
    draws = FORMS[form](autoregressive(*shape, [*CORRELATIONS, *np.linspace(0.4, 0.92, 40)]))
    exact = mixing_of_each(draws)
    fails = (exact.r_hat > R_HAT) | (np.minimum(exact.ess_bulk, exact.ess_tail) < LEAST_ESS)
    assert fails.any() and not (cleared(draws) & fails).any()


@pytest.mark.parametrize("form", ["normal", "log_likelihood", "counts", "rounded", "far_from_zero"])
def test_what_passes_with_room_is_cleared(form):
    draws = FORMS[form](autoregressive(8, 1000, np.linspace(-0.5, 0.8, 40)))
    exact = mixing_of_each(draws)
    passes = (exact.r_hat < 1.008) & (np.minimum(exact.ess_bulk, exact.ess_tail) > 2 * LEAST_ESS)
    assert passes.sum() >= 20 and cleared(draws)[passes].all()


def stored(posterior, warmup, prior):
    """A run of 4 chains of 600 draws, whose parameters are those with a prior."""
    rng, backend = np.random.default_rng(2), Memory()
    with Writer(backend) as tables:
        append_draws(tables, "posterior", posterior)
        append_draws(tables, "sample_stats", {"lp": rng.normal(size=(4, 600))})
        append_draws(tables, "warmup_posterior", warmup)
        append_draws(tables, "warmup_sample_stats", {"lp": np.zeros((4, 50))})
        append_sample(tables, "prior", prior)
        result = {"parameters": list(prior), "kernels": [], "copied_starts": 0}
        settings = {"chains": 4, "ess": None}
        tables.commit({"method": "mcmc", "settings": settings, "result": result}, [])
    return Snapshot(backend)


@pytest.mark.parametrize("mixed", [True, False])
def test_neither_the_screen_nor_small_blocks_change_a_warning(monkeypatch, mixed):
    rng = np.random.default_rng(1)
    x, unused, derived = (rng.normal(size=(4, 600, *shape)) for shape in [(5, 8), (2,), (5,)])
    derived[0, 0, :2] = np.nan, 1e3
    derived[:, ::20, 2] = 1e-310
    derived[..., 3] = np.minimum(derived[..., 3], np.nextafter(1, 0))
    derived[..., 4] = 1.5
    warmup = {"x": x[:, :50].copy(), "unused": unused[:, :50]}
    warmup["x"][1, 7, 4, 6], warmup["x"][2, 3, 3, 1] = 50, -70
    expected = ["x[3, 1] = -70", "sd of derived[1] rest", "derived[2], derived[3] lie at the edge"]
    if not mixed:
        x[0, :, 0, 3] = 0.25
        x[1, :, 4, 2] += 10
        expected = ["never moved in x[0, 3],", "means of x[4, 2] from", "below 400 for x[4, 2] ("]
    expected += ["of count have one", "of derived[0] are NaN", "of unused cannot be told"]
    posterior = {"x": x, "unused": unused, "derived": derived, "count": np.ones((4, 600), int)}
    prior = {"x": rng.normal(0, 5, (1000, 5, 8)), "unused": rng.normal(size=(1000, 2))}
    snapshot = stored(posterior, warmup, prior)
    plain = warnings(snapshot)
    for words, sentence in zip(expected, plain, strict=True):
        assert words in sentence
    monkeypatch.setattr(findings, "_WORTH_LOADING", 0)
    monkeypatch.setattr(elements, "_BLOCK_VALUES", 5000)
    assert warnings(snapshot) == plain


def test_a_small_run_s_warnings_import_neither_arviz_nor_the_screen(monkeypatch):
    for module in ("arviz_stats.base", screen.__module__):
        monkeypatch.setitem(sys.modules, module, None)
    x = {"x": autoregressive(4, 600, [0.99])[0], "empty": np.empty((4, 600, 0))}
    assert "The chains disagree" in warnings(stored(x, {}, {}))[0]
