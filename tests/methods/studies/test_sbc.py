"""`sbc` on a normal mean, whose posterior is known."""

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.studies.calibration import store_ranks
from compstat_dist.store.held import HeldRun

PRIOR = {"mu": stats.norm(0, 1)}
MODEL = cs.Model(PRIOR, simulator=lambda theta, rng: rng.normal(theta["mu"], 1, 4))
SYNC = {"seed": 1, "scheduler": "sync"}


def assuming(sd, shift=0.0):
    def fit(data, rng):
        def log_likelihood(theta):
            return -0.5 * ((data + shift - theta["mu"][:, None]) / sd) ** 2

        model = cs.Model(PRIOR, log_likelihood=log_likelihood, vectorized=True)
        return cs.mcmc(model, chains=32, warmup=100, draws=20)

    return fit


def verdicts(run):
    return [warning for warning in run.warnings if "not calibrated" in warning]


def test_a_right_fit_passes():
    run = cs.sbc(MODEL, assuming(1), 100, **SYNC)
    row = run.summary(0.8).loc["mu"]
    assert not verdicts(run)
    assert abs(row["estimate"] - 0.8) < 4 * row["mcse"]
    assert run.tree["ranks/mu"].dims == ("replicate",)
    for kind in ("ecdf", "ranks"):
        figure = run.plot(kind)
        assert figure.axes[0].has_data()
        pyplot.close(figure)


@pytest.mark.parametrize(
    ("fit", "fault"),
    [
        (assuming(0.4), "too narrow"),
        pytest.param(assuming(1, 0.5), "too high", marks=pytest.mark.slow),
    ],
)
def test_a_wrong_likelihood_is_flagged(fit, fault):
    (verdict,) = verdicts(cs.sbc(MODEL, fit, 100, **SYNC))
    assert f"{fault} for mu" in verdict


def test_ranks_are_uniform_despite_ties_and_autocorrelation():
    from scipy.signal import lfilter

    rng, found = np.random.default_rng(0), HeldRun()
    for _ in range(400):
        sticky = lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], rng.normal(size=(2, 700)))[:, 200:]
        truth = {"x": rng.normal(), "k": rng.poisson(1)}
        store_ranks(truth, {"x": sticky, "k": rng.poisson(1, (2, 500))}, rng, found)
    x, k, draws = map(found.read, ("ranks/x", "ranks/k", "replicate_stats/draws"))
    assert min(stats.kstest(ranks, "uniform").pvalue for ranks in (x, k)) > 0.001
    assert 15 < draws.mean() < 40  # 1,000 draws are worth 26


def test_a_vectorised_simulator_gives_one_data_set_and_derived_quantities_are_ranked():
    def simulator(theta, rng):
        return {"y": rng.binomial(3, theta["p"])}

    parts = {"simulator": simulator, "derived": lambda theta: {"square": theta["p"] ** 2}}
    model = cs.Model({"p": stats.uniform([0, 0])}, vectorized=True, **parts)

    def fit(data, rng):
        assert data["y"].shape == (2,)
        return cs.abc_rejection(model, data, epsilon=0, draws=50, batch=1000)

    run = cs.sbc(model, fit, 60, **SYNC)
    assert list(run.summary().index) == ["p[0]", "p[1]", "square[0]", "square[1]"]
    assert not verdicts(run)


def other_name(data, rng):
    return cs.abc_rejection(cs.Model({"m": stats.norm()}, simulator=lambda t, rng: 0), 0, epsilon=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((MODEL, lambda data, rng: data), "for replicate 0 .* must be a Run"),
        ((MODEL, other_name), "no posterior draws of mu"),
        ((MODEL, lambda data: data), r"function of \(data, rng\)"),
        ((cs.Model(PRIOR), other_name), "needs a simulator"),
        ((cs.Model({"mu": cs.Flat()}, simulator=MODEL.simulator), other_name), "improper"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(cs.InputError, match=message):
        cs.sbc(*arguments, **SYNC)
