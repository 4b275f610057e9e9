"""From exact draws, a kernel must leave the distribution unchanged; its broken twin must not."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import compstat_dist as cs
from compstat_dist.inference.density import ModelDensity, ScalarDensity
from compstat_dist.inference.kernels import metropolis
from compstat_dist.inference.kernels.student import Skew, Student
from compstat_dist.inference.likelihood import Likelihood
from compstat_dist.kernels import HMC, NUTS, Gibbs, Metropolis, Slice
from compstat_dist.methods.mcmc import ladder
from compstat_dist.methods.mcmc.config import ChainConfig, StoredShapes, WindowConfig
from compstat_dist.methods.mcmc.kernels.base import MoveConfig
from compstat_dist.methods.mcmc.kernels.covariance import WalkTuning
from compstat_dist.methods.mcmc.kernels.sweep import build_sweep, with_gradient
from compstat_dist.methods.mcmc.kernels.walks import Walk
from compstat_dist.methods.mcmc.runner import ChainCarry, ChainRunner
from compstat_dist.methods.mcmc.windows import Window
from compstat_dist.models.space import Space

COUNT, STEPS, LEVEL = 2000, 8, 1e-4
WORK = SimpleNamespace(watch=lambda function: function, remarks=None)
FACTOR = np.array([[0.8, 0.0], [0.4, 0.7]])
FIT = Student(np.array([0.5, -0.3]), FACTOR, np.linalg.inv(FACTOR), 5.0)
LEANS = np.array([0.9, -0.9])
SKEW = Skew(np.cosh(LEANS), np.sinh(LEANS), np.array([-0.3, 0.3]), np.array([1.2, 0.9]))
EXACT = {"p": stats.beta(5, 2), "rate": stats.gamma(3, scale=1 / 3)}


def log_likelihood(theta):
    return 3 * np.log(theta["p"]) + np.log(theta["rate"]) - 2 * theta["rate"]


def walk(rng, point, target):
    for _ in range(STEPS):
        point, _ = metropolis.random_walk(rng, point, target, FACTOR, 1.5)
    return point


def jump(rng, point, target, fit=FIT):
    for _ in range(STEPS):
        point, _ = metropolis.independence(rng, point, target, fit)
    return point


def skewed(rng, point, target):
    return jump(rng, point, target, FIT._replace(width=0.9, skew=SKEW))


def ahead(rng, point, target):
    """Walks, and jumps from a page."""
    tuning = WalkTuning(FACTOR, 1.5, FIT.centre, FACTOR, FIT.whiten, 10.0, np.array(SKEW), 0.7)
    work = SimpleNamespace(stream=lambda page: rng)
    move = Walk(MoveConfig("sample", tuning, None, point.position.shape, work, ahead=True))
    for number in range(2 * STEPS):
        point, _ = move(number, rng, point, target)
        known = move.memory().log_proposal[..., 1]
        assert np.isnan(known).all() or abs(known - FIT.log_density(point.position)).max() < 1e-9
    return point


def guided(rng, point, target, turn=True):
    sign = rng.choice([-1, 1], (*point.position.shape[:-1], 1))
    for _ in range(STEPS):
        point, accepted = metropolis.guided_walk(rng, point, target, sign * FACTOR[:, 0])
        sign = sign * np.where(accepted, 1, -1)[..., None] if turn else abs(sign)
    return point


def gradient(theta):
    return {"p": 3 / theta["p"], "rate": 1 / theta["rate"] - 2}


def least_pvalue(sweep, batched, rng=None):
    exact = np.random.default_rng(1)
    prior = {"p": stats.beta(2, 2), "rate": stats.gamma(2)}
    model = cs.Model(prior, log_likelihood=log_likelihood, gradient=gradient, vectorized=batched)
    space, rng = Space(model), rng or exact
    likelihood = Likelihood(space, WORK)
    starts = space.locate({name: one.rvs(COUNT, exact) for name, one in EXACT.items()}, exact)
    if batched:
        target = ModelDensity(space, likelihood)
        ends = sweep(rng, target(starts), target).position
    else:
        target = ScalarDensity(space, likelihood)
        ends = np.array([sweep(rng, target(start), target).position for start in starts])
    assert (ends != starts).any(axis=1).mean() > 0.8
    theta = space.name(space.evaluate(ends)[0])
    return min(stats.kstest(theta[name], one.cdf).pvalue for name, one in EXACT.items())


both = pytest.mark.parametrize("batched", [False, True])


@both
@pytest.mark.parametrize("sweep", [walk, jump, skewed, ahead, guided])
def test_invariance(sweep, batched):
    assert least_pvalue(sweep, batched) > LEVEL


@both
def test_a_walk_without_the_jacobian_fails(batched, monkeypatch):
    def natural(self, point):
        return point.log_prior - point.log_jacobian + point.log_likelihood

    monkeypatch.setattr(ModelDensity if batched else ScalarDensity, "log_density", natural)
    assert least_pvalue(walk, batched) < LEVEL


@both
def test_a_jump_without_the_hastings_ratio_fails(batched, monkeypatch):
    propose_position = metropolis.propose_position
    monkeypatch.setattr(
        metropolis, "propose_position", lambda *arguments: propose_position(*arguments[:4])
    )
    assert least_pvalue(jump, batched) < LEVEL


@both
def test_a_skewed_jump_without_its_jacobian_fails(batched, monkeypatch):
    straighten = Skew.straighten
    monkeypatch.setattr(Skew, "straighten", lambda *arguments: (straighten(*arguments)[0], 0.0))
    assert least_pvalue(skewed, batched) < LEVEL


@both
def test_jumps_from_a_page_without_their_density_fail(batched, monkeypatch):
    monkeypatch.setattr(Student, "log_density", lambda self, position: 0 * position[..., 0])
    assert least_pvalue(ahead, batched) < LEVEL


@both
def test_a_guided_walk_that_never_turns_fails(batched):
    assert least_pvalue(lambda *arguments: guided(*arguments, turn=False), batched) < LEVEL


def swept(kernel):
    """The kernel as a run applies it, with steps so long that its corrections matter."""

    def sweep(rng, point, target):
        space = target.space
        steps = build_sweep(kernel, space)
        config = ChainConfig(space, steps, with_gradient(steps, space), 1)
        tunings = [step.first_tuning(np.ones(step.size)) for step in steps]
        tunings = [replace(one, step=0.95) if hasattr(one, "step") else one for one in tunings]
        window_config = WindowConfig(
            Window("sample", range(STEPS)), range(0), StoredShapes(), 0, COUNT
        )
        runner = ChainRunner(config, window_config, ChainCarry(point), tunings, WORK, 0)
        for number in range(STEPS):
            runner.step(number, rng)
        return runner.point

    return sweep


class Lax(np.random.Generator):
    """Its thresholds are too far down, so that a kernel accepts what it should not."""

    def standard_exponential(self, size=None):
        return 8 * super().standard_exponential(size)


def stretched(theta, rng, jacobian=1):
    logs = rng.normal(0, 0.8, len(theta["rate"]))
    return {"rate": theta["rate"] * np.exp(logs)}, jacobian * logs


def conditional(theta, rng, heads=3):
    return {"p": rng.beta(2 + heads, 2, len(theta["p"]))}


KERNELS = {
    "tuned": "metropolis",
    "tuned, one at a time": Metropolis(block=False),
    "fixed": Metropolis(scale={"p": 0.2, "rate": 0.7}),
    "fixed, one at a time": Metropolis(scale=0.4, block=False),
    "slice": "slice",
    "hmc": "hmc",
    "nuts": "nuts",
    "proposal, gibbs": [Metropolis("rate", propose=stretched), Gibbs("p", conditional)],
    "gibbs, nuts": [Gibbs("p", conditional), NUTS("rate")],
    "hmc, slice": [HMC("p"), Slice("rate")],
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_is_invariant_and_its_lax_twin_is_not(name):
    sweep = swept(KERNELS[name])
    assert least_pvalue(sweep, batched=True) > LEVEL
    if "nuts" in name:  # it draws no thresholds from `rng`, and has a broken twin of its own
        return
    assert least_pvalue(sweep, batched=True, rng=Lax(np.random.PCG64(2))) < LEVEL


@pytest.mark.parametrize(
    "kernel",
    [
        [Metropolis("rate", propose=partial(stretched, jacobian=0)), Gibbs("p", conditional)],
        [Metropolis("rate", propose=stretched), Gibbs("p", partial(conditional, heads=2))],
    ],
)
def test_a_wrong_proposal_ratio_or_conditional_fails(kernel):
    assert least_pvalue(swept(kernel), batched=True) < LEVEL


@pytest.mark.parametrize("broken", [False, True])
def test_swaps_keep_every_rung_unless_their_ratio_is_inverted(broken):
    rng, betas = np.random.default_rng(1), np.array([0, 0.1, 0.4, 1])
    sds = (0.1 + betas) ** -0.5
    ladders = sds * rng.normal(size=(COUNT, 4))
    for x in ladders:
        for parity in (0, 1):
            x[:] = x[ladder.swap(rng.random(3), betas, (0.5 if broken else -0.5) * x**2, parity)[0]]
    least = min(stats.kstest(column, "norm").pvalue for column in (ladders / sds).T)
    assert (least < LEVEL) == broken


def test_a_ladder_that_always_swaps_ends_a_round_trip_every_second_iteration():
    rng, headings, trips = np.random.default_rng(1), np.zeros(4, np.int8), []
    for number in range(40):
        order, _ = ladder.swap(rng.random(3), np.linspace(0, 1, 4), np.zeros(4), number % 2)
        headings, returned = ladder.follow(headings, order)
        trips.append(returned)
    assert not any(trips[:7]) and sum(trips[10:]) == 15
