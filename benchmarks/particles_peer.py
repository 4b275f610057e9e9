"""The `particles` package's side of the `filters` suite. It runs in that package's environment.

Each line of input is a JSON job. Each line of output has its seconds and log-likelihoods.
"""

import json
import sys
import time

import particles
from particles import state_space_models


def filtered(job):
    model = state_space_models.StochVol(**job["theta"])
    bootstrap = state_space_models.Bootstrap(ssm=model, data=job["observed"])
    run = particles.SMC(fk=bootstrap, N=job["particles"], collect="off")
    run.run()
    return run.logLt


for job in map(json.loads, sys.stdin):
    began = time.perf_counter()
    logs = [filtered(job) for _ in range(job["replicates"])]
    print(json.dumps([time.perf_counter() - began, logs]), flush=True)
