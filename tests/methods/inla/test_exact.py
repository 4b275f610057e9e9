"""With a Gaussian response nothing is approximated but the integral over the hyperparameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, linalg, sparse, special, stats

import compstat_dist as cs
from compstat_dist.latent import AR1, BYM2, IID, RW1, RW2, Besag, Generic
from tests.methods.inla.dense import fit, indicators, intrinsic, laplacian, posterior, table

SD, NOISE, N = 0.7, 0.5, 9
EVEN, UNEVEN = np.arange(N), np.array([0, 1, 2, 5, 6, 8, 12, 13, 14])
EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (5, 6), (6, 7), (7, 8)]  # 4 is an island
GRAPH, EYE = laplacian(EDGES, N), np.eye(N)
FIRST, SECOND, ROUND = np.diff(EYE, axis=0), np.diff(EYE, 2, axis=0), np.roll(EYE, 1, 0) - EYE
CENTRE = EYE - 1 / N


def trending(data):
    """The walk, tilted so that its rise from end to end is normal and independent."""
    line = (EVEN - EVEN.mean()) / (N - 1)
    level = EYE - np.outer(line, EYE[-1] - EYE[0])
    bridge = level @ intrinsic(SECOND.T @ SECOND) @ level.T
    return bridge + np.outer(line, line) * (30 * data["y"].std(ddof=0) / SD) ** 2


def uneven_second(_):
    gaps = np.diff(UNEVEN)
    bends = np.diff(FIRST / gaps[:, None], axis=0)
    return intrinsic(bends.T @ np.diag(2 / (gaps[1:] + gaps[:-1])) @ bends)


def convolution(_):
    parts = [intrinsic(GRAPH[:4, :4]), np.eye(1), intrinsic(GRAPH[5:, 5:])]
    scaled = linalg.block_diag(*(part / stats.gmean(part.diagonal()) for part in parts))
    return 0.4 * EYE + 0.6 * scaled


def conditioned(precision, rows):
    basis = linalg.null_space(np.atleast_2d(rows))
    return basis @ np.linalg.inv(basis.T @ precision @ basis) @ basis.T


def case(kind, covariance, *arguments, at=EVEN, **keywords):
    return kind("g", *arguments, sd_prior=SD, **keywords), at, covariance


ADJACENCY, ODD = np.diag(GRAPH.diagonal()) - GRAPH, np.array([EVEN % 2 + 1, EVEN**2])
NEIGHBOURS = {a: np.flatnonzero(row).tolist() for a, row in enumerate(ADJACENCY)}
CASES = {
    "iid": case(IID, lambda _: EYE),
    "rw1": case(RW1, lambda _: CENTRE @ np.minimum.outer(UNEVEN, UNEVEN) @ CENTRE, at=UNEVEN),
    "rw1-cyclic": case(RW1, lambda _: intrinsic(ROUND.T @ ROUND), cyclic=True),
    "rw2": case(RW2, trending),
    "rw2-uneven": case(RW2, uneven_second, trend=False, at=UNEVEN),
    "rw2-cyclic": case(RW2, lambda _: intrinsic(ROUND.T @ ROUND @ ROUND.T @ ROUND), cyclic=True),
    "ar1": case(
        AR1, lambda _: (-0.6) ** abs(UNEVEN[:, None] - UNEVEN), rho_prior=-0.6, at=5 * UNEVEN
    ),
    "besag-pairs": case(Besag, lambda _: intrinsic(GRAPH), [*EDGES, (1, 0)]),
    "besag-dict": case(Besag, lambda _: intrinsic(GRAPH), NEIGHBOURS),
    "besag-weights": case(Besag, lambda _: intrinsic(2 * GRAPH), sparse.coo_array(2 * ADJACENCY)),
    "bym2": case(BYM2, convolution, ADJACENCY, phi_prior=0.6),
    "generic": case(Generic, lambda _: np.linalg.inv(GRAPH + EYE), GRAPH + EYE),
    "generic-singular": case(
        Generic, lambda _: conditioned(FIRST.T @ FIRST, ODD), FIRST.T @ FIRST, constraints=ODD
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_effect_matches_dense_algebra(name):
    effect, levels, covariance = CASES[name]
    data, draws = table(levels), 1500
    run = fit(data, [effect], noise_prior=NOISE, draws=draws)
    design = indicators(data["g"])
    evidence, mean, joint = posterior(data, design, SD**2 * covariance(data), NOISE)
    sds, rows, tree = np.sqrt(joint.diagonal().clip(0)), run.summary(0.9), run.tree
    assert run.warnings == []
    assert_allclose(rows["estimate"], [*mean[:2], evidence], atol=1e-8)
    assert_allclose(rows["sd"], [*sds[:2], 0], atol=1e-8)
    assert_allclose(rows["upper"][:2], stats.norm.ppf(0.95, mean[:2], sds[:2]), atol=1e-3 * sds[0])
    assert_allclose(tree["effects/g_mean"], mean[2:], atol=1e-8)
    assert_allclose(tree["effects/g_sd"], sds[2:], atol=1e-7)
    full = np.column_stack([np.ones(len(data)), data["x"], design])
    assert_allclose(tree["predictor/mean"], full @ mean, atol=1e-8)
    assert_allclose(tree["predictor/sd"], np.sqrt((full @ joint @ full.T).diagonal()), atol=1e-7)

    gaps = np.hstack([run.posterior[key][0] for key in ("coefficient", "g")]) - mean
    variances, axes = np.linalg.eigh(joint)
    free = variances > 1e-10
    assert_allclose(gaps @ axes[:, ~free], 0, atol=1e-7)  # the constraints
    white = gaps @ axes[:, free] / np.sqrt(variances[free])
    assert abs(white.mean(axis=0)).max() < 4.5 / draws**0.5
    identity = np.eye(free.sum())
    assert (abs(white.T @ white / draws - identity) < 4.5 * np.sqrt((1 + identity) / draws)).all()


def test_several_effects_with_weights_and_a_level_without_rows():
    data = table(EVEN)
    levels = [4, 3, 2, 1, 0, 7]
    effects = [
        RW1("g", sd_prior=SD),
        Besag("g", EDGES, sd_prior=0.2, name="place"),
        IID("h", sd_prior=0.3, weights="x", levels=levels),
    ]
    run = fit(data, effects, noise_prior=NOISE)
    slopes = indicators(data["h"], levels) * data[["x"]].to_numpy()
    parts = SD**2 * intrinsic(FIRST.T @ FIRST), 0.04 * intrinsic(GRAPH), 0.09 * np.eye(6)
    design = np.hstack([indicators(data["g"])] * 2 + [slopes])
    evidence, mean, _ = posterior(data, design, linalg.block_diag(*parts), NOISE)
    assert run.summary().loc["log_evidence", "estimate"] == pytest.approx(evidence, abs=1e-8)
    found = [run.tree[f"effects/{name}_mean"] for name in ("g", "place", "h")]
    assert_allclose(np.concatenate(found), mean[2:], atol=1e-8)


@pytest.mark.slow
def test_unknown_sds_match_quadrature():
    data, prior, draws = table(EVEN), stats.halfnorm(0, 2), 3000
    run = fit(data, [RW1("g", sd_prior=prior)], noise_prior=stats.uniform(0, 3), draws=draws)
    design, unit = indicators(data["g"]), intrinsic(FIRST.T @ FIRST)
    sds, noises = np.linspace(0, 5, 126), np.linspace(0.2, 1.4, 49)
    fits = [[posterior(data, design, sd**2 * unit, noise) for noise in noises] for sd in sds]
    logs, means, joints = (np.array([[one[k] for one in row] for row in fits]) for k in range(3))
    density = np.exp(logs) * prior.pdf(sds)[:, None] / 3
    evidence = integrate.trapezoid(integrate.trapezoid(density, noises), sds)
    weights, rows = density / density.sum(), run.summary()
    assert rows.loc["log_evidence", "estimate"] == pytest.approx(np.log(evidence), abs=1e-3)

    mean = np.tensordot(weights, means, 2)
    sd = np.sqrt(np.tensordot(weights, joints.diagonal(0, 2, 3) + (means - mean) ** 2, 2))
    assert_allclose([*rows["estimate"][:2], *run.tree["effects/g_mean"].values], mean, atol=1e-4)
    assert_allclose([*rows["sd"][:2], *run.tree["effects/g_sd"].values], sd, rtol=1e-3)
    scores = (rows.loc["x", "lower"] - means[..., 1]) / np.sqrt(joints[..., 1, 1])
    assert (weights * special.ndtr(scores)).sum() == pytest.approx(0.025, abs=1e-4)
    for name, grid, mass in (("sd_g", sds, weights.sum(1)), ("sd_noise", noises, weights.sum(0))):
        row, drawn = rows.loc[name], run.posterior[name].values[0]
        assert row["estimate"] == pytest.approx(mass @ grid, rel=1e-3)
        assert row["sd"] ** 2 == pytest.approx(mass @ (grid - mass @ grid) ** 2, rel=2e-3)
        below = interpolate.CubicSpline(grid, mass / (grid[1] - grid[0])).antiderivative()
        assert_allclose(below(row[["lower", "median", "upper"]]), [0.025, 0.5, 0.975], atol=1e-3)
        assert stats.kstest(drawn, below).pvalue > 1e-3
        curve = run.tree["marginals"].to_dataset().sel(quantity=name)
        heights = np.interp(grid, curve["x"], curve["density"], 0, 0)
        assert_allclose(heights * (grid[1] - grid[0]), mass, atol=0.01 * mass.max())

    # The draws are joint: a larger sd goes with a rougher walk.
    rough = (np.diff(means[..., 2:]) ** 2).sum(-1) + np.einsum(
        "ij,abjk,ik->ab", FIRST, joints[..., 2:, 2:], FIRST
    )
    product = run.posterior["sd_g"][0] * (np.diff(run.posterior["g"][0]) ** 2).sum(axis=1)
    expected = (weights * sds[:, None] * rough).sum()
    assert abs(product.mean() - expected) < 4 * product.std() / draws**0.5


def test_flat_priors_give_least_squares():
    data = table(EVEN)
    run = fit(data, [], priors=cs.Flat(), noise_prior=cs.Flat(lower=0))
    line, rows = stats.linregress(data["x"], data["y"]), run.summary()
    freedom = len(data) - 3  # one is lost to the flat prior on the sd
    slope = stats.t(freedom, line.slope, line.stderr * np.sqrt((freedom + 1) / freedom))
    expected = [slope.mean(), slope.std(), *slope.interval(0.95)]
    assert_allclose(rows.loc["x", ["estimate", "sd", "lower", "upper"]], expected, atol=1e-4)
    assert np.isnan(rows.loc["log_evidence", "estimate"])
    assert "Intercept, x, sd_noise is improper" in run.warnings[0]


def test_compare_gives_the_bayes_factor_and_refuses_what_has_none():
    data = table(EVEN)
    grouped, pooled = (fit(data, one, noise_prior=NOISE) for one in ([IID("g", sd_prior=SD)], []))
    exact = [posterior(data, indicators(data["g"]), sd**2 * EYE, NOISE)[0] for sd in (SD, 0)]
    found = cs.compare({"grouped": grouped, "pooled": pooled})
    assert_allclose(found["log_bayes_factor"], exact - np.max(exact), atol=1e-8)
    for change in ({"priors": {"x": cs.Flat()}}, {"noise_prior": cs.Flat(lower=0)}):
        with pytest.raises(cs.InputError, match=r"'flat' .* is improper"):
            cs.compare({"pooled": pooled, "flat": fit(data, [], **change)})
    with pytest.raises(cs.InputError, match="differ in their responses"):
        cs.compare({"pooled": pooled, "fewer": fit(data[1:], [], noise_prior=NOISE)})


def test_a_stiff_walk_keeps_its_digits():
    """Its precision is 10¹⁶ times the data's, and so vanishes in a sum. The peer is a filter."""
    n, sd = 20_000, 1e-8
    y = np.random.default_rng(0).normal(size=n) + np.sin(np.arange(n) / n * 5)
    data = {"y": y, "t": np.arange(n)}

    def filtered(sd):
        mean, covariance = np.zeros(2), np.diag([1e4, 1e-3])  # level and slope, all but flat
        total, move = 0.0, np.array([[1.0, 1.0], [0.0, 1.0]])
        for value in y:
            variance, gap = covariance[0, 0] + 1, value - mean[0]
            total -= (np.log(variance) + gap**2 / variance) / 2
            gain = covariance[0] / variance
            mean = move @ (mean + gain * gap)
            covariance = move @ (covariance - np.outer(gain, gain) * variance) @ move.T + sd**2
        return total

    runs = [
        fit(data, [RW2("t", sd_prior=one)], "y ~ 1", priors=None, noise_prior=1)
        for one in (sd, 100 * sd)
    ]
    stiff, loose = (run.summary().loc["log_evidence", "estimate"] for run in runs)
    assert loose - stiff == pytest.approx(filtered(100 * sd) - filtered(sd), abs=0.02)
    assert runs[0].summary().loc["Intercept", "sd"] == pytest.approx(n**-0.5, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("fourth", [False, True], ids=["grid", "sobol"])
def test_three_and_four_hyperparameters_match_importance_sampling(fourth):
    data, prior, count = table(EVEN), stats.gamma(2, scale=0.3), 60_000
    effects = [AR1("g", sd_prior=prior), IID("h", sd_prior=prior if fourth else 0.3)]
    run = fit(data, effects, noise_prior=stats.uniform(0.2, 0.8))
    assert run.tree.attrs["result"]["design"] == ("sobol" if fourth else "grid")
    rng = np.random.default_rng(1)
    drawn = {
        "sd_g": prior.rvs(count, rng),
        "rho_g": rng.uniform(-1, 1, count),
        "sd_h": prior.rvs(count, rng) if fourth else np.full(count, 0.3),
        "sd_noise": rng.uniform(0.2, 1, count),
    }
    design, lags = np.hstack([indicators(data[c]) for c in "gh"]), abs(EVEN[:, None] - EVEN)
    logs = [
        posterior(data, design, linalg.block_diag(a**2 * rho**lags, b**2 * np.eye(5)), noise)[0]
        for a, rho, b, noise in zip(*drawn.values(), strict=True)
    ]
    weights, rows = special.softmax(logs), run.summary()
    error, row = np.linalg.norm(weights), rows.loc["log_evidence"]
    evidence = special.logsumexp(logs) - np.log(count)
    assert abs(row["estimate"] - evidence) < 4 * np.hypot(error, row["mcse"])
    for name, row in rows[2:-1].iterrows():
        both = np.hypot(error, row["mcse"] / row["sd"])
        scores = (drawn[name] - row["estimate"]) / row["sd"]
        assert abs(weights @ scores) < 4 * both
        assert abs(weights @ scores**2 - 1) < 4 * 2 * both
        assert abs(weights @ (drawn[name] < row["lower"]) - 0.025) < 4 * 0.16 * both
