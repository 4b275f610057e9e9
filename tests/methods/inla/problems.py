"""Problems with every family and new effect, whose priors are all stated.

`nuts.py` writes the same models again in NumPyro, and keeps its answers in `data/nuts.json`.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import compstat_dist as cs

DATA = Path(__file__).with_name("data")
OPTIONS = {"seed": 1, "scheduler": "sync", "draws": 1}
GROUPED = "y ~ x + (1 | g)"
TERMS = {"Intercept": stats.norm(0, 5), "x": stats.norm(0, 5)}
WIDE = stats.lognorm(1.5, scale=3)
OWN = {
    "gaussian": {"sd_noise": stats.expon()},
    "negative_binomial": {"size": WIDE},
    "zero_inflated_poisson": {"zero_probability": stats.uniform()},
    "zero_inflated_negative_binomial": {"size": WIDE, "zero_probability": stats.uniform()},
    "gamma": {"shape": WIDE},
    "beta": {"precision": WIDE},
    "student_t": {"scale": stats.expon(), "df": stats.gamma(2, scale=10)},
    "weibull": {"shape": WIDE},
    "cox": {"sd_baseline": stats.expon(scale=0.5)},
}
FAMILIES = ["poisson", "binomial", *OWN]


def responses(family, eta, rng):
    """The columns `y`, and `n` for its exposure or trials, or `seen` for its event."""
    rows = len(eta)
    if family in ("weibull", "cox"):
        times = np.exp(eta if family == "weibull" else -eta / 1.5) * rng.weibull(1.5, rows)
        ends = rng.exponential(3 * times.mean(), rows)
        return {"y": np.minimum(times, ends), "seen": times <= ends}
    n, p = rng.integers(1, 6, rows), special.expit(eta)
    rate = n * np.exp(eta) * (rng.gamma(3, 1 / 3, rows) if "negative" in family else 1)
    if "poisson" in family or "negative" in family:
        return {"y": rng.poisson(rate) * (rng.random(rows) > 0.25 * ("zero" in family)), "n": n}
    return {
        "binomial": lambda: {"y": rng.binomial(n, p), "n": n},
        "gaussian": lambda: {"y": rng.normal(eta, 0.7)},
        "student_t": lambda: {"y": eta + 0.7 * rng.standard_t(4, rows)},
        "gamma": lambda: {"y": rng.gamma(3, np.exp(eta) / 3)},
        "beta": lambda: {"y": rng.beta(8 * p, 8 * (1 - p))},
    }[family]()


def arguments(family, data, formula=GROUPED, **priors):
    sizes = {"trials" if family == "binomial" else "exposure": "n"} if "n" in data else {}
    own = sizes | ({"event": "seen"} if "seen" in data else {})
    priors = TERMS | OWN.get(family, {}) | priors
    return {
        "formula": formula,
        "data": pd.DataFrame(data),
        "family": family,
        "priors": priors,
    } | own


def grouped(family, groups=20, each=12, sd=0.5, seed=0):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(groups), each)
    x = rng.normal(size=len(g))
    columns = responses(family, 0.5 + 0.4 * x + rng.normal(0, sd, groups)[g], rng)
    return arguments(family, columns | {"x": x, "g": g}, sd_g=stats.expon())


def slopes(family, side, groups=30, each=12):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(groups), each)
    x = np.column_stack([np.ones(len(g)), rng.normal(1, 1, len(g)), rng.normal(size=len(g))])
    covariance = np.array([[0.36, 0.12, 0], [0.12, 0.16, -0.1], [0, -0.1, 0.25]])[:side, :side]
    own = rng.multivariate_normal(np.zeros(side), covariance, groups, method="cholesky")[g]
    columns = responses(family, 0.5 + 0.4 * x[:, 1] + np.vecdot(own, x[:, :side]), rng)
    formula = f"y ~ x + (1 + x{' + w' * (side == 3)} | g)"
    priors = {"sd_g": stats.expon(), "corr_g": cs.LKJ(side, 2)}
    return arguments(family, columns | {"x": x[:, 1], "w": x[:, 2], "g": g}, formula, **priors)


def matern_covariance(a, b, sd, reach):
    scaled = 8**0.5 / reach * np.linalg.norm(a[:, None] - b, axis=2).clip(1e-12)
    return sd**2 * scaled * special.k1(scaled)


def field(family, rows=150, max_edge=0.08):
    rng = np.random.default_rng(0)
    places, x = rng.random((rows, 2)), rng.normal(size=rows)
    surface = np.linalg.cholesky(matern_covariance(places, places, 1, 0.5)) @ rng.normal(size=rows)
    columns = responses(family, 0.5 + 0.4 * x + surface, rng)
    columns |= {"x": x, "east": places[:, 0], "north": places[:, 1]}
    priors = {"range_prior": (0.1, 0.05), "sd_prior": (2, 0.05)}
    effect = cs.latent.Matern(["east", "north"], max_edge=max_edge, **priors)
    return arguments(family, columns, "y ~ x") | {"effects": [effect]}


def sleepstudy():
    """With the default priors."""
    data = pd.read_csv(DATA / "sleepstudy.csv")
    return {"formula": "Reaction ~ Days + (Days | Subject)", "data": data}


def cbpp():
    """With the default priors."""
    formula, data = "incidence ~ C(period) + (1 | herd)", pd.read_csv(DATA / "cbpp.csv")
    return {"formula": formula, "data": data, "family": "binomial", "trials": "size"}


PROBLEMS = {family: lambda family=family: grouped(family) for family in FAMILIES}
PROBLEMS |= {  # groups so small that Laplace's method is strained
    f"{family}, groups of 2": lambda family=family: grouped(family, 80, 2, sd=1)
    for family in FAMILIES[3:]
}
PROBLEMS |= {
    "slopes, poisson": lambda: slopes("poisson", 2),
    "slopes, three terms": lambda: slopes("gaussian", 3),
    "field, gaussian": lambda: field("gaussian"),
    "field, poisson": lambda: field("poisson"),
    "sleepstudy": sleepstudy,
    "cbpp": cbpp,
}


@cache
def fitted(name):
    return cs.inla(**PROBLEMS[name](), **OPTIONS)
