"""`cs.Circular`, circular summaries, and the warning that suggests them."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import i0e, i1e

import compstat_dist as cs
from compstat_dist.models.space import Space, log_prior
from compstat_dist.stats.circular import Circle
from compstat_dist.stats.convergence import mixing
from tests.models.answers import SYNC, assert_near, slow
from tests.models.test_custom import Exponential
from tests.models.test_joint import differences

KAPPA, RADIANS = 20, Circle(-math.pi, math.pi)
SD = math.sqrt(-2 * math.log(i1e(KAPPA) / i0e(KAPPA)))
REACH = stats.vonmises(KAPPA).ppf(0.975)


def simulator(theta, rng):
    """Given a point on the unit circle, the posterior is von Mises about its direction."""
    return rng.normal(np.stack([np.cos(theta["a"]), np.sin(theta["a"])], axis=-1), KAPPA**-0.5)


def bearing(mode=math.pi, kappa=KAPPA, prior=None, smooth=False, vectorized=True):
    """A model whose posterior is von Mises."""
    return cs.Model(
        {"a": prior or cs.Circular()},
        log_likelihood=lambda t: kappa * (np.cos(t["a"] - mode) - 1),
        gradient=(lambda t: {"a": -kappa * np.sin(t["a"] - mode)}) if smooth else None,
        simulator=simulator,
        vectorized=vectorized,
    )


def assert_at(row, mode, circle=RADIANS):
    assert circle.lower <= row["estimate"] < circle.upper
    assert_near(row, circle.around(mode, row["estimate"]))


def test_the_coordinates_have_the_prior_as_their_marginal():
    rng, model = np.random.default_rng(1), cs.Model({"a": cs.Circular([0, -1], [24, 1], (3, 2))})
    space, x = Space(model), rng.uniform([0, -1], [24, 1], (400, 3, 2))
    positions = space.locate({"a": x + np.array([48, -2])}, rng)
    values = space.evaluate(positions)[0]
    np.testing.assert_allclose(space.name(values)["a"], x, atol=1e-12)
    np.testing.assert_allclose(log_prior(model, {"a": x}), -3 * math.log(48))
    normal = 3 * rng.normal(size=(20_000, 2))
    ring = Space(cs.Model({"a": cs.Circular()})).evaluate(normal)[1]
    ratios = np.exp(ring - stats.norm(0, 3).logpdf(normal).sum(axis=1))
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios)
    positions, slopes = positions[:3], rng.normal(size=(3, 6))
    expected = differences(
        lambda u: space.evaluate(u)[1] + np.vecdot(space.evaluate(u)[0], slopes), positions
    )
    np.testing.assert_allclose(space.gradient(positions, values[:3], slopes), expected, atol=1e-6)


CHAINS = SYNC | {"chains": 16, "draws": 500, "warmup": 300}
FITS = {
    "auto": lambda: cs.mcmc(bearing(), **CHAINS),
    "smc": lambda: cs.smc(bearing(), draws=2000, **SYNC),
    "metropolis": lambda: cs.mcmc(bearing(vectorized=False), kernel="metropolis", **SYNC),
    "scale": lambda: cs.mcmc(bearing(), kernel=cs.kernels.Metropolis(scale=0.5), **CHAINS),
    "slice": lambda: cs.mcmc(bearing(), kernel="slice", **CHAINS),
    "hmc": lambda: cs.mcmc(bearing(smooth=True), **CHAINS),
    "nuts": lambda: cs.mcmc(bearing(smooth=True, vectorized=False), chains=4, ess=1500, **SYNC),
    "tempering": lambda: cs.parallel_tempering(bearing(), temperatures=5, draws=1000, **SYNC),
    "nested": lambda: cs.nested_sampling(bearing(), **SYNC),
    "abc": lambda: cs.abc_rejection(bearing(), [-1, 0], **SYNC),
    "adjusted": lambda: cs.abc_rejection(bearing(), [-1, 0], epsilon=0.4, adjust="linear", **SYNC),
    "stored": lambda: cs.abc_rejection(
        cs.simulate(bearing(), draws=10_000, **SYNC), [-1, 0], adjust="linear", **SYNC
    ),
    "learned": lambda: cs.abc_rejection(bearing(), [-1, 0], summaries="learned", **SYNC),
    "abc_smc": lambda: cs.abc_smc(bearing(), [-1, 0], epsilon=0.15, adjust="linear", **SYNC),
}
QUICK = ("auto", "smc", "stored")


@pytest.mark.parametrize("method", [m if m in QUICK else pytest.param(m, marks=slow) for m in FITS])
def test_a_posterior_on_the_seam(method):
    run = FITS[method]()
    summary, draws = run.summary(), run.posterior["a"].values
    row = summary.loc["a"]
    assert_at(row, math.pi)
    assert row["mcse"] < SD / 20
    # Of a normal sample, the sd has 0.71 of the mean's error, and a 2.5% quantile 2.7 times it.
    assert abs(row["sd"] - SD) < 4 * row["mcse"]
    for end, sign in (("lower", -1), ("upper", 1)):
        assert abs(row[end] - row["estimate"] - sign * REACH) < 4 * 2.7 * row["mcse"]
    assert (-math.pi <= draws).all() and (draws < math.pi).all()
    if method in ("smc", "tempering", "nested"):
        assert_near(summary.loc["log_evidence"], math.log(i0e(KAPPA)))
    assert not run.warnings


def test_chains_are_diagnosed_as_if_there_were_no_seam():
    run = cs.mcmc(bearing(), initial={"a": math.pi}, **CHAINS | {"chains": 4, "draws": 100})
    row, draws = run.summary().loc["a"], run.posterior["a"].values
    assert row["estimate"] == pytest.approx(stats.circmean(draws, math.pi, -math.pi))
    assert row["sd"] == pytest.approx(stats.circstd(draws, math.pi, -math.pi))
    for name, value in mixing(draws % math.tau).items():
        assert row[name] == pytest.approx(value)


@slow
def test_the_error_of_a_vague_direction_matches_its_spread_over_seeds():
    def fit(number, rng):
        return cs.smc(bearing(kappa=0.5), draws=1000)

    rows = cs.for_each(fit, range(100), **SYNC).summary().xs("a", level=1)
    scores = (rows["estimate"] % math.tau - math.pi) / rows["mcse"]
    assert abs(scores.std() - 1) < 4 / math.sqrt(200)


@slow
def test_many_angles_in_other_units():
    modes = np.linspace(0, 24, 30, endpoint=False)
    unit, kappa = math.tau / 24, np.geomspace(3, 1e4, 30)
    model = cs.Model(
        {"a": cs.Circular(0, 24, shape=30)},
        log_likelihood=lambda t: kappa @ np.cos(unit * (t["a"] - modes)),
        gradient=lambda t: {"a": -kappa * unit * np.sin(unit * (t["a"] - modes))},
    )
    run = cs.mcmc(model, chains=4, **SYNC)
    for (_, row), mode in zip(run.summary().iterrows(), modes, strict=True):
        assert_at(row, mode, Circle(0, 24))
    assert not run.warnings


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("mode", [math.pi, 0.1 - math.pi])
def test_maximum_likelihood_crosses_the_seam(mode, smooth):
    run = cs.maximum_likelihood(bearing(mode, smooth=smooth), starts=6, **SYNC)
    summary = run.summary()
    row, reach = summary.loc["a"], math.acos(1 - stats.chi2(1).ppf(0.95) / 2 / KAPPA)
    assert abs(row["estimate"]) <= math.pi
    centre = RADIANS.around(mode, row["estimate"])
    expected = [centre, KAPPA**-0.5, centre - reach, centre + reach]
    np.testing.assert_allclose(row[["estimate", "sd", "lower", "upper"]], expected, atol=1e-3)
    assert summary["estimate"]["aic"] == pytest.approx(2) and not run.warnings


def test_optima_are_counted_on_the_circle():
    model = cs.Model(
        {"a": cs.Circular()}, log_likelihood=lambda t: 5 * math.cos(2 * t["a"]) - math.cos(t["a"])
    )
    run = cs.maximum_likelihood(model, starts=40, profile=False, **SYNC)
    np.testing.assert_allclose(run.tree["optima"]["log_likelihood"], [6, 4])


def test_a_profile_that_never_falls_far_covers_one_turn():
    run = cs.maximum_likelihood(bearing(3, kappa=0.5), starts=3, **SYNC)
    ends = run.summary().loc["a", ["lower", "upper"]]
    np.testing.assert_allclose(ends, [3 - math.pi, 3 + math.pi], atol=1e-3)
    assert not run.warnings


def test_studies_compare_angles_on_the_circle():
    def fit(item, rng):
        model = bearing(rng.vonmises(item["mode"], KAPPA))
        return cs.maximum_likelihood(model, starts=1, profile=False)

    run = cs.for_each(fit, pd.DataFrame({"mode": [math.pi]}), replicates=20, **SYNC)
    row = run.summary().loc[0, "a"]
    assert_at(row, math.pi)
    assert row["sd"] < 2 * SD
    (measures,) = cs.performance(run, {"a": "mode"}).to_dict("records")
    assert abs(measures["bias"]) < 4 * measures["mcse_bias"] < 2 * SD
    assert measures["coverage"] > 0.95 - 4 * math.sqrt(0.95 * 0.05 / 20)


def test_an_item_of_a_study_stays_circular_at_any_level():
    run = cs.for_each(lambda mode, rng: cs.smc(bearing(mode), draws=300), {"west": math.pi}, **SYNC)
    for summary in (run.summary(0.8).loc["west"], run.sel("west").summary()):
        assert_at(summary.loc["a"], math.pi)
        assert summary["sd"]["a"] < 2 * SD


@slow
def test_workers_change_no_bit(three_workers):
    prior = {"a": cs.Circular(shape=2), "R": cs.LKJ(3), "x": Exponential(2.0), "k": 3.0}
    model = cs.Model(
        prior,
        log_likelihood=lambda t: -t["k"] * np.cos(t["a"]).sum() + t["R"][0, 2] - t["x"],
        gradient=lambda t: {"a": t["k"] * np.sin(t["a"]), "R": np.eye(3, k=2), "x": -1.0},
    )
    options = {"seed": 1, "chains": 3, "draws": 100, "warmup": 100}
    here, there = (cs.mcmc(model, scheduler=s, **options) for s in ("sync", three_workers))
    assert here.posterior.equals(there.posterior)


def is_told(run):
    return any("cs.Circular" in warning for warning in run.warnings)


@pytest.mark.parametrize("mode", [math.pi, math.pi - 0.4])
def test_an_ordinary_parameter_at_both_bounds_is_pointed_out(mode):
    model = bearing(mode, prior=stats.uniform(-math.pi, math.tau))
    assert is_told(cs.abc_rejection(model, [math.cos(mode), math.sin(mode)], **SYNC))


def test_chains_that_are_split_by_a_seam_are_told_the_cure():
    assert is_told(cs.mcmc(bearing(prior=stats.vonmises(0.5)), **CHAINS | {"draws": 50}))


@pytest.mark.parametrize(
    ("prior", "terms"),
    [
        (stats.uniform(), lambda p: 0 * p),
        (stats.beta(0.5, 0.5), lambda p: 0 * p),
        (stats.beta(0.05, 0.05), lambda p: 0 * p),
        (stats.beta(0.5, 0.5), np.log),
        (stats.uniform(), lambda p: -200 * (abs(p - 0.5) - 0.3) ** 2),
    ],
)
def test_other_shapes_are_not(prior, terms):
    model = cs.Model({"p": prior}, log_likelihood=lambda t: terms(t["p"]), vectorized=True)
    assert not is_told(cs.smc(model, draws=1000, **SYNC))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (cs.Circular(0, math.inf), "must be finite"),
        (cs.Circular(1, 1), "no values"),
        (cs.Circular([0, 0], 1, shape=3), "cannot be used"),
        (lambda theta: cs.Circular(), "Give it directly"),
    ],
)
def test_bad_input(prior, message):
    with pytest.raises(cs.InputError, match=message):
        cs.Model({"a": prior})


def test_an_angle_is_another_job_than_a_flat_prior(store):
    cs.simulate(bearing(), draws=2, store=store, **SYNC)
    with pytest.raises(cs.InputError, match="the prior of a differs"):
        cs.simulate(bearing(prior=cs.Flat(-math.pi, math.pi)), draws=2, store=store, **SYNC)


def test_plots_show_an_angle_in_one_piece():
    run = cs.smc(bearing(), draws=500, **SYNC)
    row = run.summary().loc["a"]
    ((ends,),) = (lines.get_segments() for lines in run.plot("forest").axes[0].collections)
    assert ends[:, 0] == pytest.approx(row[["lower", "upper"]].to_numpy(float), abs=SD / 4)
    for kind in ("posterior", "pairs"):
        low, high = run.plot(kind).axes[0].get_xlim()
        assert low < row["lower"] < row["upper"] < high < low + math.pi
