"""One job or more for every method, each a function of its count and the common options."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import compstat_dist as cs
from compstat_dist.methods.neural.ensemble import ENSEMBLE_GROUPS
from tests.contract import series
from tests.methods.neural.models import normal as normal_mean
from tests.methods.prediction.models import X, Y
from tests.methods.prediction.models import regression as line
from tests.models.imported import models as imported

VALUES = np.random.default_rng(0).exponential(size=400)


class Case(NamedTuple):
    method: str
    counter: str | None  # the argument that extends it, if any does
    count: int
    arguments: Callable[[], dict]
    derived: tuple[str, ...] = ()  # groups that are written anew when the run stops

    def run(self, count=None, **options):
        counts = {self.counter: count or self.count} if self.counter else {}
        arguments = {"seed": 7} | counts | self.arguments() | options
        return getattr(cs, self.method)(**arguments)


def cubic(theta, rng):
    t = theta["t"]
    return rng.normal(2 * (t + 2) * t * (t - 2), (0.1 + t**2) ** 0.5)


def cubic_abc(vectorized, **arguments):
    model = cs.Model({"t": stats.uniform(-10, 20)}, simulator=cubic, vectorized=vectorized)
    return lambda: {"model": model, "observed": 2.0} | arguments


def fragile(theta, rng):
    if theta["scale"] > 2.5:
        raise ValueError("too wide")
    return {"y": rng.normal(theta["mu"], theta["scale"]), "n": rng.poisson(3)}


def fragile_abc():
    prior = {"mu": stats.norm([0, 1], 2), "scale": stats.gamma(2), "k": stats.randint(0, 3)}
    return {
        "model": cs.Model(prior, simulator=fragile),
        "observed": {"y": [0.5, 1.0], "n": 3},
        "epsilon": 3,
        "on_error": "record",
    }


def fragile_smc():
    return fragile_abc() | {
        "epsilon": None,
        "draws": 40,
        "distance": "adaptive",
        "adjust": "linear",
    }


def stored_abc():
    model = cubic_abc(True)()["model"]
    stored = cs.simulate(model, draws=150_000, seed=1, scheduler="sync")
    return {"model": stored, "observed": 2.0, "epsilon": 1, "summaries": "learned", "batch": 2500}


def tiny_neural():
    return {"model": normal_mean(), "observed": [1, 2], "simulations": 250}


def stored_neural():
    stored = cs.simulate(normal_mean(), draws=300, seed=1, scheduler="sync")
    return {"model": stored, "observed": [1, 2], "draws": 200}


def fragile_neural():
    return {key: one for key, one in fragile_abc().items() if key != "epsilon"} | {"draws": 60}


def fragile_grid():
    grid = pd.DataFrame({"k": [0, 2], "label": ["a", "b"]})
    return {"model": fragile_abc()["model"], "given": grid, "on_error": "record"}


def births(theta, rng):
    """Nearly always two events, so that a longer path comes only after rows are stored."""
    if theta["rate"] > 6:
        raise ValueError("too fast")
    times = rng.exponential(1 / theta["rate"], 2 + rng.poisson(0.02)).cumsum()
    return {"times": times, "first": times[0]}


def paths(**arguments):
    model = cs.Model({"rate": stats.gamma(2)}, simulator=births)
    return lambda: {"model": model, "on_error": "record"} | arguments


def first_two(data):
    return data["times"][:2]


def kept_paths(**arguments):
    return paths(observed={"times": [0.3, 1.0], "first": 0.3}, summaries=first_two, **arguments)


def regression(theta):
    residuals = VALUES[:20] - np.sum(theta["beta"], axis=-1, keepdims=True)
    sigma = np.asarray(theta["sigma"])[..., None]
    return -0.5 * (residuals / sigma) ** 2 - np.log(sigma)


def slopes(theta):
    residuals = VALUES[:20] - np.sum(theta["beta"], axis=-1, keepdims=True)
    sigma, shift = theta["sigma"], residuals.sum(axis=-1) / theta["sigma"] ** 2
    return {
        "beta": np.stack([shift, shift], axis=-1),
        "sigma": (residuals**2).sum(axis=-1) / sigma**3 - 20 / sigma,
    }


def draw_sum(theta, rng):
    """The first coefficient, given the rest."""
    beta, precision = theta["beta"].copy(), 1 / 9 + 20 / theta["sigma"] ** 2
    mean = (VALUES[:20] - beta[1]).sum() / theta["sigma"] ** 2 / precision
    beta[0] = rng.normal(mean, precision**-0.5)
    return {"beta": beta}


def stretch(theta, rng):
    log = rng.normal(0, 0.3)
    return {"sigma": theta["sigma"] * np.exp(log)}, log


SWEEP = [
    cs.kernels.Gibbs("beta", draw_sum),
    cs.kernels.Metropolis("beta", scale=0.5, block=False),
    cs.kernels.Metropolis("sigma", propose=stretch),
]


def chains(vectorized, gradient=None, derived=None, **arguments):
    prior = {"beta": stats.norm([0, 0], 3), "sigma": stats.halfnorm(0, 2)}
    parts = {"log_likelihood": regression, "gradient": gradient, "derived": derived}
    model = cs.Model(prior, vectorized=vectorized, **parts)
    return lambda: {"model": model, "warmup": 200} | arguments


def spread_fit():
    def log_likelihood(theta):
        return regression(theta) if theta["sigma"] < 3 else np.nan

    prior = {"beta": stats.norm([0], 3), "sigma": stats.halfnorm(0, 2)}
    return {"model": cs.Model(prior, log_likelihood=log_likelihood), "on_error": "record"}


def nested(vectorized, **arguments):
    def log_likelihood(theta):
        return np.where(theta["sigma"] < 3, regression(theta).sum(axis=-1), np.nan)

    prior = {"beta": stats.norm([0, 0], 3), "sigma": stats.halfnorm(0, 2)}
    parts = {"log_likelihood": log_likelihood, "derived": lambda t: {"sum": t["beta"].sum(-1)}}
    model = cs.Model(prior, vectorized=vectorized, **parts)
    return lambda: {"model": model, "on_error": "record"} | arguments


def resampling(data, statistic, **arguments):
    return lambda: {"data": data, "statistic": statistic} | arguments


def exponentials(data, rng):
    return rng.exponential(size=len(data))


def skew(sample):
    return sample.mean() - np.median(sample)


def spread(sample):
    return {"low": sample.min(), "sd": sample.std()}


def median_gap(a, b):
    return np.median(a) - np.median(b)


def powers(x):
    return np.stack([x, x**2], axis=-1)


def weighted_integral():
    return {
        "function": powers,
        "distribution": stats.expon(),
        "sampling": "antithetic",
        "proposal": stats.expon(0, 2),
        "controls": (np.sqrt, np.pi**0.5 / 2),
    }


def sobol_integral():
    marginals = [stats.uniform(), stats.expon()]
    return {"function": np.sin, "distribution": marginals, "sampling": "sobol"}


def normal_from_laplace():
    return {"log_density": lambda x: -0.5 * x**2, "proposal": stats.laplace(), "log_bound": 1.2}


class NoisyMean:
    def __init__(self):
        self.random_state = None

    def fit(self, X, y):
        self.mean = np.random.default_rng(self.random_state).choice(y, len(y)).mean()

    def predict(self, X, return_std=False):
        mean = np.full(len(X), self.mean)
        return (mean, np.ones(len(X))) if return_std else mean


class Thirds:
    def __init__(self):
        self.random_state = None

    def split(self, X, y):
        for test in np.split(np.random.default_rng(self.random_state).permutation(len(y)), 3):
            yield np.setdiff1d(np.arange(len(y)), test), test


def validation(**arguments):
    return lambda: {"estimator": NoisyMean(), "X": np.zeros((60, 1)), "y": VALUES[:60]} | arguments


def rough_hill(theta, rng):
    if theta["x"] > 0.8:
        raise ValueError("too far")
    return rng.normal(-((theta["x"] - 0.3) ** 2) - np.log(theta["n"] / 9) ** 2 / 20, 0.01)


def noisy_search():
    bounds = {"x": (0, 1), "n": (1, 100, "integer", "log")}
    return {"function": rough_hill, "bounds": bounds, "direction": "maximize", "on_error": "record"}


NEURAL_RESULT = (*ENSEMBLE_GROUPS, "posterior", "sample_stats")
SMC_RESULT = ("posterior", "sample_stats", "particle", "evidence", "unadjusted")


def latent_counts():
    table = {"y": np.floor(8 * VALUES[:120]), "x": VALUES[120:240], "t": np.arange(120) // 4}
    effects = [cs.latent.RW1("t", sd_prior=stats.expon())]
    return {"formula": "y ~ x", "data": table, "family": "poisson", "effects": effects}


def latent_field():
    """Its hyperparameters are integrated on a lattice."""
    table = {"y": np.floor(8 * VALUES[:120]), "x": VALUES[120:240], "g": np.arange(120) % 10}
    table |= {"east": np.arange(120) // 12, "north": np.arange(120) % 12}
    effects = [cs.latent.Matern(["east", "north"], range_prior=12, max_edge=2)]
    model = {"formula": "y ~ x + (1 | g)", "family": "negative_binomial", "effects": effects}
    return model | {"data": table}


def latent_slopes():
    """Its hyperparameters are sampled."""
    table = {"y": VALUES[:120], "x": VALUES[120:240], "g": np.arange(120) % 10}
    return {"formula": "y ~ x + (1 + x | g)", "data": table}


@cache
def latent_fit():
    model = latent_counts() | {"formula": "y ~ x + (1 | g)", "family": "negative_binomial"}
    model["priors"] = {"size": 1}
    model["data"]["g"] = np.arange(120) % 10
    return cs.inla(**model, draws=3000, seed=1, scheduler="sync")


def new_rows():
    """With levels and steps that the fit has, and others."""
    table = {"x": VALUES[:40], "g": np.arange(40) % 13, "t": np.arange(40)}
    return {"run": latent_fit(), "data": table}


def resampled_group(rows, rng):
    if rows["x"].iloc[0] > 3:
        raise ValueError("too large")
    return cs.bootstrap(rows["x"], "mean", n_resamples=1999)


def groups():
    table = pd.DataFrame({"site": (np.arange(400) ** 0.9 // 8).astype(int), "x": VALUES})
    return {"function": resampled_group, "items": table, "by": "site", "on_error": "record"}


def scenario(settings, rng):
    sample = rng.normal(settings["mu"], size=settings["n"])
    return {"mean": sample.mean(), "found": sample.mean() > 0, "values": sample}


def scenarios():
    return {"function": scenario, "items": pd.DataFrame({"n": [3, 5], "mu": [0.0, 0.5]})}


def calibration():
    model = cubic_abc(True)()["model"]

    def fit(data, rng):
        return cs.abc_rejection(model, data, draws=30, simulations=3000, batch=3000)

    return {"model": model, "fit": fit}


def outcomes():
    """Columns repeat, so that an archive of the store is small."""
    return {"data": np.tile(np.sin(np.arange(750) ** 2.0).reshape(30, -1), 160), "statistic": "t"}


def firms():
    rows = np.arange(400)
    return pd.DataFrame({"y": VALUES, "x": np.sin(rows), "firm": rows % 20, "w": 1 + rows % 3})


def by_firm(**design):
    return lambda: {"data": firms(), "statistic": "y ~ x", "clusters": "firm"} | design


def partitions(**question):
    def arguments():
        import dask.dataframe as dd

        return {"data": dd.from_pandas(firms(), npartitions=7)} | question

    return arguments


@cache
def earlier_fit(draws):
    model = line(X[:, :2], vectorized=False)
    return cs.mcmc(model, draws=draws, chains=2, warmup=100, seed=1, scheduler="sync")


def warm_start():
    return {"model": line(X[:, :2], Y + 0.1), "initial": earlier_fit(300), "chains": 3}


def predictions(vectorized):
    """A vectorised block holds fewer draws, the wider the data are."""
    x, y = (np.repeat(one, 200 if vectorized else 1, axis=0) for one in (X[:, :2], Y))
    own = {"dims": {"beta": "term"}, "coords": {"term": ["a", "b"]}, "vectorized": vectorized}
    model = line(x, y, derived=lambda theta: {"sum": theta["beta"].sum(axis=-1)}, **own)
    return lambda: {"run": earlier_fit(300), "model": model, "observed": y}


def exchanges(vectorized, **arguments):
    def simulator(theta, rng):
        if ((rate := np.asarray(theta["rate"])) > 1.8).any():
            raise ValueError("too high")
        return rng.exponential(size=(*rate.shape, 20)) / rate[..., None]

    def log_density(theta, data):
        return -theta["rate"] * data.sum(axis=-1)

    model = cs.Model({"rate": stats.gamma(2)}, simulator=simulator, vectorized=vectorized)
    own = {"observed": VALUES[:20], "log_density": log_density, "on_error": "record"}
    return lambda: {"model": model, "warmup": 100} | own | arguments


TWO = (VALUES[:200], VALUES[200:])
CASES = {
    "abc-scalar": Case("abc_rejection", "draws", 3000, cubic_abc(False, epsilon=1)),
    "abc-vectorized": Case("abc_rejection", "draws", 100_000, cubic_abc(True, epsilon=1)),
    "abc-nearest": Case(
        "abc_rejection",
        "simulations",
        3_000_000,
        cubic_abc(True, draws=500),
        derived=("posterior", "sample_stats"),
    ),
    "abc-failures": Case("abc_rejection", "draws", 2500, fragile_abc),
    "abc-stored": Case("abc_rejection", "draws", 3000, stored_abc),
    "abc-smc-scalar": Case("abc_smc", "simulations", 330, fragile_smc, SMC_RESULT),
    "neural": Case("neural_inference", "draws", 200, tiny_neural),
    "neural-fragile": Case("neural_inference", "simulations", 330, fragile_neural, NEURAL_RESULT),
    "neural-stored": Case("neural_inference", "simulations", 300, stored_neural, NEURAL_RESULT),
    "abc-smc-vectorized": Case(
        "abc_smc", "simulations", 20_000, cubic_abc(True, draws=600, adjust="linear"), SMC_RESULT
    ),
    "abc-coverage": Case("abc_coverage", "replicates", 60, cubic_abc(True, draws=50)),
    "simulate-grid": Case("simulate", "draws", 100, fragile_grid),
    "simulate-ragged": Case("simulate", "draws", 3000, paths()),
    "abc-kept": Case(
        "abc_rejection",
        "draws",
        600,
        kept_paths(keep="outputs", epsilon=0.5, distance="mad", pilot=300),
    ),
    "abc-smc-kept": Case(
        "abc_smc",
        "simulations",
        2500,
        kept_paths(keep="summaries", draws=100, adjust="linear"),
        SMC_RESULT,
    ),
    "bootstrap-named": Case("bootstrap", "n_resamples", 400_000, resampling(VALUES, "mean")),
    "bootstrap-callable": Case("bootstrap", "n_resamples", 5000, resampling(VALUES, spread)),
    "permutation-named": Case(
        "permutation_test", "n_resamples", 400_000, resampling(TWO, "mean_difference")
    ),
    "permutation-callable": Case(
        "permutation_test", "n_resamples", 4000, resampling(TWO, median_gap)
    ),
    "bootstrap-blocks": Case(
        "bootstrap", "n_resamples", 4000, resampling(VALUES, spread, block_length=5)
    ),
    "bootstrap-clusters": Case(
        "bootstrap",
        "n_resamples",
        200_000,
        resampling(VALUES, "mean", clusters=np.arange(400) // 4, strata=np.arange(400) // 100),
    ),
    "permutation-paired": Case(
        "permutation_test", "n_resamples", 4000, resampling(TWO, median_gap, kind="paired")
    ),
    "monte-carlo": Case(
        "monte_carlo_test", "n_resamples", 5000, resampling(VALUES, skew, simulator=exponentials)
    ),
    "permutation-exact": Case(
        "permutation_test", "n_resamples", 4000, resampling((VALUES[:7], VALUES[7:14]), median_gap)
    ),
    "integrate-weighted": Case("integrate", "draws", 1_000_000, weighted_integral, ("tails",)),
    "integrate-sobol": Case("integrate", "draws", 2**21, sobol_integral, ("tails",)),
    "rejection": Case("rejection_sample", "draws", 400_000, normal_from_laplace),
    "validation-grouped": Case(
        "cross_validate",
        "repeats",
        60,
        validation(cv=4, groups=np.arange(60) // 5, scoring=["rmse", "crps"]),
    ),
    "validation-splitter": Case("cross_validate", "repeats", 60, validation(cv=Thirds())),
    "likelihood": Case(
        "maximum_likelihood", "starts", 12, spread_fit, ("fit", "optima", "profile")
    ),
    "optimise": Case("bayes_optimize", "evaluations", 26, noisy_search, ("surrogate", "kernel")),
    "permutation-counted": Case("permutation_test", "n_resamples", 20_000, outcomes, ("counts",)),
    "permutation-term": Case("permutation_test", "n_resamples", 9000, by_firm(term="x")),
    "bootstrap-wild": Case("bootstrap", "n_resamples", 9000, by_firm(wild=True)),
    "bootstrap-survey": Case("bootstrap", "n_resamples", 9000, by_firm(weights="w")),
    "bootstrap-partitions": Case("bootstrap", "n_resamples", 3000, partitions(statistic="y ~ x")),
    "bootstrap-quantile": Case(
        "bootstrap", "n_resamples", 3000, partitions(statistic="median", columns="y")
    ),
    "each-scenario": Case("for_each", "replicates", 600, scenarios, ("stacked", "summary")),
    "each-group": Case("for_each", None, 0, groups),
    "calibration": Case("sbc", "replicates", 60, calibration),
    "inla": Case("inla", "draws", 4000, latent_counts),
    "inla-field": Case("inla", "draws", 4000, latent_field),
    "inla-slopes": Case("inla", "draws", 20_000, latent_slopes),
    "mcmc-scalar": Case("mcmc", "draws", 1000, chains(False, chains=3, thin=2)),
    "mcmc-vectorized": Case("mcmc", "draws", 1000, chains(True, chains=16)),
    "mcmc-hmc": Case("mcmc", "draws", 300, chains(True, slopes, chains=4, pointwise=True)),
    "mcmc-nuts": Case("mcmc", "draws", 200, chains(False, slopes, chains=2, warmup=100)),
    "mcmc-nuts-vectorized": Case(
        "mcmc", "draws", 200, chains(True, slopes, chains=3, kernel="nuts")
    ),
    "mcmc-stan": Case("mcmc", "draws", 2000, lambda: {"model": imported.stan(), "thin": 2}),
    "mcmc-pymc": Case("mcmc", "draws", 2000, lambda: {"model": imported.pymc(), "pointwise": True}),
    "mcmc-numpyro": Case("mcmc", "draws", 500, lambda: {"model": imported.numpyro(), "chains": 16}),
    "mcmc-jax": Case("mcmc", "draws", 300, lambda: {"model": imported.jax()}),
    "mcmc-slice": Case("mcmc", "draws", 150, chains(True, chains=2, warmup=100, kernel="slice")),
    "mcmc-sweep": Case(
        "mcmc",
        "draws",
        300,
        chains(False, None, lambda t: {"sum": t["beta"].sum()}, chains=2, kernel=SWEEP),
    ),
    "mcmc-warm": Case("mcmc", "draws", 1500, warm_start),
    "predict-scalar": Case("predict", None, 0, predictions(False)),
    "predict-vectorized": Case("predict", None, 0, predictions(True)),
    "predict-rows": Case("predict", None, 0, new_rows),
    "nested-scalar": Case("nested_sampling", None, 0, nested(False, live_points=90, batch=8)),
    "nested-vectorized": Case("nested_sampling", None, 0, nested(True, live_points=300, batch=40)),
    "kalman": Case("kalman_filter", None, 0, series.linear),
    "unscented": Case("unscented_filter", None, 0, series.pendulum(400)),
    "ensemble": Case(
        "ensemble_filter", "replicates", 6, series.pendulum(60, members=10), series.STATES
    ),
    "ensemble-spread": Case(
        "ensemble_filter",
        "replicates",
        4,
        series.pendulum(12, members=10, batch=4, analysis="perturbed"),
        series.STATES,
    ),
    "particles": Case("particle_filter", "replicates", 70, series.counts, series.STATES),
    "pmmh": Case("pmmh", "draws", 150, series.calibration(**series.CHAINS), series.STATES),
    "exchange-scalar": Case("exchange", "draws", 150, exchanges(False, chains=2)),
    "exchange-vectorized": Case("exchange", "draws", 300, exchanges(True, chains=5, thin=2)),
    "smc2": Case("smc2", None, 0, series.calibration(draws=64, particles=3)),
    "smc-scalar": Case("smc", None, 0, lambda: spread_fit() | {"draws": 1000}),
    "smc-gradient": Case("smc", None, 0, lambda: {"model": chains(True, slopes)()["model"]}),
    "tempering-scalar": Case(
        "parallel_tempering", "draws", 400, chains(False, chains=2, temperatures=4)
    ),
    "tempering-nuts": Case(
        "parallel_tempering", "draws", 100, chains(True, slopes, temperatures=4, kernel="nuts")
    ),
    "tempering-vectorized": Case("parallel_tempering", "draws", 600, chains(True, chains=3)),
}
