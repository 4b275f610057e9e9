"""Computational statistics as dask tasks, stored in zarr.

Whatever is not exported here is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from compstat_dist.errors import (
    ClusterError,
    CompstatError,
    DiagnosticWarning,
    InputError,
    StoreError,
    UserCodeError,
)
from compstat_dist.version import __version__

if _TYPE_CHECKING:
    from compstat_dist import kernels, latent
    from compstat_dist.api.abc import abc_coverage, abc_rejection, abc_smc
    from compstat_dist.api.bootstrap import bootstrap
    from compstat_dist.api.calibration import pmmh, smc2
    from compstat_dist.api.cross_validation import cross_validate
    from compstat_dist.api.filters import (
        ensemble_filter,
        kalman_filter,
        particle_filter,
        unscented_filter,
    )
    from compstat_dist.api.fitting import maximum_likelihood
    from compstat_dist.api.inla import inla
    from compstat_dist.api.integration import integrate
    from compstat_dist.api.mcmc import mcmc, parallel_tempering
    from compstat_dist.api.monte_carlo import monte_carlo_test
    from compstat_dist.api.nested import nested_sampling
    from compstat_dist.api.optimisation import bayes_optimize
    from compstat_dist.api.permutation import permutation_test
    from compstat_dist.api.rejection_sampling import rejection_sample
    from compstat_dist.api.simulate import simulate
    from compstat_dist.api.smc import smc
    from compstat_dist.api.submit import submit
    from compstat_dist.models.model import Model
    from compstat_dist.models.priors import Flat
    from compstat_dist.models.state_space import GaussianStateSpace, StateSpace
    from compstat_dist.results.comparison import compare
    from compstat_dist.results.run import Run, open_run
    from compstat_dist.tables.reading import read_table

# Loaded on first use, so that the command line answers without importing NumPy.
_HOMES = {
    "Flat": "models.priors",
    "GaussianStateSpace": "models.state_space",
    "Model": "models.model",
    "Run": "results.run",
    "StateSpace": "models.state_space",
    "abc_coverage": "api.abc",
    "abc_rejection": "api.abc",
    "abc_smc": "api.abc",
    "bayes_optimize": "api.optimisation",
    "bootstrap": "api.bootstrap",
    "compare": "results.comparison",
    "cross_validate": "api.cross_validation",
    "ensemble_filter": "api.filters",
    "inla": "api.inla",
    "integrate": "api.integration",
    "kalman_filter": "api.filters",
    "maximum_likelihood": "api.fitting",
    "mcmc": "api.mcmc",
    "monte_carlo_test": "api.monte_carlo",
    "nested_sampling": "api.nested",
    "open_run": "results.run",
    "parallel_tempering": "api.mcmc",
    "particle_filter": "api.filters",
    "permutation_test": "api.permutation",
    "pmmh": "api.calibration",
    "read_table": "tables.reading",
    "rejection_sample": "api.rejection_sampling",
    "simulate": "api.simulate",
    "smc": "api.smc",
    "smc2": "api.calibration",
    "submit": "api.submit",
    "unscented_filter": "api.filters",
}

__all__ = [
    "ClusterError",
    "CompstatError",
    "DiagnosticWarning",
    "Flat",
    "GaussianStateSpace",
    "InputError",
    "Model",
    "Run",
    "StateSpace",
    "StoreError",
    "UserCodeError",
    "__version__",
    "abc_coverage",
    "abc_rejection",
    "abc_smc",
    "bayes_optimize",
    "bootstrap",
    "compare",
    "cross_validate",
    "ensemble_filter",
    "inla",
    "integrate",
    "kalman_filter",
    "kernels",
    "latent",
    "maximum_likelihood",
    "mcmc",
    "monte_carlo_test",
    "nested_sampling",
    "open_run",
    "parallel_tempering",
    "particle_filter",
    "permutation_test",
    "pmmh",
    "read_table",
    "rejection_sample",
    "simulate",
    "smc",
    "smc2",
    "submit",
    "unscented_filter",
]


def __getattr__(name: str) -> object:
    if name in ("kernels", "latent"):
        return _import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
