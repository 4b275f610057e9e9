"""Eight of the posteriors, each written once for both PyMC and NumPyro. The last four are large.

A posterior is a function of a `Library` and its data.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.posteriordb import data_of

Data = SimpleNamespace


class Library:
    """`lib(name, family, …)` makes a variable. Families and arguments are spelt as in PyMC."""

    def __call__(self, name: str, family: str, *arguments: Any, shape: int = 0) -> Any: ...

    def observe(self, family: str, observed: np.ndarray, *arguments: Any) -> None:
        """The argument of a Bernoulli is its logit."""

    def derive(self, name: str, value: Any) -> Any: ...


def eight_schools(lib: Library, d: Data) -> None:
    mu, tau = lib("mu", "Normal", 0, 5), lib("tau", "HalfCauchy", 5)
    theta = lib.derive("theta", mu + tau * lib("theta_trans", "Normal", 0, 1, shape=d.J))
    lib.observe("Normal", d.y * 1.0, theta, d.sigma * 1.0)


def kidiq(lib: Library, d: Data) -> None:
    design = np.array([np.ones(d.N), d.mom_hs, d.mom_iq, d.mom_hs * d.mom_iq])
    beta, sigma = lib("beta", "Flat", shape=4), lib("sigma", "HalfCauchy", 2.5)
    lib.observe("Normal", d.kid_score * 1.0, beta @ design, sigma)


def diamonds(lib: Library, d: Data) -> None:
    design = np.ascontiguousarray((d.X[:, 1:] - d.X[:, 1:].mean(axis=0)).T)
    b, intercept = lib("b", "Normal", 0, 1, shape=d.K - 1), lib("Intercept", "StudentT", 3, 8, 10)
    lib.observe("Normal", d.Y, intercept + b @ design, lib("sigma", "HalfStudentT", 3, 10))


def wells(lib: Library, d: Data) -> None:
    distance, arsenic = (d.dist - d.dist.mean()) / 100, d.arsenic - d.arsenic.mean()
    design = np.array([distance, arsenic, distance * arsenic, d.assoc, d.educ / 4])
    lib.observe(
        "Bernoulli", d.switched, lib("alpha", "Flat") + lib("beta", "Flat", shape=5) @ design
    )


def irt_2pl(lib: Library, d: Data) -> None:
    theta = lib("theta", "Normal", 0, lib("sigma_theta", "HalfCauchy", 2), shape=d.J)
    a = lib("a", "LogNormal", 0, lib("sigma_a", "HalfCauchy", 2), shape=d.I)
    b = lib("b", "Normal", lib("mu_b", "Normal", 0, 5), lib("sigma_b", "HalfCauchy", 2), shape=d.I)
    lib.observe("Bernoulli", d.y, a[:, None] * (theta - b[:, None]))


def radon_mn(lib: Library, d: Data) -> None:
    effects = []
    for name in ("alpha", "beta"):
        mu, sigma = lib(f"mu_{name}", "Normal", 0, 10), lib(f"sigma_{name}", "HalfNormal", 1)
        effects.append(lib.derive(name, mu + sigma * lib(f"{name}_raw", "Normal", 0, 1, shape=d.J)))
    alpha, beta = (effect[d.county_idx - 1] for effect in effects)
    lib.observe(
        "Normal", d.log_radon, alpha + beta * d.floor_measure, lib("sigma_y", "HalfNormal", 1)
    )


def radon_all(lib: Library, d: Data) -> None:
    mu, sigma = lib("mu_alpha", "Normal", 0, 10), lib("sigma_alpha", "HalfNormal", 1)
    alpha, beta = (
        lib("alpha", "Normal", mu, sigma, shape=d.J),
        lib("beta", "Normal", 0, 10, shape=2),
    )
    mean = alpha[d.county_idx - 1] + beta[0] * d.log_uppm + beta[1] * d.floor_measure
    lib.observe("Normal", d.log_radon, mean, lib("sigma_y", "HalfNormal", 1))


def lsat(lib: Library, d: Data) -> None:
    answers = np.repeat(d.response, np.diff(d.culm, prepend=0), axis=0).T.copy()
    alpha, theta = (
        lib("alpha", "Normal", 0, 100, shape=d.T),
        lib("theta", "Normal", 0, 1, shape=d.N),
    )
    lib.observe("Bernoulli", answers, lib("beta", "HalfNormal", 100) * theta - alpha[:, None])


POSTERIORS = {
    "eight_schools_noncentered": eight_schools,
    **{one.__name__: one for one in (kidiq, diamonds, wells, irt_2pl, radon_mn, radon_all, lsat)},
}


def in_pymc(name: str) -> Any:
    import pymc as pm

    class Pymc(Library):
        def __call__(self, name: str, family: str, *arguments: Any, shape: int = 0) -> Any:
            names = {"StudentT": ("nu", "mu", "sigma"), "HalfStudentT": ("nu", "sigma")}.get(family)
            keywords = dict(zip(names, arguments, strict=True)) if names else {}
            make = getattr(pm, family)
            return make(name, *(() if names else arguments), **keywords, shape=shape or ())

        def observe(self, family: str, observed: np.ndarray, *arguments: Any) -> None:
            if family == "Bernoulli":
                pm.Bernoulli("y", logit_p=arguments[0], observed=observed)
            else:
                getattr(pm, family)("y", *arguments, observed=observed)

        def derive(self, name: str, value: Any) -> Any:
            return pm.Deterministic(name, value)

    with pm.Model() as model:
        POSTERIORS[name](Pymc(), data_of(name))
    if name == "lsat":  # PyMC's gradient is NaN at its own start, which is 100
        model.set_initval(model["beta"], 1.0)
    return model


def in_numpyro(name: str) -> Callable[[], None]:
    import numpyro
    import numpyro.distributions as dist

    families = {
        "Flat": lambda: dist.ImproperUniform(dist.constraints.real, (), ()),
        "HalfStudentT": lambda nu, sigma: dist.FoldedDistribution(dist.StudentT(nu, 0, sigma)),
        "Bernoulli": dist.BernoulliLogits,
    }

    class Numpyro(Library):
        def __call__(self, name: str, family: str, *arguments: Any, shape: int = 0) -> Any:
            one = (families.get(family) or getattr(dist, family))(*arguments)
            return numpyro.sample(name, one.expand([shape]) if shape else one)

        def observe(self, family: str, observed: np.ndarray, *arguments: Any) -> None:
            one = (families.get(family) or getattr(dist, family))(*arguments)
            numpyro.sample("y", one, obs=observed)

        def derive(self, name: str, value: Any) -> Any:
            return numpyro.deterministic(name, value)

    data, posterior = data_of(name), POSTERIORS[name]
    return lambda: posterior(Numpyro(), data)
