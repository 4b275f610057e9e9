"""The distributions that a response may have, by the names that `family` takes."""

from compstat_dist.methods.inla.families import continuous, counts, survival
from compstat_dist.methods.inla.families.base import ResponseFamily

FAMILIES: dict[str, type[ResponseFamily]] = {
    "gaussian": continuous.Normal,
    "poisson": counts.Poisson,
    "binomial": counts.Binomial,
    "negative_binomial": counts.NegativeBinomial,
    "zero_inflated_poisson": counts.ZeroInflatedPoisson,
    "zero_inflated_negative_binomial": counts.ZeroInflatedNegativeBinomial,
    "gamma": continuous.Gamma,
    "beta": continuous.Beta,
    "student_t": continuous.StudentT,
    "weibull": survival.Weibull,
    "cox": survival.PiecewiseExponential,
}
