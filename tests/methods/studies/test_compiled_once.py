"""A Stan or PyMC model is compiled once for all the items."""

import subprocess

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.models.imported import pytensor_graphs
from compstat_dist.models.scope import item_stream
from tests.models.imported import models as imported

SYNC = {"seed": 1, "scheduler": "sync"}


def test_stan_runs_no_tool_for_another_data_set(monkeypatch):
    imported.stan()
    monkeypatch.delattr(subprocess, "run")

    def fit(shift, rng):
        return cs.mcmc(cs.Model.from_stan(imported.STAN, imported.DATA | {"y": imported.Y + shift}))

    table = cs.for_each(fit, [0, 5], **SYNC).summary().xs("mu[0, 0]", level=1)
    exact = imported.MEANS[0, 0] + np.array([0, 5]) * 4 / 1.5**2 / imported.PRECISION
    assert (abs(table["estimate"] - exact) < 4 * table["mcse"]).all()


def grouped(y, groups):
    import pymc as pm

    with pm.Model() as model:
        mu = pm.Normal("mu", y.mean(), 2, shape=2)
        pm.Normal("y", mu[pm.Data("groups", groups)], 1.5, observed=y)
    return cs.Model.from_pymc(model)


def test_pymc_is_compiled_once_for_data_of_any_length(monkeypatch):
    compiled, code = [], pytensor_graphs._code
    monkeypatch.setattr(pytensor_graphs, "_code", lambda *a: compiled.append(a) or code(*a))
    rng = np.random.default_rng(0)
    items = [(rng.normal(size, 1.5, size), np.arange(size) % 2) for size in (6, 10, 15)]
    run = cs.for_each(lambda item, rng: cs.mcmc(grouped(*item)), items, **SYNC)
    assert len(compiled) == 2  # the density, and the values at a position
    for number, (y, groups) in enumerate(items):
        own = y[groups == 1]
        precision = 1 / 4 + len(own) / 1.5**2
        exact = stats.norm((y.mean() / 4 + own.sum() / 1.5**2) / precision, precision**-0.5)
        imported.assert_exact(run.sel(number), {"mu[1]": exact})


@pytest.mark.slow
def test_reusable_functions_give_what_specialised_ones_do():
    token = item_stream.set(np.random.default_rng(0))
    try:
        reusable = cs.Model.from_pymc(imported.built_in_pymc()).program
    finally:
        item_stream.reset(token)
    usual = imported.pymc().program
    positions = np.random.default_rng(1).normal(size=(3, usual.size))
    values = usual.constrain(positions)
    inputs = dict.fromkeys(("density", "expand", "prior"), positions)
    inputs |= dict.fromkeys(("likelihood", "slopes", "unconstrain", "derived"), values)
    for name, rows in (inputs | {"pullback": np.hstack([positions, values])}).items():
        found, expected = (getattr(program, name)(rows) for program in (reusable, usual))
        np.testing.assert_allclose(found, expected, 1e-6, 1e-12, err_msg=name)
