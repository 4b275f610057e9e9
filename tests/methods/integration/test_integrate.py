"""`integrate` against closed forms."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

import compstat_dist as cs
from compstat_dist.engine.code.shipping import pack
from compstat_dist.engine.execution.task import NEEDS, Runner, Task
from compstat_dist.inference.method import BlockResults
from compstat_dist.launch import prepare
from compstat_dist.methods.integration.points import net_points, scrambled
from compstat_dist.store.opening import open_backend
from compstat_dist.store.writer import Writer
from tests.stores import arrays, assert_same_bits

UNIFORM, NORMAL = stats.uniform(), stats.norm()
SAMPLINGS = ("plain", "antithetic", "sobol")
each_sampling = pytest.mark.parametrize("sampling", SAMPLINGS)


def wiggle(x):
    return (np.cos(50 * x) + np.sin(20 * x)) ** 2


def identity(x):
    return x


def integrate(function, distribution, **arguments):
    defaults = {"seed": 1, "scheduler": "sync", "draws": 2**14}
    return cs.integrate(function, distribution, **defaults | arguments)


def assert_near(run, expected):
    table = run.summary()
    assert (abs(table["estimate"] - np.ravel(expected)) < 4 * table["mcse"]).all()


def error(run):
    return run.summary()["mcse"].iloc[0]


def said(run, words):
    return any(words in warning for warning in run.warnings)


@each_sampling
def test_the_known_integral(sampling):
    run = integrate(wiggle, UNIFORM, sampling=sampling)
    assert_near(run, 0.9652009)
    assert run.warnings == []


def test_the_result_is_the_mean_of_exactly_the_draws_asked_for(tmp_path):
    log = tmp_path / "values"

    def logged(x):
        with log.open("ab") as file:
            file.write(x.tobytes())
        return 1e6 + x

    run = integrate(logged, NORMAL, draws=5003, batch=100)
    values = 1e6 + np.fromfile(log)[3:5006]  # after the trial call
    row = run.summary().loc["integral"]
    assert row["estimate"] == pytest.approx(values.mean(), rel=1e-14)
    assert row["mcse"] == pytest.approx(stats.sem(values), rel=1e-8)
    trace = run.tree["trace"]
    assert trace["draws"][-1] == 4757
    np.testing.assert_allclose(
        trace["mcse"], [stats.sem(values[:n]) for n in trace["draws"].values]
    )


def test_errors_are_those_of_theory():
    """For exp(U): the variance, that of an antithetic pair's mean, and what U leaves of it."""
    e, draws = math.e, 10**5
    variance = (e * e - 1) / 2 - (e - 1) ** 2
    expected = {
        "plain": ({}, variance),
        "antithetic": ({"sampling": "antithetic"}, variance + e - (e - 1) ** 2),
        "control": ({"controls": (identity, 0.5)}, variance - 12 * ((3 - e) / 2) ** 2),
    }
    for arguments, each in expected.values():
        run = integrate(np.exp, UNIFORM, draws=draws, **arguments)
        assert_near(run, e - 1)
        assert error(run) == pytest.approx(math.sqrt(each / draws), rel=0.02)


def test_extension_keeps_the_rate_of_sobol(store):
    first = error(integrate(wiggle, UNIFORM, sampling="sobol", draws=2**13, store=store))
    run = integrate(wiggle, UNIFORM, sampling="sobol", draws=2**19 - 5, store=store)
    assert run.summary()["draws"].item() == 2**19
    assert error(run) < first / 64  # independent draws would gain a factor of 8


@pytest.mark.parametrize("arguments", [{"draws": 2**13}, {"mcse": 1e-4}])
def test_a_jump_on_which_all_nets_agree_still_counts_in_the_error(arguments):
    edge = 0.25 + 3e-5  # of 256 cells, this cuts 0.8% off one, which 32 nets will mostly miss

    def stepped(x):
        return (x < edge) + 3 * x**2

    for seed in range(4):
        run = integrate(stepped, UNIFORM, sampling="sobol", seed=seed, **arguments)
        assert_near(run, edge + 1)
        assert run.summary()["mcse"].item() >= 0.99 / run.summary()["draws"].item()


def test_nets_are_scipys_from_any_start():
    shift, directions = scrambled(5, np.random.default_rng(3))
    theirs = qmc.Sobol(5, bits=52, rng=np.random.default_rng(3)).random(1024)
    for units in (range(1), range(1, 2), range(64, 128), range(704, 736), range(512, 1024)):
        ours = net_points(shift[None], directions[None], units)[0]
        np.testing.assert_array_equal(ours, theirs[units.start : units.stop] + 2.0**-53)


@each_sampling
@pytest.mark.parametrize(
    ("distribution", "squares"),
    [
        (stats.Normal(mu=1, sigma=2), 5),
        (stats.gamma([2, 3]), [6, 12]),
        ([stats.poisson(2), stats.Uniform(a=0, b=3), stats.norm([0, 1])], [6, 3, 1, 2]),
        (stats.multivariate_normal([0, 1], [[2, 1], [1, 3]]), [2, 4]),
        (cs.Flat(0, 3), 3),
    ],
)
def test_kinds_of_distribution(distribution, squares, sampling):
    assert_near(integrate(np.square, distribution, sampling=sampling, draws=4096), squares)


def test_array_outputs_are_named_and_keep_correlations():
    covariance = [[2, -1], [-1, 3]]
    normal = stats.multivariate_normal(cov=covariance)
    run = integrate(lambda x: x[:, :, None] * x[:, None], normal, sampling="sobol")
    assert list(run.summary().index[:2]) == ["integral[0, 0]", "integral[0, 1]"]
    assert_near(run, covariance)


def test_joint_distributions_with_a_proposal():
    run = integrate(identity, stats.dirichlet([2, 3, 5]), proposal=stats.dirichlet([1, 1, 1]))
    assert_near(run, [0.2, 0.3, 0.5])
    wide = stats.multivariate_t([0, 0], 2, df=4)
    assert_near(integrate(np.square, [NORMAL, stats.norm(1)], proposal=wide), [1, 2])


@each_sampling
def test_a_rare_event_by_importance_sampling(sampling):
    for proposal in (stats.expon(4), stats.norm(4), stats.uniform(4, 10)):
        run = integrate(lambda x: x > 4, NORMAL, proposal=proposal, sampling=sampling)
        assert_near(run, NORMAL.sf(4))
        assert error(run) < 0.05 * NORMAL.sf(4)
        assert run.warnings == []


def test_the_function_sees_only_the_support():
    run = integrate(np.sqrt, stats.expon(), proposal=stats.laplace(1, 2), controls=(identity, 1))
    assert_near(run, math.sqrt(math.pi) / 2)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_error_keeps_its_size_at_any_scale(unit):
    usual = integrate(np.exp, UNIFORM, controls=(identity, 0.5))
    scaled = integrate(lambda x: unit * np.exp(x), UNIFORM, controls=(identity, 0.5))
    assert error(scaled) / unit == pytest.approx(error(usual))


def test_controls_that_add_nothing_do_no_harm():
    alone = integrate(np.exp, UNIFORM, sampling="antithetic")
    cancelled = integrate(np.exp, UNIFORM, sampling="antithetic", controls=(identity, 0.5))
    assert error(cancelled) == pytest.approx(error(alone))
    once = integrate(np.exp, UNIFORM, controls=(identity, 0.5))
    twice = integrate(np.exp, UNIFORM, controls=(lambda x: np.c_[x, 2 * x], [0.5, 1]))
    np.testing.assert_allclose(twice.summary(), once.summary())


@pytest.mark.parametrize(
    ("function", "distribution", "arguments", "words"),
    [
        (identity, stats.cauchy(), {}, "variance may be infinite"),
        (lambda x: -(x**-0.7), UNIFORM, {"sampling": "sobol"}, "variance may be infinite"),
        (np.cos, NORMAL, {"proposal": stats.norm(0, 0.4)}, "weights have a heavy tail"),
        (lambda x: x > 6, NORMAL, {}, "zero at all 16,384 draws"),
        (lambda x: x > 3.4, NORMAL, {}, "rests on only"),
        (lambda x: x < 3.4, NORMAL, {"sampling": "antithetic"}, "rests on only"),
        (lambda x: x < 0.500001, UNIFORM, {"sampling": "antithetic"}, "cancelled all"),
        (lambda x: np.maximum(x, -5), NORMAL, {"controls": (identity, 0)}, "cancelled all"),
        (lambda x: np.maximum(x, -3.4), NORMAL, {"controls": (identity, 0)}, "rests on only"),
        (lambda x: x > 4, NORMAL, {"proposal": stats.expon(4.1)}, "proposal misses"),
        (np.square, NORMAL, {"proposal": stats.uniform(-3, 6)}, "proposal misses"),
        (identity, stats.poisson(3), {"proposal": stats.randint(0, 8)}, "proposal misses"),
        (np.exp, UNIFORM, {"controls": (identity, 0.53)}, "wrong mean"),
    ],
)
def test_what_is_doubtful_is_said(function, distribution, arguments, words):
    assert said(integrate(function, distribution, **arguments), words)


@each_sampling
def test_mcse_stops_at_the_first_length_that_meets_it(sampling, store):
    arguments = {"sampling": sampling, "draws": None}
    integrate(wiggle, UNIFORM, mcse=0.02, store=store, **arguments)
    run = integrate(wiggle, UNIFORM, mcse=0.005, store=store, **arguments)
    errors = run.tree["trace"]["mcse"].values
    assert (run.status, run.warnings) == ("complete", [])
    assert error(run) == errors[-1] <= 0.005 < errors[-2]
    assert_same_bits(arrays(run), arrays(integrate(wiggle, UNIFORM, mcse=0.005, **arguments)))


def test_a_cap_that_comes_first_is_reported():
    run = integrate(wiggle, UNIFORM, mcse=1e-4, draws=3000)
    assert run.status == "complete"
    assert said(run, "cap of draws=3,000")


@each_sampling
def test_mcse_does_not_stop_before_a_rare_event_is_seen(sampling):
    run = integrate(lambda x: x < 1e-4, UNIFORM, mcse=0.01, draws=None, sampling=sampling)
    assert run.summary()["draws"].item() > 10**5
    assert_near(run, 1e-4)


def test_mcse_does_not_believe_pairs_that_all_cancel():
    run = integrate(lambda x: x < 0.5001, UNIFORM, mcse=1e-5, draws=10**5, sampling="antithetic")
    assert run.summary()["draws"].item() == 10**5


def fragile(x):
    return np.where(x > 0.8, np.nan, x**2)


@pytest.mark.parametrize(
    "arguments",
    [{"sampling": "sobol"}, {"proposal": stats.beta(1, 0.7), "controls": (identity, 0.5)}],
)
def test_recorded_failures_condition_on_success(arguments):
    run = integrate(fragile, UNIFORM, on_error="record", draws=3000, **arguments)
    assert_near(run, 0.8**2 / 3)
    failures = run.tree["failures"]
    assert (failures["x"] > 0.8).all()
    assert failures["attempt"].max() < run.summary()["draws"].item()
    assert said(run, "conditional on success")


def test_failures_name_their_inputs():
    with pytest.raises(cs.UserCodeError, match=r"NaN or infinity\nInputs.*x = \[?0\.[89]"):
        integrate(fragile, UNIFORM)
    with pytest.raises(cs.UserCodeError, match=r"(?s)x = .*in <lambda>.*ZeroDivisionError"):
        integrate(lambda x: 1 / 0, UNIFORM)
    with pytest.raises(cs.UserCodeError, match="all failed"):
        integrate(lambda x: x * np.nan, UNIFORM, on_error="record")
    with pytest.raises(cs.UserCodeError, match="controls function returned NaN"):
        integrate(np.exp, UNIFORM, controls=(fragile, 0.3), on_error="record")


@pytest.mark.parametrize(
    ("function", "distribution", "arguments", "words"),
    [
        (3, UNIFORM, {}, "function must be"),
        (math.exp, UNIFORM, {}, "written for one point"),
        (lambda x: x[0] * x[1], [UNIFORM] * 3, {}, r"x\[:, 0\]"),
        (lambda x: x * 1j, UNIFORM, {}, "real numbers"),
        (identity, stats.norm, {}, "distribution: call"),
        (identity, stats.multivariate_normal, {}, "distribution: call"),
        (identity, (0, 1), {}, r"distribution\[0\] must be"),
        (identity, stats.norm(0, -1), {}, "distribution: .* scales"),
        (identity, cs.Flat(), {}, "improper"),
        (identity, UNIFORM, {"sampling": "sobel"}, "Did you mean 'sobol'"),
        (identity, stats.dirichlet([1, 2]), {"sampling": "sobol"}, "quantile function"),
        (identity, UNIFORM, {"proposal": [NORMAL] * 2}, "same shape"),
        (identity, stats.poisson(1), {"proposal": NORMAL}, "discrete"),
        (identity, stats.dirichlet([1, 2]), {"proposal": [NORMAL] * 2}, "density is needed"),
        (identity, UNIFORM, {"controls": identity}, "pair"),
        (identity, UNIFORM, {"controls": (identity, [1, 2])}, "2 means"),
        (identity, UNIFORM, {"mcse": 0}, "mcse must be"),
        (identity, UNIFORM, {"draws": 1}, "draws must be"),
    ],
)
def test_bad_input(function, distribution, arguments, words):
    with pytest.raises(cs.InputError, match=words):
        integrate(function, distribution, **arguments)


def test_another_distribution_is_another_job(store):
    integrate(identity, stats.norm(0, 1), store=store, draws=100)
    integrate(identity, stats.norm(loc=0), store=store, draws=200)
    with pytest.raises(cs.InputError, match="distribution differs"):
        integrate(identity, stats.norm(0, 2), store=store)


@pytest.mark.parametrize(("earlier", "now"), [(1100, 1150), (1150, 1100), (1189, 1100)])
def test_rows_left_waiting_by_a_call_with_another_count(earlier, now):
    jobs = [prepare(cs.integrate, wiggle, UNIFORM, draws=draws)[0] for draws in (earlier, now)]
    method, job = jobs[1].method, jobs[0]
    task = Task(job.payload, None, 1, 0, 0, None, None, math.inf, False, False, None, NEEDS)
    state = method.start()
    with Writer(open_backend(None)) as tables:
        while round_ := method.plan(state):
            job = jobs[1] if state.done else jobs[0]
            changes = {"shared": pack(round_.shared), "blocks": round_.blocks}
            result = Runner().run(
                replace(task, job=job.payload, round=round_.number, **changes), None
            )
            results = BlockResults(round_, round_.blocks, [result.rows], [None], [], None)
            method.merge(state, results, tables)
    expected = integrate(wiggle, UNIFORM, draws=now).summary()["estimate"].item()
    assert method.report(state)["value"] == [expected]


def test_memory_does_not_grow_with_draws():
    def peak(draws):
        tracemalloc.start()
        integrate(identity, UNIFORM, draws=draws)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10**7) < peak(10**5) + 8e6  # the values alone would take 80 MB


def bump(x):
    return np.exp(x[:, 0] * x[:, 1])


MODES = {
    "alone": (wiggle, UNIFORM, 0.9652009, {}),
    "two dimensions": (bump, [UNIFORM] * 2, 1.3179021514544, {}),  # Σ 1 / (k k!)
    "controls": (bump, [UNIFORM] * 2, 1.3179021514544, {"controls": (np.square, [1 / 3] * 2)}),
    "proposal": (np.square, NORMAL, 1, {"proposal": stats.laplace()}),
    "failures": (
        fragile,
        UNIFORM,
        0.8**2 / 3,
        {"on_error": "record", "proposal": stats.beta(1, 0.7)},
    ),
    "stopped": (wiggle, UNIFORM, 0.9652009, {"mcse": 0.015, "draws": None}),
}


@pytest.mark.slow
@each_sampling
@pytest.mark.parametrize("mode", MODES)
def test_errors_match_the_spread_and_intervals_cover(mode, sampling):
    function, distribution, truth, arguments = MODES[mode]
    arguments, seeds = {"draws": 2048, "sampling": sampling} | arguments, 300
    runs = [integrate(function, distribution, seed=seed, **arguments) for seed in range(seeds)]
    estimate, _, lower, upper, mcse = np.array([run.summary().iloc[0, :5] for run in runs]).T
    excess = (estimate - truth) ** 2 - mcse**2
    covered = np.mean((lower <= truth) & (truth <= upper))
    assert abs(excess.mean()) < 4 * stats.sem(excess)
    assert abs(covered - 0.95) < 4 * math.sqrt(0.95 * 0.05 / seeds)
    assert sum(len(run.warnings) > (mode == "failures") for run in runs) <= 0.01 * seeds
