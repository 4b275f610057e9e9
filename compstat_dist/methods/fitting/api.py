"""`maximum_likelihood`."""

from typing import Unpack

from compstat_dist.arguments import flag, whole_number
from compstat_dist.errors import InputError
from compstat_dist.launch import Job, RunOptions, public_method
from compstat_dist.methods.fitting.search import NAMES, MaximumLikelihood
from compstat_dist.models.imported.space import space_of
from compstat_dist.models.model import Model, prior_identity, refuse_names, require_model


@public_method
def maximum_likelihood(
    model: Model,
    *,
    starts: int = 20,
    n_observations: int | None = None,
    profile: bool = True,
    **options: Unpack[RunOptions],
) -> Job:
    """Maximise the likelihood over the prior's support, from `starts` draws of the prior.

    The prior's density plays no part, and the parameters must be continuous. Each start climbs by
    BFGS, with the model's gradient if it has one, and by Nelder–Mead where that stalls.

    The summary has a row for each parameter and derived quantity, whose `sd` is from the observed
    information, and the rows `log_likelihood`, `aic` and `bic`. `n_observations` is the n of BIC;
    by default it is the number of the log-likelihood's terms, and BIC is NaN if that returns only
    their sum. Intervals are from the profile likelihood, or with `summary(interval="wald")` from
    `sd`. `profile=False` saves the profiles' calls. There are warnings for several optima, a
    maximum on a boundary, and a flat direction. A recorded failure counts as a likelihood of zero.

    >>> from scipy import stats
    >>> from math import log
    >>> coin = Model(
    ...     {"p": stats.uniform()}, log_likelihood=lambda t: 8 * log(t["p"]) + 2 * log(1 - t["p"])
    ... )
    >>> maximum_likelihood(coin, seed=1).summary().loc["p"].round(4).tolist()
    [0.8, 0.1265, 0.5006, 0.9636, 0.0]
    """
    space = space_of(require_model(model, "maximum_likelihood", "log_likelihood"), unrolled=True)
    refuse_names(model, NAMES)
    for parameter in space.parameters:
        if parameter.discrete:
            raise InputError(
                f"model: maximum_likelihood needs continuous parameters, but {parameter.name!r} is "
                "discrete. Sum over it in the likelihood, or fit once for each of its values."
            )
    flag("profile", profile)
    if n_observations is not None:
        n_observations = whole_number("n_observations", n_observations)
    method = MaximumLikelihood(space, whole_number("starts", starts), profile)
    settings = {
        "n_observations": n_observations,
        "profile": profile,
        "vectorized": model.vectorized,
    }
    code = {"log_likelihood": model.log_likelihood, "gradient": model.gradient}
    return Job(
        method, settings, {"starts": method.starts}, prior_identity(model), code, model=model
    )
