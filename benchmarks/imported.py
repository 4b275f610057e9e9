"""`mcmc` on PyMC models beside nutpie, and on NumPyro models beside NumPyro's NUTS.

nutpie compiles the same graph with the same Numba backend, and keeps its draws in memory. NumPyro
has no default sizes; it gets four chains of 1,000 and 1,000, in double precision as we do. Its
count of gradients omits warm-up. Both of those sides compile anew in every job.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import nutpie
from numpyro.infer import MCMC, NUTS
from threadpoolctl import threadpool_limits

import compstat_dist as cs
from benchmarks.posteriordb import folders, measure
from benchmarks.posteriordb.measure import Outcome, Row, cpu_timed
from benchmarks.posteriordb.translated import POSTERIORS, in_numpyro, in_pymc
from compstat_dist.models.imported import jax_functions


def by_nutpie(compiled: Any, names: list[str], low_rank: bool, seed: int, draws: int) -> Outcome:
    options = {"seed": seed, "cores": 1, "progress_bar": False}
    options |= {"low_rank_modified_mass_matrix": low_rank}
    seconds, trace = cpu_timed(partial(nutpie.sample, compiled, draws=draws, **options))
    steps = (trace[f"{group}sample_stats"]["n_steps"].values.sum() for group in ("", "warmup_"))
    ess = measure.least_ess(trace.posterior[name].values for name in names)
    return Outcome(seconds, ess, float(sum(steps)))


def on_pymc(name: str, store: Path) -> Iterator[Row]:
    def compile_ours() -> cs.Model:
        model = cs.Model.from_pymc(in_pymc(name))
        _ = model.program.density, model.program.expand
        return model

    compiling, model = cpu_timed(compile_ours)
    building, compiled = cpu_timed(lambda: nutpie.compile_pymc_model(in_pymc(name)))
    mine = measure.cost(lambda seed, draws: measure.ours(model, store, seed, draws)[0])
    for peer, low_rank, target in (("nutpie", False, 0.7), ("nutpie, low rank", True, None)):
        theirs = measure.cost(partial(by_nutpie, compiled, list(model.prior), low_rank))
        yield measure.compared(f"{name} in PyMC", mine, peer, theirs, target)
    yield from (measure.compilation("ours", compiling), measure.compilation("nutpie", building))


def by_numpyro(name: str, names: list[str], seed: int, draws: int) -> Outcome:
    def sample() -> tuple[Any, int]:
        sizes = {"num_warmup": 1000, "num_samples": draws, "num_chains": 4}
        sampler = MCMC(
            NUTS(in_numpyro(name)), **sizes, chain_method="sequential", progress_bar=False
        )
        sampler.run(jax.random.key(seed), extra_fields=["num_steps"])
        steps = int(sampler.get_extra_fields()["num_steps"].sum())
        return jax.device_get(sampler.get_samples(group_by_chain=True)), steps

    jax.clear_caches()
    with jax.enable_x64():
        seconds, (samples, steps) = cpu_timed(sample)
    return Outcome(seconds, measure.least_ess(samples[name] for name in names), steps)


def on_numpyro(name: str, store: Path) -> Iterator[Row]:
    def job(seed: int, draws: int) -> Outcome:
        jax.clear_caches()
        jax_functions._compiled.clear()
        seconds, model = cpu_timed(lambda: cs.Model.from_numpyro(in_numpyro(name)))
        outcome, _ = measure.ours(model, store, seed, draws)
        return outcome._replace(seconds=seconds + outcome.seconds)

    names = list(cs.Model.from_numpyro(in_numpyro(name)).prior)
    mine, theirs = measure.cost(job), measure.cost(partial(by_numpyro, name, names))
    yield measure.compared(f"{name} in NumPyro", mine, "NumPyro", theirs, None)


def run(folder: Path) -> Iterator[Row | str]:
    if not folders():
        yield "The suite of imported models needs COMPSTAT_REFERENCE."
        return
    measure.load_kernels()
    libraries = ("PyMC", on_pymc, "nutpie"), ("NumPyro", on_numpyro, "NumPyro")
    with threadpool_limits(1):
        for library, compare, peer in libraries:
            names = (one for one in POSTERIORS if measure.is_wanted(f"{one} in {library}"))
            reports = (compare(name, folder / "run.zarr") for name in names)
            yield from measure.with_overall(reports, peer, 1.5)
