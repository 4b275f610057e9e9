"""Priors and fixed values in a few words, as a paper would give them."""

import math
from typing import Any

import numpy as np
from scipy import stats

from compstat_dist.models.dependent import DependentParameter, Unconditional
from compstat_dist.models.joint import JointParameter
from compstat_dist.models.lkj import LKJ
from compstat_dist.models.priors import Circular, Flat, Parameter

_LISTED = 4  # values or names; more are only counted
_NAMES = {
    "norm": "Normal",
    "t": "StudentT",
    "expon": "Exponential",
    "invgamma": "InverseGamma",
    "lognorm": "LogNormal",
    "halfnorm": "HalfNormal",
    "halfcauchy": "HalfCauchy",
    "truncnorm": "TruncatedNormal",
    "loguniform": "LogUniform",
    "vonmises": "VonMises",
    "binom": "Binomial",
    "nbinom": "NegativeBinomial",
    "geom": "Geometric",
    "randint": "DiscreteUniform",
    "invwishart": "InverseWishart",
    "multivariate_t": "MultivariateStudentT",
}
_JOINT_ARGUMENTS = {
    "multivariate_normal": ("mean", "cov"),
    "multivariate_t": ("df", "loc", "shape"),
    "dirichlet": ("alpha",),
    "wishart": ("df", "scale"),
    "invwishart": ("df", "scale"),
    "multinomial": ("n", "p"),
    "matrix_normal": ("mean", "rowcov", "colcov"),
}


def describe_value(value: Any) -> str:
    """
    >>> describe_value(2.5), describe_value([1, 2]), describe_value(np.arange(5000))
    ('2.5', '[1, 2]', '5,000 values from 0 to 4999')
    """
    array = np.asarray(value)
    if not array.ndim:
        return str(value) if array.dtype.kind in "bi" else f"{float(array):g}"
    if array.size <= _LISTED:
        return f"[{', '.join(map(describe_value, array))}]"
    least, most = describe_value(array.min()), describe_value(array.max())
    return f"{array.size:,} values " + (
        f"of {least}" if least == most else f"from {least} to {most}"
    )


def describe_prior(prior: Unconditional | DependentParameter) -> str:
    """A location and a scale are bare, in that order; what could be taken for a rate is named.

    >>> describe_prior(Parameter("x", stats.gamma(2, scale=3)))
    'Gamma(shape=2, scale=3)'
    """
    if isinstance(prior, DependentParameter):
        if not (read := [*prior.parents, *prior.fixed_parents]):
            return describe_prior(prior.example)
        names = [*read[:_LISTED], f"{len(read) - _LISTED} more"] if len(read) > _LISTED else read
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        return f"{_family(prior.example)}, with arguments that depend on {listed}"
    given = prior.distribution
    if isinstance(given, LKJ):
        return f"LKJ({given.n}, eta={given.eta:g})"
    if isinstance(prior, JointParameter):
        own = _JOINT_ARGUMENTS.get(prior.family, ())
        return _call(_family(prior), [f"{n}={describe_value(getattr(given, n))}" for n in own])
    if isinstance(given, Circular):
        usual = (prior.lower == -math.pi).all() and (prior.upper == math.pi).all()
        return "uniform on the circle" + ("" if usual else f" {_between(prior)}")
    if not prior.proper:
        return f"flat {_between(prior)}".rstrip()
    return _call(_family(prior), _arguments(prior))


def _family(prior: Unconditional) -> str:
    given = prior.distribution
    if isinstance(given, Flat):
        return "Uniform" if prior.proper else "flat"
    if prior.family is None:
        return type(getattr(given, "dist", given)).__name__.replace("StandardNormal", "Normal")
    words = prior.family.split("_")
    return _NAMES.get(prior.family) or "".join(word[0].upper() + word[1:] for word in words)


def _call(family: str, arguments: list[str]) -> str:
    return f"{family}({', '.join(arguments)})" if arguments else family


def _argument(value: Any) -> str:
    """One number stands for an array whose elements are alike."""
    array = np.asarray(value, float)
    return describe_value(array.flat[0] if (array == array.flat[0]).all() else array)


def _between(prior: Parameter) -> str:
    below, above = np.isfinite(prior.lower).any(), np.isfinite(prior.upper).any()
    lower, upper = _argument(prior.lower), _argument(prior.upper)
    if below and above:
        return f"from {lower} to {upper}"
    return f"above {lower}" if below else f"below {upper}" if above else ""


def _arguments(prior: Parameter) -> list[str]:
    given, family = prior.distribution, prior.family
    if family in ("uniform", "randint") or isinstance(given, Flat | stats.Uniform):
        return [_argument(prior.lower), _argument(prior.upper)]
    if isinstance(given, stats.Normal):
        return [_argument(given.mean()), _argument(given.standard_deviation())]
    if family is None:
        return []
    loc, scale, shapes = _argument(prior.loc), _argument(prior.scale), map(_argument, prior.shapes)
    if family in ("norm", "cauchy", "laplace", "logistic"):
        return [loc, scale]
    if family == "truncnorm":
        return [loc, scale, f"lower={_argument(prior.lower)}", f"upper={_argument(prior.upper)}"]
    shifted = [f"loc={loc}"] * (loc != "0")
    if family in ("halfnorm", "halfcauchy") and not shifted:
        return [scale]
    if family == "lognorm":
        return [f"meanlog={_argument(np.log(prior.scale))}", f"sdlog={next(shapes)}", *shifted]
    names = ["shape"] if family in ("gamma", "invgamma") else (given.dist.shapes or "").split(",")
    if family not in ("beta", "poisson", "bernoulli", "loguniform"):
        shapes = map("{}={}".format, map(str.strip, names), shapes)
    unscaled = prior.discrete or (family in ("beta", "loguniform", "vonmises") and scale == "1")
    return [*shapes, *shifted, *[f"scale={scale}"] * (not unscaled)]
