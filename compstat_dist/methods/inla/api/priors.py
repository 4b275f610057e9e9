"""Priors as the user gives them: by the name of a summary's row, and perhaps as text."""

import ast
from collections.abc import Mapping
from typing import Any

from scipy import stats

from compstat_dist.errors import InputError, suggestion
from compstat_dist.methods.inla.hyperparameters import (
    POSITIVE,
    Hyperparameter,
    Support,
    default_sd_prior,
)
from compstat_dist.models.lkj import LKJ
from compstat_dist.models.priors import Flat

_OWN = {"Flat": Flat, "LKJ": LKJ}
_LONGEST = 200  # of a prior's text


def from_text(argument: str, prior: Any) -> Any:
    """The distribution that a job file spells out. The text is read, and never run.

    >>> float(from_text("priors", "norm(1, scale=2)").std())
    2.0
    """
    if not isinstance(prior, str):
        return prior
    try:
        call: Any = ast.parse(prior.strip()[:_LONGEST], mode="eval").body
        name = ast.unparse(call.func).removeprefix("stats.").removeprefix("cs.")
        numbers = [ast.literal_eval(one) for one in call.args]
        keywords = {one.arg: ast.literal_eval(one.value) for one in call.keywords}
    except (SyntaxError, ValueError, AttributeError, TypeError):
        raise InputError(
            f'{argument}: a prior in text is a distribution with numbers, such as "norm(0, 10)" or '
            f'"expon(scale=0.5)", not {prior[:80]!r}.'
        ) from None
    known = _OWN | {
        n: one for n, one in vars(stats).items() if isinstance(one, stats.rv_continuous)
    }
    if name not in known:
        raise InputError(
            f"{argument}: there is no distribution {name!r}. {suggestion(name, known)}"
        )
    try:
        return known[name](*numbers, **keywords)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument}: {prior!r} has wrong arguments ({error}).") from None


def hyperparameter(
    name: str, support: Support, argument: str, given: Any, default: Any, guesses: tuple[float, ...]
) -> Hyperparameter:
    prior = default if given is None else from_text(argument, given)
    return Hyperparameter(name, support, argument, prior, guesses)


def sd_of(name: str, argument: str, given: Any, usual: float, largest: float) -> Hyperparameter:
    """An effect's sd, whose default prior has the mean `usual`."""
    guesses = usual / 2, usual / 20, largest
    return hyperparameter(name, POSITIVE, argument, given, default_sd_prior(usual), guesses)


class GivenPriors:
    """The argument `priors`. Each part of the model takes its own, and the terms have the rest."""

    def __init__(self, priors: Any) -> None:
        by_name = isinstance(priors, Mapping)
        self._left: dict[Any, Any] = dict(priors) if by_name else {}
        self._for_every_term, self._offered = None if by_name else priors, list[str]()

    def take(self, name: str) -> Any:
        """The prior that was given under that name, or None."""
        self._offered.append(name)
        return from_text(self.argument(name), self._left.pop(name, None))

    @staticmethod
    def argument(name: str) -> str:
        return f"priors: that of {name!r}"

    def of_terms(self, terms: list[str]) -> dict[str, Any]:
        if self._for_every_term is not None:
            return dict.fromkeys(terms, from_text("priors", self._for_every_term))
        for name in (one for one in self._left if one not in terms):
            raise InputError(
                f"priors: the formula and the family have no {name!r}. "
                f"{suggestion(name, [*terms, *self._offered])}"
            )
        return {name: from_text(self.argument(name), one) for name, one in self._left.items()}
