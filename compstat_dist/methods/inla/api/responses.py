"""From the response and the family's arguments to the likelihood."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from compstat_dist.errors import InputError
from compstat_dist.methods.inla import fields
from compstat_dist.methods.inla.api.formula import numbers
from compstat_dist.methods.inla.api.priors import GivenPriors, hyperparameter, sd_of
from compstat_dist.methods.inla.cox import BASELINE, CoxLikelihood
from compstat_dist.methods.inla.families import FAMILIES
from compstat_dist.methods.inla.families.base import ResponseFamily, Responses
from compstat_dist.methods.inla.likelihood import Likelihood
from compstat_dist.methods.inla.model import Effect
from compstat_dist.methods.inla.recipes import EffectRecipe
from compstat_dist.results.wording import joined
from compstat_dist.tables.columns import refuse_rows

_NOISE = {"gaussian": "sd_noise", "student_t": "scale"}  # what `noise_prior` is for


class FamilyArguments(NamedTuple):
    """Those of `inla` that only some families take."""

    noise_prior: Any
    exposure: Any
    trials: Any
    event: Any

    def require_suit(self, family: str) -> None:
        for argument, value in self._asdict().items():
            owners = [name for name in FAMILIES if _takes(name, argument)]
            if value is not None and family not in owners:
                names = joined(list(map(repr, owners))).replace(" and ", " or ")
                raise InputError(
                    f"{argument} belongs to family={names}, but the family is {family!r}."
                )

    @property
    def sizes(self) -> Any:
        return self.trials if self.exposure is None else self.exposure


def _takes(family: str, argument: str) -> bool:
    kind = FAMILIES[family]
    own = {"noise_prior": family in _NOISE, "event": kind.censored}
    return own.get(argument, argument == kind.sizes)


def sizes_of(
    family: type[ResponseFamily], table: pd.DataFrame, given: Any, needed: np.ndarray
) -> np.ndarray:
    """Each row's exposure or trials, and 0 where it is not `needed`."""
    column = numbers(table, family.sizes or "size", np.ones(len(table)) if given is None else given)
    size = np.where(needed, column, 0.0)
    _refuse(column, ~(size >= 0), "It must be a number that is not negative")
    if family.sizes == "trials":
        _refuse(column, size % 1 != 0, "Trials must be whole numbers")
    return size


def _refuse(column: pd.Series, bad: np.ndarray, rule: str) -> None:
    refuse_rows(column, bad, "data", column.name, rule)


def _events(table: pd.DataFrame, given: Any, seen: np.ndarray) -> np.ndarray:
    if given is None:
        return seen
    rule = "It must be true or 1 for an event, and false or 0 for a censored time"
    column = numbers(table, "event", given, rule)
    _refuse(column, seen & ~column.isin([0, 1]).to_numpy(), rule)
    if seen.any() and not (column[seen] == 1).any():
        raise InputError(
            f"event: {column.name!r} is false in every row, so every time is censored. It must be "
            "true where the event was seen."
        )
    return seen & (column == 1).to_numpy()


def likelihood_of(
    name: str,
    response: pd.Series,
    table: pd.DataFrame,
    given: FamilyArguments,
    priors: GivenPriors,
    omit: bool,
) -> Likelihood:
    family, seen = FAMILIES[name], response.notna().to_numpy()
    y = np.where(seen, response, 0.0)
    rule = 'To predict rows without a response, set nan_policy to "omit"'
    _refuse(response, ~(seen | omit), rule)
    _refuse(response, np.isinf(y), "The response must be finite")
    data = Responses(
        y, sizes_of(family, table, given.sizes, seen), _events(table, given.event, seen)
    )
    for bad, rule in family.faults(data):
        _refuse(response, bad & seen, rule)
    if not data.size.any():
        raise InputError("data has no row with an observed response.")
    if name == "cox":
        return CoxLikelihood(data)

    hyperparameters = []
    for one in family.parameters(data.take(np.flatnonzero(data.size))):
        argument, prior = priors.argument(one.name), priors.take(one.name)
        if one.name == _NOISE.get(name) and given.noise_prior is not None:
            if prior is not None:
                raise InputError(f"{one.name} has a prior in priors and in noise_prior. Drop one.")
            argument, prior = "noise_prior", given.noise_prior
        hyperparameters.append(
            hyperparameter(one.name, one.support, argument, prior, one.prior, one.guesses)
        )
    if hyperparameters and not family.discrete and hyperparameters[0].known is None:
        _require_variation(response, hyperparameters[0].name)
    return Likelihood(family, data, hyperparameters)


def _require_variation(response: pd.Series, spread: str) -> None:
    if response.count() > 1 and response.nunique() == 1:
        raise InputError(
            f"data: the response {response.name!r} is {response.max():g} in every row, so {spread} "
            "cannot be estimated. Check the column, or give a number as that prior."
        )


def baseline_of(cox: CoxLikelihood, priors: GivenPriors) -> tuple[Effect, EffectRecipe]:
    """A random walk over the intervals. It enters only the rows that the likelihood adds."""
    name, count = f"sd_{BASELINE}", len(cox.starts)
    field = fields.walk(np.arange(count, dtype=float), order=1, cyclic=False)
    sd = sd_of(name, priors.argument(name), priors.take(name), 1 / field.typical, 1.0)
    effect = Effect(BASELINE, cox.starts, sparse.csr_array((len(cox.data.y), count)), field, [sd])
    return effect, EffectRecipe(BASELINE, BASELINE, (), [name])
