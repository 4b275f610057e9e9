"""Models whose evidence is known."""

import numpy as np
import pandas as pd
from scipy import stats

import compstat_dist as cs
from tests.methods.mcmc.models import log_normal

PINE = {"x": -310.1282855, "z": -301.7046021}  # closed forms; their ratio is 4553.65


def smc(model, **arguments):
    return cs.smc(model, **{"seed": 1, "scheduler": "sync", "draws": 4000} | arguments)


def pine(reference, column):
    """The strength of radiata pine by its density (Williams, 1959). `a` and `b` are standard."""
    table = pd.read_csv(reference / "radiata_pine.csv")
    y, centred = table["y"].to_numpy(), (table[column] - table[column].mean()).to_numpy()

    def log_likelihood(theta):
        a, b, tau = (theta[name][:, None] for name in ("a", "b", "tau"))
        line = 3000 + a / np.sqrt(0.06 * tau) + (185 + b / np.sqrt(6 * tau)) * centred
        return log_normal(y, line, 1 / tau)

    prior = {"tau": stats.gamma(3, scale=1 / 180_000), "a": stats.norm(), "b": stats.norm()}
    return cs.Model(prior, log_likelihood=log_likelihood, vectorized=True)


def sloped(size):
    """Normal means of very different precision, with a gradient; and its log evidence."""
    variances = np.geomspace(1e-2, 1, size)
    model = cs.Model(
        {"x": stats.norm(np.zeros(size), 2)},
        log_likelihood=lambda theta: log_normal(1, theta["x"], variances),
        gradient=lambda theta: {"x": (1 - theta["x"]) / variances},
        vectorized=True,
    )
    return model, log_normal(1, 0, 4 + variances).sum()
