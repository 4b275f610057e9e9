"""Conjugate problems whose answers are exact, drawn at ordinary and at extreme settings.

Each has one sufficient summary, so that ABC's answer is known too: exactly for counts, and by
quadrature over its tolerance for a measurement.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import compstat_dist as cs

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, np.float32, np.float64, np.longdouble]


class Exact(NamedTuple):
    label: str
    mean: float
    log_evidence: float


class Problem(NamedTuple):
    description: str
    ordinary: bool
    model: cs.Model
    observed: Any
    epsilon: float
    exact: Exact
    within: Callable[[float], Exact]  # ABC's answer at a tolerance


def draw_problem(number):
    """One in three is ordinary: data within two prior sds, and shapes from 1 to 30."""
    rng = np.random.default_rng([13, number])
    family = FAMILIES[number // 3 % len(FAMILIES)]
    return family(Settings(rng, ordinary=number % 3 == 0))


class Settings:
    def __init__(self, rng, ordinary):
        self.rng, self.ordinary = rng, ordinary
        self.scale = 10 ** rng.uniform(-12, 12)
        # Half of the other problems are extreme only in their prior.
        far = not ordinary and rng.random() < 0.5
        self.distance = rng.uniform(2, 30) if far else rng.uniform(0, 2)

    def shape(self):
        return 10 ** (self.rng.uniform(0, 1.5) if self.ordinary else self.rng.uniform(-3, 3))

    def typed(self, values, kinds):
        """In one of the `kinds` that can hold them."""
        with np.errstate(all="ignore"):
            casts = [np.asarray(values).astype(kind) for kind in kinds]
        close = [c for c in casts if np.allclose(c.astype(float), values, rtol=1e-3, atol=0)]
        exact = [c for c in close if np.asarray(values).dtype.kind == "f" or (c == values).all()]
        return exact[self.rng.integers(len(exact))][()]

    def problem(self, text, prior, parts, observed, exact, epsilon=0.0, within=None):
        log_likelihood, simulator = parts
        model = cs.Model(
            {"x": prior}, log_likelihood=log_likelihood, simulator=simulator, vectorized=True
        )
        text = f"{text}, observed {observed!r}, {self.distance:.1f} sds out"
        within = within or (lambda epsilon: exact)
        return Problem(text, self.ordinary, model, observed, epsilon, exact, within)


def normal_mean(settings):
    rng, sd = settings.rng, settings.scale
    centre, noise = sd * rng.normal(0, 3), sd * 10 ** rng.uniform(-1.5, 0.5)
    observed = settings.typed(centre + rng.choice([-1, 1]) * settings.distance * sd, FLOATS)
    y, total, share = float(observed), np.hypot(sd, noise), sd**2 / (sd**2 + noise**2)

    def within(epsilon):
        low, high = (y - epsilon - centre) / total, (y + epsilon - centre) / total
        mean = stats.truncnorm.mean(low, high)
        ends = special.log_ndtr([high, low] if y < centre else [-low, -high])
        return Exact("x", centre + share * total * mean, special.logsumexp(ends, b=[1, -1]))

    parts = (
        lambda t: -0.5 * ((t["x"] - y) / noise) ** 2 - np.log(noise * np.sqrt(2 * np.pi)),
        lambda t, rng: rng.normal(t["x"], noise),
    )
    exact = Exact("x", centre + share * (y - centre), stats.norm.logpdf(y, centre, total))
    text = f"normal({centre:.3g}, {sd:.3g}) with noise {noise:.3g}"
    return settings.problem(text, stats.norm(centre, sd), parts, observed, exact, noise / 2, within)


def poisson_rate(settings):
    shape, scale = settings.shape(), settings.scale
    exposure = 10 ** settings.rng.uniform(0, 1.3) / max(shape, 1) / scale
    count = round(exposure * scale * (shape + settings.distance * shape**0.5))
    constant = count * np.log(exposure) - special.gammaln(count + 1)
    parts = (
        lambda t: count * np.log(t["x"]) - exposure * t["x"] + constant,
        lambda t, rng: rng.poisson(exposure * t["x"]),
    )
    evidence = stats.nbinom.logpmf(count, shape, 1 / (1 + exposure * scale))
    exact = Exact("x", (shape + count) / (1 / scale + exposure), evidence)
    text = f"gamma({shape:.3g}, scale {scale:.3g}) with exposure {exposure:.3g}"
    observed = settings.typed(count, INTEGERS + FLOATS)
    return settings.problem(text, stats.gamma(shape, scale=scale), parts, observed, exact)


def _successes(settings, a, b, trials):
    prior = stats.beta(a, b)
    share = prior.mean() + settings.rng.choice([-1, 1]) * settings.distance * prior.std()
    return round(trials * float(np.clip(share, 0, 1)))


def binomial_share(settings):
    a, b, trials = settings.shape(), settings.shape(), int(settings.rng.integers(5, 60))
    k = _successes(settings, a, b, trials)
    constant = np.log(special.comb(trials, k))
    parts = (
        lambda t: constant + k * np.log(t["x"]) + (trials - k) * np.log1p(-t["x"]),
        lambda t, rng: rng.binomial(trials, t["x"]),
    )
    exact = Exact("x", (a + k) / (a + b + trials), stats.betabinom.logpmf(k, trials, a, b))
    text = f"beta({a:.3g}, {b:.3g}) with {trials} trials"
    return settings.problem(text, stats.beta(a, b), parts, settings.typed(k, INTEGERS), exact)


def multinomial_shares(settings):
    alpha, trials = settings.shape() * settings.rng.uniform(1, 2, 3), 9
    first = _successes(settings, alpha[0], alpha[1:].sum(), trials)
    second = settings.rng.binomial(trials - first, 0.5)
    counts = np.array([first, second, trials - first - second])
    constant = special.gammaln(trials + 1) - special.gammaln(counts + 1).sum()
    parts = (
        lambda t: constant + np.log(t["x"]) @ counts,
        lambda t, rng: rng.multinomial(trials, t["x"]),
    )
    evidence = stats.dirichlet_multinomial.logpmf(counts, alpha, trials)
    exact = Exact("x[0]", (alpha[0] + first) / (alpha.sum() + trials), evidence)
    observed = settings.typed(counts, INTEGERS)
    return settings.problem(f"dirichlet({alpha})", stats.dirichlet(alpha), parts, observed, exact)


def exponential_rate(settings):
    """Its prior is a chi-squared, whose density comes from SciPy and not from a formula of ours."""
    shape, scale, size = settings.shape(), settings.scale, int(settings.rng.integers(2, 30))
    rate = scale * (shape + settings.distance * shape**0.5)
    observed = settings.typed(size / rate, FLOATS)
    total, marginal = float(observed), stats.betaprime(size, shape, scale=1 / scale)

    def within(epsilon):
        nodes, weights = np.polynomial.legendre.leggauss(200)
        low, high = max(0, total - epsilon), total + epsilon
        totals = (high + low + (high - low) * nodes) / 2
        logs = marginal.logpdf(totals) + np.log(weights * (high - low) / 2)
        mean = special.softmax(logs) @ ((shape + size) / (1 / scale + totals))
        return Exact("x", mean, special.logsumexp(logs))

    def simulator(theta, rng):
        with np.errstate(over="ignore"):
            return rng.standard_gamma(size, len(theta["x"])) / theta["x"]

    constant = (size - 1) * np.log(total) - special.gammaln(size)
    parts = lambda t: constant + size * np.log(t["x"]) - total * t["x"], simulator
    exact = Exact("x", (shape + size) / (1 / scale + total), marginal.logpdf(total))
    prior, text = stats.chi2(2 * shape, scale=scale / 2), f"chi2({2 * shape:.3g}, {scale / 2:.3g})"
    epsilon = total / size**0.5 / 4
    return settings.problem(f"{text}, n {size}", prior, parts, observed, exact, epsilon, within)


FAMILIES = [normal_mean, poisson_rate, binomial_share, multinomial_shares, exponential_rate]
