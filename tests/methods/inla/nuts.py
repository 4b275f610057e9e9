"""The models of `problems.py` in NumPyro, which share no density with the package.

`python -m tests.methods.inla.nuts [NAME …]` samples them, and updates `data/nuts.json`. Only a
field's mesh and a Cox model's intervals are read from the fit that is to be checked.
"""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from matplotlib.tri import Triangulation
from numpyro import deterministic, sample
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from scipy.special import logsumexp

from compstat_dist.stats.leave_one_out import psis_loo
from tests.methods.inla.problems import DATA, PROBLEMS, fitted

CHAINS, DRAWS, LEAST_ESS = 4, 2500, 1000  # the draws are repeated until they have that ESS


def log_likelihood(family, data, eta, run):
    y = data["y"].to_numpy(float)

    def wide(name):
        return sample(name, dist.LogNormal(np.log(3), 1.5))

    if "poisson" in family or "negative" in family:
        mean = data["n"].to_numpy() * jnp.exp(eta)
        own = (
            dist.Poisson(mean)
            if "poisson" in family
            else dist.NegativeBinomial2(mean, wide("size"))
        )
        if "zero" in family:
            own = dist.ZeroInflatedDistribution(
                own, gate=sample("zero_probability", dist.Uniform())
            )
        return own.log_prob(y.astype(int))
    if family == "binomial":
        return dist.BinomialLogits(eta, data["n"].to_numpy()).log_prob(y)
    if family == "gaussian":
        return dist.Normal(eta, sample("sd_noise", dist.Exponential())).log_prob(y)
    if family == "student_t":
        df, scale = sample("df", dist.Gamma(2, 0.1)), sample("scale", dist.Exponential())
        return dist.StudentT(df, eta, scale).log_prob(y)
    if family == "gamma":
        return dist.Gamma(shape := wide("shape"), shape / jnp.exp(eta)).log_prob(y)
    if family == "beta":
        return dist.BetaProportion(jax.nn.sigmoid(eta), wide("precision")).log_prob(y)
    seen = data["seen"].to_numpy()
    if family == "weibull":
        own = dist.Weibull(jnp.exp(eta), shape := wide("shape"))
        return jnp.where(seen, own.log_prob(y), -((y / jnp.exp(eta)) ** shape))
    edges = np.append(run.tree["effects"]["baseline_level"], np.inf)
    steps = sample("steps", dist.Normal().expand([len(edges) - 2]))
    walk = sample("sd_baseline", dist.Exponential(2)) * jnp.append(0, steps.cumsum())
    walk -= walk.mean()
    at_risk = np.diff(np.minimum(y[:, None], edges), axis=1)
    last = (at_risk > 0).sum(axis=1) - 1
    return seen * (eta + walk[last]) - jnp.exp(eta) * (at_risk @ jnp.exp(walk))


def varying(columns, groups, sds, correlation):
    """Each row's share of effects with those sds; `correlation` is a Cholesky factor."""
    z = sample("z", dist.Normal().expand([groups.max() + 1, len(sds)]))
    return ((z @ (sds[:, None] * correlation).T)[groups] * columns).sum(axis=1)


def with_slopes(data, terms):
    sds = sample("sds", dist.Exponential().expand([len(terms)]))
    factor = sample("factor", dist.LKJCholesky(len(terms), 2))
    for j, term in enumerate(terms):
        deterministic(f"sd_g[{term}]", sds[j])
        for i in range(j):
            deterministic(f"corr_g[{terms[i]}, {term}]", factor[i] @ factor[j])
    columns = data.assign(Intercept=1.0)[terms].to_numpy()
    return varying(columns, data["g"].to_numpy(), sds, factor)


def field_modes(data, run):
    """The eigenvalues of the mesh's Laplacian, by the cotangent formula; its modes by row."""
    nodes, triangles = (run.tree["fields"][f"field_{n}"].to_numpy() for n in ("nodes", "triangles"))
    mass, stiffness = np.zeros(len(nodes)), np.zeros((len(nodes), len(nodes)))
    for corners in triangles:
        for i, j, k in (np.roll(corners, turn) for turn in range(3)):
            a, b = nodes[i] - nodes[k], nodes[j] - nodes[k]
            twice_area = abs(a[0] * b[1] - a[1] * b[0])
            mass[k] += twice_area / 6
            stiffness[np.ix_([i, j], [i, j])] += (
                a @ b / twice_area / 2 * np.array([[1, -1], [-1, 1]])
            )
    values, vectors = np.linalg.eigh(stiffness / np.sqrt(np.outer(mass, mass)))
    modes, places = vectors / np.sqrt(mass)[:, None], data[["east", "north"]].to_numpy()
    around = triangles[Triangulation(*nodes.T, triangles).get_trifinder()(*places.T)]
    weights = [
        np.linalg.solve(np.vstack([nodes[three].T, np.ones(3)]), [*place, 1])
        for three, place in zip(around, places, strict=True)
    ]
    return values.clip(0), np.einsum("rc,rcm->rm", weights, modes[around])


def with_field(name):
    """The latent values are prior draws, moved by Matheron's rule towards normal stand-ins for the
    data. Dividing the likelihood by the stand-ins' leaves the model exact, and without a funnel."""
    problem = PROBLEMS[name]()
    data, y = problem["data"], problem["data"]["y"].to_numpy(float)
    eigenvalues, modes = field_modes(data, fitted(name))
    design = np.column_stack([np.ones(len(y)), data["x"], modes])

    def model():
        sd = sample("sd_field", dist.Exponential(-np.log(0.05) / 2))
        kappa = 8**0.5 / sample("range_field", dist.InverseGamma(1, -0.1 * np.log(0.05)))
        sds = jnp.append(jnp.full(2, 5), (4 * np.pi) ** 0.5 * kappa * sd / (kappa**2 + eigenvalues))
        if problem["family"] == "gaussian":
            guess, blur = y, sample("sd_noise", dist.Exponential()) * np.ones(len(y))
        else:
            guess, blur = np.log((y + 0.5) / data["n"].to_numpy()), (y + 0.5) ** -0.5
        factor = jnp.linalg.cholesky((design * sds**2) @ design.T + jnp.diag(blur**2))
        latent = sds * sample("z", dist.Normal().expand([len(sds)]))
        gap = guess - design @ latent - blur * sample("e", dist.Normal().expand([len(y)]))
        latent += sds**2 * (jax.scipy.linalg.cho_solve((factor, True), gap) @ design)
        deterministic("Intercept", latent[0]), deterministic("x", latent[1])
        terms = stand_ins = dist.Normal(eta := design @ latent, blur).log_prob(guess)
        if problem["family"] != "gaussian":
            terms = log_likelihood(problem["family"], data, eta, None)
        sample("guess", dist.MultivariateNormal(scale_tril=factor), obs=guess)
        deterministic("eta", eta)
        numpyro.factor("y", (deterministic("terms", terms) - stand_ins).sum())

    return model


def with_groups(name):
    problem, run = PROBLEMS[name](), fitted(name)
    data = problem["data"]

    def model():
        a, b = (sample(term, dist.Normal(0, 5)) for term in ("Intercept", "x"))
        if "slopes" in name:
            effect = with_slopes(data, ["Intercept", "x", "w"][: 2 + ("three" in name)])
        else:
            sds = sample("sd_g", dist.Exponential())[None]
            effect = varying(1, data["g"].to_numpy(), sds, np.eye(1))
        eta = deterministic("eta", a + b * data["x"].to_numpy() + effect)
        terms = deterministic("terms", log_likelihood(problem["family"], data, eta, run))
        numpyro.factor("y", terms.sum())

    return model


def default_sd(name, mean):
    """A Lomax distribution of shape 3 is a Pareto one, moved to start at 0."""
    return deterministic(name, 2 * mean * (sample(f"_{name}", dist.Pareto(1, 3)) - 1))


def sleepstudy():
    data = PROBLEMS["sleepstudy"]()["data"]
    y, days = data["Reaction"].to_numpy(), data["Days"].to_numpy() - 4.5
    middle = sample("middle", dist.Normal(y.mean(), 10 * y.std()))
    slope = sample("Days", dist.Normal(0, 10 * y.std() / days.std()))
    deterministic("Intercept", middle - 4.5 * slope)
    a, b = (
        default_sd("at the middle", y.std()),
        default_sd("sd_Subject[Days]", y.std() / days.std()),
    )
    r = sample("r", dist.Uniform(-1, 1))
    first = deterministic("sd_Subject[Intercept]", jnp.sqrt(a**2 - 9 * r * a * b + 20.25 * b**2))
    deterministic("corr_Subject[Intercept, Days]", (r * a - 4.5 * b) / first)
    factor = jnp.array([[1, 0], [r, jnp.sqrt(1 - r**2)]])
    columns, groups = np.column_stack([np.ones(len(y)), days]), data["Subject"].factorize()[0]
    eta = middle + slope * days + varying(columns, groups, jnp.array([a, b]), factor)
    terms = dist.Normal(deterministic("eta", eta), default_sd("sd_noise", y.std())).log_prob(y)
    numpyro.factor("y", deterministic("terms", terms).sum())


def cbpp():
    data = PROBLEMS["cbpp"]()["data"]
    y, n = data["incidence"].to_numpy(), data["size"].to_numpy()
    x = 1.0 * (data["period"].to_numpy()[:, None] == [2, 3, 4])
    middle = sample("middle", dist.Normal(np.log((y.sum() + 0.5) / ((n - y).sum() + 0.5)), 10))
    b = jnp.array(
        [sample(f"C(period)[T.{j + 2}]", dist.Normal(0, 10 / x[:, j].std())) for j in range(3)]
    )
    eta = deterministic("Intercept", middle - x.mean(axis=0) @ b) + x @ b
    eta += varying(1, data["herd"].to_numpy() - 1, default_sd("sd_herd", 1)[None], np.eye(1))
    terms = dist.BinomialLogits(deterministic("eta", eta), n).log_prob(y)
    numpyro.factor("y", deterministic("terms", terms).sum())


def sampled(name):
    """All the draws, those of the rows to be compared, and the number of divergences."""
    build = with_field if "field" in name else with_groups
    model = {"sleepstudy": sleepstudy, "cbpp": cbpp}.get(name) or build(name)
    chains = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model, target_accept_prob=0.8 if "field" in name else 0.9),
        num_warmup=200 if "field" in name else 500,
        num_samples=DRAWS // 2 if "field" in name else DRAWS,
        num_chains=CHAINS,
        chain_method="sequential" if "field" in name else "vectorized",
        progress_bar=False,
    )
    key, batches, divergences = jax.random.key(0), [], 0
    while True:
        chains.run(key)
        batches.append(chains.get_samples(group_by_chain=True))
        divergences += int(chains.get_extra_fields()["diverging"].sum())
        draws = {site: np.hstack([one[site] for one in batches]) for site in batches[0]}
        rows = {row: draws[row] for row in fitted(name).summary().index[:-1]}
        rows |= {f"predictor[{row}]": draws["eta"][..., row] for row in range(0, 50, 12)}
        if min(map(effective_sample_size, rows.values())) > LEAST_ESS:
            return draws, rows, divergences
        chains.post_warmup_state, key = chains.last_state, chains.last_state.rng_key


def answer(name):
    draws, rows, divergences = sampled(name)
    loo, terms = psis_loo([np.moveaxis(draws["terms"], 2, 0)]), np.concatenate(draws["terms"])
    waic = logsumexp(terms, axis=0) - np.log(len(terms)) - terms.var(axis=0)
    return {
        "mean and sd": {
            row: [float(f"{v:.5g}") for v in (x.mean(), x.std())] for row, x in rows.items()
        },
        "least ess": round(min(float(effective_sample_size(x)) for x in rows.values())),
        "largest r_hat": round(max(float(split_gelman_rubin(x)) for x in rows.values()), 3),
        "divergences": divergences,
        "elpd_loo": round(loo.elpd.sum(), 2),
        "rows with pareto k over 0.7": int((loo.pareto_k > 0.7).sum()),
        "elpd_waic": round(waic.sum(), 2),
    }


if __name__ == "__main__":
    numpyro.enable_x64()
    path = DATA / "nuts.json"
    found = json.loads(path.read_text("utf-8")) if path.exists() else {}
    for problem in sys.argv[1:] or PROBLEMS:
        found[problem] = answer(problem)
        lines = [f"{json.dumps(name)}: {json.dumps(one)}" for name, one in found.items()]
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
