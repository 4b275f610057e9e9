"""A Bayesian model: a prior, and a likelihood or a simulator."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from compstat_dist.errors import InputError
from compstat_dist.models.axes import Labelling, axes_in, default_dim
from compstat_dist.models.calls import Draws, Theta, each_theta, misfit_of
from compstat_dist.models.dependent import (
    DependentParameter,
    is_dependent,
    parameter_of,
)
from compstat_dist.models.dimensions import checked_labelling
from compstat_dist.models.fixed import FixedValues
from compstat_dist.models.imported.program import require_extra
from compstat_dist.models.labels import require_name
from compstat_dist.models.prior_draws import Prior, draw_in_order, plausible

STORE_NAMES = ("chain", "draw", "candidate", "failure", "attempt", "message")
_ROLES = ("log_likelihood", "simulator", "gradient", "constraint", "derived")
_TRIALS = 8  # of a dependent prior's function, when the model is made


class Model:
    """A prior with a `log_likelihood(theta)`, a `simulator(theta, rng)` or both.

    `prior` maps names to SciPy distributions (frozen or new-style; continuous, discrete or
    multivariate; array arguments make an array parameter), to `Flat`, `Circular` or `LKJ`, to any
    object with `logpdf`, `rvs` and `support`, or to a function of the earlier parameters that
    returns a prior. A number or an array fixes its parameter, which is then left out of the
    attribute `prior` and of all results. `theta` maps the names to numbers or arrays,
    always inside the prior's support. With `vectorized=True` each has a leading batch axis, and so
    has each result; only a prior's function is never batched.

    `log_likelihood` returns a number, or a term for each observation in an array of any shape, or
    a dict of those; `-inf` is valid. `gradient(theta)` is the gradient of their sum, keyed like
    `theta`; or `gradient="jax"` differentiates a `log_likelihood` that is written with `jax.numpy`,
    for one `theta`. `simulator` draws only from the NumPy generator `rng`, and returns a number, an
    array, or a dict of arrays.

    `constraint(theta)` is true where allowed: it truncates and renormalises the joint prior.
    `derived(theta)` returns a dict of quantities to store beside the parameters.

    `dims` names the axes of parameters, derived quantities and data, as in `{"a": "county"}`, and
    `coords` lists each dimension's labels. Data that are not in a dict go by the name `"y"`.

    >>> from scipy import stats
    >>> Model({"p": stats.uniform()}, simulator=lambda theta, rng: rng.binomial(10, theta["p"]))
    Model(p; simulator)
    """

    # A model with neither has no such attributes of its own, and keeps its stored fingerprint.
    fixed = FixedValues({})  # the model's functions add these to `theta` themselves
    _labelling = Labelling()

    def __init__(
        self,
        prior: Mapping[str, Any],
        *,
        log_likelihood: Callable[[Theta], Any] | None = None,
        simulator: Callable[[Theta, np.random.Generator], Any] | None = None,
        gradient: Callable[[Theta], Mapping[str, Any]] | Literal["jax"] | None = None,
        constraint: Callable[[Theta], Any] | None = None,
        derived: Callable[[Theta], Mapping[str, Any]] | None = None,
        vectorized: bool = False,
        dims: Mapping[str, str | Sequence[str | None]] | None = None,
        coords: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(prior, Mapping) or not prior:
            raise InputError(
                'prior must be a dict of distributions, such as {"mu": stats.norm(0, 1)}, '
                f"not {prior!r}."
            )
        if (fixed := FixedValues(prior)).values:
            self.fixed = fixed
        by_library = isinstance(gradient, str)
        if isinstance(gradient, str):
            log_likelihood, gradient = _differentiated(
                log_likelihood, gradient, vectorized, self.fixed
            )
        self.log_likelihood, self.simulator, self.gradient = log_likelihood, simulator, gradient
        self.constraint, self.derived = constraint, derived
        for role in _ROLES:
            if (function := getattr(self, role)) is not None:
                _require_function(role, function)
                if not (by_library and role in ("log_likelihood", "gradient")):
                    setattr(self, role, self.fixed.bind(function, vectorized))
        if not isinstance(vectorized, bool | np.bool_):
            raise InputError(f"vectorized must be true or false, not {vectorized!r}.")
        self.prior = {name: one for name, one in prior.items() if name not in self.fixed.values}
        self.vectorized, self._parameters = bool(vectorized), _checked_priors(prior, self.fixed)
        axes = (default_dim(p.name, axis) for p in self._parameters for axis in range(len(p.shape)))
        refuse_names(self, [*STORE_NAMES, *axes])
        if dims is not None or coords is not None:
            self._labelling = checked_labelling(dims, coords, self._parameters, STORE_NAMES)
            for name, value in self.fixed.values.items():
                self._labelling.require_order("prior", name, np.shape(value), axes_in(prior[name]))

    def __repr__(self) -> str:
        parts = [role for role in _ROLES if getattr(self, role)]
        names = [*self.prior, *(f"{name} fixed" for name in self.fixed.values)]
        return f"Model({', '.join(names)}; {', '.join(parts) or 'prior only'})"

    @staticmethod
    def from_stan(
        path: str | os.PathLike[str], data: Mapping[str, Any] | str | os.PathLike[str] | None = None
    ) -> "Model":
        """The Stan program in a file, with `data` as a dict or the path of Stan's JSON.

        It is compiled now, unless it was before. Transformed parameters and generated quantities
        are derived quantities. Stan does not split the prior from the likelihood, so of the methods
        only `mcmc` takes it.
        """
        from compstat_dist.models.imported.model import ImportedModel
        from compstat_dist.models.imported.stan.program import StanProgram

        return ImportedModel(StanProgram(path, data))

    @staticmethod
    def from_pymc(model: Any) -> "Model":
        """A PyMC model, with its data as they are now, for any method that takes a `Model`.

        Observed variables and potentials make the likelihood, and the first the simulator too.
        Deterministics are derived quantities.
        """
        require_extra("pymc", "from_pymc")
        from compstat_dist.models.imported.model import ImportedModel
        from compstat_dist.models.imported.pymc_program import PymcProgram

        return ImportedModel(PymcProgram(model))

    @staticmethod
    def from_numpyro(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Model":
        """The NumPyro model `function(*args, **kwargs)`, for any method that takes a `Model`.

        Observed sites and factors make the likelihood, and the first the simulator too.
        Deterministic sites are derived quantities. It runs in double precision.
        """
        require_extra("numpyro", "from_numpyro")
        from compstat_dist.models.imported.model import ImportedModel
        from compstat_dist.models.imported.numpyro_program import NumpyroProgram

        return ImportedModel(NumpyroProgram(function, args, kwargs))

    def _identity(self) -> dict[str, Any]:
        each = {f"the prior of {p.name}": p.identity for p in self._parameters}
        if (own := self._labelling).dims or own.coords:
            each |= {"dims": dict(own.dims), "coords": dict(own.coords)}
        each |= {f"the fixed value of {name}": one for name, one in self.fixed.values.items()}
        return each | {role: f for role in ("constraint", "derived") if (f := getattr(self, role))}

    def _lack(self, method: str, role: str) -> str:
        """Why `method` cannot take this model, which has no function in that `role`."""
        return f"{method} needs a {role}; pass one to cs.Model"

    def _draw(self, count: int, rng: np.random.Generator, given: Mapping[str, Any]) -> Draws:
        return draw_in_order(self._parameters, count, rng, plausible, given)


def _differentiated(
    function: Any, library: str, vectorized: bool, fixed: FixedValues
) -> tuple[Any, Any]:
    """The log-likelihood and its gradient, as `library` computes them."""
    if library != "jax":
        raise InputError(f'gradient must be a function or "jax", not {library!r}.')
    _require_function("log_likelihood", function)
    require_extra("jax", 'gradient="jax"')
    from compstat_dist.models.imported.jax_likelihood import JaxLikelihood, WithFixedInJax

    function = WithFixedInJax(function, fixed, batch=False) if fixed.values else function
    likelihood = JaxLikelihood(function, bool(vectorized))
    return likelihood, likelihood.gradient


def _require_function(role: str, function: Any) -> None:
    if not callable(function):
        raise InputError(f"{role} must be a function, not {function!r}.")
    wanted = ("theta", "rng") if role == "simulator" else ("theta",)
    if misfit := misfit_of(function, len(wanted)):
        raise InputError(
            f"{role} must be a function of ({', '.join(wanted)}), but it takes {misfit}. theta is "
            "a dict of the parameters; data reach the function as a closure or a global."
        )


def _checked_priors(prior: Mapping[str, Any], fixed: FixedValues) -> list[Prior]:
    checked: list[Prior] = []
    for name, given in prior.items():
        require_name("prior", name)
        if is_dependent(given):
            trials = draw_in_order(checked, _TRIALS, np.random.default_rng(0), plausible)
            thetas = list(each_theta(trials, _TRIALS))
            checked.append(DependentParameter(name, given, thetas, fixed))
        elif name not in fixed.values:
            checked.append(parameter_of(name, given))
    return checked


def parameters(model: Model) -> list[Prior]:
    return model._parameters


def labelling_of(model: Model) -> Labelling:
    if model._labelling is Model._labelling:
        return checked_labelling(None, None, model._parameters, ())
    return model._labelling


def whole_prior(model: Model) -> dict[str, Any]:
    """The prior dict as it was given, with the fixed values."""
    return model.fixed.added_to(model.prior)


def prior_identity(model: Model) -> dict[str, Any]:
    """The prior and what is derived from it, in the form of a job's `data`."""
    return {"the list of parameters": list(model.prior), **model._identity()}


def require_model(model: Any, method: str, role: str, fits: bool = True) -> Model:
    """`model`, which must be a `Model` with the function that `method` calls.

    For a method that `fits` it, it must have a free parameter too.
    """
    if not isinstance(model, Model):
        hint = " Wrap it in cs.Model.from_pymc." if is_pymc_model(model) else ""
        raise InputError(f"model must be a cs.Model, not {model!r}.{hint}")
    if fits and not model.prior:
        raise InputError(
            f"prior: every parameter is fixed, so {method} has nothing to fit. Give one of "
            f"{', '.join(model.fixed.values)} a distribution."
        )
    if getattr(model, role) is None:
        raise InputError(f"model: {model._lack(method, role)}.")
    return model


def has_density(model: Model) -> bool:
    """Whether its posterior density is known: a Stan program's is, without a `log_likelihood`."""
    return model.log_likelihood is not None or hasattr(model, "program")


def is_pymc_model(value: Any) -> bool:
    return hasattr(value, "free_RVs")


def refuse_names(model: Model, taken: Iterable[str]) -> None:
    for name in taken:
        if name in model.prior:
            raise InputError(f"prior: the results use the name {name!r}; rename that parameter.")
