"""The warning about a low E-BFMI."""

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.groups import append_draws
from compstat_dist.methods.mcmc.summary import kernels
from compstat_dist.store.backends import Memory
from compstat_dist.store.reader import Snapshot
from compstat_dist.store.writer import Writer
from tests.methods.mcmc.models import mcmc, warned
from tests.stats.chains import autoregressive


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("centred", [True, False])
def test_a_hierarchy_is_warned_of_only_if_it_is_centred(centred):
    """Centred, v adds (60 / 2)² to the energy's variance, of which a trajectory renews 60 / 2."""

    def log_density(t):
        v = centred * t["v"]
        return -0.5 * (t["x"] ** 2).sum(axis=-1) * np.exp(-v) - 30 * v

    def gradient(t):
        scaled = t["x"] * np.exp(-(centred * t["v"]))[:, None]
        return {"v": centred * (0.5 * (scaled * t["x"]).sum(axis=-1) - 30), "x": -scaled}

    prior = {"v": stats.norm(), "x": cs.Flat(shape=60)}
    model = cs.Model(prior, log_likelihood=log_density, gradient=gradient, vectorized=True)
    assert warned(mcmc(model, chains=4, warmup=200, draws=200), "E-BFMI") == centred


def sentences(energy, method="mcmc", count=1):
    with Writer(backend := Memory()) as tables:
        append_draws(tables, "sample_stats", {"energy": energy})
        tables.commit({"method": method, "result": {"kernels": [{}] * count}}, [])
    return list(kernels.kernel_warnings(Snapshot(backend)))


def test_which_chains_and_runs_are_judged(monkeypatch):
    energy = autoregressive(1, 4000, [0.95, 0.5, 0.95, 0.95])[:, 0]  # E-BFMI is 2 (1 − rho)
    energy[2, ::10] = energy[3, 50:] = np.nan
    (sentence,) = sentences(energy)
    assert "below 0.3 in 2 of 4 chains" in sentence
    assert not sentences(energy[:, :99])
    assert not sentences(energy, count=2)
    assert not sentences(energy, method="parallel_tempering")
    monkeypatch.setattr(kernels, "_MOST_ENERGIES", 2000)
    assert "2 of 4 chains" in sentences(energy)[0]
