"""Problems with known answers, and calls with a fixed seed in this process."""

import numpy as np
from scipy import stats

import compstat_dist as cs
from tests.contract.cases import cubic

FIXED = {"seed": 1, "scheduler": "sync"}
CUBIC = [  # by quadrature: epsilon, acceptance, mean, sd, and the mass of each mode
    (10, 0.243577, 0.0625, 1.4203, [0.2519, 0.4721, 0.2760]),
    (7.5, 0.207856, -0.0678, 1.3861, [0.2703, 0.4895, 0.2402]),
    (5, 0.150124, -0.3026, 1.3356, [0.3066, 0.5006, 0.1929]),
    (2.5, 0.072147, -0.3078, 1.3357, [0.3044, 0.5067, 0.1888]),
    (1, 0.027329, -0.2729, 1.3567, [0.3022, 0.5011, 0.1967]),
]
MODE_EDGES = [-1.1547, 1.1547]


def abc(model, observed, **options):
    return cs.abc_rejection(model, observed, **FIXED | options)


def smc(model, observed, **options):
    return cs.abc_smc(model, observed, **FIXED | options)


def simulate(model, **options):
    return cs.simulate(model, **FIXED | options)


def batched(prior, simulator, **options):
    return cs.Model(prior, simulator=simulator, vectorized=True, **options)


def cubic_model(vectorized=True):
    return cs.Model({"t": stats.uniform(-10, 20)}, simulator=cubic, vectorized=vectorized)


def normal_mean(sd=1.0, **options):
    """With sd 1, the posterior is N(y / 2, 1 / 2)."""
    return batched({"m": stats.norm()}, lambda theta, rng: rng.normal(theta["m"], sd), **options)


def assert_near(row, expected):
    assert abs(row["estimate"] - expected) < 4 * row["mcse"]


def assert_mean(run, function, expected):
    """Of a function of the particles, or else of the posterior's draws."""
    if "particles" in run.tree.children:
        draws = {name: array.values for name, array in run.tree["particles"].data_vars.items()}
    else:
        draws = {name: array.values[0] for name, array in run.posterior.data_vars.items()}
    values = function(draws).astype(float)
    weights = np.exp(draws.get("log_weight", 0 * values))
    weights /= weights.sum()
    mean = weights @ values
    facts = run.tree.attrs["result"].get("adjustment") or {"inflation": 1}
    assert abs(mean - expected) < 4 * facts["inflation"] * np.hypot.reduce(
        weights * (values - mean)
    )


def assert_honest(tables, truths):
    """Over many seeds, the errors are as large as stated, and centred."""
    for row, truth in truths.items():
        z = np.array([(t.loc[row, "estimate"] - truth) / t.loc[row, "mcse"] for t in tables])
        assert abs(np.mean(z**2) - 1) < 4 * np.sqrt(2 / len(z)), row
        assert abs(z.mean()) < 4 / np.sqrt(len(z)), row
