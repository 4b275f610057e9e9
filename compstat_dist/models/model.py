"""A Bayesian model: a prior, and a likelihood or a simulator."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.priors import Parameter

Theta = dict[str, Any]
_STORE_NAMES = ("chain", "draw", "candidate", "failure", "attempt", "message")


class Model:
    """A prior with a `log_likelihood(theta)`, a `simulator(theta, rng)` or both.

    `prior` maps names to SciPy distributions, frozen or new-style, or to `Flat`; array arguments
    make an array parameter. `theta` maps those names to floats or arrays, always inside the
    prior's support. With `vectorized=True` each has a leading batch axis, and so has each result.

    `log_likelihood` returns a number, or one term an observation on the last axis; `-inf` is
    valid. `simulator` draws only from the NumPy generator `rng`, and returns a number, an array,
    or a dict of fixed-shape arrays.

    >>> from scipy import stats
    >>> Model({"p": stats.uniform()}, simulator=lambda theta, rng: rng.binomial(10, theta["p"]))
    Model(p; simulator)
    """

    def __init__(
        self,
        prior: Mapping[str, Any],
        *,
        log_likelihood: Callable[[Theta], Any] | None = None,
        simulator: Callable[[Theta, np.random.Generator], Any] | None = None,
        vectorized: bool = False,
    ) -> None:
        if not isinstance(prior, Mapping) or not prior:
            raise InputError(
                'prior must be a dict of distributions, such as {"mu": stats.norm(0, 1)}, '
                f"not {prior!r}."
            )
        for role, function in (("log_likelihood", log_likelihood), ("simulator", simulator)):
            if function is not None and not callable(function):
                raise InputError(f"{role} must be a function, not {function!r}.")
        if not isinstance(vectorized, bool | np.bool_):
            raise InputError(f"vectorized must be true or false, not {vectorized!r}.")
        self.prior = dict(prior)
        self.log_likelihood, self.simulator = log_likelihood, simulator
        self.vectorized = bool(vectorized)
        self._parameters = [
            Parameter(require_name("prior", n), given) for n, given in prior.items()
        ]
        axes = (f"{p.name}_dim_{axis}" for p in self._parameters for axis in range(len(p.shape)))
        refuse_names(self, [*_STORE_NAMES, *axes])

    def __repr__(self) -> str:
        parts = [role for role in ("log_likelihood", "simulator") if getattr(self, role)]
        return f"Model({', '.join(self.prior)}; {', '.join(parts) or 'prior only'})"


def parameters(model: Model) -> list[Parameter]:
    return model._parameters


def sample_prior(model: Model, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {p.name: p.sample(count, rng) for p in model._parameters}


def prior_identity(model: Model) -> dict[str, Any]:
    """The prior, in the form of a job's `data`."""
    each = {f"the prior of {p.name}": p.identity for p in model._parameters}
    return {"the list of parameters": list(model.prior), **each}


def require_model(model: Any, method: str, role: str) -> Model:
    """`model`, which must be a `Model` with the function that `method` calls."""
    if not isinstance(model, Model):
        raise InputError(f"model must be a cs.Model, not {model!r}.")
    if getattr(model, role) is None:
        raise InputError(f"model: {method} needs a {role}; pass one to cs.Model.")
    return model


def refuse_names(model: Model, taken: Iterable[str]) -> None:
    for name in taken:
        if name in model.prior:
            raise InputError(f"prior: the results use the name {name!r}; rename that parameter.")


def require_name(argument: str, name: Any) -> str:
    """`name`, which must be fit to name an array in a store."""
    usable = isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= 200
    if (
        not usable
        or name.startswith((".", "__"))
        or set(name) & set("/\\[]")
        or name == "zarr.json"
    ):
        raise InputError(
            f"{argument}: {name!r} cannot be a name. Use text of at most 200 bytes without "
            "slashes or square brackets, which does not start with a dot or two underscores."
        )
    return name
