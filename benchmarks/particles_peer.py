"""The `particles` package's side of the `filters` suite. It runs in that package's environment.

Each line of input is a JSON job. Each line of output has its seconds and log densities.
"""

import json
import sys
import time

import numpy as np
import particles
from particles import distributions, mcmc, state_space_models


def filtered(job):
    model = state_space_models.StochVol(**job["theta"])
    bootstrap = state_space_models.Bootstrap(ssm=model, data=job["observed"])
    run = particles.SMC(fk=bootstrap, N=job["particles"], collect="off")
    run.run()
    return run.logLt


def chain(job):
    prior = {
        "mu": distributions.Normal(0, 2),
        "rho": distributions.Beta(9, 1),
        "sigma": distributions.Gamma(2, 4),
    }
    start = np.array([tuple(job["theta"].values())], [(name, float) for name in job["theta"]])
    run = mcmc.PMMH(
        ssm_cls=state_space_models.StochVol,
        prior=distributions.StructDist(prior),
        data=job["observed"],
        Nx=job["particles"],
        niter=job["iterations"],
        theta0=start,
        adaptive=False,
        rw_cov=1e-5 * np.eye(3),  # so that no proposal leaves the prior, and skips its filter
    )
    run.run()
    return run.chain.lpost.tolist()


for job in map(json.loads, sys.stdin):
    began = time.perf_counter()
    logs = chain(job) if "iterations" in job else [filtered(job) for _ in range(job["replicates"])]
    print(json.dumps([time.perf_counter() - began, logs]), flush=True)
